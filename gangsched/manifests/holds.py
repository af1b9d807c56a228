"""The merge patches that hold and release a PodGroup, a workload, a pod or a queue."""

from gangsched.manifests.annotations import HOLD, HOLD_FOR_OVERRUN
from gangsched.manifests.groups import group_path
from gangsched.manifests.status import Json
from gangsched.manifests.writes import pod_path, workload_path
from gangsched.model.groups import OURS, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import StopPolicy
from gangsched.model.workloads import Workload

Holder = PodGroup | Workload | Pod
"""An object that can say that its gang is held."""

QUEUES_PATH = "/apis/gangsched.io/v1alpha1/gangqueues"


def holder_path(holder: Holder) -> str:
    if isinstance(holder, PodGroup):
        return group_path(holder)
    return workload_path(holder) if isinstance(holder, Workload) else pod_path(holder)


def hold_patch(holder: Holder, for_overrun: bool = False) -> Json:
    """The UID is a precondition. Our own PodGroup is held by its spec, and all else by an annotation."""
    if _has_field(holder):
        return {"metadata": {"uid": holder.uid}, "spec": {"hold": True}}
    return {"metadata": {"uid": holder.uid, "annotations": {HOLD: HOLD_FOR_OVERRUN if for_overrun else "true"}}}


def release_patch(holder: Holder) -> Json:
    spec = {"spec": {"hold": None}} if _has_field(holder) else {}
    return {"metadata": {"uid": holder.uid, "annotations": {HOLD: None}}, **spec}


def stop_patch(policy: StopPolicy) -> Json:
    return {"spec": {"stopPolicy": None if policy is StopPolicy.NONE else policy.value}}


def _has_field(holder: Holder) -> bool:
    return isinstance(holder, PodGroup) and holder.dialect == OURS
