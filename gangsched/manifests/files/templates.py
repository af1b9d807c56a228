"""Expands a workload to the pods that its controller would create first. Their claims are not made."""

from msgspec.structs import replace

from gangsched.manifests.files.defaults import Admission
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.mounts import read_mounts
from gangsched.manifests.pods import read_pod
from gangsched.model.pods import Pod

WORKLOADS = frozenset(
    {
        ("batch", "Job"),
        ("apps", "Deployment"),
        ("apps", "ReplicaSet"),
        ("apps", "StatefulSet"),
        ("", "ReplicationController"),
    }
)
_JOB_INDEX = "batch.kubernetes.io/job-completion-index"


class _Spec(Wire):
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = ""
    suspend: bool = False


def pod_count(manifest: Manifest) -> int:
    spec = manifest.decode(_Spec, "spec")
    for name in ("replicas", "parallelism", "completions"):
        if (getattr(spec, name) or 0) < 0:
            raise manifest.error(f"spec.{name} is negative", "spec", name)
    if manifest.kind != "Job":
        return spec.replicas
    if spec.suspend:
        return 0
    return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)


def expand(manifest: Manifest, owner: Meta, admission: Admission) -> list[Pod]:
    template = manifest.decode(Meta, "spec", "template", "metadata")
    meta = Meta(
        namespace=owner.namespace,
        labels=template.labels | _shared_labels(manifest.kind, owner),
        annotations=template.annotations,
        owner_references=(Owner(manifest.kind, owner.name, owner.uid, controller=True),),
    )
    admitted = admission.admit(manifest, meta, "spec", "template", "spec")
    if manifest.kind == "Job" and admitted.spec.restart_policy not in ("Never", "OnFailure"):
        cause = "a Job's pods need restartPolicy: Never or OnFailure"
        raise manifest.error(cause, "spec", "template", "spec", "restartPolicy")
    first = read_pod(admitted)
    indexed = manifest.decode(_Spec, "spec").completion_mode == "Indexed"

    pods = []
    for index in range(pod_count(manifest)):
        name, labels = f"{owner.name}-{index}", meta.labels
        if manifest.kind == "StatefulSet":
            labels = labels | {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index)}
        elif indexed:
            labels = labels | {_JOB_INDEX: str(index)}
        mounts = first.mounts and read_mounts(name, admitted.spec.volumes)
        pods.append(replace(first, uid=f"{owner.uid}/{index}", name=name, labels=labels, mounts=mounts))
    return pods


def _shared_labels(kind: str, owner: Meta) -> dict[str, str]:
    """Affinity and spread may select by the labels that a controller adds."""
    if kind == "Deployment":
        return {"pod-template-hash": owner.uid}
    if kind != "Job":
        return {}
    added = {"job-name": owner.name, "controller-uid": owner.uid}
    return added | {f"batch.kubernetes.io/{key}": value for key, value in added.items()}
