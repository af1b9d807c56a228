"""Node objects with no machine behind them."""

from collections.abc import Mapping, Sequence

from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.sandbox.api import Json

NODES = "/api/v1/nodes"
GPU = "nvidia.com/gpu"
_NODES_PER_RACK = 2
_ZONES = ("zone-a", "zone-b")


def node_manifest(name: str, allocatable: Mapping[str, object], labels: Mapping[str, str]) -> Json:
    room = {"pods": "110"} | {resource: str(amount) for resource, amount in allocatable.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels}},
        "spec": {},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "nodeInfo": {"kubeletVersion": "simulated"},
        },
    }


def fleet(count: int, *, cpu: str, memory: str, gpus: int, flavors: Sequence[str] = ()) -> list[Json]:
    """Equal nodes in racks of two. Racks alternate between two zones, so none spans both.

    Each flavor gets an equal run of the nodes.
    """
    allocatable = {"cpu": cpu, "memory": memory, "ephemeral-storage": "1Ti"} | ({GPU: str(gpus)} if gpus else {})
    nodes = []
    for index in range(count):
        rack = index // _NODES_PER_RACK
        labels = {"topology.kubernetes.io/zone": _ZONES[rack % len(_ZONES)], "example.com/rack": f"rack-{rack}"}
        if flavors:
            labels[FLAVOR_LABEL] = flavors[index * len(flavors) // count]
        nodes.append(node_manifest(f"node-{index}", allocatable, labels))
    return nodes
