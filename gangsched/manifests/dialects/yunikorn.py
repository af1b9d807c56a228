"""YuniKorn's labels and annotations. An application is a gang only if it has task groups."""

from gangsched.manifests.dialects import coscheduling
from gangsched.manifests.dialects.words import Source, Vocabulary, Words, member_count, refusal
from gangsched.manifests.meta import Wire

_PREFIX = "yunikorn.apache.org/"
_APPLICATION, _QUEUE = f"{_PREFIX}app-id", f"{_PREFIX}queue"
_TASK_GROUPS, _TASK_GROUP = f"{_PREFIX}task-groups", f"{_PREFIX}task-group-name"


class _TaskGroup(Wire):
    min_member: int = 0


def _read(source: Source) -> Words:
    """The labels without a prefix are common words. They count here because one with the prefix stands beside them."""
    labels = source.meta.labels
    path = source.get(_QUEUE) or labels.get("queue", "")
    queue = path.rpartition(".")[2]  # YuniKorn writes the path from the root. Our queues' names are unique.
    # Only an application's first pod need define the task groups. The others name theirs.
    if not source.get(_TASK_GROUPS, _TASK_GROUP):
        return Words(queue=queue)
    group = source.get(_APPLICATION) or labels.get("applicationId") or labels.get("spark-app-selector")
    if source.own.min_member or coscheduling.GROUP in labels:
        return Words(group, queue=queue)
    sizes = [each.min_member for each in source.json(_TASK_GROUPS, list[_TaskGroup]) or () if each.min_member]
    if len(sizes) > 1:
        # Their sum could be met by one task group's pods, and never by a driver that must run before its executors.
        instead = (
            "write a PodGroup with a role for each, or with minMember 1 and minResources for a Spark driver; "
            f'or, if any {sum(sizes)} pods will do, annotate them with gangsched.io/min-member: "{sum(sizes)}"'
        )
        return Words(group, queue=queue, unsupported=refusal(f"several of YuniKorn's {_TASK_GROUPS}", instead))
    return Words(group, member_count(f"{_TASK_GROUPS}: minMember", str(sizes[0])) if sizes else None, queue)


VOCABULARY = Vocabulary((_APPLICATION, _QUEUE), (_APPLICATION, _QUEUE, _TASK_GROUPS, _TASK_GROUP), _read)
