"""The gangs that wait. A gang sleeps until something happens that could cure its wait.

Gangs that ask for the same thing share a cohort, and only its first is woken: if that one cannot start, no other can.
Where the demands all differ, cohorts that wait for room alone lie in bands. A band rules out by counting those whose
decision would be futile, and wakes the others one by one. So a pod that ends costs a few decisions, however long the
backlog is.
"""

from collections.abc import Hashable

import numpy as np
from sortedcontainers import SortedList

from gangsched.engine.gangs.order import Turn, reserved_pools, seniority, turn_of
from gangsched.engine.pending.best_case import BestCase
from gangsched.engine.pending.prefilter import Supply
from gangsched.engine.pending.priority_level import EquivalenceClass, LevelKey, PriorityLevel, level_key
from gangsched.engine.pending.requeue_hints import departures_concern, hints_of, may_have_ended
from gangsched.engine.preemption.candidates import runs_below
from gangsched.engine.quota.fair_share import next_queue
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose, Reason

_FROM_A_START = frozenset({Change.PEERS, Change.COVER, Change.TAKEN})
_NEW_GROUND = frozenset({Change.NODES, Change.QUEUES, Change.RESERVATIONS})


class Line:
    def __init__(self, state: State) -> None:
        self._state = state
        self._awake: dict[str, SortedList[Turn]] = {}
        """By queue."""
        self._awake_as: dict[GangKey, tuple[str, Turn]] = {}
        self._reserved, self._reservers = reserved_pools(state), set(state.starving)
        """The pools and gangs with a reservation, as the awake were ordered."""
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._levels: dict[LevelKey, PriorityLevel] = {}
        self._called: dict[PriorityLevel, GangKey] = {}
        """The one gang that is awake for each band. By its turn, the room may be taken again."""
        self._to_call: dict[PriorityLevel, None] = {}
        self._loners: dict[Hashable, EquivalenceClass] = {}
        """The cohorts that are in no band."""
        self._among_peers: dict[Hashable, EquivalenceClass] = {}
        """Those of them that a mere bind can help."""
        self.sleeping: dict[GangKey, tuple[EquivalenceClass, Turn]] = {}
        self.suspect: Gang | None = None
        """Whom `pop` or `requeue` is looking at. If either fails, it can be called again once that gang is dropped."""

    def wake(self, gang: Gang) -> None:
        self._release(gang.key)
        self._enqueue(gang)

    def pop(self) -> Gang | None:
        """A band is judged only once one of its gangs could be next, since each decision may change the room."""
        supplies: dict[Hashable, Supply] = {}
        while self._awake_as or self._to_call:
            heads = {queue: turns[0] for queue, turns in self._awake.items()}
            uncalled: dict[str, list[PriorityLevel]] = {}
            for level in self._to_call:
                queue, best = level.key.queue, level.best_case()
                if queue not in heads or best < heads[queue]:
                    uncalled.setdefault(queue, []).append(level)
            heads |= {queue: min(level.best_case() for level in levels) for queue, levels in uncalled.items()}
            self.suspect = self._state.gangs[min(heads.values()).gang]
            queue = self._next_queue(heads)
            self.suspect = None
            if queue not in uncalled:
                self._release(heads[queue].gang)
                return self._state.gangs[heads[queue].gang]
            for level in sorted(uncalled[queue], key=PriorityLevel.best_case):
                if self._call(level, supplies):
                    break
        return None

    def sleep(self, gang: Gang) -> None:
        if not (wait := gang.wait) or not hints_of(wait) or not isinstance(gang.demand, Demand):
            self.drop(gang)
            return
        signature, place = self._signature(gang, gang.demand, wait), seniority(gang)
        equivalence_class = self._classes.get(signature)
        if self.sleeping.get(gang.key) != (equivalence_class, place):
            self.drop(gang)
            equivalence_class = self._classes.setdefault(signature, EquivalenceClass(signature, wait))
            equivalence_class.turns.add(place)
            self.sleeping[gang.key] = equivalence_class, place
        if equivalence_class and equivalence_class.turns[0] == place:
            equivalence_class.wait = wait
            self._file(equivalence_class, gang, gang.demand)

    def drop(self, gang: Gang) -> None:
        self._release(gang.key)
        if gang.key in self.sleeping:
            equivalence_class, place = self.sleeping.pop(gang.key)
            was_first = equivalence_class.turns[0] == place
            equivalence_class.turns.remove(place)
            if not equivalence_class.turns:
                del self._classes[equivalence_class.signature]
                self._unfile(equivalence_class)
            elif was_first:
                self.wake(self._state.gangs[equivalence_class.turns[0].gang])

    def requeue(self) -> None:
        """Wake those whom the changes since the last call may help."""
        changes = self._state.changes.kinds
        if new_ground := not changes.isdisjoint(_NEW_GROUND):
            self._order_again()
        for level in self._levels.values():
            if level.requeue(changes, self._may_relieve(level) or new_ground):
                self._recall(level)
        for equivalence_class in (self._among_peers if changes <= _FROM_A_START else self._loners).values():
            gang = self.suspect = self._state.gangs[equivalence_class.turns[0].gang]
            if gang.key not in self._awake_as and may_have_ended(self._state, gang, equivalence_class.wait):
                self.wake(gang)
        self.suspect = None
        self._state.changes.clear()

    def turns(self) -> list[Turn]:
        return [place for _, place in self.sleeping.values()]

    @property
    def is_idle(self) -> bool:
        return not (self._awake_as or self._to_call)

    def _may_relieve(self, level: PriorityLevel) -> bool:
        """A start only takes room, but the first of a lower priority gives a claim to the room of pods that leave."""
        state, ledger, key = self._state, self._state.ledger, level.key
        had, level.has_lower_priorities = level.has_lower_priorities, runs_below(state, key.queue, key.priority)
        if level.has_lower_priorities and not had and state.assigned.leaving.any():
            return True
        return bool(state.changes.departed) and departures_concern(state, key.queue, level.pool(ledger.nodes))

    def _next_queue(self, heads: dict[str, Turn]) -> str:
        queue = min(heads, key=heads.__getitem__)
        if len(heads) == 1 or heads[queue].tier < Tier.MINIMUM:
            return queue
        rivals = {name: head for name, head in heads.items() if head.tier == heads[queue].tier}
        # After a restart, a reserver takes its room again before another queue's share can come first.
        returning = {
            name: head
            for name, head in rivals.items()
            if Purpose.STARVING in self._state.gangs[head.gang].reserved_before
        }
        return next_queue(self._state, {name: head.queued_since for name, head in (returning or rivals).items()})

    def _call(self, level: PriorityLevel, supplies: dict[Hashable, Supply]) -> bool:
        self.suspect = self._state.gangs[level.best_case().gang]
        if not level.is_judged:
            state, level.is_judged = self._state, True
            if len(rows := np.flatnonzero(level.table["hopeful"])):
                may_act = BestCase(state, level, rows, supplies).may_act()
                level.keep_hopeful(state.ledger.nodes, rows, may_act, self._reserved)
        if hopeful := level.first_hopeful():
            self.suspect = self._state.gangs[hopeful.gang]
            self._enqueue(self.suspect)
            self._called[level] = hopeful.gang
        self.suspect = None
        del self._to_call[level]
        return hopeful is not None

    def _enqueue(self, gang: Gang) -> None:
        queue, place = self._awake_as[gang.key] = gang.spec.queue, turn_of(self._state, gang, self._reserved)
        if queue not in self._awake:
            self._awake[queue] = SortedList()
        self._awake[queue].add(place)

    def _dequeue(self, key: GangKey) -> None:
        if key in self._awake_as:
            queue, place = self._awake_as.pop(key)
            self._awake[queue].remove(place)
            if not self._awake[queue]:
                del self._awake[queue]

    def _release(self, key: GangKey) -> None:
        """The gang is about to be decided, or is gone. So its band no longer speaks for it, and may call another."""
        self._dequeue(key)
        if key in self.sleeping and (level := (equivalence_class := self.sleeping[key][0]).level):
            if equivalence_class.turns[0].gang == key:
                level.mute(equivalence_class)
            if self._called.get(level) == key:
                del self._called[level]
                self._to_call[level] = None

    def _file(self, equivalence_class: EquivalenceClass, first: Gang, demand: Demand) -> None:
        key = level_key(self._state, first, demand, equivalence_class.wait)
        if equivalence_class.level is None or equivalence_class.level.key != key:
            self._unfile(equivalence_class)
        if key:
            if key not in self._levels:
                self._levels[key] = PriorityLevel(key)
            self._levels[key].put(equivalence_class, first, demand)
            return
        self._loners[equivalence_class.signature] = equivalence_class
        if not hints_of(equivalence_class.wait).isdisjoint(_FROM_A_START):
            self._among_peers[equivalence_class.signature] = equivalence_class

    def _unfile(self, equivalence_class: EquivalenceClass) -> None:
        self._loners.pop(equivalence_class.signature, None)
        self._among_peers.pop(equivalence_class.signature, None)
        if level := equivalence_class.level:
            self._recall(level)
            level.remove(equivalence_class)
            if not level.classes:
                del self._levels[level.key], self._to_call[level]

    def _recall(self, level: PriorityLevel) -> None:
        if level in self._called:
            self._dequeue(self._called.pop(level))
        self._to_call[level] = None

    def _order_again(self) -> None:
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
            self._awake[queue] = SortedList(self._awake_as[each.gang][1] for each in self._awake[queue])

    def _signature(self, gang: Gang, demand: Demand, wait: Wait) -> Hashable:
        particular = not hints_of(wait).isdisjoint((Change.PEERS, Change.STORAGE))
        particular = (
            particular
            or gang.history.evicted.overran
            or gang.eviction_back_off.failures > 0
            or gang.key in self._state.resting
        )
        if gang.placed or particular or gang.key in self._state.reservations:
            return gang.key
        spec, hopeless = gang.spec, wait.reason is Reason.EXCEEDS_CLUSTER
        return demand.signature, hopeless, spec.queue, spec.priority, spec.preempts, spec.runtime, spec.grace
