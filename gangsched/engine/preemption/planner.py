"""Finds a gang's earliest plan: the room that it takes over, the victims that it evicts, and when it may.

A plan must wait for victims that are being bound, that have not had their queue's least run time, or that only a
disruption budget keeps from a reclaim. Its room is reserved meanwhile, or new victims would put it off for ever.
"""

from bisect import bisect_left
from functools import cache
from typing import NamedTuple

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.preemption import held_room
from gangsched.engine.preemption.leaving import counted_on
from gangsched.engine.preemption.reprieve import Plan
from gangsched.engine.preemption.victim_search import VictimSearch
from gangsched.engine.quota import guarantees
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.causes import Cause, VictimsProtected
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose

_MOST_TIMES = 16


class TimedPlan(NamedTuple):
    at: float
    plan: Plan
    forecast: Forecast
    leaving: Mask
    takes: list[Reservation]
    search: VictimSearch


class Planner:
    def __init__(self, state: State, gang: Gang, forecast: Forecast, reserved: list[Reservation]) -> None:
        """The forecast counts all of `reserved` as taken."""
        self._state, self._gang, self._forecast, self._reserved = state, gang, forecast, reserved
        current = state.reservations.get(gang.key, Purpose.VICTIMS)
        self._promised = current.evicts_at if current else None
        self.since = current.since if current and current.evicts_at else state.now
        """Since when the gang has had a plan."""
        sides = guarantees.reclaimable(state, gang, forecast.placer.demand.charges) if reserved else []
        exposed = held_room.exposed(state, gang, reserved, [q for q in sides if guarantees.is_within(state, gang, q)])
        self._held = held_room.takeable(state, gang, exposed)
        is_covered = sum(map(len, self._held.values())) < len(exposed)
        self.causes: dict[Cause, None] = {VictimsProtected(): None} if is_covered else {}
        """Why there is no plan."""
        self._later = set(self._held)

    def earliest(self) -> TimedPlan | None:
        plan_at, now = cache(self._plan_at), self._state.now
        last = now
        while not plan_at(last):
            # What is in the way at one time may hide what is in the way after that.
            if max(self._later, default=now) <= last:
                return None
            last = max(self._later)
        times = sorted((each for each in self._later if now < each < last), reverse=True)
        promised = [self._promised] if self._promised and now < self._promised < last else []
        times = sorted({*times[:: len(times) // _MOST_TIMES + 1], *promised})
        return plan_at([*times, last][bisect_left(times, True, key=lambda each: plan_at(each) is not None)])

    def _plan_at(self, at: float) -> TimedPlan | None:
        state, gang, forecast, kept = self._state, self._gang, self._forecast, self._reserved
        if taken := [each for since, some in self._held.items() if since <= at for each in some]:
            owners = {each.owner for each in taken}
            kept = [each for each in self._reserved if each.owner not in owners]
            forecast = Forecast(
                state,
                gang,
                forecast.placer.for_other(forecast.placer.demand.with_reserved_members(kept)),
                kept,
                window=forecast.window,
            )
        leaving = counted_on(state, gang, forecast, kept)
        search = VictimSearch(state, gang, forecast, leaving, self.since, at)
        placement = forecast.solve(leaving) if taken else None
        plan = Plan([], placement) if placement else search.run()
        self.causes |= dict.fromkeys(search.causes())
        self._later |= search.later
        if plan is None:
            return None
        if taken:
            gone = leaving | state.assigned.mask_of(pod.uid for pod in plan.pods)
            taken = held_room.needed(state, forecast, gone, plan.placement, taken)
        return TimedPlan(at, plan, forecast, leaving, taken, search)
