"""Values of the model in a line each. `cpu` is in cores, and `gpu` stands for nvidia.com/gpu."""

import itertools

from gangsched.manifests.dialects.coscheduling import COSCHEDULING
from gangsched.model.groups import OURS, PodGroup, Settings
from gangsched.model.nodes import Node
from gangsched.model.pods import LEADER, WORKER, Controller, Membership, Pod, Traits
from gangsched.model.quantities import freeze
from gangsched.model.queues import GangQueue
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm, Shape
from gangsched.model.workloads import Template, Workload

GPU = "nvidia.com/gpu"
HOST = "kubernetes.io/hostname"
_serial = itertools.count()


def amounts(cpu=0, gpu=0, **others):
    return freeze({"cpu": round(cpu * 1000), GPU: gpu, **others})


def selector(**labels):
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def on_nodes(**labels):
    return NodeFilter(selector(**labels))


def term(topology_key=HOST, namespace="default", **labels):
    return PodTerm(selector(**labels), topology_key, frozenset([namespace]))


def node(name, cpu=8, gpu=0, pods=110, labels=None, taints=(), **others):
    return Node(name, amounts(cpu, gpu, pods=pods, **others), {HOST: name, **(labels or {})}, tuple(taints))


def pod(name, group=None, cpu=1, gpu=0, requests=None, **fields):
    """Other keywords are fields of `Pod`, `Shape`, `Traits` or `Settings`. Its restart policy lets it end."""

    def take(struct):
        return {key: fields.pop(key) for key in list(fields) if key in struct.__struct_fields__}

    shape = Shape(amounts(cpu, gpu, pods=1, **(requests or {})), **take(Shape))
    dialect = COSCHEDULING if group else OURS
    traits = {"group": group, "dialect": dialect, "finite": True, "grace": 0, **take(Traits)}
    traits.setdefault("settings", Settings(**take(Settings)))
    return Pod(f"{name}#{next(_serial)}", fields.pop("namespace", "default"), name, shape, Traits(**traits), **fields)


def job(name, size=1, template=None, **fields):
    """A Job as a workload. `controller(...)` names it on its pods."""
    templates = (Template("", size, size, template),)
    return Workload(f"job-{name}", "default", "Job", name, templates, **{"can_suspend": True, **fields})


def controller(workload):
    return Controller(workload.kind, workload.name, workload.uid, backs_off=workload.kind == "Job")


def in_replica(size, rank, name="serve", replica=0, topology=None):
    """What a pod of a LeaderWorkerSet shows."""
    template, lws = WORKER if rank else LEADER, Controller("LeaderWorkerSet", name, "")
    return Membership(lws, template, replica, head=not rank, essential=True, size=size, topology=topology)


def queue(name, parent=None, guaranteed=None, limit=None, **fields):
    """`guaranteed` and `limit` are a number of cores, or keywords for `amounts`."""

    def read(given):
        return amounts(**given) if isinstance(given, dict) else amounts(given or 0)

    return GangQueue(name, parent, read(guaranteed), read(limit), **fields)


def group(name, minimum, namespace="default", **fields):
    """Other keywords are fields of `PodGroup` or `Settings`."""
    settings = {key: fields.pop(key) for key in list(fields) if key in Settings.__struct_fields__}
    return PodGroup(namespace, name, f"{name}#{next(_serial)}", settings=Settings(minimum, **settings), **fields)
