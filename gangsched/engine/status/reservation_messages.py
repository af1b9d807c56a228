"""Puts reservations into words: what is reserved, for whom it waits and until when."""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.engine.status.lenders import promised_start
from gangsched.model.quantities import describe
from gangsched.model.reasons import Purpose
from gangsched.model.text import counted
from gangsched.model.times import format_duration, format_time

RESERVED_FOR = {
    Purpose.BINDING: "binds that are being retried",
    Purpose.VOLUMES: "its volumes to be ready",
    Purpose.DEVICES: "its devices to be ready",
    Purpose.LOST_MEMBER: "the replacement of lost members",
    Purpose.MEMBERS_TO_COME: "members still to be created",
    Purpose.VICTIMS: "evicted pods to leave",
    Purpose.STARVING: "its own start",
    Purpose.PROVISIONING: "the rest of its new nodes to join",
}


def describe_reservation(state: State, reservation: Reservation) -> str:
    amounts, until = reservation.amounts, "" if reservation.gap else format_time(reservation.deadline)
    if not amounts:
        return f"keeps the room of its terminating members until {until}"
    where = next(iter(amounts)) if len(amounts) == 1 else f"{len(amounts)} nodes"
    what = f"holds {describe(reservation.total.items())} on {where}"
    if reservation.evicts_at:
        return f"{what} until it may evict the pods of {state.owners_of(reservation.blockers)}, at most until {until}"
    if reservation.purpose is Purpose.VICTIMS:
        return f"{what} while the pods of {state.owners_of(reservation.blockers)} leave, until {until}"
    if reservation.purpose is not Purpose.STARVING:
        return f"{what} for {RESERVED_FOR[reservation.purpose]}, until {until}"
    awaited = [each for each in state.bookings.values() if reservation.start in (each.since, each.deadline)]
    if awaited:
        what += f", waiting for {awaited[0].describe()}"
    else:
        what += f", waiting for {state.owners_of(reservation.blockers)} to end"
    if reservation.start is None:
        return f"{what}, at an unknown time; it has no deadline, and shorter gangs may use the room meanwhile"
    if not promised_start(state, state.gangs[reservation.owner]):
        return f"{what}; held until {until}, unless a gang within its guarantee takes the room"
    return f"{what}; expected to start at {format_time(reservation.start)}, and held until {until}"


def describe_attempt(gang: Gang) -> str:
    timeout = format_duration(gang.spec.timeout)
    return f"holds room for {counted(len(gang.placed), 'member')} being bound, until {timeout} pass without a bind"
