"""The one record of node capacity: what each node has, and which pods use it. Quota is in `queues.py`."""

from typing import Protocol

import numpy as np

from gangsched.engine.state.arrays import LARGEST, Ints, Room
from gangsched.engine.state.assigned_pods import AssignedPod, AssignedPods
from gangsched.engine.state.changes import Change, Changes
from gangsched.engine.state.nodes import Nodes
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add


class Index(Protocol):
    """An index of the assigned pods. A pod is removed and added again when its node, shape or labels change."""

    def add(self, assigned: AssignedPod) -> None: ...
    def remove(self, assigned: AssignedPod) -> None: ...


class Ledger:
    """The nodes, the pods assigned to them, and the room that is left. Reservations are not subtracted here."""

    def __init__(self, flavor_label: str) -> None:
        self.nodes = Nodes(flavor_label)
        self.assigned = AssignedPods(self.nodes)
        self.nominees: dict[str, Pod] = {}
        """The pods that other schedulers have nominated for a node, by UID."""
        self.indexes: list[Index] = []
        self.spare: dict[int, Tally] = {}
        """Each node's allocatable minus its assigned pods' requests, by row, as exact integers."""
        self._free: Room = {}
        self._allocatable: Room = {}
        self.changes = Changes(self.nodes)

    def free(self, resource: str) -> Ints:
        return self._free[resource] if resource in self._free else np.zeros(len(self.nodes.rows), np.int64)

    def allocatable(self, resource: str) -> Ints:
        return self._allocatable[resource] if resource in self._allocatable else self.free(resource)

    def resources(self) -> list[str]:
        return sorted(self._allocatable)

    def put_node(self, node: Node) -> None:
        if node == self.nodes.get(node.name):
            return
        is_new = node.name not in self.nodes.index
        row = self.nodes.put(node)
        if is_new:
            self._find_row(node.name)
        self.spare[row] = dict(node.allocatable)
        for assigned in self.assigned.on_node.get(node.name, {}).values():
            add(self.spare[row], assigned.pod.shape.requests, -1)
        self._write_row(row, dict(node.allocatable), self.spare[row])
        flavor = self.nodes.flavor_of(node.name)
        for assigned in [each for each in self.assigned.on_node.get(node.name, {}).values() if each.flavor != flavor]:
            self.recharge(assigned, assigned.pod, node.name)
            self.assigned.derived_from_gangs.clear()

    def remove_node(self, name: str) -> None:
        if name in self.nodes.index:
            row = self.nodes.remove(name)
            del self.spare[row]
            self.changes.freed.discard(row)
            self._write_row(row, {}, {})
            self._find_row(name)

    def charge(self, assigned: AssignedPod) -> None:
        self.assigned.add(assigned)
        self._count(assigned)

    def release(self, assigned: AssignedPod) -> None:
        self._discount(assigned)
        self.assigned.remove(assigned)

    def recharge(self, assigned: AssignedPod, pod: Pod, node: str) -> None:
        """Charge a pod anew after its node, shape or labels have changed."""
        self._discount(assigned)
        self.assigned.move(assigned, pod, node)
        self._count(assigned)

    def nominate(self, uid: str, pod: Pod | None) -> None:
        """Record another scheduler's nomination of a pod or, with None, remove it."""
        old = self.nominees.pop(uid, None)
        if pod:
            self.nominees[uid] = pod
        if old and old.nominated and (pod is None or pod.nominated != old.nominated):
            self.changes.note_freed(old.nominated)
            self.changes.add(Change.PEERS)

    def _count(self, assigned: AssignedPod) -> None:
        if (flavor := self.nodes.flavor_of(assigned.node)) is not None:
            assigned.flavor = flavor
        self._adjust(assigned, -1)
        for index in self.indexes:
            index.add(assigned)

    def _discount(self, assigned: AssignedPod) -> None:
        self._adjust(assigned, 1)
        self.changes.note_freed(assigned.node, assigned.queues)
        for index in self.indexes:
            index.remove(assigned)

    def _find_row(self, node: str) -> None:
        """Update the row of each pod on a node that has just been added or removed."""
        for assigned in list(self.assigned.on_node.get(node, {}).values()):
            self.assigned.move(assigned, assigned.pod, node)

    def _adjust(self, assigned: AssignedPod, sign: int) -> None:
        self.changes.add(Change.PEERS)
        row = self.nodes.index.get(assigned.node)
        if row is None:
            return
        spare = self.spare[row]
        for name, amount in assigned.pod.shape.requests:
            left = spare[name] = spare.get(name, 0) + sign * amount
            if name in self._free:
                self._free[name][row] = left if -LARGEST < left < LARGEST else _cut(left)
            elif not left:
                del spare[name]

    def _write_row(self, row: int, allocatable: Tally, spare: Tally) -> None:
        size = len(self.nodes.rows)
        withdrawn = [
            name for name, array in self._allocatable.items() if name not in allocatable and array[row:][:1].any()
        ]
        for arrays, values in ((self._allocatable, allocatable), (self._free, spare)):
            for name in arrays.keys() | allocatable.keys():
                if len(array := arrays.get(name, ())) < size:
                    arrays[name] = np.pad(np.asarray(array, np.int64), (0, size - len(array)))
                arrays[name][row] = _cut(values.get(name, 0))
        for name in withdrawn:
            if not self._allocatable[name].any():
                del self._allocatable[name], self._free[name]
        self.changes.add(Change.NODES)


def _cut(amount: int) -> int:
    return max(-LARGEST, min(amount, LARGEST))
