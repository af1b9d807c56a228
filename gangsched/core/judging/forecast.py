"""Tries a demand on the cluster as it will be once some tenants have left."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from propcache.api import cached_property

from gangsched.core.judging import quota
from gangsched.core.judging.room import room_beside
from gangsched.core.placing.placement import Problem
from gangsched.core.records.arrays import Floats, Mask, Room
from gangsched.core.records.assigned import NEVER, SOME_TIME, Gone
from gangsched.core.records.decisions import Placement
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Footprint, Reservation
from gangsched.core.records.state import State


def first_true(steps: Sequence[float], holds: Callable[[float], bool], guess: int | None = None) -> int:
    """The index from which on a test holds. A right guess costs two tests."""
    low, high = 0, len(steps)
    for at in () if guess is None else (guess, guess - 1):
        if low <= at < high:
            low, high = (low, at) if holds(steps[at]) else (at + 1, high)
    return bisect_left(steps, True, low, high, key=holds)


class Forecast:
    def __init__(
        self, state: State, gang: Gang, problem: Problem, obstacles: list[Reservation], closed: Mask | None = None
    ) -> None:
        """All that the `obstacles` hold counts as taken for good, and `closed` nodes as having no room at all."""
        self._state, self.problem, self._closed = state, problem, closed
        self._resources = problem.demand.resources
        self.now = room_beside(state, gang, self._resources, obstacles)
        """The room if nobody leaves."""
        self.caps = quota.limits(state, gang, problem.demand, obstacles)
        self.overdue = state.now - gang.spec.timeout
        self._own = [state.assigned[uid].slot for uid in gang.placed]

    @cached_property
    def ends(self) -> Floats:
        """By slot. A pod that has outstayed its time by the gang's timeout may end at any time."""
        ends = self._state.assigned.ends.copy()
        ends[ends <= self.overdue] = SOME_TIME
        ends[self._own] = NEVER
        return ends

    def known_times(self) -> list[float]:
        times: list[float] = np.unique(self.ends[self.ends < SOME_TIME]).tolist()
        return times

    def room(self, gone: Mask) -> Room:
        room = self._state.assigned.freed(gone, self._resources)
        for name, array in room.items():
            array += self.now[name]
            if self._closed is not None:
                array[self._closed] = 0
        return room

    def solve(self, gone: Mask, bias: Floats | None = None) -> Placement | None:
        caps, demand = quota.after(self._state, self.caps, gone), self.problem.demand
        if quota.exceeded(caps, demand):
            return None
        found = self.problem.solve(
            self.room(gone), Gone(self._state.assigned, gone), bias, quota.allowance(caps, demand)
        )
        return found if isinstance(found, Placement) else None

    def may_fit(self, gone: Mask) -> bool:
        """False only if it certainly does not. Far cheaper than `solve`."""
        return self._is_within_quota(gone) and self.problem.too_small(self.room(gone)) is None

    def holds(self, footprint: Footprint, gone: Mask) -> bool:
        room = self.room(gone)
        return self._is_within_quota(gone) and all(
            (np.maximum(room[name][footprint.rows], 0) >= footprint[name]).all() for name in room
        )

    def first(
        self,
        steps: Sequence[float],
        gone_by: Callable[[float], Mask],
        bias: Floats | None = None,
        guess: int | None = None,
    ) -> tuple[float, Placement] | None:
        """The first step at which the demand fits, where more tenants are gone at each step."""
        at = first_true(steps, lambda step: self.may_fit(gone_by(step)), guess)
        if at == len(steps):
            return None
        if placement := self.solve(gone_by(steps[at]), bias):
            return steps[at], placement
        # Counting was not enough, so rules or mixed shapes are in the way. The last step settles whether to go on.
        if at == len(steps) - 1 or not (best := self.solve(gone_by(steps[-1]), bias)):
            return None
        low, high = at + 1, len(steps) - 1
        while low < high and not self.problem.is_worn_out:
            middle = (low + high) // 2
            if placement := self.solve(gone_by(steps[middle]), bias):
                best, high = placement, middle
            else:
                low = middle + 1
        return steps[high], best

    def _is_within_quota(self, gone: Mask) -> bool:
        return not (self.caps and quota.exceeded(quota.after(self._state, self.caps, gone), self.problem.demand))
