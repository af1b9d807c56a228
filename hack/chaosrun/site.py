"""What the administrator provides: nodes, devices, queues, storage and bookings."""

import asyncio
import itertools
import time
from datetime import UTC, datetime
from random import Random

from gangsched.sandbox import devices
from gangsched.sandbox.api import Api, Json
from gangsched.sandbox.nodes import NODES, node_manifest
from hack.chaosrun.checker.history import DEVICES, GPU, Booking, History, Queue, Volume
from hack.chaosrun.objects import FLAVOR, OURS, RACK, ZONE, create, insist, path_of

KUBERNETES = "1.34.3"
"""Older ones serve no devices."""
HOSTILE = "hostile"
"""A namespace, and its queue."""
ARENAS = [f"arena-{number}" for number in range(4)]
"""Queues so small that one urgent pod must evict."""
QUEUES = {
    "red": Queue(guaranteed={GPU: 8, DEVICES: 4}, limit={GPU: 20, f"{GPU}:b": 8, DEVICES: 10}),
    "blue": Queue(guaranteed={f"{GPU}:b": 12, DEVICES: 8}, limit={GPU: 20, DEVICES: 10}),
    HOSTILE: Queue(HOSTILE, limit={GPU: 24}),
    **{name: Queue(limit={"cpu": 3}) for name in ARENAS},
}
_RACKS = ("a-east", "a-west", "b-east", "b-west")
"""Each is named for its flavor and its zone, and has one node."""
_DRA, _DISKS = "resource.k8s.io/v1", "disks.example.com"
_NOTICE, _BOOKED = 15, 12


async def build(api: Api) -> None:
    await create(api, "v1", "Namespace", HOSTILE)
    await create(api, "scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)
    late = "WaitForFirstConsumer"
    await create(api, "storage.k8s.io/v1", "StorageClass", "disks", provisioner=_DISKS, volumeBindingMode=late)
    await devices.publish(api, devices.gpus([], 0))
    for count in (1, 2):
        request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": count}}
        spec: Json = {"spec": {"devices": {"requests": [request]}}}
        await create(api, _DRA, "ResourceClaimTemplate", f"devices-{count}", "default", spec=spec)
    for name, queue in QUEUES.items():
        spec = {"guaranteed": queue.guaranteed, "limit": queue.limit, "maxGracePeriodSeconds": 2}
        spec["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": queue.namespace}}
        await create(api, OURS, "GangQueue", name, spec=spec)
    for rack in _RACKS:
        await add_node(api, f"node-{rack}", rack)


async def add_node(api: Api, name: str, rack: str) -> None:
    flavor, zone = rack.split("-")
    node = node_manifest(name, {"cpu": 32, GPU: 8}, {FLAVOR: flavor, ZONE: zone, RACK: rack})
    await insist(api, "POST", NODES, node)
    await insist(api, "POST", path_of(_DRA, "ResourceSlice"), devices.gpus([node], 8)[-1])


async def remove_node(api: Api, name: str) -> None:
    await insist(api, "DELETE", f"{NODES}/{name}")
    await insist(api, "DELETE", f"{path_of(_DRA, 'ResourceSlice')}?fieldSelector=spec.nodeName={name}")


async def provision(api: Api, history: History) -> None:
    """Play a driver of zonal disks. Kubernetes' own controllers create the claims and bind them."""
    made: set[str] = set()
    async for claim, gone in api.follow(path_of("v1", "PersistentVolumeClaim")):
        meta = claim["metadata"]
        name, node = f"pv-{meta['uid']}", meta.get("annotations", {}).get("volume.kubernetes.io/selected-node")
        if gone:
            await insist(api, "DELETE", f"{path_of('v1', 'PersistentVolume')}/{name}")
        elif node and name not in made:
            made.add(name)
            while not (zones := [each.zone for each in history.nodes if each.name == node]):
                await asyncio.sleep(0.1)
            history.volumes.append(Volume(time.time(), meta["ownerReferences"][0]["uid"], zones[0]))
            term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones[:1]}]}
            spec = {
                "storageClassName": "disks",
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "csi": {"driver": _DISKS, "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
                "claimRef": {field: meta[field] for field in ("namespace", "name", "uid")},
            }
            await create(api, "v1", "PersistentVolume", name, spec=spec)


async def book(api: Api, history: History, dice: Random) -> None:
    """One rack after another, for a team or for maintenance."""
    for number in itertools.count():
        start = time.time() // 1 + _NOTICE
        booking = Booking(dice.choice(_RACKS), start, start + _BOOKED, dice.choice(((), ("red",), ("blue",))))
        times = {name: datetime.fromtimestamp(getattr(booking, name), UTC).isoformat() for name in ("start", "end")}
        spec = {"nodeSelector": {"matchLabels": {RACK: booking.rack}}, "queues": booking.queues, **times}
        history.bookings.append(booking)
        await create(api, OURS, "GangBooking", f"booking-{number}", spec=spec)
        await asyncio.sleep(_NOTICE + _BOOKED + 5)
