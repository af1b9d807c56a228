"""Keeps one reservation for each GangBooking that has not ended, as bookings, queues and nodes change and time passes.

`capacity/reservation_access.py` says who may use its nodes, and `eviction/booked_nodes.py` clears them.
"""

from collections.abc import Container

import numpy as np

from gangsched.engine.state.changes import Change
from gangsched.engine.state.reservations import AmountsByNode, Booking
from gangsched.engine.state.state import State
from gangsched.model.bookings import GangBooking
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose


def take_booking(state: State, fact: GangBooking, exists: bool) -> None:
    specs = state.booking_specs
    known = specs.by_name.get(fact.name)
    if exists and fact != known:
        specs.by_name[fact.name] = fact
    elif not exists and known and known.uid == fact.uid:
        del specs.by_name[fact.name]
    else:
        return
    specs.is_edited = True
    state.changes.add(Change.TAKEN)  # Its status is due, even if it reserves nothing.


def is_outdated(state: State) -> bool:
    specs = state.booking_specs
    if specs.next_change is None:
        return specs.is_edited
    return specs.is_edited or state.now >= specs.next_change or specs.among is not state.ledger.nodes.present()


def update(state: State) -> bool:
    """Bring the reservations up to date, and return whether any has changed."""
    if not is_outdated(state):
        return False
    specs, before = state.booking_specs, dict(state.bookings)
    lasting = [each for each in specs.by_name.values() if not each.invalid and each.end > state.now]
    wanted = {
        each.name: _reservation(state, each) for each in sorted(lasting, key=lambda each: (each.start, each.name))
    }
    specs.is_edited, specs.among = False, state.ledger.nodes.present()
    specs.next_change = min((each.start if each.start > state.now else each.end for each in lasting), default=None)
    if wanted == before:
        return False
    for node in state.reservations.set_bookings(wanted):
        for uid in state.assigned.on_node.get(node, ()):
            if uid in state.gang_of:
                state.mark_dirty(state.gang_of[uid])
    if not before:
        note_budgets(state, state.budgets)
    return True


def note_budgets(state: State, namespaces: Container[str]) -> None:
    """These namespaces' disruption budgets select other pods, or have begun to matter. That moves times to leave."""
    if state.bookings:
        state.dirty.update((key, gang) for key, gang in state.gangs.items() if key.namespace in namespaces)


def _reservation(state: State, spec: GangBooking) -> Booking:
    nodes, named = state.ledger.nodes, set(spec.queues)

    def selected() -> AmountsByNode:
        return {nodes.name(row): {} for row in np.flatnonzero(nodes.matching(spec.selector)).tolist()}

    below = (name for name, queue in state.queues.by_name.items() if any(each.name in named for each in queue.path))
    return Booking(
        GangKey("", spec.name),
        Purpose.BOOKING,
        nodes.derived(("booked", spec.selector), selected),
        deadline=spec.end,
        since=spec.start,
        queues=frozenset(named.union(below)) if named else frozenset(),
        is_active=spec.start <= state.now,
    )
