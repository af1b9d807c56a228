"""Describes a demand as the pod sets of a ProvisioningRequest.

An autoscaler knows only pods and their constraints. So a required topology becomes pod affinity, bound volumes become
node affinity, and what minResources names beyond the members becomes further pods.
"""

from hashlib import sha256
from itertools import product

import msgspec
from msgspec.structs import replace

from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.pod_runs import runs_of
from gangsched.engine.state.state import State
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.pods import Pod
from gangsched.model.provisioning import REQUEST_LABEL, RequestedPods
from gangsched.model.quantities import freeze, is_device
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm, Shape
from gangsched.model.tolerations import Toleration

_MOST_TERMS = 64


def members(state: State, demand: Demand) -> list[RequestedPods]:
    """One pod set for each shape among the pods that would start. It has the labels that its pods share."""
    found: dict[Shape, RequestedPods] = {}
    for pod_set, left in zip(demand.pod_sets, demand.first_choice, strict=True):
        common = _hard(pod_set.shape)
        for pod, count in runs_of(pod_set.pods):
            if not (taken := min(count, left)):
                break
            left -= taken
            shape = _near_its_volumes(state, pod, common) if pod.mounts else common
            known = found.get(shape) or RequestedPods(shape, 0, pod.labels)
            found[shape] = RequestedPods(shape, known.count + taken, dict(known.labels.items() & pod.labels.items()))
    return list(found.values())


def to_come(demand: Demand) -> list[RequestedPods]:
    """The rest of minResources as equal pods: one for each device, or else as large as the first member."""
    rest, first = dict(demand.rest), demand.pods[0].shape
    stated, own = rest.pop("pods", 0), dict(first.requests)
    if not rest:
        return []
    devices = [name for name in rest if is_device(name)]
    if devices:
        count = min(rest[name] for name in devices)
    else:
        count = max((-(-amount // own[name]) for name, amount in rest.items() if name in own), default=1)
    count = min(stated or count, MAX_MEMBERS)
    piece = {name: -(-amount // count) for name, amount in rest.items()}
    nodes = first.nodes
    if lacking := [name for name in devices if name not in own]:
        # A driver that uses no devices often has a pool of its own.
        tolerations = (Toleration(name, "Exists", effect="NoSchedule") for name in lacking)
        nodes = NodeFilter(tolerations=(*nodes.tolerations, *tolerations))
    return [RequestedPods(Shape(freeze(piece | {"pods": 1}), nodes), count)]


def in_one_domain(state: State, gang: Gang, demand: Demand, name: str, pods: RequestedPods) -> RequestedPods:
    """The pod set as part of the request with this name, confined to the gang's required topology."""
    shape, key = pods.shape, demand.required
    if key and (domain := _domain(state, demand)) is not None:
        selector = (*shape.nodes.selector, Requirement(key, "In", (domain,)))
        shape = replace(shape, nodes=replace(shape.nodes, selector=selector))
    elif key:
        together = PodTerm((Requirement(REQUEST_LABEL, "In", (name,)),), key, frozenset([gang.key.namespace]))
        shape = replace(shape, affinity=(*shape.affinity, together))
    return RequestedPods(shape, pods.count, {**pods.labels, REQUEST_LABEL: name})


def purpose(state: State, gang: Gang, demand: Demand, pod_sets: list[RequestedPods]) -> str:
    """A digest that changes when a request for these members no longer serves the gang.

    minResources is left out, because operators rewrite it all the time.
    """
    shapes = sorted(_encode((each.shape, each.count)) for each in pod_sets)
    asked = gang.key, state.policy.provisioning_class, shapes, demand.required, _domain(state, demand)
    return sha256(_encode(asked)).hexdigest()[:20]


def _encode(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic")


def _hard(shape: Shape) -> Shape:
    """Preferences buy no nodes, so shapes that differ only in those are one pod set."""
    spread = tuple(each for each in shape.spread if each.hard)
    return replace(shape, spread=spread, preferred_nodes=(), preferred_pods=(), devices=None)


def _domain(state: State, demand: Demand) -> str | None:
    """The value of the required label that placed members have fixed, if any."""
    key, nodes = demand.required, filter(None, map(state.ledger.nodes.get, demand.anchors))
    return next((node.labels[key] for node in nodes if key in node.labels), None) if key else None


def _near_its_volumes(state: State, pod: Pod, shape: Shape) -> Shape:
    nodes = shape.nodes
    for volume in filter(None, map(state.storage.volume_for, state.storage.claims_of(pod))):
        zones = tuple(Requirement(key, "In", tuple(sorted(values))) for key, values in volume.reach.zones)
        if len(nodes.terms) * len(volume.reach.terms) <= _MOST_TERMS:
            terms = (tuple(dict.fromkeys((*a, *b, *zones))) for a, b in product(nodes.terms, volume.reach.terms))
            nodes = replace(nodes, terms=tuple(terms))
    return replace(shape, nodes=nodes)
