"""The bodies of what we send about pods and Jobs: bindings, evictions, suspensions, conditions and events."""

from gangsched.manifests.annotations import write_binding_record
from gangsched.manifests.context import SUSPENDED_MARK
from gangsched.manifests.groups import VERSIONS
from gangsched.manifests.pods import RESERVED
from gangsched.manifests.status import Json
from gangsched.model.commands import Binding
from gangsched.model.context import Job
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod, PodCondition
from gangsched.model.reports import GangEvent
from gangsched.model.times import format_time

_EVICTED = "gangsched.io/Evicted"
_LONGEST_NOTE = 1024  # in bytes; the API server refuses more


def pod_path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def binding_body(binding: Binding) -> Json:
    """The UID is a precondition, so a pod that has taken the name is never bound in its place."""
    meta = {
        "name": binding.pod.name,
        "uid": binding.pod.uid,
        "annotations": write_binding_record(binding.binding_record),
    }
    return {"apiVersion": "v1", "kind": "Binding", "metadata": meta, "target": {"kind": "Node", "name": binding.node}}


def eviction_body(pod: Pod) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }


def job_path(job: Job) -> str:
    return f"/apis/batch/v1/namespaces/{job.namespace}/jobs/{job.name}"


def suspension_patch(job: Job, suspended: bool) -> Json:
    """The annotation that marks the suspension as ours is set and removed in the same write as `suspend`."""
    meta = {"uid": job.uid, "annotations": {SUSPENDED_MARK: job.uid if suspended else None}}
    return {"metadata": meta, "spec": {"suspend": suspended}}


def unscheduled_patch(pod: Pod, condition: PodCondition, now: float) -> Json:
    """The patch names the pod's version, or a late one could set PodScheduled to False on a bound pod."""
    written = {"type": "PodScheduled", "status": "False", "reason": condition.reason, "message": condition.message}
    if pod.unscheduled is None:
        written["lastTransitionTime"] = format_time(now)
    return {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": [written]}}


def reserved_patch(pod: Pod, condition: PodCondition | None, now: float) -> Json:
    said = condition or PodCondition("NothingHeld", "No room is held.")
    written = {"type": RESERVED, "status": str(condition is not None), "reason": said.reason, "message": said.message}
    if (pod.reserved is None) != (condition is None):
        written["lastTransitionTime"] = format_time(now)
    return {"metadata": {"uid": pod.uid}, "status": {"conditions": [written]}}


def evicted_patch(pod: Pod, cause: str, now: float) -> Json:
    fields = {"reason": "EvictedByScheduler", "message": cause, "lastTransitionTime": format_time(now)}
    return {"metadata": {"uid": pod.uid}, "status": {"conditions": [{"type": _EVICTED, "status": "True", **fields}]}}


def event_body(about: Pod | PodGroup, event: GangEvent, instance: str, now: float) -> Json:
    if isinstance(about, Pod):
        kind, api_version = "Pod", "v1"
    else:
        kind, api_version = "PodGroup", f"{about.dialect}/{VERSIONS[about.dialect]}"
    named = {"namespace": about.namespace, "name": about.name, "uid": about.uid}
    return {
        "metadata": {"name": f"{about.name[:200].rstrip('.-')}.{about.uid[:8]}{int(now * 1e6):x}"},
        "regarding": {"apiVersion": api_version, "kind": kind, **named},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "note": event.message.encode()[:_LONGEST_NOTE].decode(errors="ignore"),
        "action": "Scheduling",
        "eventTime": format_time(now, "microseconds"),
        "reportingController": "gangsched.io/scheduler",
        "reportingInstance": instance[:128],
    }
