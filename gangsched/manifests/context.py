"""Reads Jobs, StatefulSets, PriorityClasses and Namespaces."""

from msgspec import field

from gangsched.manifests.meta import Meta, Wire
from gangsched.model.context import Job, Namespace, PriorityClass, StatefulSet

SUSPENDED_MARK = "internal.gangsched.io/suspended"


class _JobSpec(Wire):
    active_deadline_seconds: int | None = None
    suspend: bool = False


class _JobStatus(Wire):
    active: int = 0
    failed: int = 0


class JobManifest(Wire):
    metadata: Meta
    spec: _JobSpec = field(default_factory=_JobSpec)
    status: _JobStatus = field(default_factory=_JobStatus)


def read_job(manifest: JobManifest) -> Job:
    meta, owner = manifest.metadata, manifest.metadata.controller()
    return Job(
        meta.uid,
        meta.namespace,
        meta.name,
        periodic=owner is not None and owner.kind == "CronJob",
        deadline=manifest.spec.active_deadline_seconds,
        failed=manifest.status.failed,
        suspended=manifest.spec.suspend,
        marked=SUSPENDED_MARK in meta.annotations,
        active=manifest.status.active,
    )


class _StatefulSetSpec(Wire):
    pod_management_policy: str = "OrderedReady"


class StatefulSetManifest(Wire):
    metadata: Meta
    spec: _StatefulSetSpec = field(default_factory=_StatefulSetSpec)


def read_stateful_set(manifest: StatefulSetManifest) -> StatefulSet:
    return StatefulSet(manifest.metadata.uid, ordered=manifest.spec.pod_management_policy == "OrderedReady")


class PriorityClassManifest(Wire):
    metadata: Meta
    value: int = 0
    preemption_policy: str = ""


def read_priority_class(manifest: PriorityClassManifest) -> PriorityClass:
    return PriorityClass(manifest.metadata.name, manifest.value, manifest.preemption_policy != "Never")


class NamespaceManifest(Wire):
    metadata: Meta


def read_namespace(manifest: NamespaceManifest) -> Namespace:
    return Namespace(manifest.metadata.name, manifest.metadata.labels)
