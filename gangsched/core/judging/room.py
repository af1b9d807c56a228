"""Answers the ledger's one question: what is free for this gang?

A reservation for a starving gang is the only one with exceptions. It yields to some gangs altogether. If its start
is known, gangs that will be gone by then may use all of it, and the others what will still be spare at that time.
"""

from dataclasses import replace

import numpy as np

from gangsched.core.gangs.lifetimes import expected_end
from gangsched.core.judging import quota
from gangsched.core.records.arrays import Mask, Room
from gangsched.core.records.demand import Demand, Tier
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Footprint, Reservation, hold
from gangsched.core.records.state import State
from gangsched.model.reasons import Purpose


def room_for(state: State, gang: Gang, resources: list[str], obstacles: list[Reservation] | None = None) -> Room:
    """`obstacles` are the reservations to respect: by default, those in its way."""
    nodes = state.ledger.nodes
    obstacles = in_the_way(state, gang) if obstacles is None else obstacles
    room = unreserved_room(state, gang, resources)
    own = state.ledger.reservations.get(gang.key)
    own = own if own and own.purpose is not Purpose.STARVING else None
    later = []
    for reservation in obstacles:
        if reservation.purpose is Purpose.STARVING or (own and reservation.comes_after(own)):
            later.append(reservation)
        else:
            subtract(room, reservation.on(nodes))

    # What is held for this gang stays its own, even on a node that a later gang has reserved too.
    kept = [own.on(nodes)] if own else []
    floors = [(name, each.rows, np.minimum(room[name][each.rows], each[name])) for each in kept for name in resources]
    for reservation in later:
        _withhold(state, room, reservation)
    for name, rows, floor in floors:
        room[name][rows] = np.maximum(room[name][rows], floor)
    return room


def unreserved_room(state: State, gang: Gang, resources: list[str]) -> Room:
    """What would be free for it if we held no reservation. Other schedulers' promises are not ours to ignore."""
    ledger = state.ledger
    room = {name: ledger.free(name).copy() for name in resources}
    if ledger.nominees:
        promised = (pod for pod in ledger.nominees.values() if pod.traits.priority >= gang.spec.priority)
        subtract(room, Footprint(ledger.nodes, hold((pod.nominated or "", pod.shape.requests) for pod in promised)))
    return room


def room_beside(state: State, gang: Gang, resources: list[str], obstacles: list[Reservation]) -> Room:
    """With all that the obstacles hold taken for good, so that it is negative where they wait for pods to end."""
    room = unreserved_room(state, gang, resources)
    for reservation in obstacles:
        footprint = reservation.on(state.ledger.nodes)
        for name, array in room.items():
            array[footprint.rows] -= footprint[name]
    return room


def in_the_way(state: State, gang: Gang, backfill: bool = True) -> list[Reservation]:
    ends = expected_end(state, gang) if backfill and state.starving else None
    return [
        reservation
        for key, reservation in state.ledger.reservations.items()
        if key != gang.key
        and not (ends and reservation.start and ends <= reservation.start)
        and not (reservation.purpose is Purpose.STARVING and yields(state, state.gangs[key], gang))
    ]


def yields(state: State, reserver: Gang, gang: Gang) -> bool:
    """Whether a starving gang's reservation gives way to this gang."""
    if (answer := outranks(gang, reserver)) is not None or not state.queues.has_guarantees:
        return bool(answer)
    claimant, _ = quota.sides(state, gang.spec.queue, reserver.spec.queue)
    return bool(
        claimant and quota.depth_within(state, gang) >= len(claimant.path) > quota.depth_within(state, reserver)
    )


def outranks(gang: Gang, reserver: Gang) -> bool | None:
    """By tier, or by priority within one queue. None where it is for guarantees to say."""
    theirs, ours = reserver.demand, gang.demand
    if not isinstance(theirs, Demand) or not isinstance(ours, Demand) or ours.tier is Tier.SURPLUS:
        return False
    if ours.tier != theirs.tier:
        return ours.tier < theirs.tier
    return gang.spec.priority > reserver.spec.priority if gang.spec.queue == reserver.spec.queue else None


def backfill_nodes(state: State, gang: Gang, obstacles: list[Reservation]) -> Mask | None:
    """The reserved nodes that the gang may use only because it will be gone in time."""
    inside = None
    for key, reservation in state.starving.items():
        passed = key != gang.key and not any(each is reservation for each in obstacles)
        if passed and not yields(state, state.gangs[key], gang):
            inside = np.zeros(len(state.ledger.nodes.rows), np.bool_) if inside is None else inside
            inside[reservation.on(state.ledger.nodes).rows] = True
    return inside


def with_promises(demand: Demand, obstacles: list[Reservation]) -> Demand:
    """A stream of small pods could starve a gang of a port, or by anti-affinity, as well as of room."""
    excludes = bool(demand.mounting) or any(kind.shape.ports or kind.shape.anti_affinity for kind in demand.kinds)
    promised = tuple(member for each in obstacles if excludes or each.excludes for member in each.members)
    return replace(demand, promised=promised) if promised else demand


def subtract(room: Room, footprint: Footprint) -> None:
    rows = footprint.rows
    for name, array in room.items():
        array[rows] = np.maximum(array[rows], 0) - footprint[name]


def _withhold(state: State, room: Room, reservation: Reservation) -> None:
    footprint = reservation.on(state.ledger.nodes)
    if reservation.start is None:
        subtract(room, footprint)
        return
    rows = footprint.rows
    for name, array in room.items():
        coming = state.assigned.freed_between(reservation.overdue, reservation.start, name)[rows]
        array[rows] = np.maximum(array[rows], 0) - np.maximum(footprint[name] - coming, 0)
