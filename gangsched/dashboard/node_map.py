"""Who has how much of each node, in the form that the page draws."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from gangsched.core.records.assigned import AssignedPod
from gangsched.core.records.state import State
from gangsched.model.nodes import CORDON, Node
from gangsched.model.quantities import Tally, is_device, total

_WELL_KNOWN = (
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "node.kubernetes.io/instance-type",
    "nvidia.com/gpu.product",
    "nvidia.com/gpu.clique",
)
_HOSTNAME = "kubernetes.io/hostname"
_FEW_DOMAINS = 48
_MOST_LABELS = 16
"""Any user can name a label in a gang, and each one costs a value for every node."""

Kind = Literal["running", "starting", "leaving", "reserved"]


class Share(Struct, frozen=True, array_like=True, gc=False):
    kind: Kind
    gang: str | None
    """As namespace/name. None for all the pods of other schedulers."""
    pods: int
    amounts: list[int]


class Tile(Struct, frozen=True):
    name: str
    labels: list[str | None]
    allocatable: list[int]
    cordoned: bool
    taints: list[str]
    shares: list[Share]


class NodeMap(Struct, frozen=True):
    """A tile's labels and amounts are in the order of `labels` and `resources`. The first of each is the default."""

    labels: list[str]
    resources: list[str]
    nodes: list[Tile]


def node_map(state: State) -> NodeMap:
    ledger = state.ledger
    nodes = [node for node in ledger.nodes.rows if node]
    labels = _topology_labels(state, nodes)
    resources = _resources(state)

    def in_order(amounts: Tally) -> list[int]:
        return [amounts.get(resource, 0) for resource in resources]

    held: dict[str, list[Share]] = {}
    for key, reservation in ledger.reservations.items():
        for name, amounts in reservation.held.items():
            held.setdefault(name, []).append(Share("reserved", str(key), 0, in_order(amounts)))

    def shares(node: Node) -> Iterator[Share]:
        by_owner: dict[tuple[Kind, str | None], list[AssignedPod]] = {}
        for tenant in ledger.assigned.on_node.get(node.name, {}).values():
            gang = state.gang_of.get(tenant.pod.uid)
            by_owner.setdefault((_kind(tenant), str(gang.key) if gang and gang.ours else None), []).append(tenant)
        for (kind, owner), tenants in by_owner.items():
            yield Share(kind, owner, len(tenants), in_order(total(each.pod.shape.requests for each in tenants)))
        yield from held.get(node.name, ())

    def tile(node: Node) -> Tile:
        values = [node.labels.get(label) for label in labels]
        taints = [f"{taint.key}:{taint.effect}" for taint in node.taints if taint != CORDON]
        room = in_order(dict(node.allocatable))
        return Tile(node.name, values, room, CORDON in node.taints, taints, list(shares(node)))

    return NodeMap(labels, resources, [tile(node) for node in nodes])


def _kind(tenant: AssignedPod) -> Kind:
    if tenant.evicting or tenant.pod.deleted is not None:
        return "leaving"
    return "running" if tenant.pod.node else "starting"


def _topology_labels(state: State, nodes: list[Node]) -> list[str]:
    """Those that most gangs name come first, and those that give an overview before those that do not."""
    named = Counter(key for gang in state.gangs.values() for key in (gang.spec.required, *gang.spec.preferred) if key)
    present = {key for node in nodes for key in node.labels} - {_HOSTNAME}
    wanted = dict.fromkeys([*sorted(named, key=lambda key: (-named[key], key)), *_WELL_KNOWN])
    keys = [key for key in wanted if key in present][:_MOST_LABELS]
    return sorted(keys, key=lambda key: not 2 <= len(state.ledger.nodes.column(key).values) <= _FEW_DOMAINS)


def _resources(state: State) -> list[str]:
    """Devices that some pod asks for come first, since they are what usually runs out."""
    ledger = state.ledger
    shapes = {tenant.pod.shape for tenant in ledger.assigned.values()}
    shapes.update(pod.shape for gang in state.gangs.values() for pod in gang.waiting.values())
    asked = {resource for shape in shapes for resource, _ in shape.requests}
    offered = [resource for resource in ledger.resources() if resource in asked or resource in ("cpu", "memory")]
    return sorted(offered, key=lambda resource: (not is_device(resource), resource not in ("cpu", "memory")))
