"""KubeRay's RayJob. Its pods are its RayCluster's, and its own templates serve while it has no cluster.

The submitter is no member: it comes once the cluster is ready, and by default it names no scheduler.
"""

from datetime import datetime

from msgspec import field

from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import clock, may_suspend, read_workload
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.manifests.workloads.raycluster import API_VERSION, OPERATOR, RayClusterSpec, read_groups
from gangsched.model.workloads import Workload


class _Spec(Wire):
    ray_cluster_spec: RayClusterSpec | None = None
    cluster_selector: dict[str, str] = {}
    shutdown_after_job_finishes: bool = False
    active_deadline_seconds: int | None = None
    suspend: bool = False
    managed_by: str | None = None


class _Status(Wire):
    job_deployment_status: str = ""
    ray_cluster_name: str = ""
    start_time: datetime | None = None


class RayJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: RayJobManifest) -> Workload:
    meta, spec, status = manifest.metadata, manifest.spec, manifest.status
    cluster = None if spec.cluster_selector else spec.ray_cluster_spec
    owner = Owner("RayCluster", status.ray_cluster_name or meta.name, "", True, API_VERSION)
    # Suspending any other RayJob fails its validation for good, and one that waits for its user ignores the field.
    allowed = spec.shutdown_after_job_finishes and status.job_deployment_status != "Waiting"
    return read_workload(
        "RayJob",
        meta,
        read_groups(cluster, meta.namespace, owner, needs_all=True) if cluster else (),
        is_gang=True,
        has_ended=status.job_deployment_status in ("Complete", "Failed", "ValidationFailed"),
        replaces_all_successes=True,
        can_suspend=allowed and cluster is not None and may_suspend(meta, cluster.pods, spec.managed_by, OPERATOR),
        suspended=spec.suspend,
        survives_eviction=False,
        **clock(spec.active_deadline_seconds, status.start_time, spec.suspend),
    )


KIND = WorkloadKind(
    "RayJob",
    Resource(API_VERSION, "RayJob", "rayjobs", RayJobManifest, _read),
    suspend=("spec", "suspend"),
    is_parent=True,
)
