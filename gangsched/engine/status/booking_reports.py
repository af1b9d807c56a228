"""Builds the status of a booking."""

from collections.abc import Collection
from heapq import nsmallest

from gangsched.engine.eviction.booked_nodes import is_in_the_way
from gangsched.engine.state.reservations import Booking
from gangsched.engine.state.state import State
from gangsched.model.bookings import BookingPhase, BookingReport, GangBooking, Sample
from gangsched.model.text import counted, listed
from gangsched.model.times import format_time

_MOST_NAMES = 50
_PODS_PER_SLICE = 2000


class BookingScan:
    """Looks at the pods on a booking's nodes in slices, so that the engine can decide in between."""

    def __init__(self, state: State, spec: GangBooking) -> None:
        self._state, self._spec, self._booking = state, spec, state.bookings.get(spec.name)
        self._nodes = list(self._booking.amounts) if self._booking else []
        self._gangs, self._others = set[str](), set[str]()

    def advance(self) -> BookingReport | None:
        """Do one slice. The last returns the report."""
        state, spec, booking, left = self._state, self._spec, self._booking, _PODS_PER_SLICE
        if spec.invalid:
            return BookingReport(spec, BookingPhase.INVALID, "Invalid", f"it has no effect: {spec.invalid}")
        if booking is None:
            return BookingReport(spec, BookingPhase.ENDED, "Ended", f"it ended at {format_time(spec.end)}")
        while self._nodes and left > 0:
            for uid, assigned in state.assigned.on_node.get(self._nodes.pop(), {}).items():
                traits, left = assigned.pod.traits, left - 1
                if state.is_ours(traits.scheduler) and uid in state.gang_of:
                    if is_in_the_way(state, booking, assigned):
                        self._gangs.add(str(state.gang_of[uid].key))
                elif not (traits.controller and traits.controller.is_per_node):
                    self._others.add(str(assigned.pod))
        return None if self._nodes else _report(state, spec, booking, _sample(self._gangs), _sample(self._others))


def _report(state: State, spec: GangBooking, booking: Booking, gangs: Sample, others: Sample) -> BookingReport:
    phase = BookingPhase.ACTIVE if booking.is_active else BookingPhase.UPCOMING
    if not booking.amounts:
        reason = "NoNodes"
    else:
        reason = "Upcoming" if not booking.is_active else "PodsInTheWay" if gangs.count or others.count else "Ready"
    parts = (_terms(spec, booking), *_in_the_way(booking, gangs, others), *_warnings(state, spec, booking))
    return BookingReport(spec, phase, reason, "; ".join(parts), _sample(booking.amounts), gangs, others)


def _terms(spec: GangBooking, booking: Booking) -> str:
    if not booking.amounts:
        return "its nodeSelector selects no node"
    use = f"for queue{'s' * (len(spec.queues) > 1)} {listed(spec.queues)}" if spec.queues else "empty"
    since = "" if booking.is_active else f" from {format_time(spec.start)}"
    return f"keeps {counted(len(booking.amounts), 'node')} {use}{since} until {format_time(spec.end)}"


def _in_the_way(booking: Booking, gangs: Sample, others: Sample) -> list[str]:
    parts = []
    if gangs.count:
        fate = "still there" if booking.is_active else "to be evicted unless they end in time"
        parts.append(f"gangs {fate}: {listed(gangs.names, gangs.count)}")
    if others.count:
        parts.append(f"other schedulers' pods, which gangsched does not evict: {listed(others.names, others.count)}")
    return parts


def _warnings(state: State, spec: GangBooking, booking: Booking) -> list[str]:
    parts = []
    if unknown := [name for name in spec.queues if name not in state.queues.by_name]:
        parts.append(f"no GangQueue is named {listed(unknown)}")
    rivals = [
        other.name
        for other in state.bookings.values()
        if other.since < booking.deadline
        and booking.since < other.deadline
        and not booking.queues <= other.queues
        and not other.amounts.keys().isdisjoint(booking.amounts)
    ]
    if rivals:
        parts.append(f"where it overlaps booking {listed(rivals)}, only queues that both name may run")
    return parts


def _sample(names: Collection[str]) -> Sample:
    return Sample(len(names), tuple(nsmallest(_MOST_NAMES, names)))
