"""Makes and releases reservations. No other module writes them.

All of a gang's reservations are for the members that it needs next, so a new one normally replaces the others.
"""

from collections.abc import Collection
from dataclasses import replace

from gangsched.engine.eviction import cancel
from gangsched.engine.placement.devices.choice import devices_to_reserve
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose

PLANS = (Purpose.STARVING, Purpose.VICTIMS)
"""A gang's plan is a reservation with one of these purposes. A decision makes it, and it lasts while the gang needs its
minimum. Reservations with other purposes follow from the state of the gang's members.
"""


def reserve(state: State, reservation: Reservation, beside: Collection[Purpose] = ()) -> None:
    """Store the reservation. It replaces the owner's others, except those whose purpose is in `beside`."""
    owner, reservations = reservation.owner, state.reservations
    if (reservation.purpose in PLANS or reservation.stand_ins) and (
        devices := devices_to_reserve(state, reservation)
    ) != reservation.devices:
        reservation = replace(reservation, devices=devices)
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
    """Release the gang's plan, and return whether it had one. Its evictions are cancelled where that is possible."""
    if not has_plan(state, gang):
        return False
    preemption = state.reservations.get(gang.key, Purpose.VICTIMS)
    release(state, gang.key, keeping=[each for each in Purpose if each not in PLANS])
    if preemption:
        cancel.abandon(state, preemption)
    return True
