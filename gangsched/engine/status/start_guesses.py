"""Guesses when the gangs will start that are promised no start.

Each gang in turn gets the first time at which its pool's nodes in all, and its limits, have room for its guessed run
time beside the gangs before it. For the first few kinds of gang, that is no sooner than it would fit on real nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import count
from math import inf

import numpy as np

from gangsched.engine.capacity.forecast import Forecast, first_true
from gangsched.engine.capacity.start_windows import Window
from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import pool_of, rows_of
from gangsched.engine.placement.placer import Placer
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status import future_room
from gangsched.engine.status.future_room import STEPS, Claim
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Purpose, Reason

_WAIT_FOR_ENDS = UNSCHEDULABLE_REASONS - {Reason.EXCEEDS_CLUSTER} | {Reason.QUOTA_EXCEEDED}
_SOONEST = 30.0
_MOST_ON_NODES = 24
_MOST_OVERLAPS = 16
"""So many of the most wanted pools count what gangs take from them through another pool."""
_WORK_PER_SLICE, _WORK_OF_A_SUM = 200, 10


class Guesser:
    """Fills in `starts`, in slices between which the engine can decide."""

    def __init__(self, state: State, waiting: list[Gang], known: dict[Gang, float]) -> None:
        """`waiting` must be in the order of `by_turn`. `known` are the starts that follow from declared run times."""
        self._state, self._known, self._now = state, known, state.now
        self.starts: dict[Gang, float] = {}
        self._left = _in_order(state, waiting, known)
        pools = Counter(pool_of(state, gang) for gang in waiting[:_WORK_PER_SLICE])
        self._common = [pool for pool, _ in pools.most_common(_MOST_OVERLAPS)]
        self._sums: dict[Hashable, Floats] = {}
        self._taken: dict[Hashable, Floats] = defaultdict(lambda: np.zeros(len(STEPS)))
        self._on_nodes: dict[Hashable, float] = {}
        self._work = 0

    def advance(self) -> bool:
        """Do one slice. Returns whether more may follow."""
        self._work = 0
        for gang in self._left:
            if isinstance(gang.demand, Demand) and (start := self._guess(gang, gang.demand)) is not None:
                self.starts[gang] = start
            self._work += 1
            if self._work >= _WORK_PER_SLICE:
                return True
        return False

    def _guess(self, gang: Gang, demand: Demand) -> float | None:
        state, wait = self._state, gang.refreshed_wait
        if victims := state.reservations.get(gang.key, Purpose.VICTIMS):
            start: float | None = max(victims.deadline - gang.spec.timeout, self._now)
        elif demand.partial or not wait or wait.reason not in _WAIT_FOR_ENDS or wait.is_hopeless:
            return None
        else:
            start = self._known.get(gang)
        pool, length = pool_of(state, gang), guesses.likely_runtime(state, gang)
        claims = [*self._on_pool(gang, demand, pool, 1), *self._under_limits(gang, demand)]
        if start is None:
            step = future_room.first_fit(claims, max(_SOONEST, self._fits_alone(gang, demand)), length)
            if step is None:
                return None
            start = self._now + float(STEPS[step])
        for other in self._common:
            if other != pool and (shared := (other & pool).bit_count()):
                claims += self._on_pool(gang, demand, other, shared / pool.bit_count())
        future_room.take(claims, start - self._now, length)
        return start

    def _on_pool(self, gang: Gang, demand: Demand, pool: int, share: float) -> Iterator[Claim]:
        state = self._state
        closed = [each for each in state.bookings.values() if not each.admits(gang.spec.queue)]
        for name, amount in demand.least.items():
            key = pool, name, gang.spec.scavenger, *(each.name for each in closed)
            if key not in self._sums:
                self._work += _WORK_OF_A_SUM
                self._sums[key] = future_room.room_left(
                    state, self._ends(gang), rows_of(state.ledger.nodes, pool), name, closed
                )
            yield Claim(self._sums[key], self._taken[pool, name], amount * share)

    def _under_limits(self, gang: Gang, demand: Demand) -> Iterator[Claim]:
        for cap in limits.limits(self._state, gang, demand.resources, []):
            if amount := demand.charges.get(cap.resource):
                limit = cap.queue.name, cap.resource, cap.payer
                key = limit, gang.spec.scavenger
                if key not in self._sums:
                    self._work += _WORK_OF_A_SUM
                    self._sums[key] = future_room.quota_left(self._state, self._ends(gang), cap)
                yield Claim(self._sums[key], self._taken[limit], amount)

    def _fits_alone(self, gang: Gang, demand: Demand) -> float:
        """In how many seconds its members would fit on nodes, if no other gang waited.

        A costly gang goes by the sums alone, or guesses would add to the share of the time that such gangs get.
        """
        state, key = self._state, (demand.signature, gang.spec.queue)
        if not gang.is_costly and key not in self._on_nodes and len(self._on_nodes) < _MOST_ON_NODES:
            self._work += _WORK_PER_SLICE // 4
            forecast = Forecast(state, gang, Placer(state, demand), [], window=Window(inf, [], []))
            ends = self._ends(gang)
            step = first_true(STEPS.tolist(), lambda seconds: forecast.may_fit(ends <= seconds))
            self._on_nodes[key] = float(STEPS[step]) if step < len(STEPS) else inf
        return self._on_nodes.get(key, 0)

    def _ends(self, gang: Gang) -> Floats:
        return future_room.seconds_left(self._state, scavengers_stay=gang.spec.scavenger)


def _in_order(state: State, waiting: list[Gang], known: dict[Gang, float]) -> Iterator[Gang]:
    """Those with room or a start come first, and scavengers last. Between them, the queues take turns by weight."""
    places = {name: count() for name in {gang.spec.queue for gang in waiting}}

    def key(gang: Gang) -> tuple[bool, bool, bool, float]:
        queue = state.queues.by_name.get(gang.spec.queue)
        turn = next(places[gang.spec.queue]) / (queue.spec.weight if queue else 1)
        return gang.spec.scavenger, gang.key not in state.reservations, gang not in known, turn

    return iter(sorted(waiting, key=key))
