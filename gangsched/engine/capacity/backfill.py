"""Backfill: who may run in a starving gang's reserved room, so that it does not idle.

Where the reserver's start is known, only a gang whose declared run time ends by then. Where it is unknown, any gang
whose declared or guessed run time is within the *gap*: the longest guess among the pods that the reserver waits for.
An interruptible gang may in either case.

A gang that overruns what it declared, or that entered as interruptible, may be evicted if that starts the reserver.
"""

from collections.abc import Collection
from math import inf
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gangsched.engine.gangs import guesses
from gangsched.engine.state.arrays import Floats, Mask
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import ANY_RESERVER
from gangsched.engine.state.reservations import Gap, Reservation, nodes_of
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose
from gangsched.model.times import round_down

_AT_ONCE = 0.001
_INSIDE = -1.5
"""The cost of a reserved node for a gang that may backfill. It outweighs any difference in how full nodes are."""
_PATIENCE = 3600.0
"""A gang that never ends may take reserved room once it has waited so long, and no blocker has ended meanwhile."""

T = TypeVar("T", float, Floats)


class Stay(NamedTuple, Generic[T]):
    """How long a gang that starts now would use its room. With arrays it describes many gangs."""

    gone_by: T
    """By its declared run time. It is inf without one."""
    length: T
    """Declared or guessed."""
    endless_since: T
    """Since when it has waited, if it is not expected to end. Otherwise inf."""


FOR_GOOD = Stay(inf, inf, inf)
"""Backfills nothing, which is right when planning a later start."""


def stay_of(state: State, gang: Gang) -> Stay[float]:
    if gang.history.evicted.overran:
        return FOR_GOOD
    length = guesses.runtime_of(state, gang)
    return Stay(_gone_by(state, gang), length, (gang.queued_since or state.now) if length == inf else inf)


def duration(gang: Gang) -> float:
    """How long the gang will use room once it starts, grace period included. Without a trusted run time it is inf."""
    spec = gang.spec
    return spec.runtime + spec.grace if spec.runtime and not gang.history.evicted.overran else inf


def admits(state: State, reservation: Reservation, stay: Stay[T]) -> Mask:
    """Whether a gang that stays so long may use all of a starving gang's reserved room now."""
    if reservation.start is not None:
        return np.asarray(stay.gone_by <= reservation.start)
    # Once a blocker has gone, the reserver must have its turn first.
    if not (gap := reservation.gap) or not state.assigned.has_all(reservation.blockers):
        return np.zeros(np.shape(stay.length), np.bool_)
    return np.asarray((stay.length <= gap.last_end - state.now) | (opens_at(gap, stay) <= state.now))


def opens_at(gap: Gap, stay: Stay[T]) -> Floats:
    """When time alone lets such a gang in, if no blocker ends before. A blocker's guess grows as it runs."""
    if_endless = np.maximum(stay.endless_since, gap.calm_since) + _PATIENCE
    return np.asarray(np.minimum(gap.first_start + stay.length, if_endless))


def may_evict(state: State, gang: Gang) -> bool:
    return state.policy.preemption == "enabled" and gang.spec.preempts


def may_interrupt(state: State, gang: Gang, reservation: Reservation) -> bool:
    """Whether the gang may use the room on condition that the reserver can evict it."""
    can_evict = may_evict(state, state.gangs[reservation.owner]) and not reservation.spans
    is_due = state.now >= (reservation.start or inf) or not (
        reservation.start or state.assigned.has_all(reservation.blockers)
    )
    return gang.spec.interruptible and not gang.placed and can_evict and not is_due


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


def bias(state: State, backfillable: list[Reservation]) -> Floats | None:
    """Node costs that steer a gang into the reservations with a known start, leaving unreserved room to other gangs.

    A guess may be wrong, so it steers the gang out of the others.
    """
    if not backfillable:
        return None
    unsure = nodes_of(state.ledger.nodes, [each for each in backfillable if each.start is None])
    return np.where(unsure, -_INSIDE, np.where(nodes_of(state.ledger.nodes, backfillable), _INSIDE, 0.0))


def within_reach(state: State, reserver: Gang) -> Collection[Gang]:
    """The backfilled gangs that it may evict if they overrun or yield: any, if it has a starving gang's reservation.

    A plan that is put off replaces that reservation, and keeps the right to its own victims.
    """
    if reserver.key in state.starving:
        return state.backfilled.values()
    plan = state.reservations.get(reserver.key, Purpose.VICTIMS) if state.backfilled else None
    return [state.backfilled[key] for key in plan.backfillers if key in state.backfilled] if plan else ()


def overrunning(state: State, reserver: Gang) -> list[Gang]:
    """The backfilled gangs within its reach that have exceeded their run time."""
    return [each for each in within_reach(state, reserver) if _overruns_at(each) <= state.now]


def yielding(state: State, reserver: Gang) -> list[Gang]:
    """The interruptible gangs that run in the reserver's room only by that right."""
    backfilled = within_reach(state, reserver)
    return [each for each in backfilled if reserver.key in each.run.yields_to or ANY_RESERVER in each.run.yields_to]


def next_overrun(state: State, reserver: Gang) -> float | None:
    """When to decide the reserver again because a backfilled gang overruns.

    That is at once if it is only now reserving and may evict some gang already, since it could not do that before.
    """
    times = [0 if other.run.yields_to else _overruns_at(other) for other in state.backfilled.values()]
    if reserver.key not in state.starving and times and min(times) <= state.now:
        return state.now + _AT_ONCE
    return min((at for at in times if state.now < at < inf), default=None)


def _gone_by(state: State, gang: Gang) -> float:
    """When members that start now will be gone. Members that join a running gang end with it."""
    began = gang.run.started if gang.placed and gang.spec.declared else state.now
    has_overrun = began + (gang.spec.runtime or inf) <= state.now
    return inf if has_overrun else began + duration(gang)


def _overruns_at(gang: Gang) -> float:
    """This uses the run time at the gang's start, so that editing or removing it later gains nothing."""
    return gang.run.started + (gang.run.backfills_for or inf)
