"""training-operator's PyTorchJob. A lost pod fails it only if the kubelet may not restart that pod."""

from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import kubeflow
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.model.pods import Controller
from gangsched.model.workloads import Workload

_KIND = "PyTorchJob"


class _ElasticPolicy(Wire):
    min_replicas: int | None = None


class _Spec(Wire):
    pytorch_replica_specs: dict[str, kubeflow.ReplicaSpec] = {}
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    elastic_policy: _ElasticPolicy | None = None


class PyTorchJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: kubeflow.JobStatus = field(default_factory=kubeflow.JobStatus)


def _read(manifest: PyTorchJobManifest) -> Workload:
    meta, spec, specs = manifest.metadata, manifest.spec, manifest.spec.pytorch_replica_specs
    templates = kubeflow.read_replicas(_KIND, meta, specs, "OnFailure")
    if spec.run_policy.scheduling_policy.min_available:
        templates = kubeflow.at_least(templates, spec.run_policy)
    elif spec.elastic_policy and (least := spec.elastic_policy.min_replicas or 0) > 0:
        templates = [replace(t, minimum=min(least, t.count)) if t.name == "worker" else t for t in templates]
    survives = not any(each.essential for each in templates)
    return kubeflow.read_run(
        _KIND, meta, templates, specs, spec.run_policy, manifest.status, survives_eviction=survives
    )


def _read_member(pod: PodManifest, controller: Controller | None) -> Member | None:
    return kubeflow.read_replica(_KIND, pod, controller, essential=pod.spec.restart_policy == "Never")


KIND = WorkloadKind(
    _KIND,
    Resource("kubeflow.org/v1", _KIND, "pytorchjobs", PyTorchJobManifest, _read),
    suspend=kubeflow.SUSPEND,
    label=kubeflow.REPLICA_TYPE,
    read_member=_read_member,
)
