"""Who has how much of each node, in the form that the page draws."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from gangsched.model.flavors import plain
from gangsched.model.nodes import CORDON, Node
from gangsched.model.quantities import Amounts, Tally, is_device, total
from gangsched.model.views import AssignedPodView, EngineView

_WELL_KNOWN = (
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "node.kubernetes.io/instance-type",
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
    flavor: str | None
    allocatable: list[int]
    cordoned: bool
    taints: list[str]
    shares: list[Share]
    common: list[int]
    """The places in the map's `common` of the devices that other nodes reach too."""


class NodeMap(Struct, frozen=True):
    """A tile's labels and amounts are in the order of `labels` and `resources`. The first of each is the default."""

    labels: list[str]
    resources: list[str]
    nodes: list[Tile]
    common: list[list[int]]
    """Amounts that are in the allocatable of several nodes, so that a sum must count them once."""
    in_shares: list[str]
    """The resources whose allocatable is only an upper bound, since their devices can be shared."""


def node_map(view: EngineView) -> NodeMap:
    labels, resources = _topology_labels(view), _resources(view)

    def in_order(amounts: Tally) -> list[int]:
        return [amounts.get(resource, 0) for resource in resources]

    requests: dict[tuple[str, Kind, str | None], list[Amounts]] = {}
    for assigned in view.assigned_pods.values():
        key = view.gang_of.get(assigned.pod.uid)
        owner = str(key) if key and view.gangs[key].ours else None
        requests.setdefault((assigned.node, _kind(assigned), owner), []).append(assigned.pod.shape.requests)
    shares: dict[str, list[Share]] = {}
    for (name, kind, owner), of_pods in requests.items():
        shares.setdefault(name, []).append(Share(kind, owner, len(of_pods), in_order(total(of_pods))))
    for key, reservation in view.reservations.items():
        for name, amounts in reservation.amounts.items():
            shares.setdefault(name, []).append(Share("reserved", str(key), 0, in_order(dict(amounts))))

    common = [each for each in view.common_devices if each.resource in resources]
    reached: dict[str, list[int]] = {}
    for place, each in enumerate(common):
        for name in each.nodes:
            reached.setdefault(name, []).append(place)

    def tile(node: Node) -> Tile:
        values = [node.labels.get(label) for label in labels]
        taints = [f"{taint.key}:{taint.effect}" for taint in node.taints if taint != CORDON]
        room = in_order(dict(node.allocatable))
        held = shares.get(node.name, [])
        flavor = node.labels.get(view.policy.flavor_label)
        return Tile(node.name, values, flavor, room, CORDON in node.taints, taints, held, reached.get(node.name, []))

    tiles, once = [tile(node) for node in view.nodes], [in_order({each.resource: each.count}) for each in common]
    return NodeMap(labels, resources, tiles, once, sorted(view.counted_in_shares))


def _kind(assigned: AssignedPodView) -> Kind:
    if assigned.evicting or assigned.pod.deleted is not None:
        return "leaving"
    return "running" if assigned.pod.node else "starting"


def _topology_labels(view: EngineView) -> list[str]:
    """The labels by which the page can group nodes.

    Those with a few values come first, since they give an overview. Among them, those that most gangs name come first.
    """
    settings = (gang.settings for gang in view.gangs.values())
    named = Counter(key for each in settings for key in (each.required, *each.preferred) if key)
    present = {key for node in view.nodes for key in node.labels} - {_HOSTNAME}
    wanted = dict.fromkeys([*sorted(named, key=lambda key: (-named[key], key)), view.policy.flavor_label, *_WELL_KNOWN])
    keys = [key for key in wanted if key in present][:_MOST_LABELS]
    values = {key: {node.labels[key] for node in view.nodes if key in node.labels} for key in keys}
    return sorted(keys, key=lambda key: not 2 <= len(values[key]) <= _FEW_DOMAINS)


def _resources(view: EngineView) -> list[str]:
    """Devices come first, since they are what usually runs out."""
    shapes = {assigned.pod.shape for assigned in view.assigned_pods.values()}
    shapes.update(pod.shape for gang in view.gangs.values() for pod in gang.waiting)
    asked = {resource for shape in shapes for resource, _ in shape.requests}
    offered = {resource for node in view.nodes for resource, _ in node.allocatable}
    # Nodes also advertise counters that nobody would call hardware, so an idle device must be known as one.
    known = {resource for node in view.nodes for resource, _ in node.devices}
    known.update(plain(name) for queue in view.queues.values() for name, _ in queue.spec.guaranteed + queue.spec.limit)
    shown = offered & {*asked, *known, "cpu", "memory"} | {name for name in offered if name.endswith("/gpu")}
    most = total(shape.requests for shape in shapes)
    # A pod with GPUs and a channel has more of the former, and those are what people look for.
    devices = sorted(filter(is_device, shown), key=lambda name: (-most.get(name, 0), name))
    return devices + sorted(shown.difference(devices), key=lambda name: (name not in ("cpu", "memory"), name))
