"""mpi-operator's MPIJob. It owns its workers, and its launcher through a Job. mpirun dies with any worker."""

from msgspec import field

from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import kubeflow
from gangsched.manifests.workloads.job import job_labels
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import owned_by, read_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Workload

_API_VERSION, _KIND, _OPERATOR = "kubeflow.org/v2beta1", "MPIJob", "mpi-operator"
_ADVICE = "if the launcher waits for its workers (launcherCreationPolicy), lower minAvailable by one"


class _Spec(Wire):
    mpi_replica_specs: dict[str, kubeflow.ReplicaSpec] = {}
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    launcher_creation_policy: str = "AtStartup"


class MPIJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: kubeflow.JobStatus = field(default_factory=kubeflow.JobStatus)


def _read(manifest: MPIJobManifest) -> Workload:
    meta, spec, specs = manifest.metadata, manifest.spec, manifest.spec.mpi_replica_specs
    launcher, workers = specs.get("Launcher"), specs.get("Worker")
    staged = spec.launcher_creation_policy == "WaitForWorkersReady" and workers is not None and workers.count(0) > 0
    templates = []
    if launcher:
        job = Owner("Job", f"{meta.name}-launcher", "", True, "batch/v1")
        draft = launcher.draft(meta, job, _labels("launcher") | job_labels(job), "OnFailure")
        templates.append(read_template(draft, 1, role="launcher", after=("worker",) if staged else (), essential=True))
    if workers:
        draft = workers.draft(meta, owned_by(_API_VERSION, _KIND, meta), _labels("worker"), "Never")
        templates.append(read_template(draft, workers.count(0), role="worker", essential=True))
    return kubeflow.read_run(
        _KIND,
        meta,
        # A launcher that waits is created only once every worker is Ready, whatever minAvailable says.
        templates if staged else kubeflow.at_least(templates, spec.run_policy),
        specs,
        spec.run_policy,
        # The deadline is that of the launcher's Job, whose clock then starts later than the MPIJob's.
        kubeflow.JobStatus(None, manifest.status.conditions) if staged else manifest.status,
        f"kubeflow.org/{_OPERATOR}",
        survives_eviction=False,
    )


def _labels(role: str) -> dict[str, str]:
    return {kubeflow.OPERATOR: _OPERATOR, kubeflow.JOB_ROLE: role}


def _read_member(pod: PodManifest, controller: Controller | None) -> Member | None:
    labels = pod.metadata.labels
    name, role = labels.get(kubeflow.JOB_NAME), labels.get(kubeflow.JOB_ROLE, "")
    if not (labels[kubeflow.OPERATOR] == _OPERATOR and name and controller and controller.kind in (_KIND, "Job")):
        return None
    # The launcher does not show the UID. The workers leave it out too, so that all name the workload alike.
    workload = Controller(_KIND, name, "")
    return Membership(workload, role, head=role == "launcher", essential=True, advice=_ADVICE), role


KIND = WorkloadKind(
    _KIND,
    Resource(_API_VERSION, _KIND, "mpijobs", MPIJobManifest, _read),
    suspend=kubeflow.SUSPEND,
    is_parent=True,
    label=kubeflow.OPERATOR,
    read_member=_read_member,
)
