"""A StatefulSet."""

from msgspec import field

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads.common import read_workload
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, only_template, owned_by
from gangsched.model.workloads import Workload


class _Spec(Wire):
    template: PodTemplate = field(default_factory=PodTemplate)
    replicas: int = 1
    pod_management_policy: str = "OrderedReady"


class StatefulSetManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)


def _read(manifest: StatefulSetManifest) -> Workload:
    meta, spec = manifest.metadata, manifest.spec
    draft = draft_pod(spec.template, meta.namespace, owned_by("apps/v1", "StatefulSet", meta))
    ordered = spec.pod_management_policy == "OrderedReady"
    advice = f"StatefulSet {meta.name} creates one pod at a time, so set podManagementPolicy: Parallel"
    return read_workload(
        "StatefulSet",
        meta,
        only_template(draft, spec.replicas),
        starts_in_order=ordered,
        advice=advice if ordered else "",
        replaces_all_successes=True,
    )


KIND = WorkloadKind(
    "StatefulSet", Resource("apps/v1", "StatefulSet", "statefulsets", StatefulSetManifest, _read), is_built_in=True
)
