"""The kinds of workload. Each has one file, which says how to read it and its pods, and one line in the table here."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Owner
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.workloads import (
    common,
    deployment,
    job,
    jobset,
    leaderworkerset,
    mpijob,
    pytorchjob,
    raycluster,
    rayjob,
    sparkapplication,
    statefulset,
    tfjob,
    trainjob,
    volcano_job,
)
from gangsched.manifests.workloads.kind import WorkloadKind
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Workload

__all__ = ["KINDS", "WORKLOAD_ANNOTATIONS", "WorkloadKind", "identify", "kind_named", "kind_of", "read_faulty"]

_TABLE = (
    job.KIND,
    statefulset.KIND,
    jobset.KIND,
    leaderworkerset.KIND,
    trainjob.KIND,
    pytorchjob.KIND,
    tfjob.KIND,
    mpijob.KIND,
    raycluster.KIND,
    rayjob.KIND,
    sparkapplication.KIND,
    volcano_job.KIND,
    deployment.KIND,
)
"""Where a pod could be of two kinds, the first has it."""


def _read_with_owner(read: Callable[[Any], Any], manifest: Any) -> Workload:
    """No kind's file knows the others, so the link to a parent is made here."""
    workload: Workload = read(manifest)
    owner = manifest.metadata.controller()
    if owner and (kind := _kind_in(owner)) and kind.is_parent:
        # The parent would undo a suspension of its part, also where we may not see the parent.
        return replace(workload, owner=Controller(kind.name, owner.name, owner.uid), can_suspend=False)
    return workload


def _linked(kind: WorkloadKind) -> WorkloadKind:
    resource = dataclasses.replace(kind.resource, read=partial(_read_with_owner, kind.resource.read))
    return dataclasses.replace(kind, resource=resource)


KINDS: tuple[WorkloadKind, ...] = tuple(map(_linked, _TABLE))
WORKLOAD_ANNOTATIONS = frozenset({*common.ANNOTATIONS, *(key for kind in KINDS for key in kind.annotations)})
_BY_NAME = {kind.name: kind for kind in KINDS}
_MEMBER_READERS = [(kind.label, kind.read_member) for kind in KINDS if kind.label and kind.read_member]
_LABELS = frozenset(label for label, _ in _MEMBER_READERS)
_BY_OWNER: dict[str, list[tuple[str, WorkloadKind]]] = {}
for _kind in KINDS:
    _BY_OWNER.setdefault(_kind.pod_owner or _kind.resource.kind, []).append((_kind.resource.group, _kind))


def kind_named(name: str) -> WorkloadKind:
    return _BY_NAME[name]


def kind_of(workload: Workload) -> WorkloadKind:
    return _BY_NAME[workload.kind]


def read_faulty(kind: WorkloadKind, meta: Meta, fault: str) -> Workload:
    """A workload whose spec or status cannot be decoded. It still becomes a value, so that its gang can say why."""
    workload = common.read_workload(kind.name, meta)
    invalid = f"{kind.name} {meta.name} cannot be read: {fault[:256]}"
    return replace(workload, settings=replace(workload.settings, invalid=invalid))


def identify(pod: PodManifest) -> tuple[Controller | None, Membership | None, str]:
    """A pod's controller, what its labels say of its workload, and its role in that."""
    meta = pod.metadata
    owner = meta.controller()
    controller = None if owner is None else _read_controller(owner, meta)
    if not _LABELS.isdisjoint(meta.labels):
        for label, read_member in _MEMBER_READERS:
            if label in meta.labels and (member := read_member(pod, controller)):
                return controller, *member
    return controller, None, ""


def _kind_in(owner: Owner) -> WorkloadKind | None:
    for group, kind in _BY_OWNER.get(owner.kind, ()):
        if owner.is_in(group):
            return kind
    return None


def _read_controller(owner: Owner, pod: Meta) -> Controller:
    if kind := _kind_in(owner):
        if kind.read_controller:
            return kind.read_controller(owner, pod)
        return Controller(kind.name, owner.name, owner.uid)
    if owner.kind in _BY_NAME and "/" in owner.api_version:
        # Another project's kind of the same name must not be looked for among the workloads that we watch.
        return Controller(f"{owner.kind}.{owner.api_version.rpartition('/')[0]}", owner.name, owner.uid)
    return Controller(owner.kind, owner.name, owner.uid)
