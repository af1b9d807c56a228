"""Divides the future into windows, within each of which the same bookings stand in the way of a gang's start.

Say a booking lasts from 9:00 to 17:00, and a gang runs for two hours. It may start on the booked nodes until 7:00, only
elsewhere from then to 17:00, and anywhere after that. Within one window room only grows, which a search relies on.

A booking for queues evicts nobody at its end, so nobody else can count on its nodes until it is over.
"""

from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.reservation_access import last_entry
from gangsched.engine.gangs.priority import is_protected
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Booking, nodes_of
from gangsched.engine.state.state import State


class Window(NamedTuple):
    until: float
    closed: list[Booking]
    cleared: list[Booking]
    """The bookings that will have evicted the other queues' gangs from nodes that the gang may then use."""
    not_before: float | None = None
    """Set if the window counts on a booking's end, or on the start of one for the gang's own queue."""


def start_windows(state: State, gang: Gang, pool: Mask) -> Iterator[Window]:
    """The windows in order, from now on. `pool` has the nodes that the gang can use. The last lasts for ever."""
    if not state.bookings:
        yield Window(inf, [], [])
        return
    near = [each for each in state.bookings.values() if pool[each.on(state.ledger.nodes).rows].any()]
    own = [each for each in near if each.admits(gang.spec.queue) and not each.is_active]
    others = [(each, last_entry(state, gang, each)) for each in near if not each.admits(gang.spec.queue)]
    openings = [(each, each.since) for each in own] + [(each, each.deadline) for each, _ in others if not each.queues]
    times = sorted({at for _, at in (*others, *openings) if at > state.now})
    for since, until in zip([state.now, *times], [*times, inf], strict=True):
        closed = [each for each, at in others if at <= since and (each.queues or since < each.deadline)]
        opened = [(each, at) for each, at in openings if at <= since]
        yield Window(until, closed, [each for each, _ in opened], max((at for _, at in opened), default=None))


def pods_cleared(state: State, bookings: Iterable[Booking]) -> Mask:
    """The pods that these bookings will have evicted from their nodes by their starts."""
    table = state.assigned
    found = np.zeros(len(table.rows), np.bool_)
    for booking in bookings:
        there = np.append(nodes_of(state.ledger.nodes, [booking]), False).take(table.rows)
        found |= there & _outsiders(state, booking)
    for assigned in table.where(found):
        if assigned.pod.traits.system and is_protected(state, assigned.pod.namespace, assigned.pod.traits):
            found[assigned.slot] = False
    return found


def _outsiders(state: State, booking: Booking) -> Mask:
    return state.assigned.accounts_where(lambda account: bool(account[0]) and booking.queues.isdisjoint(account[0]))
