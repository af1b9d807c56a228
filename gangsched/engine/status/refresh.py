"""Keeps the messages of sleeping gangs up to date.

A gang sleeps through changes that cannot help it, but they do change its numbers ("3 of 8 fit now"). So it is decided
again now and then, and only the message of that decision is kept. Nothing here starts, evicts or reserves.
"""

from collections import deque
from collections.abc import Collection

from gangsched.engine.decide import decide
from gangsched.engine.preemption.candidates import prepare_victim_table
from gangsched.engine.state.causes import EvictedInVain, Wait
from gangsched.engine.state.decisions import Evict, Reserve
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey

_LEAST_PAUSE = 2.0
_GANGS_PER_SECOND = 20
MOST_AT_ONCE = 200
"""With at most this many sleeping gangs, a change that may alter their reason refreshes them without a pause."""


class Refresher:
    def __init__(self, state: State, sleepers: Collection[GangKey]) -> None:
        self._state, self._sleepers = state, sleepers
        self._current: set[GangKey] = set()
        """The sleepers that have been decided since the cluster last changed."""
        self._round: deque[GangKey] = deque()
        self._not_before = 0.0

    def outdate(self) -> None:
        self._current.clear()

    def note_decision(self, key: GangKey) -> None:
        if key in self._sleepers:
            self._current.add(key)
        else:
            self._current.discard(key)

    def hurry(self) -> None:
        self._not_before = 0

    def due(self) -> float | None:
        if self._round:
            return self._state.now
        return self._not_before if len(self._current) < len(self._sleepers) else None

    def next_gang(self) -> Gang | None:
        """The next gang to refresh, if any is due. The more gangs wait, the longer the pause between rounds."""
        now = self._state.now
        if not self._round and (due := self.due()) is not None and due <= now:
            self._round.extend(key for key in self._sleepers if key not in self._current)
            self._not_before = now + max(_LEAST_PAUSE, len(self._round) / _GANGS_PER_SECOND)
        while self._round:
            if (key := self._round.popleft()) in self._sleepers and key not in self._current:
                return self._state.gangs[key]
        return None

    def refresh(self, gang: Gang) -> Wait | None:
        """Why the gang waits now. None means that it could act, so the engine has failed to requeue it."""
        state = self._state
        if prepare_victim_table(state, gang):
            self._round.appendleft(gang.key)
            return gang.refreshed_wait
        self._current.add(gang.key)
        if (
            not isinstance(gang.demand, Demand)
            or (gang.wait and gang.wait.is_paused(state.now))
            or _is_rehearsing(gang)
        ):
            return gang.refreshed_wait
        decision = decide(state, gang, gang.demand)
        match decision:
            case Reserve() | Evict(is_due=False) if gang.key in state.reservations:
                return decision.wait
        return decision if isinstance(decision, Wait) and not isinstance(decision.main, EvictedInVain) else None


def _is_rehearsing(gang: Gang) -> bool:
    return gang.rehearsal is not None and not gang.rehearsal.has_passed
