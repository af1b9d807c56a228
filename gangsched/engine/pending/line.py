"""The line of waiting gangs. An awake gang is due for a decision, and a sleeping one waits for a change that may help.

Three things keep the cost of an event to a few decisions, however long the backlog is:

1. Requeue hints (`requeue_hints.py`) say which changes could end a wait. Other changes do not wake the gang.
2. Gangs that ask for the same thing share an equivalence class (`signature.py`), and only its oldest is woken. If that
   one cannot act, no other can. Among several namespaces or users, the one whose turn it is goes before the oldest.
3. Classes that wait only for room are grouped by queue and priority into levels (`priority_level.py`). A prefilter
   rules out, by counting, those that would only wait again (`best_case.py`). The level wakes the rest one by one.
"""

from collections.abc import Hashable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.nearby import EVERYWHERE
from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import Turn, reserved_pools, seniority, turn_of
from gangsched.engine.pending.awake import Awake
from gangsched.engine.pending.best_case import BestCase
from gangsched.engine.pending.oldest_first import OldestFirst
from gangsched.engine.pending.openings import Openings
from gangsched.engine.pending.payer_table import PayerTable
from gangsched.engine.pending.prefilter import Supply
from gangsched.engine.pending.priority_level import EquivalenceClass, LevelKey, PriorityLevel, level_key
from gangsched.engine.pending.queue_order import QueueOrder
from gangsched.engine.pending.requeue_hints import (
    changed_nodes,
    departures_concern,
    hints_of,
    may_have_ended,
    wake_scope_of,
)
from gangsched.engine.pending.signature import signature_of
from gangsched.engine.preemption.candidates import runs_below
from gangsched.engine.quota.user_share import Shares
from gangsched.engine.state.causes import OverUserLimit, TooLongToBackfill, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.decisions import Decision, Prepare, Reserve, Start
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.usage import Payer

_FROM_A_START = frozenset({Change.PEERS, Change.COVER, Change.TAKEN})
_NEW_LIMITS = frozenset({Change.NODES, Change.QUEUES})
_STRUCTURAL = frozenset({Change.NODES, Change.QUEUES, Change.RESERVATIONS})


class Sleeper(NamedTuple):
    equivalence_class: EquivalenceClass
    turn: Turn
    payer: Payer


