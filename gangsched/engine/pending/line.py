"""The line of waiting gangs. An awake gang is due for a decision, and a sleeping one waits for a change that may help.

Three things keep the cost of an event to a few decisions, however long the backlog is:

1. Requeue hints (`requeue_hints.py`) say which changes could end a wait. Other changes do not wake the gang.
2. Gangs that ask for the same thing share an equivalence class, and only its first gang is woken. If that one cannot
   start, no other can.
3. Classes that wait only for room are grouped by queue and priority into levels (`priority_level.py`). A prefilter
   rules out, by counting, those that would only wait again (`best_case.py`). The level wakes the rest one by one.
"""

from collections.abc import Hashable, Iterator
from math import inf

import numpy as np
from sortedcontainers import SortedList

from gangsched.engine.capacity.nearby import EVERYWHERE
from gangsched.engine.capacity.reservation_access import may_own_room
from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import Turn, reserved_pools, seniority, turn_of
from gangsched.engine.pending.best_case import BestCase
from gangsched.engine.pending.openings import Openings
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
from gangsched.engine.preemption.candidates import runs_below
from gangsched.engine.state.causes import TooLongToBackfill, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Reason

_FROM_A_START = frozenset({Change.PEERS, Change.COVER, Change.TAKEN})
_WHATEVER_RUNS = (Reason.EXCEEDS_CLUSTER, Reason.INVALID_SPEC, Reason.UNSUPPORTED)
_STRUCTURAL = frozenset({Change.NODES, Change.QUEUES, Change.RESERVATIONS})


