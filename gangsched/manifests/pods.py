"""Reads a Pod."""

from functools import lru_cache

from gangsched.manifests import dialects
from gangsched.manifests.annotations import is_member_count, read_binding_record
from gangsched.manifests.meta import Meta, instant, read_deadline
from gangsched.manifests.mounts import read_mounts
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.shapes import read_shape
from gangsched.model.pods import Controller, Pod, PodCondition, Stage, Traits
from gangsched.model.times import LONGEST

RESERVED = "gangsched.io/Reserved"
_LWS = "leaderworkerset.sigs.k8s.io/"
_SIZE, _EXCLUSIVE = f"{_LWS}size", f"{_LWS}exclusive-topology"
_TASK = "volcano.sh/task-spec"
POD_ANNOTATIONS = (_SIZE, _EXCLUSIVE, _TASK, *dialects.ANNOTATIONS)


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
        binding_record=read_binding_record(meta.annotations) if spec.node_name else None,
        unscheduled=unscheduled,
        reserved=reserved,
        version=meta.resource_version,
        mounts=read_mounts(meta.name, spec.volumes) if spec.volumes else None,
    )


@lru_cache(512)
def _shared(traits: Traits) -> Traits:
    return traits


def _traits(manifest: PodManifest) -> Traits:
    meta, spec = manifest.metadata, manifest.spec
    group, dialect, settings = dialects.read_pod_words(manifest)
    return Traits(
        scheduler=spec.scheduler_name,
        group=group,
        dialect=dialect,
        role=meta.labels.get("gangsched.io/role") or meta.annotations.get(_TASK) or meta.labels.get(_TASK, ""),
        settings=settings,
        controller=_controller(meta),
        stage=_stage(meta) if group or settings.min_member else None,
        priority=spec.priority,
        preempts=spec.preemption_policy != "Never",
        system=spec.priority_class_name.startswith("system-"),
        finite=spec.restart_policy != "Always",
        deadline=read_deadline(spec.active_deadline_seconds),
        grace=min(spec.termination_grace_period_seconds, LONGEST),
    )


def _controller(meta: Meta) -> Controller | None:
    owner = meta.controller()
    if owner is None:
        return None
    suffix = f"-{meta.labels.get('pod-template-hash')}"
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return Controller("Deployment", owner.name.removesuffix(suffix), owner.uid)
    return Controller(owner.kind, owner.name, owner.uid)


def _stage(meta: Meta) -> Stage | None:
    """A LeaderWorkerSet tells each pod the size of its group."""
    size = meta.annotations.get(_SIZE, "")
    if not is_member_count(size):
        return None
    return Stage(
        size=int(size),
        leader=meta.labels.get(f"{_LWS}worker-index") == "0",
        lineage=f"{meta.namespace}/{meta.labels.get(f'{_LWS}name')}/{meta.labels.get(f'{_LWS}group-index')}",
        topology=meta.annotations.get(_EXCLUSIVE),
    )
