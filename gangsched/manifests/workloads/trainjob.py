"""Kubeflow Trainer's TrainJob. It passes its work on to a JobSet, whose templates count."""

from datetime import datetime

from msgspec import field

from gangsched.manifests.meta import Condition, Meta, Wire
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import clock, holds, may_suspend, read_workload
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.model.workloads import Workload


class _Spec(Wire):
    active_deadline_seconds: int | None = None
    suspend: bool = False
    managed_by: str | None = None


class _Condition(Condition):
    last_transition_time: datetime | None = None


class _Status(Wire):
    conditions: tuple[_Condition, ...] = ()


class TrainJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: TrainJobManifest) -> Workload:
    meta, spec, conditions = manifest.metadata, manifest.spec, manifest.status.conditions
    resumed = (each.last_transition_time for each in conditions if (each.type, each.status) == ("Suspended", "False"))
    return read_workload(
        "TrainJob",
        meta,
        has_ended=holds(conditions, "Complete", "Failed"),
        can_suspend=may_suspend(meta, (), spec.managed_by, "trainer.kubeflow.org/trainjob-controller"),
        suspended=spec.suspend,
        **clock(spec.active_deadline_seconds, next(resumed, meta.creation_timestamp), spec.suspend),
    )


KIND = WorkloadKind(
    "TrainJob",
    Resource("trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs", TrainJobManifest, _read),
    suspend=("spec", "suspend"),
    is_parent=True,
)