class Line:
    """Orders the awake gangs for `pop`, and wakes sleeping gangs in `requeue`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._awake: dict[str, SortedList[Turn]] = {}
        """The turns of the awake gangs, in order, for each queue."""
        self._awake_as: dict[GangKey, tuple[str, Turn]] = {}
        self._reserved, self._reservers = reserved_pools(state), set(state.starving)
        """The node pools and the gangs that had a reservation when the awake gangs were last ordered."""
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._levels: dict[LevelKey, PriorityLevel] = {}
        self._woken_for: dict[PriorityLevel, GangKey] = {}
        """The gang that each level has woken. It wakes only one, since that gang may take the room."""
        self._to_check: dict[str, dict[PriorityLevel, None]] = {}
        """The levels that may have a gang to wake, as an ordered set for each queue."""
        self._queues = QueueOrder(state)
        self._moved: set[str] = set()
        """The queues whose first turn may have changed since `_queues` was told of it."""
        self._outside_levels: dict[Hashable, EquivalenceClass] = {}
        """The equivalence classes that are in no priority level. Their hints are checked one by one."""
        self._helped_by_starts: dict[Hashable, EquivalenceClass] = {}
        """The classes outside levels that another gang's start can help."""
        self.sleeping: dict[GangKey, tuple[EquivalenceClass, Turn]] = {}
        self._openings = Openings(state)
        self.suspect: Gang | None = None
        """The gang that `pop` or `requeue` is looking at. If either fails, drop this gang and call it again."""

    def wake(self, gang: Gang) -> None:
        self._release(gang.key)
        self._enqueue(gang)

    def pop(self) -> Gang | None:
        """Take the next gang to decide, or None if no gang is awake.

        A level is prefiltered only once one of its gangs could be next, since each decision may change the room.
        """
        supplies: dict[Hashable, Supply] = {}
        while self._awake_as or self._to_check:
            queue = self._next_queue()
            if not (unchecked := self._unchecked(queue)):
                key = self._awake[queue][0].gang
                self._release(key)
                return self._state.gangs[key]
            for level in sorted(unchecked, key=PriorityLevel.earliest_turn):
                if self._wake_next_of(level, supplies):
                    break
        return None

    def sleep(self, gang: Gang) -> None:
        """Put a decided gang in its equivalence class, or drop it if no requeue hint could end its wait."""
        if not (wait := gang.wait) or not hints_of(wait) or not isinstance(gang.demand, Demand):
            self.drop(gang)
            return
        self._openings.outdate()
        signature, turn = self._signature(gang, gang.demand, wait), seniority(gang)
        equivalence_class = self._classes.get(signature)
        if self.sleeping.get(gang.key) != (equivalence_class, turn):
            self.drop(gang)
            equivalence_class = self._classes.setdefault(signature, EquivalenceClass(signature, wait))
            equivalence_class.turns.add(turn)
            self.sleeping[gang.key] = equivalence_class, turn
        if equivalence_class and equivalence_class.turns[0] == turn:
            equivalence_class.wait = wait
            self._register(equivalence_class, gang, gang.demand)

    def park(self, gang: Gang, wait: Wait) -> None:
        """Let a gang sleep in a class of its own, which no change wakes."""
        self.drop(gang)
        parked = self._classes[gang.key, "parked"] = EquivalenceClass((gang.key, "parked"), wait)
        parked.turns.add(turn := seniority(gang))
        self.sleeping[gang.key] = parked, turn

    def drop(self, gang: Gang) -> None:
        """Take the gang out of the line. If it was the first of its equivalence class, wake the next."""
        self._release(gang.key)
        if gang.key in self.sleeping:
            equivalence_class, turn = self.sleeping.pop(gang.key)
            was_first = equivalence_class.turns[0] == turn
            equivalence_class.turns.remove(turn)
            if not equivalence_class.turns:
                del self._classes[equivalence_class.signature]
                self._unregister(equivalence_class)
            elif was_first:
                self.wake(self._state.gangs[equivalence_class.turns[0].gang])

    def requeue(self) -> None:
        """Wake the gangs that the changes since the last call may help."""
        changes = self._state.changes.kinds
        self._openings.outdate()
        if Change.GUESSES in changes:
            self._guess_again()
        if is_structural := not changes.isdisjoint(_STRUCTURAL):
            self._order_again()
        for level in self._levels.values():
            if level.requeue(changes, self._may_gain_room(level) or is_structural):
                self._check_again(level)
        for equivalence_class in self._in_scope():
            gang = self.suspect = self._state.gangs[equivalence_class.turns[0].gang]
            if gang.key not in self._awake_as and may_have_ended(self._state, gang, equivalence_class.wait):
                self.wake(gang)
        self.suspect = None
        self._state.changes.clear()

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
        levels = [level for level in self._levels.values() if level.guess_again(state, guessed)]
        if upcoming := [each for each in state.bookings.values() if not each.is_active]:
            firsts = (state.gangs[each.turns[0].gang] for each in self._outside_levels.values())
            if levels or any(guesses.class_of(gang).amounts in guessed for gang in firsts):
                state.changes.note_reserved(node for each in upcoming for node in each.amounts)
        if not state.starving:
            return
        if levels or any(guesses.class_of(gang).amounts in guessed for gang in self._others()):
            state.changes.note_reserved(node for each in state.starving.values() if each.gap for node in each.amounts)

    def is_concerned(self) -> bool:
        """False if the changes since the last `requeue` are all outside the wake scope of every sleeping gang."""
        return bool(self._levels or self._in_scope())

    def turns(self) -> list[Turn]:
        return [turn for _, turn in self.sleeping.values()]

    @property
    def is_idle(self) -> bool:
        return not (self._awake_as or self._to_check)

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
            turns = [level.earliest_turn() for level in self._unchecked(queue)] or self._awake.get(queue, [])[:1]
            self._queues.put(queue, min(turns, default=None))
        self._moved.clear()
        try:
            return self._queues.first()
        except Exception:
            self.suspect = self._state.gangs[min(self._queues.heads.values()).gang]
            self._queues, self._moved = QueueOrder(self._state), set(self._queues.heads)
            raise

    def _unchecked(self, queue: str) -> list[PriorityLevel]:
        """The queue's levels that may have a gang to wake that goes before those that are awake."""
        awake = self._awake.get(queue)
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
                level.apply_prefilter(state.ledger.nodes, rows, may_act, self._reserved)
        if first := level.first_active():
            self.suspect = self._state.gangs[first.gang]
            self._enqueue(self.suspect)
            self._woken_for[level] = first.gang
        self.suspect = None
        self._set_due(level, False)
        return first is not None

    def _enqueue(self, gang: Gang) -> None:
        queue, turn = self._awake_as[gang.key] = gang.spec.queue, turn_of(self._state, gang, self._reserved)
        if queue not in self._awake:
            self._awake[queue] = SortedList()
        self._awake[queue].add(turn)
        self._moved.add(queue)

    def _dequeue(self, key: GangKey) -> None:
        if key in self._awake_as:
            queue, turn = self._awake_as.pop(key)
            self._awake[queue].remove(turn)
            self._moved.add(queue)
            if not self._awake[queue]:
                del self._awake[queue]

    def _release(self, key: GangKey) -> None:
        """Dequeue a gang that is about to be decided or is gone, so that its level may wake another."""
        self._dequeue(key)
        if key in self.sleeping and (level := (equivalence_class := self.sleeping[key][0]).level):
            if equivalence_class.turns[0].gang == key:
                level.clear_hints(equivalence_class)
            if self._woken_for.get(level) == key:
                del self._woken_for[level]
                self._set_due(level, True)

    def _register(self, equivalence_class: EquivalenceClass, first: Gang, demand: Demand) -> None:
        key = level_key(self._state, first, demand, equivalence_class.wait)
        if equivalence_class.level is None or equivalence_class.level.key != key:
            self._unregister(equivalence_class)
        if key:
            if key not in self._levels:
                self._levels[key] = PriorityLevel(key)
            self._levels[key].put(self._state, equivalence_class, first, demand)
            return
        self._outside_levels[equivalence_class.signature] = equivalence_class
        equivalence_class.wake_scope = wake_scope_of(self._state, first, demand, equivalence_class.wait)
        if not hints_of(equivalence_class.wait).isdisjoint(_FROM_A_START):
            self._helped_by_starts[equivalence_class.signature] = equivalence_class

    def _unregister(self, equivalence_class: EquivalenceClass) -> None:
        self._outside_levels.pop(equivalence_class.signature, None)
        self._helped_by_starts.pop(equivalence_class.signature, None)
        if level := equivalence_class.level:
            self._check_again(level)
            level.remove(equivalence_class)
            if not level.classes:
                del self._levels[level.key]
                self._set_due(level, False)

    def _check_again(self, level: PriorityLevel) -> None:
        """Put the gang that the level woke back to sleep, and have the level choose again."""
        if level in self._woken_for:
            self._dequeue(self._woken_for.pop(level))
        self._set_due(level, True)

    def _order_again(self) -> None:
        """Sort the awake gangs again, since their turns depend on which pools and gangs have a reservation."""
        state, reserved = self._state, reserved_pools(self._state)
        moved = self._awake_as if reserved != self._reserved else self._reservers ^ state.starving.keys()
        moves = {}
        for key in moved:
            if key in self._awake_as:
                self.suspect, (queue, old) = state.gangs[key], self._awake_as[key]
                if (new := turn_of(state, self.suspect, reserved)) != old:
                    moves[key] = queue, new
        self._awake_as |= moves
        self._reserved, self._reservers = reserved, set(state.starving)
        for queue in {queue for queue, _ in moves.values()}:
            self._moved.add(queue)
            self._awake[queue] = SortedList(self._awake_as[each.gang][1] for each in self._awake[queue])

    def _signature(self, gang: Gang, demand: Demand, wait: Wait) -> Hashable:
        """The key of the gang's equivalence class. A gang whose decision depends on its own state gets its own key."""
        is_unique = not hints_of(wait).isdisjoint((Change.PEERS, Change.STORAGE))
        is_unique = (
            is_unique
            or any(each.shape.devices and each.shape.devices.is_tied for each in demand.pod_sets)
            or gang.history.evicted.overran
            or gang.eviction_back_off.failures > 0
        )
        if gang.placed or is_unique or may_own_room(self._state, gang):
            return gang.key
        stay = guesses.class_of(gang, ()), gang.spec.declared, guesses.is_expected_to_end(gang), gang.spec.interruptible
        leaves_early = gang.key.namespace in self._state.budgets and bool(self._state.bookings)
        spec, hopeless = gang.spec, wait.reason in _WHATEVER_RUNS
        return (
            demand.signature,
            hopeless,
            spec.queue,
            spec.priority,
            spec.preempts,
            spec.runtime,
            spec.grace,
            stay,
            leaves_early,
        )
