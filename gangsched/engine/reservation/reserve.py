"""Makes and releases reservations. Nothing else writes them.

A gang's reservations are for the members that it needs next, so a new one takes the place of the others unless it is
told to stand beside them.
"""

from collections.abc import Collection

from gangsched.engine.eviction import call_off
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose

PLANS = (Purpose.STARVING, Purpose.VICTIMS)
"""These come from decisions, and last while the gang wants its minimum. The others follow from its members."""


def reserve(state: State, reservation: Reservation, beside: Collection[Purpose] = ()) -> None:
    owner, reservations = reservation.owner, state.reservations
    superseded = reservations.purposes(owner) - {reservation.purpose, *beside}
    if superseded or reservation != reservations.get(owner, reservation.purpose):
        reservations.write(owner, reservation, keeping=beside)
        state.unreported[owner] = None


def release(state: State, owner: GangKey, keeping: Collection[Purpose] = ()) -> None:
    if owner in state.reservations:
        state.reservations.write(owner, None, keeping)


def has_plan(state: State, gang: Gang) -> bool:
    return not state.reservations.purposes(gang.key).isdisjoint(PLANS)


def release_plan(state: State, gang: Gang) -> bool:
    """Returns whether there was one. Evictions that were ordered for it are called off where they can be."""
    if not has_plan(state, gang):
        return False
    preemption = state.reservations.get(gang.key, Purpose.VICTIMS)
    release(state, gang.key, keeping=[each for each in Purpose if each not in PLANS])
    if preemption:
        call_off.abandon(state, preemption)
    return True
