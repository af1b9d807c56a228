"""Backfill: a gang may run in a starving gang's reserved room if it will be gone before that gang's start.

This relies on its declared run time. A gang that overruns may be evicted, but only if that starts the reserver.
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
"""The cost of a reserved node for a gang that may backfill. It outweighs any difference in how full nodes are."""


def duration(gang: Gang) -> float:
    """How long the gang will use room once it starts, grace period included. Without a trusted run time it is inf."""
    spec = gang.spec
    return spec.runtime + spec.grace if spec.runtime and not gang.history.evicted.overran else inf


def gone_by(state: State, gang: Gang) -> float:
    """When members that start now will be gone. Members that join a running gang end with it."""
    began = gang.run.started if gang.placed and gang.spec.declared else state.now
    has_overrun = began + (gang.spec.runtime or inf) <= state.now
    return inf if has_overrun else began + duration(gang)


def last_moment(reservation: Reservation) -> float:
    """The time by which a gang must be gone if it is to backfill this reservation."""
    return reservation.start or -inf


def longest_run_time(state: State, gang: Gang, reservation: Reservation) -> tuple[int, float] | None:
    """The longest run time with which the gang could backfill, and until when that is so. None if it cannot."""
    longest = last_moment(reservation) - state.now - gang.spec.grace
    if longest < 1 or gang.history.evicted.overran:
        return None
    runtime = round_down(longest)  # Rounding keeps the message the same from one decision to the next.
    return runtime, last_moment(reservation) - gang.spec.grace - runtime


def nodes_of(state: State, reservations: list[Reservation]) -> Mask:
    inside = np.zeros(len(state.ledger.nodes.rows), np.bool_)
    for each in reservations:
        inside[each.on(state.ledger.nodes).rows] = True
    return inside


def bias(state: State, backfillable: list[Reservation]) -> Floats | None:
    """Node costs that steer a gang into the reservations it may backfill, leaving unreserved room to other gangs."""
    return np.where(nodes_of(state, backfillable), _INSIDE, 0.0) if backfillable else None


def overrunning(state: State, reserver: Gang) -> list[Gang]:
    """The backfilled gangs that have exceeded their run time, if `reserver` has a starving gang's reservation."""
    backfilled = state.backfilled.values() if reserver.key in state.starving else ()
    return [each for each in backfilled if _overruns_at(each) <= state.now]


def next_overrun(state: State, reserver: Gang) -> float | None:
    """When to decide the reserver again because a backfilled gang overruns.

    That is at once if it is only now reserving and some gang has overrun already, since it could not evict that before.
    """
    times = [_overruns_at(other) for other in state.backfilled.values()]
    if reserver.key not in state.starving and times and min(times) <= state.now:
        return state.now + _AT_ONCE
    return min((at for at in times if at > state.now), default=None)


def _overruns_at(gang: Gang) -> float:
    """This uses the run time at the gang's start, so that editing or removing it later gains nothing."""
    return gang.run.started + (gang.run.backfills_for or 0)
