"""Bookings of nodes, and their status."""

from enum import StrEnum

from msgspec import Struct

from gangsched.model.selectors import NOTHING, Selector


class GangBooking(Struct, frozen=True):
    name: str
    selector: Selector = NOTHING
    start: float = 0
    end: float = 0
    queues: tuple[str, ...] = ()
    """With none it is for maintenance, and its nodes are empty."""
    invalid: str | None = None
    """Says what could not be read. Such a booking has no effect."""
    uid: str = ""
    generation: int = 0


class BookingPhase(StrEnum):
    UPCOMING = "Upcoming"
    ACTIVE = "Active"
    ENDED = "Ended"
    INVALID = "Invalid"

    @property
    def is_final(self) -> bool:
        return self in (BookingPhase.ENDED, BookingPhase.INVALID)


class Sample(Struct, frozen=True):
    """How many there are of something, and the first of their names."""

    count: int = 0
    names: tuple[str, ...] = ()


class BookingReport(Struct, frozen=True):
    """A booking's status."""

    booking: GangBooking
    phase: BookingPhase
    reason: str
    message: str
    nodes: Sample = Sample()
    gangs: Sample = Sample()
    """Those in its way."""
    other_pods: Sample = Sample()
    """Other schedulers' pods in its way."""
