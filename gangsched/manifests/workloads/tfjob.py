"""training-operator's TFJob. Any lost pod fails it, except a worker under enableDynamicWorker."""

from functools import partial

from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import kubeflow
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.model.workloads import Workload


class _Spec(Wire):
    tf_replica_specs: dict[str, kubeflow.ReplicaSpec] = {}
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    enable_dynamic_worker: bool = False


class TFJobManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: kubeflow.JobStatus = field(default_factory=kubeflow.JobStatus)


def _read(manifest: TFJobManifest) -> Workload:
    meta, spec, specs = manifest.metadata, manifest.spec, manifest.spec.tf_replica_specs
    templates = [
        replace(each, essential=not (spec.enable_dynamic_worker and each.name == "worker"))
        for each in kubeflow.at_least(kubeflow.read_replicas("TFJob", meta, specs, "Never"), spec.run_policy)
    ]
    return kubeflow.read_run("TFJob", meta, templates, specs, spec.run_policy, manifest.status, survives_eviction=False)


KIND = WorkloadKind(
    "TFJob",
    Resource("kubeflow.org/v1", "TFJob", "tfjobs", TFJobManifest, _read),
    suspend=kubeflow.SUSPEND,
    label=kubeflow.REPLICA_TYPE,
    read_member=partial(kubeflow.read_replica, "TFJob", essential=True),
)
