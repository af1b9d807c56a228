"""The GangBookings as they are written. `reservation/bookings.py` turns them into reservations."""

from dataclasses import dataclass, field

from gangsched.engine.state.arrays import Mask
from gangsched.model.bookings import GangBooking


@dataclass(slots=True)
class BookingSpecs:
    by_name: dict[str, GangBooking] = field(default_factory=dict)
    is_edited: bool = False
    """Whether they or the queues have changed since their reservations were made."""
    among: Mask | None = None
    """The nodes that were present then. Any change to a node makes that a new array."""
    next_change: float | None = None
    """When the next of them starts or ends."""
