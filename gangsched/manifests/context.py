"""Reads Jobs, StatefulSets, PriorityClasses, Namespaces and disruption budgets."""

from msgspec import field

from gangsched.manifests.meta import Meta, Wire, read_deadline
from gangsched.manifests.selectors import LabelSelector, read_selector
from gangsched.model.context import Budget, Job, Namespace, PriorityClass, StatefulSet

SUSPENDED_MARK = "internal.gangsched.io/suspended"


class _JobSpec(Wire):
    active_deadline_seconds: int | None = None
    suspend: bool = False


class _JobStatus(Wire):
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
        deadline=read_deadline(manifest.spec.active_deadline_seconds),
        failed=manifest.status.failed,
        suspended=manifest.spec.suspend,
        marked=meta.annotations.get(SUSPENDED_MARK) == meta.uid,  # A copy of a marked Job is not marked.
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


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class BudgetManifest(Wire):
    metadata: Meta
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus = field(default_factory=_BudgetStatus)


def read_budget(manifest: BudgetManifest) -> Budget:
    meta, spec, status = manifest.metadata, manifest.spec, manifest.status
    allowed = status.disruptions_allowed if status.observed_generation >= meta.generation else 0
    spares = spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or status.current_healthy >= status.desired_healthy > 0
    return Budget(meta.namespace, meta.name, read_selector(spec.selector), allowed, spares)
