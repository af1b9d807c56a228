"""The labels and PodGroups of the coscheduling plugin. The current label is also how a pod joins a PodGroup of ours."""

from collections.abc import Mapping
from typing import Any

from gangsched.manifests.dialects.common_spec import read_common_spec
from gangsched.manifests.dialects.words import GroupApi, Source, Vocabulary, Words
from gangsched.manifests.status import Json, outcomes, without_zeros
from gangsched.model.groups import Dialect, PodGroup
from gangsched.model.reports import Report

COSCHEDULING = Dialect("scheduling.x-k8s.io", 1, "scheduler-plugins-scheduler", has_priority_class=False)
OLD_COSCHEDULING = Dialect("scheduling.sigs.k8s.io", 2, COSCHEDULING.scheduler, has_priority_class=False)

GROUP = "scheduling.x-k8s.io/pod-group"
_PREFIXES = ("pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.x-k8s.io")
"""Without a PodGroup, coscheduling reads the labels `name` and `min-available` under these prefixes."""
_OLD_GROUP = (_PREFIXES[0], *(f"{prefix}/name" for prefix in _PREFIXES))
_OLD_SIZE = tuple(f"{prefix}/min-available" for prefix in _PREFIXES)


def _read(source: Source) -> Words:
    return Words(source.meta.labels.get(GROUP))


def _read_old(source: Source) -> Words:
    return Words(source.get(*_OLD_GROUP), source.size(*_OLD_SIZE))


def _status(report: Report, group: PodGroup, current: Mapping[str, Any], _: float) -> Json:
    status = {**outcomes(report), "phase": report.phase.value}
    if group.dialect == OLD_COSCHEDULING:
        status["scheduled"] = report.counts.scheduled
    return without_zeros(status, current)


_API = GroupApi(COSCHEDULING, ("v1alpha1",), read_common_spec, _status)
VOCABULARY = Vocabulary((GROUP,), (), _read, COSCHEDULING, api=_API)
OLD_VOCABULARY = Vocabulary(
    (*_OLD_GROUP, *_OLD_SIZE), (), _read_old, OLD_COSCHEDULING, api=_API._replace(dialect=OLD_COSCHEDULING)
)
