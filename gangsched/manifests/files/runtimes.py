"""Makes the JobSet that Kubeflow Trainer would make of a TrainJob and its runtime."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import field

from gangsched.manifests.files.defaults import metadata_of
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.mounts import PodVolume
from gangsched.manifests.podspec import Affinity, Named, Resources
from gangsched.manifests.workloads.jobset import JobSetManifest, JobSetSpec, ReplicatedJob
from gangsched.manifests.workloads.templates import TemplateMeta, owned_by
from gangsched.model.tolerations import Toleration

_GROUP = "trainer.kubeflow.org"
TRAIN_JOB = _GROUP, "TrainJob"
RUNTIMES = frozenset({(_GROUP, "TrainingRuntime"), (_GROUP, "ClusterTrainingRuntime")})
JOB_SET_AT = "spec", "template"
"""Where a runtime has its JobSet."""
_STEP, _NODE = f"{_GROUP}/trainjob-ancestor-step", "node"


class _PodSpecPatch(Wire):
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] | None = None
    scheduling_gates: tuple[Named, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    termination_grace_period_seconds: int | None = None


class _PodPatch(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: _PodSpecPatch = field(default_factory=_PodSpecPatch)


class _SpecOverride(_PodSpecPatch):
    target_jobs: tuple[Named, ...] = ()


class _TemplateOverride(_PodPatch):
    target_jobs: tuple[Named, ...] = ()


class _JobSpecPatch(Wire):
    template: _PodPatch = field(default_factory=_PodPatch)


class _JobPatch(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: _JobSpecPatch = field(default_factory=_JobSpecPatch)


class _ReplicatedJobPatch(Named):
    template: _JobPatch = field(default_factory=_JobPatch)


class _JobSetSpecPatch(Wire):
    replicated_jobs: tuple[_ReplicatedJobPatch, ...] = ()


class _JobSetPatch(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: _JobSetSpecPatch = field(default_factory=_JobSetSpecPatch)


class _RuntimeSpecPatch(Wire):
    template: _JobSetPatch = field(default_factory=_JobSetPatch)


class _RuntimePatch(Wire):
    training_runtime_spec: _RuntimeSpecPatch = field(default_factory=_RuntimeSpecPatch)


class _Reference(Wire):
    name: str = ""
    kind: str = "ClusterTrainingRuntime"


class _Trainer(Wire):
    num_nodes: int | None = None
    resources_per_node: Resources | None = None


class _TrainJobSpec(TemplateMeta):
    """Each release of Trainer has its own field for changing the runtime's pods."""

    runtime_ref: _Reference = field(default_factory=_Reference)
    trainer: _Trainer = field(default_factory=_Trainer)
    pod_spec_overrides: tuple[_SpecOverride, ...] = ()
    pod_template_overrides: tuple[_TemplateOverride, ...] = ()
    runtime_patches: tuple[_RuntimePatch, ...] = ()
    suspend: bool = False


class _Mpi(Wire):
    run_launcher_as_node: bool = False


class _Policy(Wire):
    num_nodes: int = 1
    mpi: _Mpi | None = None


class Runtimes:
    def __init__(self, manifests: Iterable[Manifest], namespace: str) -> None:
        self._by_name = {
            _key(each.kind, meta.namespace, meta.name): each
            for each in manifests
            if (each.group, each.kind) in RUNTIMES
            for meta in [metadata_of(each, namespace)]
        }

    def of(self, train_job: Manifest, meta: Meta) -> Manifest:
        named = train_job.decode(_Reference, "spec", "runtimeRef")
        if not named.name:
            raise train_job.error("it has no spec.runtimeRef.name", "spec")
        if runtime := self._by_name.get(_key(named.kind, meta.namespace, named.name)):
            return runtime
        kind, name = named.kind[:64], named.name[:254]
        cure = f"add it with another -f, for example from `kubectl get {kind.lower()} {name} -o yaml`"
        raise train_job.error(f"its {kind} {name} is not among the manifests; {cure}", "spec", "runtimeRef")


