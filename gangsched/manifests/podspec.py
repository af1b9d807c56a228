"""The fields of a Pod that we decode."""

from datetime import datetime
from typing import Any

from msgspec import field

from gangsched.manifests.meta import Meta, Quantities, Wire
from gangsched.manifests.mounts import PodVolume
from gangsched.manifests.selectors import LabelSelector, NodeSelector, NodeTerm
from gangsched.model.tolerations import Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Resources(Wire):
    requests: Quantities = {}
    limits: Quantities = {}


class ContainerPort(Wire):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class RestartRule(Wire):
    action: str = ""


class VolumeMount(Wire):
    bind_mount_options: tuple[str, ...] = ()


class Container(Wire):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str | None = None
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()


class WeightedNodeTerm(Wire):
    weight: int = 0
    preference: NodeTerm = field(default_factory=NodeTerm)


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[WeightedNodeTerm, ...] = field(default=(), name=_PREFERRED)


class AffinityTerm(Wire):
    label_selector: LabelSelector | None = None
    topology_key: str = ""
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    """The API server has merged these into a pod's selector, but not into a template's."""
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedAffinityTerm(Wire):
    weight: int = 0
    pod_affinity_term: AffinityTerm = field(default_factory=AffinityTerm)


class PodAffinity(Wire):
    required: tuple[AffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedAffinityTerm, ...] = field(default=(), name=_PREFERRED)


class Affinity(Wire):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class SpreadConstraint(Wire):
    max_skew: int = 1
    topology_key: str = ""
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Named(Wire):
    name: str = ""


class SchedulingGroup(Wire):
    pod_group_name: str | None = None


class PodClaim(Named):
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class PodSpec(Wire):
    scheduler_name: str = "default-scheduler"
    node_name: str | None = None
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: Any = None
    host_network: bool = False
    host_users: bool = True
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30


class ConditionManifest(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Termination(Wire):
    finished_at: datetime | None = None


class Running(Wire):
    """Only its presence matters."""


class ContainerState(Wire):
    running: Running | None = None
    terminated: Termination | None = None


class Allocation(Wire):
    """What the kubelet has given a container, or a whole pod."""

    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities | None = None


class ContainerStatus(Allocation):
    state: ContainerState | None = None


class ClaimStatus(Named):
    resource_claim_name: str | None = None


class PodStatus(Allocation):
    phase: str = "Pending"
    reason: str = ""
    nominated_node_name: str | None = None
    start_time: datetime | None = None
    conditions: tuple[ConditionManifest, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resize: str = ""
    resource_claim_statuses: tuple[ClaimStatus, ...] = ()
    extended_resource_claim_status: ClaimStatus | None = None


class PodManifest(Wire):
    metadata: Meta
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)
