"""A CSI driver that sets `preventPodSchedulingIfMissing` keeps its volumes' pods off the nodes that lack it."""

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod


class InstalledDrivers(Constraint):
    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        storage = state.storage
        required = {name for name, driver in storage.drivers.items() if driver.must_be_installed}
        self._needs = {
            pod.uid: frozenset(each.driver for each in storage.handles(pod) if each.driver in required)
            for pod in demand.mounting
        }
        self._nodes_with = {driver: self._installed(driver) for driver in frozenset[str]().union(*self._needs.values())}
        missing = sorted(name for name, mask in self._nodes_with.items() if mask.sum() < len(self.nodes.index))
        self.name = f"the nodes that have the CSI driver {' and '.join(missing)}" if missing else ""

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(driver.must_be_installed for driver in state.storage.drivers.values())

    def classify(self, pod: Pod) -> frozenset[str]:
        return self._needs.get(pod.uid, frozenset())

    def is_affected_by(self, placed: Pod) -> bool:
        return False

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(self._nodes_with[driver] for driver in self.classify(pod))

    def _installed(self, driver: str) -> Mask:
        storage, rows = self.state.storage, self.nodes.rows
        names = storage.installed.get(driver, {})
        key = ("installed", driver, storage.limits_version)
        return self.nodes.derived(key, lambda: np.array([bool(n and n.name in names) for n in rows], np.bool_))
