"""Host ports: no two pods on a node may listen on the same one."""

from collections.abc import Container

import numpy as np

from gangsched.core.placing.constraints.rule import Rule, all_of
from gangsched.core.records.arrays import Mask
from gangsched.core.records.demand import Demand
from gangsched.core.records.state import State
from gangsched.model.pods import Pod


class HostPorts(Rule):
    name = "host ports"

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(kind.shape.ports for kind in demand.kinds)

    def reset(self, gone: Container[str]) -> None:
        wanted = {port for kind in self.demand.kinds for port in kind.shape.ports}
        self._clashes = {port: np.zeros(len(self.nodes.rows), np.int64) for port in wanted}
        by_port = self.state.census.by_port
        users = {uid: tenant for port in wanted for uid, tenant in by_port.get(port.number, {}).items()}
        for tenant in (*users.values(), *self.nominees(gone)):
            if tenant.node in self.nodes.index and tenant.pod.uid not in gone:
                self.add(tenant.pod, self.nodes.index[tenant.node], 1)

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for port, clashes in self._clashes.items():
            if any(map(port.clashes, pod.shape.ports)):
                clashes[row] += sign

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(self._clashes[port] == 0 for port in pod.shape.ports)

    def cap(self, pod: Pod) -> int | None:
        return 1 if pod.shape.ports else None
