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


def report_booking(state: State, spec: GangBooking) -> BookingReport:
    if spec.invalid:
        return BookingReport(spec, BookingPhase.INVALID, "Invalid", f"it has no effect: {spec.invalid}")
    if (booking := state.bookings.get(spec.name)) is None:
        return BookingReport(spec, BookingPhase.ENDED, "Ended", f"it ended at {format_time(spec.end)}")
    gangs, others = set[str](), set[str]()
    for node in booking.amounts:
        for uid, assigned in state.assigned.on_node.get(node, {}).items():
            traits = assigned.pod.traits
            if state.is_ours(traits.scheduler) and uid in state.gang_of:
                if is_in_the_way(state, booking, assigned):
                    gangs.add(str(state.gang_of[uid].key))
            elif not (traits.controller and traits.controller.is_per_node):
                others.add(str(assigned.pod))
    phase = BookingPhase.ACTIVE if booking.is_active else BookingPhase.UPCOMING
    if not booking.amounts:
        reason = "NoNodes"
    else:
        reason = "Upcoming" if not booking.is_active else "PodsInTheWay" if gangs or others else "Ready"
    parts = (_terms(spec, booking), *_in_the_way(booking, gangs, others), *_warnings(state, spec, booking))
    return BookingReport(spec, phase, reason, "; ".join(parts), *map(_sample, (booking.amounts, gangs, others)))


def _terms(spec: GangBooking, booking: Booking) -> str:
    if not booking.amounts:
        return "its nodeSelector selects no node"
    use = f"for queue{'s' * (len(spec.queues) > 1)} {listed(spec.queues)}" if spec.queues else "empty"
    since = "" if booking.is_active else f" from {format_time(spec.start)}"
    return f"keeps {counted(len(booking.amounts), 'node')} {use}{since} until {format_time(spec.end)}"


def _in_the_way(booking: Booking, gangs: set[str], others: set[str]) -> list[str]:
    parts = []
    if gangs:
        fate = "still there" if booking.is_active else "to be evicted unless they end in time"
        parts.append(f"gangs {fate}: {listed(sorted(gangs))}")
    if others:
        parts.append(f"other schedulers' pods, which gangsched does not evict: {listed(sorted(others))}")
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