def job_set_of(train_job: Manifest, meta: Meta, runtime: Manifest) -> JobSetManifest:
    spec, policy = train_job.decode(_TrainJobSpec, "spec"), runtime.decode(_Policy, "spec", "mlPolicy")
    job_set, own = runtime.decode(JobSetSpec, *JOB_SET_AT, "spec"), runtime.decode(Meta, *JOB_SET_AT, "metadata")
    job_set.suspend = spec.suspend
    patches = [each.training_runtime_spec.template for each in spec.runtime_patches]
    for each in (spec, *(patch.metadata for patch in patches)):
        _relabel(own, each)
    by_name = {each.name: each for each in job_set.replicated_jobs}
    for name, patch in _job_patches(spec, patches):
        if name in by_name:
            _patch(by_name[name], patch)
    for jobs in job_set.replicated_jobs:
        _resize(jobs, spec.trainer, policy)
    own.name, own.namespace, own.uid = meta.name, meta.namespace, f"{meta.uid}/jobset"
    own.owner_references = (owned_by(str(train_job.body["apiVersion"]), train_job.kind, meta),)
    return JobSetManifest(own, job_set)


def _key(kind: str, namespace: str, name: str) -> tuple[str, str, str]:
    return kind, "" if kind.startswith("Cluster") else namespace, name


def _job_patches(spec: _TrainJobSpec, patches: list[_JobSetPatch]) -> Iterator[tuple[str, _JobPatch]]:
    overrides = [(each.target_jobs, _PodPatch(spec=each)) for each in spec.pod_spec_overrides]
    for targets, pod in (*overrides, *((each.target_jobs, each) for each in spec.pod_template_overrides)):
        yield from ((target.name, _JobPatch(spec=_JobSpecPatch(pod))) for target in targets)
    yield from ((each.name, each.template) for patch in patches for each in patch.spec.replicated_jobs)


def _relabel(meta: Any, patch: TemplateMeta) -> None:
    meta.labels, meta.annotations = meta.labels | patch.labels, meta.annotations | patch.annotations


def _patch(jobs: ReplicatedJob, patch: _JobPatch) -> None:
    pod, changes = jobs.template.spec.template, patch.spec.template.spec
    _relabel(jobs.template.metadata, patch.metadata)
    _relabel(pod.metadata, patch.spec.template.metadata)
    pod.spec.node_selector = (pod.spec.node_selector or {}) | changes.node_selector
    pod.spec.scheduling_gates += changes.scheduling_gates
    pod.spec.volumes = tuple({each.name: each for each in (*pod.spec.volumes, *changes.volumes)}.values())
    for name in ("affinity", "tolerations", "termination_grace_period_seconds"):
        if (value := getattr(changes, name)) is not None:
            setattr(pod.spec, name, value)


def _resize(jobs: ReplicatedJob, trainer: _Trainer, policy: _Policy) -> None:
    """Under MPI the trainer's step is the launcher, and numNodes goes to the Job named `node`."""
    job, is_trainer = jobs.template.spec, jobs.template.metadata.labels.get(_STEP) == "trainer"
    is_mpi_node = policy.mpi is not None and jobs.name == _NODE
    launcher_works = policy.mpi is not None and policy.mpi.run_launcher_as_node
    if is_trainer:
        jobs.replicas = 1
        job.parallelism = policy.num_nodes if policy.mpi or trainer.num_nodes is None else trainer.num_nodes
    if is_mpi_node and trainer.num_nodes is not None:
        job.parallelism = max(1, trainer.num_nodes - launcher_works)
    if is_trainer or is_mpi_node:
        job.completions = job.parallelism
    if (wanted := trainer.resources_per_node) and (is_trainer or (is_mpi_node and launcher_works)):
        for container in (each for each in job.template.spec.containers if each.name == _NODE):
            had = container.resources
            container.resources = Resources(had.requests | wanted.requests, had.limits | wanted.limits)
