"""Devices with no driver behind them, published as NVIDIA's DRA driver publishes its own."""

import uuid
from collections.abc import Iterable

from gangsched.model.errors import UserError
from gangsched.sandbox.api import Api, Json

MOST_GPUS = 128
"""The API server's limit for one ResourceSlice."""
CLIQUE = "nvidia.com/gpu.clique"
_VERSION = "resource.k8s.io/v1"
_GPU_DRIVER, _CHANNEL_DRIVER = "gpu.nvidia.com", "compute-domain.nvidia.com"
_PLURALS = {"DeviceClass": "deviceclasses", "ResourceSlice": "resourceslices"}


def gpus(nodes: list[Json], count: int) -> list[Json]:
    """The class `gpu.nvidia.com`, and so many GPUs on each node. Two share each PCIe root."""
    names = [node["metadata"]["name"] for node in nodes]
    slices = [_slice(name, _GPU_DRIVER, [_gpu(name, index) for index in range(count)]) for name in names]
    return [_class("gpu.nvidia.com", _GPU_DRIVER, "gpu"), *slices]


def in_cliques(nodes: list[Json], size: int) -> list[Json]:
    """The nodes, each labelled with its NVLink clique."""
    labelled = []
    for index, node in enumerate(nodes):
        labels = node["metadata"]["labels"] | {CLIQUE: f"clique-{index // size}"}
        labelled.append(node | {"metadata": node["metadata"] | {"labels": labels}})
    return labelled


def channels(nodes: list[Json]) -> list[Json]:
    """The class that a ComputeDomain's template asks for, and each node's one channel."""
    channel = {"name": "channel-0", "attributes": {"type": {"string": "channel"}, "id": {"int": 0}}}
    slices = [_slice(node["metadata"]["name"], _CHANNEL_DRIVER, [channel]) for node in nodes]
    return [_class("compute-domain-default-channel.nvidia.com", _CHANNEL_DRIVER, "channel"), *slices]


async def publish(api: Api, manifests: Iterable[Json]) -> None:
    for each in manifests:
        if not await api.request("POST", f"/apis/{_VERSION}/{_PLURALS[each['kind']]}", each, tolerate=(404,)):
            raise UserError(f"This Kubernetes does not serve {_VERSION}. Give a --kubernetes-version of 1.34 or later.")


def _class(name: str, driver: str, kind: str) -> Json:
    expression = f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"
    spec = {"selectors": [{"cel": {"expression": expression}}]}
    return {"apiVersion": _VERSION, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}


def _slice(node: str, driver: str, devices: list[Json]) -> Json:
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
    return {"apiVersion": _VERSION, "kind": "ResourceSlice", "metadata": {"name": f"{node}-{driver}"}, "spec": spec}


def _gpu(node: str, index: int) -> Json:
    attributes = {
        "type": {"string": "gpu"},
        "uuid": {"string": f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{index}.{node}')}"},
        "productName": {"string": "NVIDIA H100 80GB HBM3"},
        "architecture": {"string": "Hopper"},
        "cudaComputeCapability": {"version": "9.0.0"},
        "resource.kubernetes.io/pcieRoot": {"string": f"pci0000:{index // 2:02x}"},
    }
    return {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}}
