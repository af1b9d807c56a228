"""While a rack is booked, no gang of another queue is bound there, and those that were there have been told to go."""

from collections.abc import Iterator

from hack.chaosrun.checker.attempts import SLACK
from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import History, Violation

_TIME_TO_LEAVE = 5
"""Evictions begin at least so long before the start."""


def outsiders(history: History) -> Iterator[Violation]:
    clock, sent, racks = Clock(history), history.binds_sent(), {node.name: node.rack for node in history.nodes}
    left = {pod.uid: pod.at for pod in reversed(history.pods) if pod.node and not pod.placed}
    # The time that the API server takes over an eviction is not the scheduler's.
    granted = (write for write in reversed(history.writes) if write.evicts and write.status in (200, 201))
    evicted = {write.target: write.began for write in granted}
    for pod in history.arrivals():
        gone = min(left.get(pod.uid, history.end), evicted.get(pod.name, history.end))
        for booking in history.bookings:
            if racks.get(pod.node) != booking.rack or pod.queue in booking.queues:
                continue
            if booking.start <= sent.get(pod.name, pod.at) < booking.end:
                yield Violation(pod.at, f"{pod.name} was bound to {pod.node} while that was booked")
                continue
            since, until = max(pod.at, booking.start - _TIME_TO_LEAVE), min(gone, booking.end)
            if until > booking.start and clock.longest_under_one_leader(since, until) > SLACK:
                yield Violation(booking.start, f"{pod.name} stayed on {pod.node} while that was booked")
