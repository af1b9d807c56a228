"""When the gangs in line will start, as far as that follows from declared run times.

Each gang in turn gets the first time at which it fits for its whole run, beside the running pods and the gangs
before it. Once one gang's start is unknown, so is that of every later gang that shares nodes with it.
"""

from bisect import bisect_left
from math import inf
from typing import NamedTuple

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.capacity.free import Free
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.gangs.order import pool_of, pool_with
from gangsched.engine.placement.placer import Placer
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Footprint
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason

_BUDGET = 1_000_000
"""Bounds the work of one round. Trying a gang at one time costs `_BASE_PRICE`, plus 1 for each node and assigned pod.
"""
_BASE_PRICE = 2000


class _PlannedStart(NamedTuple):
    gang: Gang
    start: float
    end: float
    footprint: Footprint
    queues: tuple[Queue, ...]

    def taken_from(self, free: Free) -> Free:
        """Subtract this start from what is free. The arrays of `free.room` are changed in place."""
        for name, array in free.room.items():
            array[self.footprint.rows] -= self.footprint[name]
        taken = [sum(self.footprint[cap.resource].tolist()) if cap.queue in self.queues else 0 for cap in free.caps]
        return free._replace(caps=[cap.changed_by(-amount) for cap, amount in zip(free.caps, taken, strict=True)])


def is_waiting(gang: Gang) -> bool:
    return (
        isinstance(gang.demand, Demand)
        and gang.refreshed_wait is not None
        and gang.refreshed_wait.reason is not Reason.EXCEEDS_CLUSTER
    )


def _contested(state: State, gangs: list[Gang]) -> int:
    """The nodes that gangs of several queues wait for. Their order depends on future fair shares, so it is unknown."""
    pools: dict[str, int] = {}
    for queue, filters in {(gang.spec.queue, gang.demand.filters) for gang in gangs if isinstance(gang.demand, Demand)}:
        pools[queue] = pools.get(queue, 0) | pool_with(state.ledger.nodes, filters)
    seen = contested = 0
    for pool in pools.values():
        contested, seen = contested | (seen & pool), seen | pool
    return contested


class Estimator:
    """Fills in `starts`, one gang at a time, so that the engine can decide in between."""

    def __init__(self, state: State, waiting: list[Gang]) -> None:
        """`waiting` must be in the order of seniority."""
        self._state = state
        self.starts: dict[Gang, float] = {}
        self._plans: list[_PlannedStart] = []
        self._tries = max(30, _BUDGET // (_BASE_PRICE + len(state.ledger.nodes.rows) + len(state.assigned)))
        waiting = list(filter(is_waiting, waiting)) if (state.assigned.ends < SOME_TIME).any() else []
        others = [gang for gang in waiting if gang.key not in state.starving]
        self._left = [*(gang for gang in waiting if gang.key in state.starving), *others][::-1]
        self._unknown = _contested(state, others)
        """The nodes on which no start can be estimated, as one bit for each row."""

    def advance(self) -> bool:
        """Place one more gang. Returns whether others may follow."""
        state, tries = self._state, self._tries
        while self._left and 0 < self._tries == tries:
            gang = self._left.pop()
            if not isinstance(gang.demand, Demand) or gang.demand.partial:
                continue
            pool = pool_of(state, gang)
            start: float | None = SOME_TIME
            if reservation := state.starving.get(gang.key):
                start = reservation.start or SOME_TIME
                self._plan(gang, start, reservation.on(state.ledger.nodes))
            elif not pool & self._unknown and not (gang.wait and gang.wait.reason is Reason.NO_PLACEMENT_FOUND):
                start = self._place(gang, gang.demand)
            if start == SOME_TIME:
                self._unknown |= pool
            elif start is not None:
                self.starts[gang] = start
        return bool(self._left) and self._tries > 0

    def _plan(self, gang: Gang, start: float, footprint: Footprint) -> None:
        queues = self._state.queues.path(gang.spec.queue)
        self._plans.append(_PlannedStart(gang, start, start + (gang.spec.runtime or inf), footprint, queues))

    def _place(self, gang: Gang, demand: Demand) -> float | None:
        """The gang's start, which may be `SOME_TIME`. It is None if the gang will never fit, and so delays nobody."""
        state, placer = self._state, Placer(self._state, demand)
        forecast = Forecast(state, gang, placer, state.reservations.firm(but=gang.key))
        ends = forecast.ends
        self._tries -= 2
        if not forecast.may_fit(ends <= SOME_TIME):
            return None
        yielding = Obstacles(state, gang).displaced(state)
        plans = [b for b in self._plans if b.gang.key not in yielding]
        booked = (time for each in plans for time in (each.start, each.end) if time < inf)
        times = sorted({*forecast.known_times(), *booked})
        for time in times[bisect_left(times, True, key=lambda time: forecast.may_fit(ends <= time)) :]:
            if (tries := self._tries) <= 0:
                break
            work = placer.work
            free, until = forecast.without(ends <= time), time + (gang.spec.runtime or inf)
            for planned in plans:
                if planned.start < until and time < planned.end:
                    free = planned.taken_from(free)
            found = free.place(placer)
            self._tries = tries - 1 - (placer.work - work) // _BASE_PRICE
            if isinstance(found, Placement):
                self._plan(gang, time, Footprint(state.ledger.nodes, found.amounts()))
                return time
        return SOME_TIME
