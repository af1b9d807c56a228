"""Reads a Pod."""

from collections.abc import Callable
from functools import cache, lru_cache

from gangsched.manifests import dialects
from gangsched.manifests.annotations import read_binding_record
from gangsched.manifests.meta import instant, read_deadline
from gangsched.manifests.mounts import read_mounts
from gangsched.manifests.podspec import PodManifest, PodStatus
from gangsched.manifests.shapes import read_shape
from gangsched.model.devices import ClaimEntry
from gangsched.model.pods import Controller, Membership, Pod, PodCondition, Traits
from gangsched.model.times import LONGEST

RESERVED = "gangsched.io/Reserved"
JOB_TRACKING = "batch.kubernetes.io/job-tracking"
_EVICTED = "EvictionByEvictionAPI"
UNTRACKED_MARK = "internal.gangsched.io/untracked"
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
_OLD_CONSUMES = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
_TASK = "volcano.sh/task-spec"
POD_ANNOTATIONS = (_TASK, *dialects.ANNOTATIONS)
_REJECTIONS = frozenset({
    "UnexpectedAdmissionError", "UnexpectedPredicateFailureType", "UnknownReason", "InvalidNodeInfo",
    "NodeAffinity", "NodeName", "NodePorts", "TaintToleration", "NodeShutdown",
    "TopologyAffinityError", "SMTAlignmentError", "VolumeAttachmentLimitExceeded",
    "AppArmor", "SysctlForbidden", "PodOSNotSupported", "PodOSSelectorNodeLabelDoesNotMatch",
    "InitContainerRestartPolicyForbidden", "SupplementalGroupsPolicyNotSupported",
    "PodLevelResourcesNotSupported", "PodFeatureUnsupported",
})  # fmt: skip
"""The kubelet's reasons for refusing a pod, besides OutOf*. Evicted is not one, since it also ends pods that ran."""


def read_pod(manifest: PodManifest) -> Pod:
    meta, spec, status = manifest.metadata, manifest.spec, manifest.status
    bound_at, ready_at, unscheduled, reserved = status.start_time, None, None, None
    for condition in status.conditions:
        holds = condition.status == "True"
        if condition.type == "PodScheduled":
            if holds:
                bound_at = condition.last_transition_time or bound_at
            else:
                unscheduled = PodCondition(condition.reason, condition.message)
        elif condition.type == "Ready" and holds:
            ready_at = condition.last_transition_time or meta.creation_timestamp
        elif condition.type == RESERVED and holds:
            reserved = PodCondition(condition.reason, condition.message)
    return Pod(
        uid=meta.uid,
        namespace=meta.namespace,
        name=meta.name,
        shape=read_shape(manifest),
        traits=_shared(_traits(manifest)),
        labels=meta.labels,
        created=instant(meta.creation_timestamp) or 0,
        node=spec.node_name or None,
        phase=status.phase,
        gated=bool(spec.scheduling_gates),
        nominated=status.nominated_node_name or None,
        deleted=instant(meta.deletion_timestamp),
        bound_at=instant(bound_at),
        ready_at=instant(ready_at),
        finished_at=_finished_at(status) if status.phase in ("Succeeded", "Failed") else None,
        binding_record=read_binding_record(meta.annotations) if spec.node_name else None,
        unscheduled=unscheduled,
        reserved=reserved,
        version=meta.resource_version,
        mounts=read_mounts(meta.name, spec.volumes) if spec.volumes else None,
        claims=_claims(manifest) if spec.resource_claims else (),
        extended_claim=extended.resource_claim_name if (extended := status.extended_resource_claim_status) else None,
        rejected=status.phase == "Failed" and _is_rejection(status.reason),
        evicted=meta.deletion_timestamp is not None and any(each.reason == _EVICTED for each in status.conditions),
        tracked=JOB_TRACKING in meta.finalizers,
        untracked=meta.annotations.get(UNTRACKED_MARK) == meta.uid,
        consumes=meta.annotations.get(CONSUMES) or meta.annotations.get(_OLD_CONSUMES) or None,
    )


def _finished_at(status: PodStatus) -> float | None:
    """A pod can fail with containers whose end is unknown, as when its node is lost. The others then say nothing."""
    states = [each.state for each in (*status.container_statuses, *status.init_container_statuses) if each.state]
    ends = [instant(each.terminated.finished_at) for each in states if each.terminated]
    return None if not all(ends) or any(each.running for each in states) else max(filter(None, ends), default=None)


def _claims(manifest: PodManifest) -> tuple[ClaimEntry, ...]:
    made = {each.name: each.resource_claim_name for each in manifest.status.resource_claim_statuses}
    entries = []
    for each in manifest.spec.resource_claims:
        if each.resource_claim_name:
            entries.append(ClaimEntry(each.resource_claim_name))
        elif each.resource_claim_template_name and (each.name not in made or made[each.name]):
            entries.append(ClaimEntry(made.get(each.name), each.resource_claim_template_name))
    return tuple(entries)


def _is_rejection(reason: str) -> bool:
    return reason in _REJECTIONS or reason.startswith("OutOf")


@lru_cache(512)
def _shared(traits: Traits) -> Traits:
    return traits


def _traits(manifest: PodManifest) -> Traits:
    meta, spec = manifest.metadata, manifest.spec
    group, dialect, settings = dialects.read_pod_words(manifest)
    controller, membership, role = _identifier()(manifest)
    if group or not (membership and membership.is_gang):
        role = meta.labels.get("gangsched.io/role") or meta.annotations.get(_TASK) or meta.labels.get(_TASK, "")
    return Traits(
        scheduler=spec.scheduler_name,
        group=group,
        dialect=dialect,
        role=role,
        settings=settings,
        controller=controller,
        membership=membership,
        priority=spec.priority,
        preempts=spec.preemption_policy != "Never",
        system=spec.priority_class_name.startswith("system-"),
        finite=spec.restart_policy != "Always",
        deadline=read_deadline(spec.active_deadline_seconds),
        grace=min(spec.termination_grace_period_seconds, LONGEST),
    )


@cache
def _identifier() -> Callable[[PodManifest], tuple[Controller | None, Membership | None, str]]:
    """The kinds of workload read their templates with `read_pod`, so their table can only be imported afterwards."""
    from gangsched.manifests.workloads import identify

    return identify
