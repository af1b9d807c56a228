"""The nodes and gangs of a scenario, and their manifests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.sandbox.api import Json
from gangsched.sandbox.nodes import GPU, node_manifest
from hack.benchmark.marks import POOL, SLOTS

SCHEDULER_NAME = "gangsched"
"""Every scheduler answers to it, so all meet the same pods."""
GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
ZONE, RACK = "topology.kubernetes.io/zone", "example.com/rack"
RACK_SIZE, ZONES = 8, 3


class Size(NamedTuple):
    millicores: int
    mebibytes: int
    gpus: int = 0

    def quantities(self) -> dict[str, str]:
        gpus = {GPU: str(self.gpus)} if self.gpus else {}
        return {"cpu": f"{self.millicores}m", "memory": f"{self.mebibytes}Mi", **gpus}


@dataclass(frozen=True)
class Pool:
    """Equal nodes, each with room for `slots` pods of the largest size that is sent to them."""

    name: str
    slots: int
    largest: Size
    tainted: bool = False

    def nodes(self, count: int) -> list["Node"]:
        room = Size(*(self.slots * amount for amount in self.largest))
        nodes = []
        for index in range(count):
            rack = index // RACK_SIZE
            labels = {POOL: self.name, ZONE: f"zone-{rack % ZONES}", RACK: f"{self.name}-rack-{rack}"}
            nodes.append(Node(f"{self.name}-{index}", self, room, labels))
        return nodes


@dataclass(frozen=True)
class Node:
    name: str
    pool: Pool
    room: Size
    labels: Mapping[str, str]

    def manifest(self) -> Json:
        node = node_manifest(self.name, self.room.quantities(), self.labels)
        node["metadata"]["annotations"] = {SLOTS: str(self.pool.slots)}
        if self.pool.tainted:
            node["spec"]["taints"] = [{"key": POOL, "value": self.pool.name, "effect": "NoSchedule"}]
        return node


@dataclass(frozen=True)
class Gang:
    name: str
    members: int
    size: Size
    pool: Pool
    spec: Json = field(default_factory=dict)
    """Further fields of its PodGroup."""
    runs_on: str | None = None
    """The node on which all of its pods are created, if they are not to be scheduled."""

    def pod_names(self) -> list[str]:
        return [f"{self.name}-{index}" for index in range(self.members)]

    def group(self) -> Json:
        spec = {"minMember": self.members, **self.spec}
        return {
            "apiVersion": "gangsched.io/v1alpha1",
            "kind": "PodGroup",
            "metadata": {"name": self.name},
            "spec": spec,
        }

    def pods(self) -> Iterator[Json]:
        quantities = self.size.quantities()
        for name in self.pod_names():
            resources = {"requests": quantities, "limits": quantities}
            spec: Json = {
                "schedulerName": SCHEDULER_NAME,
                "restartPolicy": "Never",
                "nodeSelector": {POOL: self.pool.name},
                "containers": [{"name": "main", "image": "example.com/work:1", "resources": resources}],
            }
            if self.pool.tainted:
                spec["tolerations"] = [{"key": POOL, "value": self.pool.name, "effect": "NoSchedule"}]
            if self.runs_on:
                spec["nodeName"] = self.runs_on
            metadata = {"name": name, "labels": {GROUP_LABEL: self.name}}
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def gang_name(pod: str) -> str:
    return pod.rpartition("-")[0]


def scaled(count: int, scale: float, least: int = 1) -> int:
    return max(least, round(count * scale))
