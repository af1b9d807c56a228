"""Reservations in words: what is held, for whom it waits and until when."""

from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.model.quantities import describe
from gangsched.model.reasons import Purpose
from gangsched.model.text import counted, listed
from gangsched.model.times import format_duration, format_time, round_down

_HELD_FOR = {
    Purpose.BINDING: "binds that are being retried",
    Purpose.VOLUMES: "its volumes to be ready",
    Purpose.LOST_MEMBER: "the replacement of lost members",
    Purpose.MEMBERS_TO_COME: "members still to be created",
    Purpose.VICTIMS: "evicted pods to leave",
    Purpose.STARVING: "its own start",
}


def describe_reservation(state: State, reservation: Reservation) -> str:
    held, until = reservation.held, format_time(reservation.deadline)
    if not held:
        return f"keeps the room of its terminating members until {until}"
    what = (
        f"holds {describe(reservation.total.items())} on {next(iter(held)) if len(held) == 1 else f'{len(held)} nodes'}"
    )
    if reservation.purpose is Purpose.VICTIMS:
        return f"{what} while the pods of {name_owners(state, reservation.blockers)} leave, until {until}"
    if reservation.purpose is not Purpose.STARVING:
        return f"{what} for {_HELD_FOR[reservation.purpose]}, until {until}"
    what += f", waiting for {name_owners(state, reservation.blockers)} to end"
    if reservation.start is None:
        return f"{what}, at an unknown time; lapses at {until} unless one of their pods ends"
    return f"{what}; expected to start at {format_time(reservation.start)}, and held until {until}"


def describe_attempt(gang: Gang) -> str:
    timeout = format_duration(gang.spec.timeout)
    return f"holds room for {counted(len(gang.placed), 'member')} being bound, until {timeout} pass without a bind"


def describe_obstacle(state: State, gang: Gang, reservation: Reservation) -> str:
    """For the gang that it holds back."""
    text = f"would fit, but gang {reservation.gang} holds the room for {_HELD_FOR[reservation.purpose]}"
    if reservation.purpose is not Purpose.STARVING:
        return f"{text}, until {format_time(reservation.deadline)} at the latest"
    if reservation.start is None:
        return f"{text}; when that will be is unknown, so no run time would let this gang in"
    text += f" at {format_time(reservation.start)}"
    longest = reservation.start - state.now - gang.spec.grace
    if longest < 1 or gang.overran:
        return f"{text}; no run time would let this gang in"
    # Coarse, so that the message stays the same from one decision to the next.
    runtime = round_down(longest)
    # Time alone rewrites no message, so this one says when it stops being true.
    until = format_time(reservation.start - gang.spec.grace - runtime)
    return f"{text}; until {until}, a declared run time of at most {format_duration(runtime)} would let this gang in"


def name_owners(state: State, uids: frozenset[str]) -> str:
    """The gangs of these pods, or the pods themselves."""
    tenants = state.assigned
    names = sorted(
        {str(state.gang_of[uid].key if uid in state.gang_of else tenants[uid].pod) for uid in uids if uid in tenants}
    )
    return listed(names) or "other pods"
