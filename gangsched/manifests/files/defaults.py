"""What the API server and the kubelet fill in, as far as scheduling reads it."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import field

from gangsched.manifests.context import PriorityClassManifest, read_priority_class
from gangsched.manifests.files.objects import Manifest, field_name
from gangsched.manifests.files.quantity_rules import check_quantities
from gangsched.manifests.files.syntax import Step
from gangsched.manifests.meta import Meta, Quantities, Wire
from gangsched.manifests.nodes import NodeManifest
from gangsched.manifests.podspec import PodManifest, PodSpec
from gangsched.model.context import PriorityClass
from gangsched.model.nodes import PODS_PER_NODE
from gangsched.model.tolerations import Toleration

_SYSTEM_CLASSES = (
    PriorityClass("system-cluster-critical", 2_000_000_000),
    PriorityClass("system-node-critical", 2_000_001_000),
)
_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
LONGEST_NAME = 253


class _Limit(Wire):
    type: str = ""
    max: Quantities = {}
    min: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class _Limits(Wire):
    limits: tuple[_Limit, ...] = ()


class LimitRangeManifest(Wire):
    metadata: Meta
    spec: _Limits = field(default_factory=_Limits)


class _Overhead(Wire):
    pod_fixed: Quantities = {}


class _Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClassManifest(Wire):
    metadata: Meta
    overhead: _Overhead = field(default_factory=_Overhead)
    scheduling: _Scheduling = field(default_factory=_Scheduling)


class Admission:
    """Completes pods from the PriorityClasses, LimitRanges and RuntimeClasses that it knows."""

    KINDS = frozenset({("", "LimitRange"), ("node.k8s.io", "RuntimeClass")})
    """The kinds that only admission reads. The engine never sees them."""

    def __init__(self, manifests: Iterable[Manifest], namespace: str, classes: Iterable[PriorityClass] = ()) -> None:
        self.classes = {each.name: each for each in (*_SYSTEM_CLASSES, *classes)}
        self._requests: dict[str, Quantities] = {}
        self._runtimes: dict[str, RuntimeClassManifest] = {}
        for manifest in manifests:
            match manifest.group, manifest.kind:
                case "scheduling.k8s.io", "PriorityClass":
                    written = read_priority_class(manifest.decode(PriorityClassManifest))
                    self.classes[written.name] = written
                case "", "LimitRange":
                    requests = self._requests.setdefault(metadata_of(manifest, namespace).namespace, {})
                    for limit in manifest.decode(_Limits, "spec").limits:
                        if limit.type == "Container":
                            requests |= limit.min | limit.max | limit.default | limit.default_request
                case "node.k8s.io", "RuntimeClass":
                    runtime = manifest.decode(RuntimeClassManifest)
                    self._runtimes[runtime.metadata.name] = runtime

    def admit(self, manifest: Manifest, meta: Meta) -> PodManifest:
        """The pod that a Pod's manifest would become."""
        spec, written = manifest.decode(PodSpec, "spec"), manifest.decode(dict[str, Any], "spec")
        if spec.affinity:
            merged = _with_label_keys(written["affinity"], meta.labels)
            spec = msgspec.convert(written | {"affinity": merged}, PodSpec)
        self.complete(manifest, spec, meta.namespace, "spec")
        spec.scheduler_name = spec.scheduler_name or "default-scheduler"

        default = None if "priority" in written else default_class(self.classes)
        if named := self.classes.get(spec.priority_class_name) if spec.priority_class_name else default:
            spec.priority_class_name, spec.priority = named.name, named.value
            spec.preemption_policy = spec.preemption_policy if named.preempts else "Never"
        elif spec.priority_class_name and "priority" not in written:
            cause = f"the PriorityClass {spec.priority_class_name[:64]} does not exist; add its manifest"
            raise manifest.error(cause, "spec", "priorityClassName")
        spec.tolerations += tuple(Toleration(key, "Exists", effect="NoExecute") for key in _TOLERATED)
        return PodManifest(meta, spec)

    def complete(self, manifest: Manifest, spec: PodSpec, namespace: str, *at: Step) -> None:
        """Add the default requests and its RuntimeClass's part to a pod's spec, which is written at this field."""
        if not spec.containers:
            raise manifest.error(f"{field_name(at)} has no containers", *at)
        if not manifest.from_cluster:
            check_quantities(manifest, spec, *at)
        self._default_requests(spec, namespace)
        if runtime := self._runtimes.get(str(manifest.decode(dict[str, Any], *at).get("runtimeClassName"))):
            spec.overhead = runtime.overhead.pod_fixed
            spec.node_selector = (spec.node_selector or {}) | runtime.scheduling.node_selector
            spec.tolerations += runtime.scheduling.tolerations

    def _default_requests(self, spec: PodSpec, namespace: str) -> None:
        containers = (*spec.containers, *spec.init_containers)
        for container in containers:
            resources = container.resources
            resources.requests = self._requests.get(namespace, {}) | resources.limits | resources.requests
            for port in container.ports if spec.host_network else ():
                port.host_port = port.host_port or port.container_port
        if spec.resources:
            # Where containers ask for a resource, their sum is the pod's request, and its limit is not.
            asked = {name for container in containers for name in container.resources.requests}
            limits = {name: amount for name, amount in spec.resources.limits.items() if name not in asked}
            spec.resources.requests = limits | spec.resources.requests


def default_class(classes: Mapping[str, PriorityClass]) -> PriorityClass | None:
    """Of several that claim to be the default, the API server takes the lowest."""
    return min((each for each in classes.values() if each.is_default), key=lambda each: each.value, default=None)


def metadata_of(manifest: Manifest, namespace: str) -> Meta:
    meta = manifest.decode(Meta, "metadata")
    meta.namespace = manifest.body.get("metadata", {}).get("namespace") or namespace
    for name in ("name", "generateName", "namespace", "uid"):
        if len(str(manifest.body.get("metadata", {}).get(name, ""))) > LONGEST_NAME:
            raise manifest.error(f"its {name} is longer than the limit of {LONGEST_NAME} characters", "metadata", name)
    return meta


def as_registered_node(manifest: Manifest) -> NodeManifest:
    """A node as its kubelet would register it."""
    node = manifest.decode(NodeManifest)
    offered = node.status.allocatable or manifest.decode(Quantities, "status", "capacity")
    if not offered:
        raise manifest.error("it has neither status.allocatable nor status.capacity", "status")
    node.status.allocatable = {"pods": PODS_PER_NODE, **offered}
    node.metadata.labels = {"kubernetes.io/hostname": node.metadata.name, **node.metadata.labels}
    return node


def _with_label_keys(value: Any, labels: Mapping[str, str]) -> Any:
    """A copy of an affinity, with each term's matchLabelKeys and mismatchLabelKeys merged into its selector."""
    if isinstance(value, list):
        return [_with_label_keys(each, labels) for each in value]
    if not isinstance(value, dict):
        return value
    if not isinstance(selector := value.get("labelSelector"), dict):
        return {key: _with_label_keys(each, labels) for key, each in value.items()}
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in labels
        if isinstance(value.get(name), list) and key in value[name]
    ]
    return value | {"labelSelector": selector | {"matchExpressions": [*selector.get("matchExpressions", ()), *added]}}
