"""Volcano's annotations and PodGroup."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from gangsched.manifests.annotations import PREFIX
from gangsched.manifests.dialects.common_spec import CommonSpec, with_spec
from gangsched.manifests.dialects.words import NAME_THE_LABEL, GroupApi, Source, Vocabulary, Words, refusal
from gangsched.manifests.status import Json, outcomes, without_zeros
from gangsched.model.groups import Dialect, PodGroup, Settings
from gangsched.model.reasons import Phase
from gangsched.model.reports import Report

VOLCANO = Dialect("scheduling.volcano.sh", 3, "volcano")

_GROUP = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_SIZE = "scheduling.volcano.sh/group-min-member"
_QUEUE = ("scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
_MODE, _TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier"


def _read(source: Source) -> Words:
    return Words(source.get(*_GROUP), source.size(_SIZE), source.get(*_QUEUE), unsupported=_hard_topology(source))


def _hard_topology(source: Source) -> str | None:
    """A tier is a level of Volcano's HyperNodes, and names no node label. Every mode but `soft` is hard."""
    # KubeRay has labels of these names, and copies them to its PodGroup, where they are judged.
    annotations = source.meta.annotations
    key = _MODE if _MODE in annotations else _TIER
    if key not in annotations or annotations.get(_MODE, "").lower() == "soft" or source.own.required:
        return None
    return refusal(f"Volcano's hard network topology ({key})", NAME_THE_LABEL)


class _Spec(CommonSpec):
    min_task_member: dict[str, int] | None = None
    network_topology: dict[str, Any] | None = None
    sub_group_policy: list[Any] | None = None


def _read_spec(group: PodGroup, written: object) -> PodGroup:
    spec = msgspec.convert(written, _Spec)
    group = with_spec(group, replace(spec, queue=None), spec.min_task_member or {})
    hint = None if spec.queue in ("", "default") else spec.queue
    return replace(group, queue_hint=hint, unsupported=_unsupported(spec, group.settings))


def _unsupported(spec: _Spec, settings: Settings) -> str | None:
    if spec.sub_group_policy:
        return "spec.subGroupPolicy"
    if spec.network_topology and spec.network_topology.get("mode", "hard") == "hard" and not settings.required:
        return f"a hard spec.networkTopology (name the node label in the annotation {PREFIX}topology-required)"
    return None


def _status(report: Report, _group: PodGroup, current: Mapping[str, Any], _now: float) -> Json:
    # The phase is never Pending, because the training operator stops creating pods when it sees that.
    phases = {Phase.RUNNING: "Running", Phase.FINISHED: "Completed"}
    return without_zeros({**outcomes(report), "phase": phases.get(report.phase, "Inqueue")}, current)


VOCABULARY = Vocabulary(
    labels=_QUEUE,
    annotations=(*_GROUP, _SIZE, *_QUEUE, _MODE, _TIER),
    read=_read,
    dialect=VOLCANO,
    device_shares=("volcano.sh/vgpu-", "volcano.sh/gpu-"),
    # Some of Volcano's CRDs have no status subresource.
    api=GroupApi(VOLCANO, ("v1beta1",), _read_spec, _status, status_resource="podgroups"),
)
