"""Foresees the JobSet that Kubeflow Trainer would make of a TrainJob and its runtime. No runtime is watched."""

from collections.abc import Iterator

from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.podspec import Container, Resources
from gangsched.manifests.workloads import trainjob
from gangsched.manifests.workloads.job import JobTemplate
from gangsched.manifests.workloads.jobset import JobSetManifest, JobSetSpec, ReplicatedJob
from gangsched.manifests.workloads.templates import PodTemplate, TemplateMeta, owned_by

GROUP, KINDS = "trainer.kubeflow.org", ("ClusterTrainingRuntime", "TrainingRuntime")
_STEP, _NODE = f"{GROUP}/trainjob-ancestor-step", "node"


class _JobSetTemplate(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: JobSetSpec = field(default_factory=JobSetSpec)


class _Mpi(Wire):
    run_launcher_as_node: bool = False


class _MlPolicy(Wire):
    num_nodes: int = 1
    mpi: _Mpi | None = None


class _RuntimeSpec(Wire):
    template: _JobSetTemplate = field(default_factory=_JobSetTemplate)
    ml_policy: _MlPolicy | None = None


class RuntimeManifest(Wire):
    metadata: Meta
    spec: _RuntimeSpec = field(default_factory=_RuntimeSpec)


class _Reference(Wire):
    name: str = ""
    kind: str = KINDS[0]


class _Trainer(Wire):
    num_nodes: int | None = None
    resources_per_node: Resources | None = None


class _RuntimePatch(Wire):
    training_runtime_spec: _RuntimeSpec = field(default_factory=_RuntimeSpec)


class _Override(PodTemplate):
    target_jobs: tuple[_Reference, ...] = ()


class _Request(Wire):
    runtime_ref: _Reference = field(default_factory=_Reference)
    trainer: _Trainer = field(default_factory=_Trainer)
    suspend: bool = False
    runtime_patches: tuple[_RuntimePatch, ...] = ()
    labels: dict[str, str] = {}
    """This and the fields below are what Trainer 2.1 has in place of `runtime_patches`."""
    annotations: dict[str, str] = {}
    pod_template_overrides: tuple[_Override, ...] = ()


class TrainJobRequest(Wire):
    """The fields of a TrainJob that shape its JobSet. `spec.runtime_ref` has its runtime's kind and name."""

    metadata: Meta
    spec: _Request = field(default_factory=_Request)


def jobset_of(request: TrainJobRequest, runtime: RuntimeManifest) -> JobSetManifest:
    """Its UID is made from the TrainJob's. No PodGroup is foreseen, since the JobSet is the same gang without one."""
    meta, spec, template = request.metadata, request.spec, runtime.spec.template
    own = _merged(template.metadata, TemplateMeta(spec.labels, spec.annotations))
    for patch in spec.runtime_patches:
        own = _merged(own, patch.training_runtime_spec.template.metadata)
    made = Meta(
        name=meta.name,
        namespace=meta.namespace,
        uid=f"{meta.uid}/jobset",
        labels=own.labels,
        annotations=own.annotations,
        owner_references=(owned_by(trainjob.KIND.resource.api_version, "TrainJob", meta),),
    )
    jobs = (
        _sized(_patched(each, spec), spec.trainer, runtime.spec.ml_policy) for each in template.spec.replicated_jobs
    )
    return JobSetManifest(made, replace(template.spec, replicated_jobs=tuple(jobs), suspend=spec.suspend))


def _merged(meta: TemplateMeta, patch: TemplateMeta) -> TemplateMeta:
    return TemplateMeta(meta.labels | patch.labels, meta.annotations | patch.annotations)


def _patches(name: str, spec: _Request) -> Iterator[tuple[TemplateMeta, PodTemplate]]:
    """Each patch to a replicatedJob: that of its Jobs' metadata, and that of their pods."""
    for override in spec.pod_template_overrides:
        if any(each.name == name for each in override.target_jobs):
            yield TemplateMeta(), override
    for patch in spec.runtime_patches:
        for each in patch.training_runtime_spec.template.spec.replicated_jobs:
            if each.name == name:
                yield each.template.metadata, each.template.spec.template


def _patched(jobs: ReplicatedJob, spec: _Request) -> ReplicatedJob:
    meta, pod = jobs.template.metadata, jobs.template.spec.template
    for of_jobs, patch in _patches(jobs.name, spec):
        patched = replace(
            pod.spec,
            node_selector=(pod.spec.node_selector or {}) | (patch.spec.node_selector or {}),
            affinity=patch.spec.affinity or pod.spec.affinity,
            tolerations=patch.spec.tolerations or pod.spec.tolerations,
            scheduling_gates=(*pod.spec.scheduling_gates, *patch.spec.scheduling_gates),
            volumes=tuple({each.name: each for each in (*pod.spec.volumes, *patch.spec.volumes)}.values()),
        )
        meta, pod = _merged(meta, of_jobs), PodTemplate(_merged(pod.metadata, patch.metadata), patched)
    return replace(jobs, template=JobTemplate(meta, replace(jobs.template.spec, template=pod)))


def _sized(jobs: ReplicatedJob, trainer: _Trainer, policy: _MlPolicy | None) -> ReplicatedJob:
    """Under MPI the trainer step is the launcher, and the nodes are the replicatedJob of that name."""
    job, mpi = jobs.template.spec, policy and policy.mpi
    trains = jobs.template.metadata.labels.get(_STEP) == "trainer"
    count = policy.num_nodes if trains and policy else job.parallelism
    if trainer.num_nodes is not None and (jobs.name == _NODE if mpi else trains):
        count = max(trainer.num_nodes - 1, 1) if mpi and mpi.run_launcher_as_node else trainer.num_nodes
    pod = job.template
    if trainer.resources_per_node and (trains or (mpi and mpi.run_launcher_as_node and jobs.name == _NODE)):
        containers = tuple(_with_resources(each, trainer.resources_per_node) for each in pod.spec.containers)
        pod = replace(pod, spec=replace(pod.spec, containers=containers))
    template = replace(jobs.template, spec=replace(job, template=pod, parallelism=count, completions=count))
    return replace(jobs, template=template, replicas=1 if trains else jobs.replicas)


def _with_resources(container: Container, asked: Resources) -> Container:
    if container.name != _NODE:
        return container
    own = container.resources
    return replace(container, resources=Resources(own.requests | asked.requests, own.limits | asked.limits))
