"""Volumes that pods cannot share: a ReadWriteOncePod claim anywhere, and an inline disk on one node."""

from collections import Counter
from collections.abc import Container

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.engine.state.storage import claim_keys
from gangsched.model.pods import Pod
from gangsched.model.storage import ClaimKey, Disk


class ExclusiveClaims(Constraint):
    """Only one pod in the cluster may use a ReadWriteOncePod claim.

    Only claims that another pod has too are tracked, so that pods with a claim of their own stay interchangeable.
    """

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        exclusive = {pod.uid: _exclusive_claims(state, pod) for pod in demand.mounting}
        users = Counter(key for keys in exclusive.values() for key in keys)
        users.update(key for each in self.nominees(()) for key in claim_keys(each.pod))
        placed = state.volume_users.by_claim
        self._contested = {
            uid: tuple(k for k in keys if users[k] > 1 or k in placed) for uid, keys in exclusive.items()
        }

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(_exclusive_claims(state, pod) for pod in demand.mounting)

    def classify(self, pod: Pod) -> tuple[ClaimKey, ...]:
        return self._contested.get(pod.uid, ())

    def reset(self, gone: Container[str]) -> None:
        placed, keys = self.state.volume_users.by_claim, sorted({k for ks in self._contested.values() for k in ks})
        self._users = {key: sum(uid not in gone for uid in placed.get(key, ())) for key in keys}
        # As in kube-scheduler, a nominated pod's use of a claim counts only on the node that it is nominated for.
        self._not_nominated = {key: self.nodes.present().copy() for key in keys}
        for assigned in self.nominees(gone):
            for key in self._not_nominated.keys() & claim_keys(assigned.pod):
                if assigned.node in self.nodes.index:
                    self._not_nominated[key][self.nodes.index[assigned.node]] = False
        worst = max(keys, key=self._users.__getitem__, default=None)
        self.name = f"other pods' use of the ReadWriteOncePod claim {worst[1]}" if worst else ""

    def is_affected_by(self, placed: Pod) -> bool:
        return placed.mounts is not None

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for key in self.classify(pod):
            self._users[key] += sign

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(self._not_nominated[key] & (not self._users[key]) for key in self.classify(pod))

    def cap(self, pod: Pod) -> int | None:
        return 1 if self.classify(pod) else None

    def serial(self, pod: Pod) -> bool:
        return bool(self.classify(pod))

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        return self.cap(pod)


def _exclusive_claims(state: State, pod: Pod) -> list[ClaimKey]:
    return [claim.key for claim in state.storage.claims_of(pod) if "ReadWriteOncePod" in claim.want.modes]


class InlineDisks(Constraint):
    """Pods whose inline disks clash cannot share a node."""

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        pods = [*demand.mounting, *(each.pod for each in self.nominees(()))]
        users, placed = Counter(disk.id for pod in pods for disk in _disks(pod)), state.volume_users.by_disk
        self._contested = {
            pod.uid: tuple(disk for disk in _disks(pod) if users[disk.id] > 1 or disk.id in placed)
            for pod in demand.mounting
        }
        ids = [disk.id for disks in self._contested.values() for disk in disks]
        self.name = f"other pods' use of the {ids[0]}" if ids else ""

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(map(_disks, demand.mounting))

    def classify(self, pod: Pod) -> tuple[Disk, ...]:
        return self._contested.get(pod.uid, ())

    def reset(self, gone: Container[str]) -> None:
        self._clashes: dict[str, dict[Disk, Ints]] = {}
        for disk in {disk for disks in self._contested.values() for disk in disks}:
            self._clashes.setdefault(disk.id, {})[disk] = np.zeros(len(self.nodes.rows), np.int64)
        placed = self.state.volume_users.by_disk
        users = {uid: assigned for each in self._clashes for uid, assigned in placed.get(each, {}).items()}
        for assigned in (*users.values(), *self.nominees(gone)):
            if assigned.node in self.nodes.index and assigned.pod.uid not in gone:
                self._count(_disks(assigned.pod), self.nodes.index[assigned.node], 1)

    def is_affected_by(self, placed: Pod) -> bool:
        return placed.mounts is not None

    def add(self, pod: Pod, row: int, sign: int) -> None:
        self._count(self.classify(pod), row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(self._clashes[disk.id][disk] == 0 for disk in self.classify(pod))

    def cap(self, pod: Pod) -> int | None:
        return 1 if any(disk.clashes(disk) for disk in self.classify(pod)) else None

    def _count(self, disks: tuple[Disk, ...], row: int, sign: int) -> None:
        for disk in disks:
            for other, clashes in self._clashes.get(disk.id, {}).items():
                clashes[row] += sign * disk.clashes(other)


def _disks(pod: Pod) -> tuple[Disk, ...]:
    return pod.mounts.disks if pod.mounts else ()