class Line:
    """Orders the awake gangs for `pop`, and wakes sleeping gangs in `requeue`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._shares, self._oldest = Shares(state), OldestFirst(state)
        self._awake = Awake(state, self._shares)
        self._for_itself: set[GangKey] = set()
        """The awake gangs that no level or class may put back to sleep."""
        self._payers: dict[str, PayerTable] = {}
        """The sleeping gangs of each queue, grouped by class."""
        self._vacant_groups: list[int] = []
        self._woken_in: dict[EquivalenceClass, GangKey] = {}
        """For each class of several payers that is due for a decision, the gang that is tried for it."""
        self._at_limit: dict[Payer, dict[EquivalenceClass, None]] = {}
        """The classes that wait for nothing but their user's limit."""
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._levels: dict[LevelKey, PriorityLevel] = {}
        self._woken_for: dict[PriorityLevel, GangKey] = {}
        """The gang that each level has woken. It wakes only one, since that gang may take the room."""
        self._to_check: dict[str, dict[PriorityLevel, None]] = {}
        """The levels that may have a gang to wake, as an ordered set for each queue."""
        self._queues = QueueOrder(state, self._oldest)
        self._moved: set[str] = set()
        """The queues whose first turn may have changed since `_queues` was told of it."""
        self._outside_levels: dict[Hashable, EquivalenceClass] = {}
        """The equivalence classes that are in no priority level. Their hints are checked one by one."""
        self._helped_by_starts: dict[Hashable, EquivalenceClass] = {}
        """The classes outside levels that another gang's start can help."""
        self.sleeping: dict[GangKey, Sleeper] = {}
        self._openings = Openings(state)
        self.suspect: Gang | None = None
        """The gang that `pop` or `requeue` is looking at. If either fails, drop this gang and call it again."""

    def wake(self, gang: Gang) -> None:
        self._release(gang.key)
        self._enqueue(gang)
        self._for_itself.add(gang.key)
        if sleeper := self.sleeping.get(gang.key):
            # Its class misses changes until its oldest is decided, and the oldest must not gain by that.
            each = sleeper.equivalence_class
            if each.payers > 1 and each.turns[0] == sleeper.turn and each not in self._woken_in:
                self._wake_class(each)

    def pop(self) -> Gang | None:
        """Take the next gang to decide, or None if no gang is awake.

        A level is prefiltered only once one of its gangs could be next, since each decision may change the room.
        """
        supplies: dict[Hashable, Supply] = {}
        while self._awake or self._to_check:
            queue = self._next_queue()
            if not (unchecked := self._unchecked(queue)):
                key = self._awake.first(queue, self._oldest.holds_in(queue)).gang
                self._release(key)
                return self._state.gangs[key]
            for level in sorted(unchecked, key=PriorityLevel.earliest_turn):
                if self._wake_next_of(level, supplies):
                    break
        self._oldest.note_idle()
        return None

    def note_decision(self, gang: Gang, demand: Demand, decision: Decision) -> None:
        """Call this before the decision is carried out."""
        if demand.tier is not Tier.MINIMUM or gang.key in self._state.starving:
            return
        reserves_ahead = isinstance(decision, Reserve) and self._passes_older(gang)
        if reserves_ahead or (self._oldest.pools and isinstance(decision, Start | Prepare | Reserve)):
            self._oldest.note_served(gang, reserves_ahead)
            self._moved.update(self._queues.heads)

    def overdue_peer(self, gang: Gang, demand: Demand) -> Gang | None:
        """The gang that should be offered the reservation which this one is about to make."""
        sleepers = self._payers.get(gang.spec.queue)
        if not sleepers or demand.tier is not Tier.MINIMUM or gang.key in self._state.reservations:
            return None
        return self._oldest.overdue_peer(gang, sleepers, self._classes.values())

    def sleep(self, gang: Gang) -> None:
        """Put a decided gang in its equivalence class, or drop it if no requeue hint could end its wait."""
        if not (wait := gang.wait) or not hints_of(wait) or not isinstance(gang.demand, Demand):
            self.drop(gang)
            return
        self._openings.outdate()
        signature = signature_of(self._state, gang, gang.demand, wait, self._classes, self._payers)
        equivalence_class, turn = self._classes.get(signature), seniority(gang)
        if equivalence_class is None or self.sleeping.get(gang.key) != (equivalence_class, turn, gang.payer):
            self.drop(gang)
            equivalence_class = self._join(signature, gang, wait)
        if equivalence_class.turns[0] == turn:
            self._recall(self._woken_in.pop(equivalence_class, None))
            equivalence_class.wait = wait
            self._register(equivalence_class, gang, gang.demand)
        elif self._woken_in.get(equivalence_class) == gang.key:
            self._try_for(equivalence_class, equivalence_class.turns[0], is_last_try=True)

    def park(self, gang: Gang, wait: Wait) -> None:
        """Let a gang sleep in a class of its own, which no change wakes."""
        self.drop(gang)
        self._join((gang.key, "parked"), gang, wait)

    def drop(self, gang: Gang) -> None:
        """Take the gang out of the line. If it stood for its equivalence class, wake the next."""
        self._release(gang.key)
        if gang.key not in self.sleeping:
            return
        equivalence_class, turn, payer = self.sleeping.pop(gang.key)
        stood_for_it = equivalence_class.turns[0] == turn or self._woken_in.get(equivalence_class) == gang.key
        equivalence_class.turns.remove(turn)
        equivalence_class.payers -= self._payers[payer.queue].remove(equivalence_class.group, payer, turn)
        if not self._payers[payer.queue]:
            del self._payers[payer.queue]
        if not equivalence_class.turns:
            del self._classes[equivalence_class.signature]
            self._vacant_groups.append(equivalence_class.group)
            self._woken_in.pop(equivalence_class, None)
            self._unregister(equivalence_class)
        elif stood_for_it:
            self._wake_class(equivalence_class)

    def requeue(self) -> None:
        """Wake the gangs that the changes since the last call may help."""
        state, changes = self._state, self._state.changes.kinds
        self._openings.outdate()
        if Change.GUESSES in changes:
            self._guess_again()
        payers = state.usage.take_changed() | state.user_heads.take_released()
        self._shares.note_use(payers)
        for payer in sorted(self._at_limit.keys() & payers) if changes.isdisjoint(_NEW_LIMITS) else self._at_limit:
            for equivalence_class in self._at_limit[payer]:
                self._wake_class(equivalence_class)
        if is_structural := not changes.isdisjoint(_STRUCTURAL):
            self._order_again()
        for level in self._levels.values():
            if level.requeue(changes, self._may_gain_room(level) or is_structural):
                self._check_again(level)
        for equivalence_class in list(self._woken_in):
            gang = self.suspect = state.gangs[equivalence_class.turns[0].gang]
            if not equivalence_class.is_last_try or may_have_ended(state, gang, equivalence_class.wait):
                self._wake_class(equivalence_class)
        for equivalence_class in self._in_scope():
            gang = self.suspect = state.gangs[equivalence_class.turns[0].gang]
            if gang.key not in self._awake and may_have_ended(state, gang, equivalence_class.wait):
                self._wake_class(equivalence_class)
        self.suspect = None
        state.changes.clear()

    def note_time(self) -> None:
        """Note a change if time alone has let a sleeping gang into reserved room."""
        self._openings.note_due(self._levels.values(), self._others())

    def next_opening(self) -> float | None:
        at = self._openings.next(self._levels.values(), self._others())
        return at if at < inf else None

    def _others(self) -> Iterator[Gang]:
        """The first gangs of the classes outside levels that a reservation may be keeping out."""
        for each in self._outside_levels.values():
            if each.wait.find(TooLongToBackfill) and (gang := self._state.gangs.get(each.turns[0].gang)):
                yield gang

    def _guess_again(self) -> None:
        """A new guess can let a gang into a gap or onto booked nodes, and changes the order behind any reservation."""
        state, guessed = self._state, self._state.changes.guessed
        for namespace, user in sorted(filter(None, state.changes.guessed_users)):
            for queue, payers in self._payers.items():
                for turns in payers.turns_of(Payer(queue, namespace, user)):
                    self._file_again_if_guessed_apart(turns)
        levels = [level for level in self._levels.values() if level.guess_again(state, guessed)]
        if upcoming := [each for each in state.bookings.values() if not each.is_active]:
            firsts = (state.gangs[each.turns[0].gang] for each in self._outside_levels.values())
            if levels or any(guesses.class_of(gang).amounts in guessed for gang in firsts):
                state.changes.note_reserved(node for each in upcoming for node in each.amounts)
        if not state.starving:
            return
        if levels or any(guesses.class_of(gang).amounts in guessed for gang in self._others()):
            state.changes.note_reserved(node for each in state.starving.values() if each.gap for node in each.amounts)

    def _file_again_if_guessed_apart(self, turns: list[Turn]) -> None:
        """These gangs, of one user and class, leave that class once the user's own runs give their guess."""
        state, equivalence_class = self._state, self.sleeping[turns[0].gang].equivalence_class
        guessed_from = guesses.guessed_from(state, state.gangs[turns[0].gang])
        if guessed_from != equivalence_class.guessed_from and not self._is_parked(turns[0].gang):
            for turn in turns:
                self.wake(state.gangs[turn.gang])

    def _is_parked(self, key: GangKey) -> bool:
        return (key, "parked") in self._classes

    def is_concerned(self) -> bool:
        """False if the changes since the last `requeue` are all outside the wake scope of every sleeping gang."""
        return bool(self._levels or self._in_scope())

    def turns(self) -> list[Turn]:
        return [each.turn for each in self.sleeping.values()]

    @property
    def is_idle(self) -> bool:
        return not (self._awake or self._to_check)

    def _in_scope(self) -> list[EquivalenceClass]:
        """The classes outside levels that the latest changes may concern."""
        changes, changed = self._state.changes.kinds, changed_nodes(self._state)
        return [
            each
            for each in (self._helped_by_starts if changes <= _FROM_A_START else self._outside_levels).values()
            if (nodes := each.wake_scope.nodes) == EVERYWHERE
            or nodes & changed
            or not each.wake_scope.from_afar.isdisjoint(changes)
        ]

    def _may_gain_room(self, level: PriorityLevel) -> bool:
        """Whether the latest changes may give the level's gangs more room.

        Departures can. A start only takes room, with one exception: once a lower priority runs in the queue, the
        level's gangs may reserve the room of pods that are leaving.
        """
        state, ledger, key = self._state, self._state.ledger, level.key
        had, level.has_lower_priorities = level.has_lower_priorities, runs_below(state, key.queue, key.priority)
        if level.has_lower_priorities and not had and state.assigned.leaving.any():
            return True
        return bool(state.changes.departed) and departures_concern(state, key.queue, level.pool(ledger.nodes))

    def _next_queue(self) -> str:
        for queue in self._moved:
            turns = [level.earliest_turn() for level in self._unchecked(queue)] or self._awake.turns(queue)[:1]
            self._queues.put(queue, min(turns, default=None))
        self._moved.clear()
        try:
            return self._queues.first()
        except Exception:
            self.suspect = self._state.gangs[min(self._queues.heads.values()).gang]
            self._queues, self._moved = QueueOrder(self._state, self._oldest), set(self._queues.heads)
            raise

    def _unchecked(self, queue: str) -> list[PriorityLevel]:
        """The queue's levels that may have a gang to wake that goes before those that are awake."""
        awake = self._awake.turns(queue)
        return [level for level in self._to_check.get(queue, ()) if not awake or level.earliest_turn() < awake[0]]

    def _set_due(self, level: PriorityLevel, is_due: bool) -> None:
        self._moved.add(level.key.queue)
        if is_due:
            self._to_check.setdefault(level.key.queue, {})[level] = None
        else:
            discard(self._to_check, level.key.queue, level)

    def _wake_next_of(self, level: PriorityLevel, supplies: dict[Hashable, Supply]) -> bool:
        """Prefilter the level if that is due, and wake its first active gang. Returns whether there was one."""
        self.suspect = self._state.gangs[level.earliest_turn().gang]
        if not level.is_prefiltered:
            state, level.is_prefiltered = self._state, True
            if len(rows := np.flatnonzero(level.table["active"])):
                may_act = BestCase(state, level, rows, supplies).may_act()
                level.apply_prefilter(state.ledger.nodes, rows, may_act, self._awake.reserved)
        payers = self._payers[level.key.queue]
        if first := level.first_active(
            payers if payers.is_shared and not self._oldest.holds_in(level.key.queue) else None
        ):
            self.suspect = self._state.gangs[first.gang]
            self._enqueue(self.suspect)
            self._woken_for[level] = first.gang
        self.suspect = None
        self._set_due(level, False)
        return first is not None

    def _wake_class(self, equivalence_class: EquivalenceClass) -> None:
        """Wake the gang of the class whose turn it is, in place of any that was woken for it before."""
        first, queue = equivalence_class.turns[0], equivalence_class.payer.queue
        if equivalence_class.payers == 1:
            self._recall(self._woken_in.pop(equivalence_class, None))
            self.wake(self._state.gangs[first.gang])
            return
        if level := equivalence_class.level:
            level.clear_hints(equivalence_class)
            self._check_again(level)
        if not self._oldest.holds_in(queue):
            first = self._payers[queue].first(self._payers[queue].groups == equivalence_class.group)
        self._try_for(equivalence_class, first, is_last_try=False)

    def _try_for(self, equivalence_class: EquivalenceClass, turn: Turn, is_last_try: bool) -> None:
        self._recall(self._woken_in.get(equivalence_class))
        self._woken_in[equivalence_class], equivalence_class.is_last_try = turn.gang, is_last_try
        self._enqueue(self._state.gangs[turn.gang])

    def _passes_older(self, gang: Gang) -> bool:
        """Whether an older gang waits, in a line where more than age decides among equals."""
        since, own = gang.queued_since or 0, gang.payer
        return any(each.oldest_but(own) < since for each in (*self._payers.values(), *self._awake.payers.values()))

    def _join(self, signature: Hashable, gang: Gang, wait: Wait) -> EquivalenceClass:
        turn, payer = seniority(gang), gang.payer
        if signature not in self._classes:
            group = self._vacant_groups.pop() if self._vacant_groups else len(self._classes)
            guessed_from = guesses.guessed_from(self._state, gang)
            self._classes[signature] = EquivalenceClass(signature, wait, group, payer, guessed_from)
        if payer.queue not in self._payers:
            self._payers[payer.queue] = PayerTable(self._shares)
        equivalence_class = self._classes[signature]
        equivalence_class.turns.add(turn)
        equivalence_class.payers += self._payers[payer.queue].add(equivalence_class.group, payer, turn)
        self.sleeping[gang.key] = Sleeper(equivalence_class, turn, payer)
        return equivalence_class

    def _enqueue(self, gang: Gang) -> None:
        if gang.key not in self._awake:
            self._awake.add(gang)
            self._moved.add(gang.spec.queue)

    def _recall(self, key: GangKey | None) -> None:
        """Put a gang back to sleep that was woken for its level or its class."""
        if key and key not in self._for_itself and key in self._awake:
            self._moved.add(self._awake.remove(key))

    def _release(self, key: GangKey) -> None:
        """Dequeue a gang that is about to be decided or is gone, so that its level may wake another."""
        self._for_itself.discard(key)
        self._recall(key)
        if key in self.sleeping and (level := (equivalence_class := self.sleeping[key].equivalence_class).level):
            is_oldest = equivalence_class.turns[0].gang == key
            if is_chosen := self._woken_for.get(level) == key:
                del self._woken_for[level]
                self._set_due(level, True)
                if equivalence_class.payers > 1 or not is_oldest:
                    self._woken_in[equivalence_class], equivalence_class.is_last_try = key, False
            if is_oldest or is_chosen:
                level.clear_hints(equivalence_class)

    def _register(self, equivalence_class: EquivalenceClass, first: Gang, demand: Demand) -> None:
        key = level_key(self._state, first, demand, equivalence_class.wait)
        if equivalence_class.level is None or equivalence_class.level.key != key:
            self._unregister(equivalence_class)
        if key:
            if key not in self._levels:
                self._levels[key] = PriorityLevel(key)
            self._levels[key].put(self._state, equivalence_class, first, demand)
            return
        if isinstance(equivalence_class.wait.main, OverUserLimit):
            self._at_limit.setdefault(equivalence_class.payer, {})[equivalence_class] = None
            return
        self._outside_levels[equivalence_class.signature] = equivalence_class
        equivalence_class.wake_scope = wake_scope_of(self._state, first, demand, equivalence_class.wait)
        if not hints_of(equivalence_class.wait).isdisjoint(_FROM_A_START):
            self._helped_by_starts[equivalence_class.signature] = equivalence_class

    def _unregister(self, equivalence_class: EquivalenceClass) -> None:
        self._outside_levels.pop(equivalence_class.signature, None)
        self._helped_by_starts.pop(equivalence_class.signature, None)
        discard(self._at_limit, equivalence_class.payer, equivalence_class)
        if level := equivalence_class.level:
            self._check_again(level)
            level.remove(equivalence_class)
            if not level.classes:
                del self._levels[level.key]
                self._set_due(level, False)

    def _check_again(self, level: PriorityLevel) -> None:
        """Put the gang that the level woke back to sleep, and have the level choose again."""
        self._recall(self._woken_for.pop(level, None))
        self._set_due(level, True)

    def _order_again(self) -> None:
        """The order depends on which pools and gangs have a reservation, and on which have just had one."""
        before = self._oldest.pools
        self._oldest.note_ends()
        if self._oldest.pools != before:
            self._moved.update(self._queues.heads)
        reserved, turns = reserved_pools(self._state), []
        for gang in self._awake.outdated(reserved):
            self.suspect = gang
            turns.append(turn_of(self._state, gang, reserved))
        self._moved |= self._awake.reorder(reserved, turns)
