"""When the gangs in line will start, as far as that follows from declared run times.

Each gang in turn gets the first time at which it fits for its whole run, beside the running pods and the gangs
before it. Once one gang's start is unknown, so is that of every later gang that shares nodes with it.
"""

from bisect import bisect_left
from math import inf
from typing import NamedTuple

from gangsched.core import quota
from gangsched.core.decisions import Placement
from gangsched.core.demand import Demand
from gangsched.core.departures import SOME_TIME, Gone
from gangsched.core.forecast import Forecast
from gangsched.core.gang import Gang
from gangsched.core.ordering import pool_of, seniority
from gangsched.core.placement import Problem
from gangsched.core.queues import Queue
from gangsched.core.reservations import Footprint
from gangsched.core.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose, Reason

_BUDGET = 1_000_000
"""Each try of a gang at one time costs as much as there are nodes and placed pods, and a base price."""
_BASE_PRICE = 2000


class _Booking(NamedTuple):
    start: float
    end: float
    footprint: Footprint
    queues: tuple[Queue, ...]


def estimate(state: State, waiting: list[Gang]) -> dict[GangKey, float]:
    if not (state.departures.ends < SOME_TIME).any():
        return {}
    estimator = _Estimator(state)
    hopeful = [gang for gang in waiting if gang.wait and gang.wait.reason is not Reason.EXCEEDS_CLUSTER]
    contested = _contested(state, hopeful)
    starts, unknown = {}, 0
    for gang in sorted(hopeful, key=lambda gang: (gang.key not in state.starving, seniority(gang))):
        if estimator.tries <= 0:
            break
        if not isinstance(gang.demand, Demand) or gang.demand.partial:
            continue
        pool = pool_of(state, gang)
        start: float | None = SOME_TIME
        if reservation := state.starving.get(gang.key):
            start = reservation.start or SOME_TIME
            estimator.book(gang, start, reservation.on(state.ledger.nodes))
        elif not pool & (unknown | contested):
            start = estimator.place(gang, gang.demand)
        if start == SOME_TIME:
            unknown |= pool
        elif start is not None:
            starts[gang.key] = start
    return starts


def _contested(state: State, gangs: list[Gang]) -> int:
    """The nodes that gangs of several queues wait for. Their order depends on shares that have yet to form."""
    pools: dict[str, int] = {}
    for gang in gangs:
        if gang.key not in state.starving:
            pools[gang.spec.queue] = pools.get(gang.spec.queue, 0) | pool_of(state, gang)
    seen = contested = 0
    for pool in pools.values():
        contested, seen = contested | (seen & pool), seen | pool
    return contested


class _Estimator:
    def __init__(self, state: State) -> None:
        self._state = state
        self._bookings: list[_Booking] = []
        self._holds = [each for each in state.ledger.reservations.values() if each.purpose is not Purpose.STARVING]
        self.tries = max(30, _BUDGET // (_BASE_PRICE + len(state.ledger.nodes.rows) + len(state.ledger.tenants)))

    def book(self, gang: Gang, start: float, footprint: Footprint) -> None:
        queues = self._state.queues.path(gang.spec.queue)
        self._bookings.append(_Booking(start, start + (gang.spec.runtime or inf), footprint, queues))

    def place(self, gang: Gang, demand: Demand) -> float | None:
        """Returns its start, which may be `SOME_TIME`. None if it will never fit, and so is in nobody's way."""
        state, problem = self._state, Problem(self._state, demand)
        forecast = Forecast(state, gang, problem, [each for each in self._holds if each.gang != gang.key])
        ends = forecast.ends
        self.tries -= 2
        if not forecast.may_fit(ends <= SOME_TIME):
            return None
        booked = (time for each in self._bookings for time in (each.start, each.end) if time < inf)
        times = sorted({*forecast.known_times(), *booked})
        for time in times[bisect_left(times, True, key=lambda time: forecast.may_fit(ends <= time)) :]:
            if (tries := self.tries) <= 0:
                break
            self.tries = tries - 1
            room, until = forecast.room(ends <= time), time + (gang.spec.runtime or inf)
            caps = quota.after(state, forecast.caps, ends <= time)
            for booking in self._bookings:
                if booking.start < until and time < booking.end:
                    for name, array in room.items():
                        array[booking.footprint.rows] -= booking.footprint[name]
                    caps = [
                        cap._replace(left=cap.left - sum(booking.footprint[cap.resource].tolist()))
                        if cap.queue in booking.queues
                        else cap
                        for cap in caps
                    ]
            if quota.exceeded(caps, demand):
                continue
            found = problem.solve(room, Gone(state.ledger, ends <= time))
            if isinstance(found, Placement):
                self.book(gang, time, Footprint(state.ledger.nodes, found.held()))
                return time
        return SOME_TIME
