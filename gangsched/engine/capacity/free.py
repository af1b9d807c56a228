"""Works out what room and quota are free for one gang, given the other gangs' reservations."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.reservation_access import Obstacles, closed_bookings, kept_from
from gangsched.engine.placement.bounds import Shortfall
from gangsched.engine.placement.placer import Placer
from gangsched.engine.quota import limits
from gangsched.engine.quota.limits import Cap
from gangsched.engine.state.arrays import Floats, Mask, Room
from gangsched.engine.state.assigned_pods import Gone
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Booking, Footprint, Reservation, nodes_of, sum_by_node
from gangsched.engine.state.state import State
from gangsched.model.flavors import is_flavored


class Free(NamedTuple):
    """The room on each node, and the quota under each queue limit, that one gang may use."""

    room: Room
    caps: list[Cap]
    gone: Container[str] = ()
    """The UIDs of the pods that are assumed to have left."""

    def place(self, placer: Placer, bias: Floats | None = None) -> Placement | Shortfall | Cap:
        """Place the demand, or return what stops it: a `Shortfall` of room, or the `Cap` on quota that it exceeds.

        Starting, preparing, evicting, reserving and estimating all try a demand through this method.
        """
        if cap := limits.exceeded(self.caps, placer.demand):
            return cap
        found = placer.solve(self.room, self.gone, bias, limits.allowance(self.caps, placer.demand))
        # How many devices some claims take, and of which flavors, is known only once they are placed.
        demand = placer.demand
        open_caps = [
            cap
            for cap in self.caps
            if cap.resource in demand.open_resources or (is_flavored(cap.resource) and not demand.flavors)
        ]
        if open_caps and isinstance(found, Shortfall) and isinstance(placer.solve(self.room, self.gone), Placement):
            return min(open_caps, key=lambda cap: cap.left)
        return found

    def avoiding(self, nodes: Mask) -> "Free":
        return self._replace(room={name: np.where(nodes, 0, array) for name, array in self.room.items()})

    def without(self, state: State, gone: Mask) -> "Free":
        """What will be free once these pods have left."""
        room = state.assigned.freed(gone, list(self.room))
        for name, array in room.items():
            array += self.room[name]
        return Free(room, limits.after(state, self.caps, gone), Gone(state.assigned, gone))


def free_now(state: State, gang: Gang, resources: list[str], obstacles: Obstacles) -> Free:
    """What is free for a start right now."""
    return Free(room_now(state, gang, resources, obstacles), quota_now(state, gang, resources, obstacles))


def free_later(
    state: State, gang: Gang, resources: list[str], reserved: list[Reservation], booked: list[Booking] | None = None
) -> Free:
    """What is free for a later start, by when the owners of these reservations have taken all that they reserved.

    The room is negative on nodes where those reservations wait for pods to end. The `booked` nodes have none,
    whoever leaves. By default they are those that are closed to the gang now.
    """
    room = unreserved_room(state, gang, resources)
    for reservation in reserved:
        footprint = kept_from(state, gang, reservation)
        for name, array in room.items():
            array[footprint.rows] -= footprint[name]
    close_nodes(state, room, closed_bookings(state, gang) if booked is None else booked)
    return Free(room, quota_later(state, gang, resources, reserved))


def room_now(state: State, gang: Gang, resources: list[str], obstacles: Obstacles) -> Room:
    nodes, room = state.ledger.nodes, unreserved_room(state, gang, resources)
    for reservation in obstacles.closed:
        _subtract(room, kept_from(state, gang, reservation))
    # What is reserved for this gang stays its own, even on a node that a later gang has reserved too.
    kept = [each.on(nodes) for each in obstacles.own if each.is_firm]
    floors = [(name, each.rows, np.minimum(room[name][each.rows], each[name])) for each in kept for name in resources]
    for reservation in obstacles.spare:
        _leave_the_spare(state, room, reservation, kept_from(state, gang, reservation))
    for name, rows, floor in floors:
        room[name][rows] = np.maximum(room[name][rows], floor)
    close_nodes(state, room, obstacles.booked)
    return room


def close_nodes(state: State, room: Room, booked: list[Booking]) -> None:
    """Subtract all that these bookings' nodes have."""
    if booked:
        closed = nodes_of(state.ledger.nodes, booked)
        for name, array in room.items():
            array[closed] -= state.ledger.allocatable(name)[closed]


def quota_now(state: State, gang: Gang, resources: list[str], obstacles: Obstacles) -> list[Cap]:
    reserved = obstacles.closed if any(each.is_firm for each in obstacles.own) else obstacles.in_the_way
    return limits.limits(state, gang, resources, reserved, spare=True)


def quota_later(state: State, gang: Gang, resources: list[str], reserved: list[Reservation]) -> list[Cap]:
    return limits.limits(state, gang, resources, [r for r in reserved if r.is_firm] if _firm(state, gang) else reserved)


def unreserved_room(state: State, gang: Gang, resources: list[str]) -> Room:
    """The room that the gang would have if we had reserved nothing. Other schedulers' nominations still count."""
    ledger = state.ledger
    room = {name: ledger.free(name).copy() for name in resources}
    if ledger.nominees:
        nominees = (pod for pod in ledger.nominees.values() if pod.traits.priority >= gang.spec.priority)
        amounts = sum_by_node((pod.nominated or "", pod.shape.requests) for pod in nominees)
        _subtract(room, Footprint(ledger.nodes, amounts))
    return room


def _firm(state: State, gang: Gang) -> Reservation | None:
    own = state.reservations.of(gang.key)
    return own if own and own.is_firm else None


def _subtract(room: Room, footprint: Footprint) -> None:
    rows = footprint.rows
    for name, array in room.items():
        array[rows] = np.maximum(array[rows], 0) - footprint[name]


def _leave_the_spare(state: State, room: Room, reservation: Reservation, footprint: Footprint) -> None:
    """Subtract what the reservation needs of the room that is free now.

    If its start is known, that is only what the pods which end by then will not free.
    """
    if reservation.start is None:
        _subtract(room, footprint)
        return
    rows = footprint.rows
    for name, array in room.items():
        coming = state.assigned.freed_between(reservation.overdue, reservation.start, name)[rows]
        array[rows] = np.maximum(array[rows], 0) - np.maximum(footprint[name] - coming, 0)
