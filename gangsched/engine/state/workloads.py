"""The workloads that are known, and how they, their pods and their gangs belong together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from gangsched.engine.state.indexes import discard
from gangsched.model.commands import EvictionReason
from gangsched.model.groups import GangKey
from gangsched.model.pods import Controller, Pod, Traits
from gangsched.model.workloads import Workload, WorkloadKey

_MOST_LEVELS = 4
"""Of controllers above one another. Users can write owner references, also in a circle."""


def named_by(traits: Traits) -> Controller | None:
    """The highest controller that a pod names itself."""
    return traits.membership.workload if traits.membership else traits.controller


def key_of(namespace: str, controller: Controller) -> WorkloadKey:
    return WorkloadKey(namespace, controller.kind, controller.name)


class Workloads:
    def __init__(self) -> None:
        self.by_key: dict[WorkloadKey, Workload] = {}
        self.watched: set[str] = set()
        """The kinds of which every workload is about to be seen, if it has not been yet."""
        self._children: dict[WorkloadKey, dict[WorkloadKey, None]] = {}
        self._pods: dict[WorkloadKey, dict[str, None]] = {}
        """The UIDs of the gang pods that name each workload, as their controller or by their labels."""
        self.gangs: dict[WorkloadKey, dict[int | None, dict[GangKey, None]]] = {}
        """By top workload and replica. Gangs of a single pod are left out, since a workload may have thousands."""

    def put(self, key: WorkloadKey, workload: Workload | None) -> None:
        if (old := self.by_key.pop(key, None)) and old.owner:
            discard(self._children, key_of(key.namespace, old.owner), key)
        if workload:
            self.by_key[key] = workload
            if workload.owner:
                self._children.setdefault(key_of(key.namespace, workload.owner), {})[key] = None

    def add_pod(self, pod: Pod) -> None:
        for each in pod.traits.controllers:
            self._pods.setdefault(key_of(pod.namespace, each), {})[pod.uid] = None

    def remove_pod(self, pod: Pod) -> None:
        for each in pod.traits.controllers:
            discard(self._pods, key_of(pod.namespace, each), pod.uid)

    def find(self, namespace: str, controller: Controller | None) -> Workload | None:
        """None also if the workload of that name is another one than was meant."""
        found = self.by_key.get(key_of(namespace, controller)) if controller else None
        return found if found and controller and controller.uid in ("", found.uid) else None

    def upward(self, workload: Workload | None) -> list[Workload]:
        """The workload and the known ones above it."""
        chain: list[Workload] = []
        while workload and len(chain) < _MOST_LEVELS:
            chain.append(workload)
            workload = self.find(workload.namespace, workload.owner)
        return chain

    def chain(self, namespace: str, traits: Traits) -> list[Workload]:
        """All the known controllers of a pod, from its own to the top."""
        if not traits.membership:
            return self.upward(self.find(namespace, traits.controller)) if traits.controller else []
        above, own = self.upward(self.find(namespace, named_by(traits))), self.find(namespace, traits.controller)
        return [own, *above] if own and not (above and above[0] is own) else above

    def top(self, namespace: str, traits: Traits) -> Workload | None:
        """A pod's workload, if the highest controller that it names is known."""
        chain = self.upward(self.find(namespace, named_by(traits)))
        return chain[-1] if chain else None

    def children(self, key: WorkloadKey) -> list[Workload]:
        return [self.by_key[each] for each in self._children.get(key, ())]

    def downward(self, key: WorkloadKey) -> list[WorkloadKey]:
        """This key and those of the known workloads below it."""
        found, level = {key: None}, [key]
        for _ in range(_MOST_LEVELS):
            level = [child for each in level for child in self._children.get(each, ()) if child not in found]
            found |= dict.fromkeys(level)
        return list(found)

    def pods_under(self, key: WorkloadKey) -> Iterator[str]:
        """The UIDs of the gang pods of this workload and those below it. One may come twice."""
        return (uid for each in self.downward(key) for uid in self._pods.get(each, ()))

    def gangs_of(self, key: WorkloadKey) -> list[GangKey]:
        return [gang for some in self.gangs.get(key, {}).values() for gang in some]


class Ordered(NamedTuple):
    """A suspension whose pods have yet to begin terminating."""

    command: int
    at: float
    cause: str
    reason: EvictionReason
    force_at: float


class Suspended(Enum):
    """How far a workload that carries our mark has come."""

    DRAINING = auto()
    """Its pods are on their way out."""
    PARKED = auto()
    """Its pods are gone, but its deadline would run if it were resumed. So it waits for its room first."""
    RESUMING = auto()


@dataclass(slots=True)
class Suspensions:
    """Our own suspensions. Only `eviction/suspension.py` writes them."""

    ordered: dict[WorkloadKey, Ordered] = field(default_factory=dict)
    marked: dict[WorkloadKey, Suspended] = field(default_factory=dict)
    failed: set[WorkloadKey] = field(default_factory=set)
    """The workloads whose suspension was undone, so that it is not tried again."""
