"""Kubernetes' own Job."""

import re
from datetime import datetime

from msgspec import field

from gangsched.manifests.meta import Condition, Meta, Owner, Wire
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import clock, holds, may_suspend, read_workload
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, TemplateMeta, draft_pod, only_template, owned_by
from gangsched.model.pods import Controller
from gangsched.model.workloads import Workload

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_SCHEDULED_MINUTE = re.compile(r".+-\d{8}")  # A CronJob names each Job for its minute since 1970.


class JobSpec(Wire):
    template: PodTemplate = field(default_factory=PodTemplate)
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = ""
    active_deadline_seconds: int | None = None
    suspend: bool = False
    managed_by: str | None = None

    @property
    def at_once(self) -> int:
        return max(0, self.parallelism if self.completions is None else min(self.parallelism, self.completions))

    @property
    def replaced_successes(self) -> int:
        return max(0, (self.completions or 0) - self.parallelism)


class JobTemplate(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: JobSpec = field(default_factory=JobSpec)


class _Status(Wire):
    succeeded: int = 0
    failed: int = 0
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()


class JobManifest(Wire):
    metadata: Meta
    spec: JobSpec = field(default_factory=JobSpec)
    status: _Status = field(default_factory=_Status)


def job_labels(owner: Owner) -> dict[str, str]:
    """The labels that a Job gives its pods. Affinity and spread may select by them."""
    added = {"job-name": owner.name} | ({"controller-uid": owner.uid} if owner.uid else {})
    return added | {f"batch.kubernetes.io/{key}": value for key, value in added.items()}


def _read(manifest: JobManifest) -> Workload:
    meta, spec, status = manifest.metadata, manifest.spec, manifest.status
    itself, owner = owned_by("batch/v1", "Job", meta), meta.controller()
    return read_workload(
        "Job",
        meta,
        only_template(draft_pod(spec.template, meta.namespace, itself, job_labels(itself)), spec.at_once),
        is_periodic=owner is not None and owner.kind == "CronJob",
        has_ended=holds(status.conditions, "Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"),
        succeeded=status.succeeded,
        replaced_successes=spec.replaced_successes,
        failed=status.failed,
        can_suspend=may_suspend(meta, [spec.template], spec.managed_by, "kubernetes.io/job-controller"),
        suspended=spec.suspend,
        **clock(spec.active_deadline_seconds, status.start_time, spec.suspend),
    )


def _read_controller(owner: Owner, _: Meta) -> Controller:
    periodic = _SCHEDULED_MINUTE.fullmatch(owner.name) is not None
    return Controller("Job", owner.name, owner.uid, backs_off=True, looks_periodic=periodic)


KIND = WorkloadKind(
    "Job",
    Resource("batch/v1", "Job", "jobs", JobManifest, _read),
    suspend=("spec", "suspend"),
    is_built_in=True,
    read_controller=_read_controller,
)
