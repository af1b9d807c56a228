"""The gangs that wait. A gang sleeps until something happens that could cure its wait.

Gangs that ask for the same thing share a cohort, and only its first is woken: if that one cannot start, no other can.
So a pod that ends costs one decision per distinct demand that fits its node, however long the backlog is.
"""

from collections import deque
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from sortedcontainers import SortedList

from gangsched.core.changes import Change
from gangsched.core.decisions import Wait
from gangsched.core.demand import TO_COME, Demand
from gangsched.core.eligibility import eligible
from gangsched.core.gang import Gang
from gangsched.core.ordering import Rank, rank, seniority
from gangsched.core.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Reason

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
        self._awake: SortedList[Rank] = SortedList()
        self._awake_as: dict[GangKey, Rank] = {}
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
        self._awake_as[gang.key] = place = rank(self._state, gang)
        self._awake.add(place)

    def pop(self) -> Gang | None:
        if not self._awake:
            return None
        key = self._awake.pop(0).gang
        del self._awake_as[key]
        return self._state.gangs[key]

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
            if Change.PEERS in wait.cures:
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
        changes, freed = ledger.changes, ledger.freed
        ledger.changes, ledger.freed = set(), set()
        self._current.clear()
        if Change.RESERVATIONS in changes:
            for key in list(self._awake_as):
                self.wake(self._state.gangs[key])
        for cohort in (self._among_peers if changes == {Change.PEERS} else self._cohorts).values():
            wait = cohort.wait
            if wait.reason is Reason.NO_PLACEMENT_FOUND and wait.retry_at and wait.retry_at > self._state.now:
                continue
            if not changes.isdisjoint(wait.cures) or (freed and Change.FIT in wait.cures and self._fits(cohort, freed)):
                self._wake_first(cohort)

    @property
    def sleepers(self) -> Collection[GangKey]:
        return self._places.keys()

    def refresh_at(self) -> float | None:
        """When the numbers in sleepers' messages are next brought up to date. The longer the line, the rarer."""
        return self._refresh_at if len(self._current) < len(self._places) else None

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
            self._awake.remove(self._awake_as.pop(key))

    def _signature(self, gang: Gang, demand: Demand, wait: Wait) -> Hashable:
        particular = Change.PEERS in wait.cures or Change.STORAGE in wait.cures
        particular = particular or gang.overran or gang.key in self._state.resting
        if gang.placed or particular or gang.key in self._state.ledger.reservations:
            return gang.key
        spec, hopeless = gang.spec, wait.reason is Reason.EXCEEDS_CLUSTER
        return demand.signature, hopeless, spec.queue, spec.priority, spec.preempts, spec.runtime, spec.grace

    def _fits(self, cohort: _Cohort, rows: set[int]) -> bool:
        demand, ledger = self._state.gangs[cohort.ranks[0].gang].demand, self._state.ledger
        if len(rows) > _MOST_ROWS_CHECKED or not isinstance(demand, Demand):
            return True
        for kind in demand.kinds:
            for row in rows:
                spare = ledger.spare[row]
                if all(spare.get(name, 0) >= amount for name, amount in kind.shape.requests) and (
                    kind.role == TO_COME or eligible(ledger.nodes, kind.shape.nodes)[row]
                ):
                    return True
        return False
