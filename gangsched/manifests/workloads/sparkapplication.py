"""spark-operator's SparkApplication. Spark itself builds the pods, so its spec does not say what they will be."""

from msgspec import field

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import may_suspend, read_workload
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Template, Workload

_KIND, _NAME = "SparkApplication", "sparkoperator.k8s.io/app-name"


class _Pods(Wire):
    instances: int | None = None
    priority_class_name: str | None = None


class _DynamicAllocation(Wire):
    enabled: bool = False
    initial_executors: int = 0
    min_executors: int = 0


class _SchedulerOptions(Wire):
    queue: str | None = None


class _Spec(Wire):
    driver: _Pods = field(default_factory=_Pods)
    executor: _Pods = field(default_factory=_Pods)
    dynamic_allocation: _DynamicAllocation = field(default_factory=_DynamicAllocation)
    batch_scheduler_options: _SchedulerOptions = field(default_factory=_SchedulerOptions)
    suspend: bool = False


class _State(Wire):
    state: str = ""


class _Status(Wire):
    application_state: _State = field(default_factory=_State)


class SparkApplicationManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: SparkApplicationManifest) -> Workload:
    meta, spec, dynamic = manifest.metadata, manifest.spec, manifest.spec.dynamic_allocation
    if dynamic.enabled:
        least = max(0, dynamic.min_executors)
        count = max(least, dynamic.initial_executors, spec.executor.instances or 0)
    else:
        count = least = 2 if spec.executor.instances is None else max(0, spec.executor.instances)
    driver = Template("driver", 1, 1, priority_class=spec.driver.priority_class_name, essential=True)
    executors = Template("executor", count, least, priority_class=spec.executor.priority_class_name, after=("driver",))
    return read_workload(
        _KIND,
        meta,
        [driver, executors],
        queue=spec.batch_scheduler_options.queue,
        has_ended=manifest.status.application_state.state in ("COMPLETED", "FAILED"),
        can_suspend=may_suspend(meta, ()),
        suspended=spec.suspend,
        survives_suspension=False,  # Resuming counts as another attempt.
        survives_eviction=False,
    )


def _read_member(pod: PodManifest, _: Controller | None) -> Member | None:
    role = pod.metadata.labels.get("spark-role")
    if role not in ("driver", "executor"):
        return None
    workload, head = Controller(_KIND, pod.metadata.labels[_NAME], ""), role == "driver"
    return Membership(workload, role, is_gang=False, head=head, essential=head), ""


KIND = WorkloadKind(
    _KIND,
    Resource("sparkoperator.k8s.io/v1beta2", _KIND, "sparkapplications", SparkApplicationManifest, _read),
    suspend=("spec", "suspend"),
    label=_NAME,
    read_member=_read_member,
)
