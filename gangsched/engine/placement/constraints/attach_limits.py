"""Volume attach limits: a node can attach only a limited number of distinct volumes of each CSI driver."""

from collections import Counter
from collections.abc import Container
from functools import reduce
from typing import NamedTuple

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.storage import Handle

_UNLIMITED = 2**40


class _Needs(NamedTuple):
    own: tuple[tuple[str, int], ...] = ()
    """For each driver, the number of volumes that only this pod uses."""
    shared: frozenset[Handle] = frozenset()
    """The volumes that another pod uses too, or that are attached somewhere. A node counts each once."""


_NONE = _Needs()


class AttachLimits(Constraint):
    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        storage = state.storage
        handles = {pod.uid: [h for h in storage.handles(pod) if h.driver in storage.limits] for pod in demand.mounting}
        users = Counter(handle for some in handles.values() for handle in some)
        self._wanted = Counter(handle.driver for handle in users)
        users.update(handle for each in self.nominees(()) for handle in storage.handles(each.pod))
        self._needs: dict[str, _Needs] = {}
        for uid, some in handles.items():
            shared = frozenset(each for each in some if users[each] > 1 or each in state.volume_users.attached)
            own = Counter(each.driver for each in some if each not in shared)
            self._needs[uid] = _Needs(tuple(sorted(own.items())), shared)

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        storage = state.storage
        return bool(storage.limits) and any(
            handle.driver in storage.limits for pod in demand.mounting for handle in storage.handles(pod)
        )

    def classify(self, pod: Pod) -> _Needs:
        return self._needs.get(pod.uid, _NONE)

    def reset(self, gone: Container[str]) -> None:
        users, index = self.state.volume_users, self.nodes.index
        self._free = {each: self._limits(each) - self._by_row(users.counts(each, gone), 0) for each in self._wanted}
        self._present: dict[Handle, Counter[int]] = {}
        """For each shared volume, how many users keep it attached on each node row."""
        for needs in set(self._needs.values()):
            for handle in needs.shared:
                self._load_users(handle, gone)
        for assigned in self.nominees(gone):
            for handle in self.state.storage.handles(assigned.pod):
                if handle.driver in self._free and assigned.node in index:
                    self._load_users(handle, gone)
                    self._share(handle, index[assigned.node], 1)
        tight = sorted(driver for driver, free in self._free.items() if (free < self._wanted[driver]).any())
        self.name = f"the nodes' limit on volumes of {' and '.join(tight)}" if tight else ""

    def is_affected_by(self, placed: Pod) -> bool:
        return placed.mounts is not None

    def add(self, pod: Pod, row: int, sign: int) -> None:
        needs = self.classify(pod)
        for driver, count in needs.own:
            self._free[driver][row] -= sign * count
        for handle in needs.shared:
            self._share(handle, row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        needs = self.classify(pod)
        if needs.shared and (cap := self.cap(pod)) is not None:
            return cap > 0
        return all_of(self._free[driver] >= count for driver, count in needs.own)

    def cap(self, pod: Pod) -> Ints | None:
        needs = self.classify(pod)
        own, caps = dict(needs.own), []
        for driver in own.keys() | {handle.driver for handle in needs.shared}:
            new = self._not_yet_attached([handle for handle in needs.shared if handle.driver == driver])
            left = self._free[driver] - new
            # A pod that brings no new volume may join a node that is over its limit.
            caps.append(
                np.maximum(left, 0) // own[driver] if driver in own else ((left >= 0) | (new == 0)) * _UNLIMITED
            )
        return reduce(np.minimum, caps) if caps else None

    def _not_yet_attached(self, handles: list[Handle]) -> Ints:
        """How many of these volumes are not yet attached to each node."""
        new = np.full(len(self.nodes.rows), len(handles))
        for handle in handles:
            new[list(self._present[handle])] -= 1
        return new

    def _load_users(self, handle: Handle, gone: Container[str]) -> None:
        if handle not in self._present:
            nodes, index = self.state.volume_users.nodes_with(handle, gone), self.nodes.index
            self._present[handle] = Counter(index[node] for node in nodes if node in index)

    def _share(self, handle: Handle, row: int, sign: int) -> None:
        present = self._present[handle]
        self._free[handle.driver][row] += row in present
        present[row] += sign
        if not present[row]:
            del present[row]
        self._free[handle.driver][row] -= row in present

    def _limits(self, driver: str) -> Ints:
        storage = self.state.storage
        key = ("attach limits", driver, storage.limits_version)
        return self.nodes.derived(key, lambda: self._by_row(storage.limits[driver], _UNLIMITED))

    def _by_row(self, by_node: dict[str, int], default: int) -> Ints:
        values, index = np.full(len(self.nodes.rows), default, np.int64), self.nodes.index
        known = [node for node in by_node if node in index]
        values[[index[node] for node in known]] = [by_node[node] for node in known]
        return values
