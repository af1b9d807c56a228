"""The gangs that wait. A gang sleeps until something happens that could cure its wait.

Gangs that ask for the same thing share a cohort, and only its first is woken: if that one cannot start, no other can.
So a pod that ends costs one decision per distinct demand that fits its node, however long the backlog is.
"""

from collections import deque
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from sortedcontainers import SortedList

from gangsched.core.candidates import may_have_victims
from gangsched.core.changes import Change
from gangsched.core.decisions import Wait
from gangsched.core.demand import TO_COME, Demand, Tier
from gangsched.core.eligibility import eligible
from gangsched.core.fairness import next_queue
from gangsched.core.futility import Futility
from gangsched.core.gang import Gang
from gangsched.core.ordering import Rank, rank, seniority
from gangsched.core.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Reason

_FROM_A_START = frozenset({Change.PEERS, Change.CLAIMS})
_NEW_GROUND = frozenset({Change.NODES, Change.QUEUES})
_MOST_ROWS_CHECKED = 8
_REFRESH_PAUSE = 2.0
_REFRESHES_PER_SECOND = 20


@dataclass(slots=True, eq=False)
class _Cohort:
    signature: Hashable
    wait: Wait
    ranks: SortedList[Rank] = field(default_factory=SortedList)


class Line:
    def __init__(self, state: State) -> None:
        self._state = state
        self._awake: dict[str, SortedList[Rank]] = {}
        """By queue."""
        self._awake_as: dict[GangKey, tuple[str, Rank]] = {}
        self._stirred: set[GangKey] = set()
        """Those of the awake that only others woke. By their turn, the room may be taken again."""
        self._cohorts: dict[Hashable, _Cohort] = {}
        self._among_peers: dict[Hashable, _Cohort] = {}
        """The cohorts that a mere bind can help."""
        self._places: dict[GangKey, tuple[_Cohort, Rank]] = {}
        self._current: set[GangKey] = set()
        """Sleepers that have been judged since the cluster last changed. The others' numbers may be out of date."""
        self._refreshing: deque[GangKey] = deque()
        self._refresh_at = 0.0

    def wake(self, gang: Gang) -> None:
        self._lull(gang.key)
        queue, place = self._awake_as[gang.key] = gang.spec.queue, rank(self._state, gang)
        if queue not in self._awake:
            self._awake[queue] = SortedList()
        self._awake[queue].add(place)

    def pop(self) -> Gang | None:
        if not self._awake_as:
            if len(self._awake) > 1:
                self._awake = {name: ranks for name, ranks in self._awake.items() if name in self._state.queues.by_name}
            return None
        heads = {queue: ranks[0] for queue, ranks in self._awake.items() if ranks}
        first = min(heads.values())
        if len(heads) > 1 and first.tier >= Tier.MINIMUM:
            rivals = {queue: head for queue, head in heads.items() if head.tier == first.tier}
            # After a restart, a reserver takes its room again before another queue's share can come first.
            returning = {queue: head for queue, head in rivals.items() if self._state.gangs[head.gang].was_starving}
            first = heads[next_queue(self._state, returning or rivals)]
        self._lull(first.gang)
        return self._state.gangs[first.gang]

    def sleep(self, gang: Gang, wait: Wait) -> None:
        if not wait.cures or not isinstance(gang.demand, Demand):
            self.drop(gang)
            return
        signature, place = self._signature(gang, gang.demand, wait), seniority(gang)
        cohort = self._cohorts.get(signature)
        if self._places.get(gang.key) != (cohort, place):
            self.drop(gang)
            cohort = self._cohorts.setdefault(signature, _Cohort(signature, wait))
            cohort.ranks.add(place)
            self._places[gang.key] = cohort, place
        if cohort and cohort.ranks[0] == place:
            cohort.wait = wait
            if not wait.cures.isdisjoint(_FROM_A_START):
                self._among_peers[signature] = cohort
        self._current.add(gang.key)

    def drop(self, gang: Gang) -> None:
        self._lull(gang.key)
        self._current.discard(gang.key)
        if gang.key in self._places:
            cohort, place = self._places.pop(gang.key)
            was_first = cohort.ranks[0] == place
            cohort.ranks.remove(place)
            if not cohort.ranks:
                del self._cohorts[cohort.signature]
                self._among_peers.pop(cohort.signature, None)
            elif was_first:
                self._wake_first(cohort)

    def stir(self) -> None:
        """Wake those whom the changes since the last call may help."""
        ledger = self._state.ledger
        if not ledger.changes:
            return
        changes, freed, departed = ledger.changes, ledger.freed, ledger.departed
        ledger.changes, ledger.freed, ledger.departed = set(), set(), set()
        self._current.clear()
        gangs, futility = self._state.gangs, Futility(self._state)
        same_ground = changes.isdisjoint(_NEW_GROUND)
        for key in [key for key in self._stirred if same_ground and futility.applies(gangs[key])]:
            self._lull(key)
        stirred = set(self._stirred) if same_ground else set()
        if Change.RESERVATIONS in changes:
            for key in list(self._awake_as):
                self.wake(gangs[key])
        self._stirred = stirred
        for cohort in (self._among_peers if changes <= _FROM_A_START else self._cohorts).values():
            wait = cohort.wait
            if wait.reason is Reason.NO_PLACEMENT_FOUND and wait.retry_at and wait.retry_at > self._state.now:
                continue
            key = cohort.ranks[0].gang
            if key in self._awake_as or (same_ground and futility.applies(gangs[key])):
                continue
            if wait.watched is not None and wait.watched.isdisjoint(departed):
                cured = not wait.cures.isdisjoint(changes - {Change.ROOM, Change.DEPARTURES})
            else:
                cured = not wait.cures.isdisjoint(changes) or (Change.FIT in wait.cures and self._fits(cohort, freed))
            if cured:
                self.wake(gangs[key])
                if same_ground:
                    self._stirred.add(key)

    @property
    def sleepers(self) -> Collection[GangKey]:
        return self._places.keys()

    def refresh_at(self) -> float | None:
        """When the numbers in sleepers' messages are next brought up to date. The longer the line, the rarer."""
        return self._refresh_at if len(self._current) < len(self._places) else None

    def hurry(self) -> None:
        self._refresh_at = 0

    def pop_for_refresh(self) -> Gang | None:
        now = self._state.now
        if not self._refreshing and (due := self.refresh_at()) is not None and due <= now:
            self._refreshing.extend(key for key in self._places if key not in self._current)
            self._refresh_at = now + max(_REFRESH_PAUSE, len(self._refreshing) / _REFRESHES_PER_SECOND)
        while self._refreshing:
            if (key := self._refreshing.popleft()) in self._places and key not in self._current:
                return self._state.gangs[key]
        return None

    def _wake_first(self, cohort: _Cohort) -> None:
        if (key := cohort.ranks[0].gang) not in self._awake_as:
            self.wake(self._state.gangs[key])

    def _lull(self, key: GangKey) -> None:
        if key in self._awake_as:
            queue, place = self._awake_as.pop(key)
            self._awake[queue].remove(place)
            self._stirred.discard(key)

    def _signature(self, gang: Gang, demand: Demand, wait: Wait) -> Hashable:
        particular = Change.PEERS in wait.cures or Change.STORAGE in wait.cures
        particular = particular or gang.overran or gang.spoilings > 0 or gang.key in self._state.resting
        if gang.placed or particular or gang.key in self._state.ledger.reservations:
            return gang.key
        spec, hopeless = gang.spec, wait.reason is Reason.EXCEEDS_CLUSTER
        return demand.signature, hopeless, spec.queue, spec.priority, spec.preempts, spec.runtime, spec.grace

    def _fits(self, cohort: _Cohort, rows: set[int]) -> bool:
        if not rows:
            return False
        gang, ledger = self._state.gangs[cohort.ranks[0].gang], self._state.ledger
        demand = gang.demand
        if len(rows) > _MOST_ROWS_CHECKED or not isinstance(demand, Demand) or may_have_victims(self._state, gang):
            return True
        for kind in demand.kinds:
            for row in rows:
                spare = ledger.spare[row]
                if all(spare.get(name, 0) >= amount for name, amount in kind.shape.requests) and (
                    kind.role == TO_COME or eligible(ledger.nodes, kind.shape.nodes)[row]
                ):
                    return True
        return False
