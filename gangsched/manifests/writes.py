"""The bodies of what we send about pods and workloads: bindings, evictions, suspensions, conditions and events."""

from gangsched.manifests.annotations import write_binding_record
from gangsched.manifests.pods import JOB_TRACKING, RESERVED, UNTRACKED_MARK
from gangsched.manifests.status import Json
from gangsched.manifests.workloads import kind_of
from gangsched.manifests.workloads.marks import write_marks
from gangsched.model.commands import Binding
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod, PodCondition
from gangsched.model.reports import GangEvent
from gangsched.model.times import format_time
from gangsched.model.workloads import Workload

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


def delete_options(pod: Pod, max_grace: float) -> Json:
    """A grace period of 0 would remove the pod while its containers still run, so the least is 1."""
    grace = {"gracePeriodSeconds": max(1, int(max_grace))} if max_grace < pod.traits.grace or pod.deleted else {}
    return {"preconditions": {"uid": pod.uid}, **grace}


def eviction_body(pod: Pod, max_grace: float) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": delete_options(pod, max_grace),
    }


def tracking_patch(pod: Pod, tracked: bool) -> Json:
    """A strategic merge patch, which leaves other finalizers alone. The annotation tells a successor what we did."""
    finalizers = "finalizers" if tracked else "$deleteFromPrimitiveList/finalizers"
    annotations = {UNTRACKED_MARK: None if tracked else pod.uid}
    return {"metadata": {"uid": pod.uid, finalizers: [JOB_TRACKING], "annotations": annotations}}


def workload_path(workload: Workload) -> str:
    collection, _, plural = kind_of(workload).resource.path.rpartition("/")
    return f"{collection}/namespaces/{workload.namespace}/{plural}/{workload.name}"


def suspension_patch(
    workload: Workload, suspended: bool, queued_since: float | None = None, resource_version: str | None = None
) -> Json:
    """A merge patch of the one field and our mark, so that neither is ever written without the other."""
    path = kind_of(workload).suspend
    if path is None:
        raise ValueError(f"a {workload.kind} cannot be suspended")
    meta = {"uid": workload.uid, "annotations": write_marks(workload.uid, suspended, queued_since)}
    if resource_version:
        meta["resourceVersion"] = resource_version
    change: Json = {path[-1]: suspended}
    for step in reversed(path[:-1]):
        change = {step: change}
    return {"metadata": meta, **change}


def unscheduled_patch(pod: Pod, condition: PodCondition, now: float) -> Json:
    """The patch names the pod's version, or a late one could set PodScheduled to False on a bound pod."""
    written = {"type": "PodScheduled", "status": "False", "reason": condition.reason, "message": condition.message}
    if pod.unscheduled is None:
        written["lastTransitionTime"] = format_time(now)
    return {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": [written]}}


def nominated_patch(pod: Pod, node: str | None) -> Json:
    """The patch names the pod's version, or a late one could nominate a node for a bound pod."""
    return {"metadata": {"resourceVersion": pod.version}, "status": {"nominatedNodeName": node}}


def reserved_patch(pod: Pod, condition: PodCondition | None, now: float) -> Json:
    said = condition or PodCondition("NothingHeld", "No room is held.")
    written = {"type": RESERVED, "status": str(condition is not None), "reason": said.reason, "message": said.message}
    if (pod.reserved is None) != (condition is None):
        written["lastTransitionTime"] = format_time(now)
    return {"metadata": {"uid": pod.uid}, "status": {"conditions": [written]}}


def evicted_patch(pod: Pod, cause: str, now: float) -> Json:
    fields = {"reason": "EvictedByScheduler", "message": cause, "lastTransitionTime": format_time(now)}
    return {"metadata": {"uid": pod.uid}, "status": {"conditions": [{"type": _EVICTED, "status": "True", **fields}]}}


def reference_to(about: Pod | PodGroup | Workload) -> Json:
    if isinstance(about, Pod):
        kind, api_version = "Pod", "v1"
    elif isinstance(about, Workload):
        resource = kind_of(about).resource
        kind, api_version = resource.kind, resource.api_version
    else:
        kind, api_version = "PodGroup", about.api_version
    return {"apiVersion": api_version, "kind": kind, "name": about.name, "uid": about.uid}


def event_body(about: Pod | PodGroup | Workload, event: GangEvent, instance: str, now: float) -> Json:
    return {
        "metadata": {"name": f"{about.name[:200].rstrip('.-')}.{about.uid[:8]}{int(now * 1e6):x}"},
        "regarding": reference_to(about) | {"namespace": about.namespace},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "note": event.message.encode()[:_LONGEST_NOTE].decode(errors="ignore"),
        "action": "Scheduling",
        "eventTime": format_time(now, "microseconds"),
        "reportingController": "gangsched.io/scheduler",
        "reportingInstance": instance[:128],
    }
