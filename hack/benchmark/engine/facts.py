"""The nodes and gangs that the benchmarks are made of."""

from collections.abc import Sequence
from functools import cache

from gangsched.manifests.dialects.coscheduling import COSCHEDULING
from gangsched.model.groups import PodGroup, Settings
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import freeze
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, Shape
from hack.benchmark.engine.shell import START

GPU, GI = "nvidia.com/gpu", 2**30
HOST, ZONE, RACK, MODEL = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack", "example.com/gpu"
_ALLOCATABLE = freeze({"cpu": 96_000, "memory": 1024 * GI, GPU: 8, "pods": 110})


def node(number: int) -> Node:
    """8 GPUs of one of two models, in racks of 25 and 4 zones."""
    name, rack = f"node-{number}", number // 25
    labels = {HOST: name, ZONE: f"zone-{rack % 4}", RACK: f"rack-{rack}", MODEL: "ab"[rack // 4 % 2]}
    return Node(name, _ALLOCATABLE, labels)


def on_nodes(key: str, value: str) -> NodeFilter:
    return NodeFilter((Requirement(key, "In", (value,)),))


@cache
def shape(gpus: int, cores: int, gibibytes: int, model: str | None = None) -> Shape:
    requests = freeze({"cpu": 1000 * cores, "memory": gibibytes * GI, GPU: gpus, "pods": 1})
    return Shape(requests, on_nodes(MODEL, model) if model else NodeFilter())


def gang(
    name: str,
    shapes: Sequence[Shape],
    settings: Settings | None = None,
    priority: int = 0,
    created: float = START,
    nodes: Sequence[str] = (),
    finite: bool = True,
) -> tuple[PodGroup, list[Pod]]:
    """With `nodes`, it has run on those since it was created."""
    traits = Traits(group=name, dialect=COSCHEDULING, priority=priority, finite=finite)
    phase, bound_at, labels = "Running" if nodes else "Pending", created if nodes else None, {"job-name": name}
    pods = [
        Pod(uid, "default", uid, each, traits, labels, created, nodes[n] if nodes else None, phase, bound_at=bound_at)
        for n, each in enumerate(shapes)
        for uid in [f"{name}-{n}"]
    ]
    return PodGroup("default", name, name, settings=settings or Settings(len(shapes))), pods
