"""A Deployment. Its pods show it by the name of their ReplicaSet, so ReplicaSets need not be watched."""

from msgspec import field

from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import read_workload
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, only_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Workload

_HASH = "pod-template-hash"


class _Spec(Wire):
    template: PodTemplate = field(default_factory=PodTemplate)
    replicas: int = 1


class DeploymentManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)


def _read(manifest: DeploymentManifest) -> Workload:
    meta, spec = manifest.metadata, manifest.spec
    # The ReplicaSet's hash and UID cannot be foreseen, and the Deployment's UID is as unique.
    replica_set = Owner("ReplicaSet", f"{meta.name}-{meta.uid}", meta.uid, True, "apps/v1")
    draft = draft_pod(spec.template, meta.namespace, replica_set, {_HASH: meta.uid})
    return read_workload("Deployment", meta, only_template(draft, spec.replicas), replaces_all_successes=True)


def _read_controller(owner: Owner, pod: Meta) -> Controller:
    suffix = f"-{pod.labels.get(_HASH)}"
    if owner.name.endswith(suffix):
        return Controller("Deployment", owner.name.removesuffix(suffix), owner.uid)
    return Controller(owner.kind, owner.name, owner.uid)


def _read_member(_: PodManifest, controller: Controller | None) -> Member | None:
    if controller is None or controller.kind != "Deployment":
        return None
    return Membership(Controller("Deployment", controller.name, ""), is_gang=False), ""


KIND = WorkloadKind(
    "Deployment",
    Resource("apps/v1", "Deployment", "deployments", DeploymentManifest, _read),
    is_built_in=True,
    label=_HASH,
    read_member=_read_member,
    pod_owner="ReplicaSet",
    read_controller=_read_controller,
)
