"""What workloads of all kinds have in common."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from gangsched.manifests import dialects
from gangsched.manifests.meta import Condition, Meta, instant, read_deadline
from gangsched.manifests.workloads.marks import is_marked, read_queued_since
from gangsched.manifests.workloads.templates import PodTemplate
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.workloads import Template, Workload

_KUEUE_QUEUE, _KUEUE_WORKLOAD = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/workload"
ANNOTATIONS = (_KUEUE_QUEUE, _KUEUE_WORKLOAD)


def read_workload(
    kind: str,
    meta: Meta,
    templates: Iterable[Template] = (),
    *,
    is_gang: bool = False,
    queue: str | None = None,
    has_ended: bool = False,
    can_suspend: bool = False,
    **fields: Any,
) -> Workload:
    """`queue` is one that its spec names for another scheduler. `fields` are those of `Workload`."""
    templates, settings = tuple(templates), dialects.read_owner_words(meta)
    if queue and queue != "default" and not settings.queue_hint:
        settings = replace(settings, queue_hint=queue[:254])
    if is_gang and (size := sum(each.minimum for each in templates if not each.is_later)) > MAX_MEMBERS:
        invalid = f"{kind} {meta.name} has {size:,} pods, and a gang may have at most {MAX_MEMBERS:,}"
        settings = replace(settings, invalid=invalid)
    has_ended = has_ended or meta.deletion_timestamp is not None
    return Workload(
        meta.uid,
        meta.namespace,
        kind,
        meta.name,
        templates,
        settings=settings,
        created=instant(meta.creation_timestamp) or 0,
        has_ended=has_ended,
        can_suspend=can_suspend and not has_ended,
        marked=is_marked(meta),
        queued_since=read_queued_since(meta),
        **fields,
    )


def may_suspend(meta: Meta, pods: Iterable[PodTemplate], managed_by: str | None = None, own: str = "") -> bool:
    """Kueue undoes a suspension, and a manager other than the kind's `own` may never act on one."""
    if managed_by and managed_by != own:
        return False
    if _KUEUE_QUEUE in meta.labels or _KUEUE_QUEUE in meta.annotations:
        return False
    return not any(_KUEUE_WORKLOAD in each.metadata.annotations for each in pods)


def holds(conditions: Iterable[Condition], *types: str) -> bool:
    return any(each.type in types and each.status == "True" for each in conditions)


def clock(seconds: int | None, started: datetime | None, suspended: bool) -> dict[str, Any]:
    """The fields of `Workload` for a deadline that stands still during a suspension."""
    deadline = read_deadline(seconds)
    if deadline is None or started is None or suspended:
        return {"deadline": deadline}
    return {"deadline": deadline, "deadline_at": started.timestamp() + deadline}


def lowered(templates: Iterable[Template], total: int | None, kept: Mapping[str, int] = {}) -> list[Template]:
    """Lower the minimums until they add up to `total`. Those in `kept` are served first, and then each in order."""
    templates = list(templates)
    if not total or total < 0:
        return templates
    least = [min(kept.get(each.name, 0), each.count) for each in templates]
    left = max(0, total - sum(least))
    for index, each in enumerate(templates):
        more = max(0, min(left, each.minimum - least[index]))
        left -= more
        templates[index] = replace(each, minimum=least[index] + more)
    return templates
