"""A backlog such as a training platform has: large pods of many shapes, on mixed nodes, under a tree of queues."""

import math
import random
import uuid
from collections import Counter
from collections.abc import Iterator

from gangsched.sandbox.api import Json
from gangsched.sandbox.nodes import GPU
from hack.benchmark.workload import RACK, RACK_SIZE, ZONE, ZONES, Gang, Node, Pool, Size

_POOLS = (
    Pool("general", 8, Size(4_000, 16_384)),
    Pool("highmem", 8, Size(8_000, 65_536)),
    Pool("gpu", 4, Size(24_000, 262_144, 2), tainted=True),
)
_SPARE = 1.25
"""Slots for each pod. With fewer, whether a rack is left for the last gangs would depend on the order."""
_DEPARTMENTS = ("research", "product", "platform")
_TEAMS = {f"{department}-{number}": department for department in _DEPARTMENTS for number in range(3)}
_SETTINGS = {
    "MASTER_PORT": "29500",
    "NCCL_DEBUG": "WARN",
    "NCCL_SOCKET_IFNAME": "eth0",
    "NCCL_IB_DISABLE": "0",
    "OMP_NUM_THREADS": "4",
    "PYTHONUNBUFFERED": "1",
    "HF_HOME": "/scratch/cache",
    "TRACKING_URI": "https://tracking.example.com/api",
}


class TrainingJob(Gang):
    """The API server adds managedFields to each pod, which grow with it."""

    def pods(self) -> Iterator[Json]:
        uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, self.name))
        owner = {"apiVersion": "example.com/v1", "kind": "TrainingJob", "name": self.name, "uid": uid}
        for rank, pod in enumerate(super().pods()):
            metadata, spec = pod["metadata"], pod["spec"]
            metadata["ownerReferences"] = [owner | {"controller": True}]
            metadata["labels"] |= {
                "app.kubernetes.io/name": "trainer",
                "app.kubernetes.io/instance": self.name,
                "example.com/team": self.spec["queue"],
                "example.com/replica-index": str(rank),
            }
            metadata["annotations"] = {
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                "prometheus.io/scrape": "true",
                "prometheus.io/port": "9090",
                "example.com/run": f"https://tracking.example.com/runs/{uid}",
            }
            spec["containers"][0] |= self._trainer(rank)
            wait = f"until nslookup {self.name}-0; do sleep 2; done"
            small = {"requests": Size(50, 16).quantities()}
            spec["initContainers"] = [
                {"name": "wait", "image": "example.com/tools:1", "command": ["sh", "-c", wait], "resources": small}
            ]
            spec["volumes"] = [
                {"name": "shm", "emptyDir": {"medium": "Memory"}},
                {"name": "scratch", "emptyDir": {}},
                {"name": "config", "configMap": {"name": f"{self.name}-config"}},
                {"name": "store", "secret": {"secretName": "object-store"}},
            ]
            spot = {"key": "example.com/spot", "operator": "Exists", "effect": "NoSchedule"}
            spec["tolerations"] = [*spec.get("tolerations", ()), spot]
            yield pod

    def _trainer(self, rank: int) -> Json:
        settings = _SETTINGS | {"RANK": str(rank), "WORLD_SIZE": str(self.members), "MASTER_ADDR": f"{self.name}-0"}
        mounts = {"shm": "/dev/shm", "scratch": "/scratch", "config": "/etc/trainer", "store": "/var/run/store"}
        return {
            "command": ["torchrun", f"--nnodes={self.members}", "train.py", "--config=/etc/trainer/run.yaml"],
            "env": [{"name": name, "value": value} for name, value in settings.items()],
            "ports": [{"name": "rendezvous", "containerPort": 29500}],
            "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        }


def training_jobs(pods: int) -> list[Gang]:
    dice = random.Random(0)
    jobs: list[Gang] = []
    while pods:
        members = min(pods, dice.choice((1, 2, 4, 4, 8, 8, 16, 32)))
        pods -= members
        pool = dice.choice(_POOLS)
        cpu, memory = (amount * dice.randint(1, 8) // 8 for amount in pool.largest[:2])
        size = Size(cpu, memory, pool.largest.gpus and dice.randint(1, pool.largest.gpus))
        spec: Json = {"queue": dice.choice(list(_TEAMS)), "expectedRuntimeSeconds": dice.randrange(600, 86_400)}
        required = {"required": RACK} if members <= RACK_SIZE else {"required": ZONE, "preferred": [RACK]}
        if topology := dice.choice((None, required, {"preferred": [ZONE, RACK]})):
            spec["topology"] = topology
        jobs.append(TrainingJob(f"job{len(jobs)}", members, size, pool, spec))
    return jobs


def nodes_for(jobs: list[Gang]) -> list[Node]:
    pods = Counter(job.pool for job in jobs for _ in range(job.members))
    racks = {pool: max(ZONES, math.ceil(_SPARE * pods[pool] / pool.slots / RACK_SIZE)) for pool in _POOLS}
    return [node for pool in _POOLS for node in pool.nodes(racks[pool] * RACK_SIZE)]


def queues_for(nodes: list[Node]) -> list[Json]:
    """Half of the cluster is guaranteed. Limits are checked, but leave room for all."""
    cores, gpus = sum(node.room.millicores for node in nodes) // 1000, sum(node.room.gpus for node in nodes)

    def share(parts: int) -> Json:
        return {"cpu": str(cores // parts), GPU: str(gpus // parts)}

    specs: dict[str, Json] = {"company": {"guaranteed": share(2)}}
    for weight, name in enumerate(_DEPARTMENTS, 1):
        specs[name] = {"parent": "company", "guaranteed": share(2 * len(_DEPARTMENTS)), "weight": weight}
    for name, parent in _TEAMS.items():
        specs[name] = {"parent": parent, "guaranteed": share(2 * len(_TEAMS)), "limit": share(1)}
    kind = {"apiVersion": "gangsched.io/v1alpha1", "kind": "GangQueue"}
    return [{**kind, "metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
