"""Answers the ledger's one question: what is free for this gang?"""

from collections.abc import Iterable

import numpy as np

from gangsched.core.arrays import LARGEST, Room
from gangsched.core.gang import Gang
from gangsched.core.nodes import Nodes
from gangsched.core.reservations import Held, Reservation, hold
from gangsched.core.state import State


def room_for(state: State, gang: Gang, resources: list[str]) -> Room:
    room = unreserved_room(state, gang, resources)
    for reservation in in_the_way(state, gang):
        subtract(state.ledger.nodes, room, reservation.held)
    return room


def unreserved_room(state: State, gang: Gang, resources: list[str]) -> Room:
    """What would be free for it if we held no reservation. Other schedulers' promises are not ours to ignore."""
    ledger = state.ledger
    room = {name: ledger.free(name).copy() for name in resources}
    if ledger.nominees:
        promised = (pod for pod in ledger.nominees.values() if pod.traits.priority >= gang.spec.priority)
        subtract(ledger.nodes, room, hold((pod.nominated or "", pod.shape.requests) for pod in promised))
    return room


def in_the_way(state: State, gang: Gang) -> Iterable[Reservation]:
    return [reservation for key, reservation in state.ledger.reservations.items() if key != gang.key]


def subtract(nodes: Nodes, room: Room, held: Held) -> None:
    rows = [(nodes.index[node], amounts) for node, amounts in held.items() if node in nodes.index]
    at = np.array([row for row, _ in rows], np.int64)
    for name, array in room.items():
        array[at] = np.maximum(array[at], 0) - np.array([min(a.get(name, 0), LARGEST) for _, a in rows], np.int64)
