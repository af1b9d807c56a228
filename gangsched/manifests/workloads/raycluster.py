"""KubeRay's RayCluster: a head, and groups of workers."""

from collections.abc import Iterator

from msgspec import field

from gangsched.manifests.meta import Condition, Meta, Owner, Wire
from gangsched.manifests.podspec import Container, PodManifest, Resources
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import holds, may_suspend, read_workload
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, owned_by, read_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Template, Workload

API_VERSION, OPERATOR = "ray.io/v1", "ray.io/kuberay-operator"
_CLUSTER, _NODE_TYPE, _GROUP, _HEAD = "ray.io/cluster", "ray.io/node-type", "ray.io/group", "headgroup"


class _HeadGroup(Wire):
    template: PodTemplate = field(default_factory=PodTemplate)


class _WorkerGroup(_HeadGroup):
    group_name: str = ""
    replicas: int = 0
    min_replicas: int = 0
    max_replicas: int = 2**31 - 1
    num_of_hosts: int = 1
    suspend: bool = False


class _Autoscaler(Wire):
    resources: Resources | None = None


class RayClusterSpec(Wire):
    head_group_spec: _HeadGroup = field(default_factory=_HeadGroup)
    worker_group_specs: tuple[_WorkerGroup, ...] = ()
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: _Autoscaler = field(default_factory=_Autoscaler)
    suspend: bool = False
    managed_by: str | None = None

    @property
    def pods(self) -> list[PodTemplate]:
        return [each.template for each in (self.head_group_spec, *self.worker_group_specs)]


class _Status(Wire):
    conditions: tuple[Condition, ...] = ()


class RayClusterManifest(Wire):
    metadata: Meta
    spec: RayClusterSpec = field(default_factory=RayClusterSpec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: RayClusterManifest) -> Workload:
    meta, spec, owner = manifest.metadata, manifest.spec, manifest.metadata.controller()
    runs_a_job = owner is not None and owner.kind == "RayJob"
    # A job is submitted only once all workers run. Those that the autoscaler adds afterwards are surplus.
    grows = spec.enable_in_tree_autoscaling and holds(manifest.status.conditions, "RayClusterProvisioned")
    return read_workload(
        "RayCluster",
        meta,
        read_groups(spec, meta.namespace, owned_by(API_VERSION, "RayCluster", meta), runs_a_job and not grows),
        is_gang=True,
        replaces_all_successes=True,
        can_suspend=owner is None and may_suspend(meta, spec.pods, spec.managed_by, OPERATOR),
        suspended=spec.suspend,
        survives_eviction=not runs_a_job,
    )


def read_groups(spec: RayClusterSpec, namespace: str, cluster: Owner, needs_all: bool) -> Iterator[Template]:
    def draft(group: _HeadGroup, node_type: str, name: str) -> PodManifest:
        labels = {_CLUSTER: cluster.name, _NODE_TYPE: node_type, _GROUP: name, "ray.io/is-ray-node": "yes"}
        return draft_pod(group.template, namespace, cluster, labels)

    head = draft(spec.head_group_spec, "head", _HEAD)
    if spec.enable_in_tree_autoscaling:
        resources = spec.autoscaler_options.resources or Resources({"cpu": "500m", "memory": "512Mi"})
        head.spec.containers += (Container("autoscaler", resources),)
    yield read_template(head, 1, role=_HEAD, essential=True)
    for group in spec.worker_group_specs:
        replicas = 0 if group.suspend else max(0, group.min_replicas, min(group.replicas, group.max_replicas))
        # minReplicas is 0 unless it is set, and without an autoscaler that does not mean that no worker is needed.
        elastic = not needs_all and (group.min_replicas > 0 or spec.enable_in_tree_autoscaling)
        least, hosts = group.min_replicas if elastic else replicas, max(0, group.num_of_hosts)
        workers = draft(group, "worker", group.group_name)
        yield read_template(workers, replicas * hosts, minimum=least * hosts, role=group.group_name)


def _read_member(pod: PodManifest, controller: Controller | None) -> Member | None:
    if controller is None or controller.kind != "RayCluster":
        return None
    head = pod.metadata.labels[_NODE_TYPE] == "head"
    group = _HEAD if head else pod.metadata.labels.get(_GROUP, "")
    return Membership(controller, group, head=head, essential=head), group


KIND = WorkloadKind(
    "RayCluster",
    Resource(API_VERSION, "RayCluster", "rayclusters", RayClusterManifest, _read),
    suspend=("spec", "suspend"),
    label=_NODE_TYPE,
    read_member=_read_member,
)
