"""Host ports: no two pods on a node may listen on the same one."""

from collections.abc import Container

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import Port


class HostPorts(Constraint):
    name = "host ports"
    only_narrows = True

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(pod_set.shape.ports for pod_set in demand.pod_sets)

    def reset(self, gone: Container[str]) -> None:
        wanted = {port for pod_set in self.demand.pod_sets for port in pod_set.shape.ports}
        self._clashes: dict[int, dict[Port, Ints]] = {}
        """By port number and then by wanted port, the count of clashing ports on each node."""
        for port in wanted:
            self._clashes.setdefault(port.number, {})[port] = np.zeros(len(self.nodes.rows), np.int64)
        by_port = self.state.pod_index.by_port
        users = {uid: assigned for number in self._clashes for uid, assigned in by_port.get(number, {}).items()}
        for assigned in (*users.values(), *self.nominees(gone)):
            if assigned.node in self.nodes.index and assigned.pod.uid not in gone:
                self.add(assigned.pod, self.nodes.index[assigned.node], 1)

    def is_affected_by(self, placed: Pod) -> bool:
        return any(port.number in self._clashes for port in placed.shape.ports)

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for port in pod.shape.ports:
            for other, clashes in self._clashes.get(port.number, {}).items():
                clashes[row] += sign * port.clashes(other)

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(self._clashes[port.number][port] == 0 for port in pod.shape.ports)

    def cap(self, pod: Pod) -> int | None:
        return 1 if pod.shape.ports else None
