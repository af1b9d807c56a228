"""When the gangs in line will start, as far as that follows from declared run times.

Each gang in turn gets the first time at which it fits for its whole run, beside the running pods and the gangs
before it: first those with a reservation, then those that can backfill, then the others in their turn. Once one gang's
start is unknown, so is that of every later gang that shares nodes with it. A start that another queue's guarantee may
push back is not given either, nor is one that a later arrival could.
"""

from bisect import bisect_left
from math import inf
from typing import NamedTuple

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.capacity.free import Free
from gangsched.engine.capacity.horizon import HORIZON, Horizon
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.capacity.start_windows import Window, start_windows
from gangsched.engine.gangs.order import pool_of, pool_with, turn_of
from gangsched.engine.placement.placer import Placer
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Footprint, nodes_of
from gangsched.engine.state.state import State
from gangsched.engine.status.lenders import Lenders
from gangsched.engine.status.overtakers import Overtakers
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

    def taken_from(self, state: State, free: Free) -> Free:
        """Subtract this start from what is free. The arrays of `free.room` are changed in place."""
        for name, array in free.room.items():
            array[self.footprint.rows] -= self.footprint[name]
        taken = [
            sum(self.footprint[cap.resource].tolist()) if cap.counts_gang(state, self.gang) else 0 for cap in free.caps
        ]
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


def _may_backfill(state: State, reservers: list[Gang], others: list[Gang]) -> list[tuple[Gang, float]]:
    """The gangs that could end before a reserver's start, shortest first, each with the time by which it must begin."""
    moments = {pool_of(state, gang): backfill.last_moment(state.starving[gang.key]) for gang in reservers}
    latest = ((gang, moments.get(pool_of(state, gang), -inf) - backfill.duration(gang)) for gang in others)
    reserved = frozenset(moments)
    return sorted((each for each in latest if each[1] > state.now), key=lambda each: turn_of(state, each[0], reserved))


