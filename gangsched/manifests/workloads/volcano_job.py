"""Volcano's Job. Its controller gives it a PodGroup, and it has no field that suspends it."""

from contextlib import suppress

from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import lowered, read_workload
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, owned_by, read_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.times import parse_duration
from gangsched.model.workloads import Template, Workload

_API_VERSION, _KIND = "batch.volcano.sh/v1alpha1", "VolcanoJob"
_NAME, _TASK = "volcano.sh/job-name", "volcano.sh/task-spec"


class _Policy(Wire):
    event: str = ""
    events: tuple[str, ...] = ()

    @property
    def acts_on_eviction(self) -> bool:
        return not {"PodEvicted", "*"}.isdisjoint((self.event, *self.events))


class _DependsOn(Wire):
    name: tuple[str, ...] = ()


class _Task(Wire):
    name: str = ""
    replicas: int = 0
    min_available: int | None = None
    template: PodTemplate = field(default_factory=PodTemplate)
    policies: tuple[_Policy, ...] = ()
    depends_on: _DependsOn = field(default_factory=_DependsOn)


class _Spec(Wire):
    tasks: tuple[_Task, ...] = ()
    min_available: int = 0
    scheduler_name: str = "volcano"
    priority_class_name: str = ""
    queue: str = "default"
    policies: tuple[_Policy, ...] = ()
    running_estimate: str = ""


class _State(Wire):
    phase: str = ""


class _Status(Wire):
    state: _State = field(default_factory=_State)


class VolcanoJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: VolcanoJobManifest) -> Workload:
    meta, spec, phase = manifest.metadata, manifest.spec, manifest.status.state.phase
    templates = [_template(meta, spec, task, task.name or f"default{index}") for index, task in enumerate(spec.tasks)]
    if any(each.acts_on_eviction for each in spec.policies):
        templates = [replace(each, essential=True) for each in templates]
    if spec.min_available > 0:
        # Volcano heeds the tasks' minimums only if the Job's covers them all.
        kept = {each.name: each.minimum for each in templates}
        whole = (replace(each, minimum=each.count) for each in templates)
        templates = lowered(whole, spec.min_available, kept if spec.min_available >= sum(kept.values()) else {})
    workload = read_workload(
        _KIND,
        meta,
        templates,
        queue=spec.queue,
        has_ended=phase in ("Completing", "Completed", "Terminating", "Terminated", "Failed"),
        suspended=phase in ("Aborting", "Aborted"),
        survives_eviction=not any(each.essential for each in templates),
    )
    if spec.running_estimate and not workload.settings.runtime:
        with suppress(ValueError):  # Volcano does not rely on the estimate either.
            runtime = parse_duration(spec.running_estimate) or None
            return replace(workload, settings=replace(workload.settings, runtime=runtime))
    return workload


def _template(meta: Meta, spec: _Spec, task: _Task, name: str) -> Template:
    labels = {_NAME: meta.name, _TASK: name, "volcano.sh/queue-name": spec.queue}
    own = task.template.spec
    draft = draft_pod(
        task.template,
        meta.namespace,
        owned_by(_API_VERSION, "Job", meta),
        labels,
        labels | {"scheduling.k8s.io/group-name": f"{meta.name}-{meta.uid}"},
        scheduler_name=spec.scheduler_name if own.scheduler_name in ("", "default-scheduler") else own.scheduler_name,
        priority_class_name=own.priority_class_name or spec.priority_class_name,
    )
    return read_template(
        draft,
        task.replicas,
        minimum=task.replicas if task.min_available is None else task.min_available,
        role=name,
        after=task.depends_on.name,
        essential=any(each.acts_on_eviction for each in task.policies),
    )


def _read_member(pod: PodManifest, controller: Controller | None) -> Member | None:
    if controller is None or controller.kind != _KIND:
        return None
    task = pod.metadata.annotations.get(_TASK) or pod.metadata.labels.get(_TASK, "")
    return Membership(controller, task[:254], is_gang=False), ""


KIND = WorkloadKind(
    _KIND, Resource(_API_VERSION, "Job", "jobs", VolcanoJobManifest, _read), label=_NAME, read_member=_read_member
)
