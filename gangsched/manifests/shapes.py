"""Reads a pod's shape. Pods of one template get the same object, so the work is done once for them all."""

import msgspec
from msgspec.structs import replace

from gangsched.manifests.dialects import device_share
from gangsched.manifests.node_features import needed_features
from gangsched.manifests.podspec import Affinity, AffinityTerm, PodAffinity, PodManifest, PodSpec, SpreadConstraint
from gangsched.manifests.requests import effective_requests, resize_is_infeasible
from gangsched.manifests.selectors import equalities, read_node_selector, read_node_term, read_selector
from gangsched.model.shapes import NodeFilter, PodTerm, Port, Shape, Spread

_encode = msgspec.msgpack.Encoder().encode
_shapes: dict[bytes, Shape] = {}
"""A plain dict, since it is read for every pod, and by several threads of a dashboard."""
_MOST_SHAPES = 4096

MOST_RESOURCES = 256
"""For one pod. Each costs an array over all nodes."""


def read_shape(pod: PodManifest) -> Shape:
    spec, status = pod.spec, pod.status
    containers = (*status.container_statuses, *status.init_container_statuses)
    unsupported = _unsupported(spec)
    key = _encode((
        spec.containers, spec.init_containers, spec.resources, spec.overhead,
        spec.node_selector, spec.affinity, spec.tolerations, spec.topology_spread_constraints, unsupported,
        [(each.name, each.resources, each.allocated_resources) for each in containers],
        status.resources, status.allocated_resources,
        resize_is_infeasible(status), spec.host_network, spec.host_users,
        (spec.affinity or spec.topology_spread_constraints) and pod.metadata.namespace,
        [pod.metadata.labels.get(key) for each in spec.topology_spread_constraints for key in each.match_label_keys],
    ))  # fmt: skip
    try:
        return _shapes[key]
    except KeyError:
        if len(_shapes) >= _MOST_SHAPES:
            _shapes.clear()
        shape = _shapes[key] = _shape(pod, unsupported)
        return shape


def _shape(pod: PodManifest, unsupported: str | None) -> Shape:
    shape = Shape((("pods", 1),), ports=_host_ports(pod.spec), unsupported=unsupported)
    try:
        # These come first, so that a bound pod is charged and repels others even if the rest cannot be read.
        shape = replace(shape, requests=effective_requests(pod.spec, pod.status))
        if not unsupported and (share := device_share(name for name, _ in shape.requests)):
            instead = "request a whole, MIG or time-sliced GPU instead, such as nvidia.com/gpu"
            shape = replace(shape, unsupported=f"{share} (a share of a GPU that another scheduler picks; {instead})")
        repelled = pod.spec.affinity.pod_anti_affinity.required if pod.spec.affinity else ()
        shape = replace(shape, anti_affinity=tuple(_pod_term(term, pod.metadata.namespace) for term in repelled))
        if len(shape.requests) > MOST_RESOURCES + 1:  # One of them is its pod slot.
            raise ValueError(f"it asks for more than the limit of {MOST_RESOURCES} kinds of resource")
        return _with_constraints(shape, pod)
    except ValueError as error:
        return replace(shape, invalid=str(error))


def _with_constraints(shape: Shape, pod: PodManifest) -> Shape:
    spec, namespace = pod.spec, pod.metadata.namespace
    affinity = spec.affinity or Affinity()
    required = affinity.node_affinity.required

    def weighted(rules: PodAffinity, sign: int) -> tuple[tuple[int, PodTerm], ...]:
        return tuple((sign * each.weight, _pod_term(each.pod_affinity_term, namespace)) for each in rules.preferred)

    return replace(
        shape,
        nodes=NodeFilter(
            equalities(spec.node_selector or {}),
            read_node_selector(required) if required else ((),),
            spec.tolerations,
            needed_features(spec),
        ),
        affinity=tuple(_pod_term(term, namespace) for term in affinity.pod_affinity.required),
        spread=tuple(_spread(each, pod) for each in spec.topology_spread_constraints),
        preferred_nodes=tuple(
            (each.weight, read_node_term(each.preference)) for each in affinity.node_affinity.preferred
        ),
        preferred_pods=weighted(affinity.pod_affinity, 1) + weighted(affinity.pod_anti_affinity, -1),
    )


def _pod_term(term: AffinityTerm, own_namespace: str) -> PodTerm:
    selector = read_selector(term.label_selector)
    if term.namespace_selector is None:
        return PodTerm(selector, term.topology_key, frozenset(term.namespaces or [own_namespace]))
    return PodTerm(selector, term.topology_key, frozenset(term.namespaces), read_selector(term.namespace_selector))


def _spread(constraint: SpreadConstraint, pod: PodManifest) -> Spread:
    labels = pod.metadata.labels
    # API servers before 1.34 leave this merge to the scheduler, and merging twice is harmless.
    merged = equalities({key: labels[key] for key in constraint.match_label_keys if key in labels})
    term = PodTerm(
        read_selector(constraint.label_selector) + merged, constraint.topology_key, frozenset([pod.metadata.namespace])
    )
    return Spread(
        term,
        max_skew=constraint.max_skew,
        hard=constraint.when_unsatisfiable == "DoNotSchedule",
        min_domains=constraint.min_domains,
        honor_affinity=constraint.node_affinity_policy == "Honor",
        honor_taints=constraint.node_taints_policy == "Honor",
    )


def _host_ports(spec: PodSpec) -> tuple[Port, ...]:
    sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
    return tuple(
        Port(port.host_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in (*spec.containers, *sidecars)
        for port in container.ports
        if port.host_port > 0
    )


def _unsupported(spec: PodSpec) -> str | None:
    for each in spec.resource_claims:
        if bool(each.resource_claim_name) == bool(each.resource_claim_template_name):
            return "spec.resourceClaims without either resourceClaimName or resourceClaimTemplateName"
    if spec.scheduling_group and not spec.scheduling_group.pod_group_name:
        return "a spec.schedulingGroup without podGroupName"
    if spec.workload_ref:
        return "spec.workloadRef (the gang API of Kubernetes 1.35)"
    return None