class Estimator:
    """Fills in `starts`, `unsure` and `lenders`, one gang at a time, so that the engine can decide in between."""

    def __init__(self, state: State, waiting: list[Gang]) -> None:
        """`waiting` must be in the order of `by_turn`."""
        self._state = state
        self.starts: dict[Gang, float] = {}
        self.unsure: dict[Gang, float] = {}
        """The starts that were worked out, but that others may push back."""
        self._overtakers = Overtakers(state, waiting)
        self.lenders: dict[Gang, str] = {}
        """The gangs that get no start because of a guarantee, each with that guarantee's queue."""
        self._lenders = Lenders(state, waiting)
        self._sure_until: dict[int, float] = {}
        """For some pools, the time after which a gang that has no start itself may delay later gangs there."""
        self._plans: list[_PlannedStart] = []
        self._tries = max(30, _BUDGET // (_BASE_PRICE + len(state.ledger.nodes.rows) + len(state.assigned)))
        waiting = [gang for gang in waiting if is_waiting(gang) and not gang.spec.scavenger]
        any_known = bool(state.bookings) or (state.assigned.ends < SOME_TIME).any()
        others = [gang for gang in waiting if gang.key not in state.starving] if any_known else []
        reservers = [gang for gang in waiting if gang.key in state.starving]
        # Each of these trials costs at least two tries, and most tries must be left for the others.
        backfillers = _may_backfill(state, reservers, others)[: self._tries // 8]
        self._left = [*((gang, inf) for gang in reservers), *backfillers, *((gang, inf) for gang in others)][::-1]
        """The gangs to place, last first, each with the latest start that counts in that trial."""
        self._placed: set[Gang] = set()
        self._unknown = _contested(state, others)
        """The nodes on which no start can be estimated, as one bit for each row."""

    def advance(self) -> bool:
        """Place one more gang. Returns whether others may follow."""
        state, tries = self._state, self._tries
        while self._left and 0 < self._tries == tries:
            gang, latest = self._left.pop()
            if gang in self._placed or not isinstance(gang.demand, Demand) or gang.demand.partial:
                continue
            pool = pool_of(state, gang)
            start: float | None = SOME_TIME
            if reservation := state.starving.get(gang.key):
                start = reservation.start or SOME_TIME
                self._plan(gang, start, reservation.on(state.ledger.nodes))
            elif not pool & self._unknown and not (gang.wait and gang.wait.reason is Reason.NO_PLACEMENT_FOUND):
                start = self._place(gang, gang.demand, latest)
            if latest < inf and gang not in self._placed:
                continue
            if start == SOME_TIME:
                self._unknown |= pool
            if start is not None and (reservation or start < SOME_TIME):
                self._promise(gang, pool, start)
        return bool(self._left) and self._tries > 0

    def _promise(self, gang: Gang, pool: int, start: float) -> None:
        """Give the gang this start, unless others may push it back."""
        unsure = (pool & other and start > until for other, until in self._sure_until.items())
        if lender := self._lenders.of(gang, start):
            self.lenders[gang] = lender
        is_reserver = gang.key in self._state.starving
        may_be_passed = bool(lender) or (not is_reserver and self._overtakers.may_pass(gang))
        if start < SOME_TIME:
            is_sure = not may_be_passed and (is_reserver or not any(unsure))
            (self.starts if is_sure else self.unsure)[gang] = start
        if may_be_passed:
            self._doubt(pool, start)

    def _doubt(self, pool: int, after: float) -> None:
        self._sure_until[pool] = min(self._sure_until.get(pool, inf), after)

    def _plan(self, gang: Gang, start: float, footprint: Footprint) -> None:
        self._placed.add(gang)
        self._plans.append(_PlannedStart(gang, start, start + (gang.spec.runtime or inf), footprint))

    def _place(self, gang: Gang, demand: Demand, latest: float) -> float | None:
        """The gang's start, which may be `SOME_TIME`. It is None if no near end lets the gang fit."""
        state, placer = self._state, Placer(self._state, demand)
        found = None
        for window in start_windows(state, gang, placer.pool):
            if self._tries <= 0 or (window.not_before or 0) > min(latest, state.now + HORIZON):
                return SOME_TIME
            start = self._place_within(gang, placer, window, latest)
            if start is not None and start < window.until:
                return start
            if start == SOME_TIME and self._may_start_sooner(placer, window):
                return start
            found = start or found
        # A booking for other queues may end, and their gangs with it.
        return found or (SOME_TIME if window.closed else None)

    def _may_start_sooner(self, placer: Placer, window: Window) -> bool:
        """Whether pods that declare no end could let the gang in within this window. A later start is then no news."""
        state = self._state
        usable = placer.pool & ~nodes_of(state.ledger.nodes, window.closed)
        return bool(usable[state.assigned.rows[state.assigned.ends == SOME_TIME]].any()) and not window.not_before

    def _place_within(self, gang: Gang, placer: Placer, window: Window, latest: float) -> float | None:
        state, horizon = self._state, Horizon(self._state, gang)
        forecast = horizon.limit(Forecast(state, gang, placer, state.reservations.firm(but=gang.key), window=window))
        ends = forecast.ends
        self._tries -= 2
        if not forecast.may_fit(ends <= SOME_TIME):
            if latest == inf and (reserves_at := horizon.fits_from(forecast)):
                self._doubt(pool_of(state, gang), reserves_at)
            return None
        yielding = Obstacles(state, gang).displaced(state)
        plans = [b for b in self._plans if b.gang.key not in yielding]
        booked = (time for each in plans for time in (each.start, each.end) if time < inf)
        times = sorted(time for time in {*forecast.known_times(), *booked} if time >= (window.not_before or 0))
        for time in times[bisect_left(times, True, key=lambda time: forecast.may_fit(ends <= time)) :]:
            if (tries := self._tries) <= 0 or time > latest or time >= window.until:
                break
            work = placer.work
            free, until = forecast.without(ends <= time), time + (gang.spec.runtime or inf)
            for planned in plans:
                if planned.start < until and time < planned.end:
                    free = planned.taken_from(state, free)
            found = free.place(placer)
            self._tries = tries - 1 - (placer.work - work) // _BASE_PRICE
            if isinstance(found, Placement):
                self._plan(gang, time, Footprint(state.ledger.nodes, found.amounts()))
                return time
        return SOME_TIME
