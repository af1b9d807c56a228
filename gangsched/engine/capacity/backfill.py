"""Backfill: a gang may run in a starving gang's reserved room if it will be gone before that gang's start.

The promise rests on its declared run time. A gang that overruns may be evicted, but only if that starts the reserver.
"""

from math import inf

import numpy as np

from gangsched.engine.state.arrays import Floats, Mask
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.times import round_down

_AT_ONCE = 0.001
_INSIDE = -1.5
"""What a reserved node costs a gang that may backfill: less than any difference in how full nodes are."""


def duration(gang: Gang) -> float:
    """For how long it will use room once it starts, grace period included. Infinite unless that can be relied on."""
    spec = gang.spec
    return spec.runtime + spec.grace if spec.runtime and not gang.history.evicted.overran else inf


def gone_by(state: State, gang: Gang) -> float:
    """When members that start now will be gone. Those that join a run end with it."""
    began = gang.run.started if gang.placed and gang.spec.declared else state.now
    has_overrun = began + (gang.spec.runtime or inf) <= state.now
    return inf if has_overrun else began + duration(gang)


def last_moment(reservation: Reservation) -> float:
    """A gang that is gone by then may use the reservation's room."""
    return reservation.start or -inf


def longest_run_time(state: State, gang: Gang, reservation: Reservation) -> tuple[int, float] | None:
    """The run time with which the gang could backfill, and until when that is so. None if there is none."""
    longest = last_moment(reservation) - state.now - gang.spec.grace
    if longest < 1 or gang.history.evicted.overran:
        return None
    runtime = round_down(longest)  # Coarse, so that it stays the same from one decision to the next.
    return runtime, last_moment(reservation) - gang.spec.grace - runtime


def nodes_of(state: State, reservations: list[Reservation]) -> Mask:
    inside = np.zeros(len(state.ledger.nodes.rows), np.bool_)
    for each in reservations:
        inside[each.on(state.ledger.nodes).rows] = True
    return inside


def bias(state: State, backfillable: list[Reservation]) -> Floats | None:
    """A gang that may backfill does, which leaves the unreserved room to those that may not."""
    return np.where(nodes_of(state, backfillable), _INSIDE, 0.0) if backfillable else None


def overrunning(state: State, reserver: Gang) -> list[Gang]:
    """The gangs that have broken their promise, if this gang has a reservation for its start."""
    backfilled = state.backfilled.values() if reserver.key in state.starving else ()
    return [each for each in backfilled if _overruns_at(each) <= state.now]


def next_overrun(state: State, reserver: Gang) -> float | None:
    """A gang that has only now reserved has yet to look at those that have overrun already."""
    times = [_overruns_at(other) for other in state.backfilled.values()]
    if reserver.key not in state.starving and times and min(times) <= state.now:
        return state.now + _AT_ONCE
    return min((at for at in times if at > state.now), default=None)


def _overruns_at(gang: Gang) -> float:
    """Withdrawing the run time does not put this off."""
    return gang.run.started + (gang.run.backfills_for or 0)
