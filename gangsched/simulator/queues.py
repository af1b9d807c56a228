"""Gives the simulated jobs the queues that they name, and a log's jobs a namespace that their queue admits."""

import difflib
import re
from collections import defaultdict
from collections.abc import Container, Iterable

from msgspec.structs import replace

from gangsched.model.context import Namespace
from gangsched.model.errors import UserError
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.model.selectors import Requirement
from gangsched.model.views import EngineView
from gangsched.simulator.workload import Workload, with_settings

MOST_QUEUES = 2_000


def queue_of(owner: str, kind: str) -> str:
    """The queue of a user, account or the like, spelled so that a GangQueue can have its name."""
    name = re.sub(r"(?:[^\w.-]|_)+", "-", owner.lower()).strip("-.")
    return f"{queue_of(kind, '')}-{name}" if name.isdigit() and kind else name or DEFAULT_QUEUE


def regroup(workload: Workload, queue_by: str) -> None:
    """Put the gangs of manifests in a queue for each namespace or user, whichever they name themselves."""
    if (kind := queue_by.lower()) not in ("namespace", "user"):
        raise UserError(f"{workload.name}: --queue-by names {queue_by!r}, but manifests have namespace, user")
    for at, job in enumerate(workload.jobs):
        pods = [pod for pod, _ in job.members]
        users = (*(each.settings.user for each in reversed(job.shared)), *(pod.traits.settings.user for pod in pods))
        queue = queue_of(pods[0].namespace if kind == "namespace" else next(filter(None, users), ""), kind)
        workload.jobs[at] = with_settings(replace(job, queue=queue), queue=queue, queue_hint=None)
    for at, each in enumerate(workload.skipped):
        namespace = each.queue and kind == "namespace" and each.name.partition("/")[0]
        workload.skipped[at] = replace(each, queue=queue_of(namespace, kind) if namespace else None)


def add_queues(workload: Workload, as_in_cluster: bool, are_derived: bool) -> None:
    """Where no manifest describes a queue, each that the jobs name has weight 1 and no quota."""
    described = {fact.name for fact in workload.facts if isinstance(fact, GangQueue)}
    missing = sorted({job.queue for job in workload.jobs} - described - {DEFAULT_QUEUE})
    if missing and as_in_cluster:
        workload.notes.append(f"Queues that the cluster lacks, whose gangs wait: {', '.join(missing[:5])[:200]}.")
        return
    if missing and described and not are_derived:
        nearest = difflib.get_close_matches(missing[0], described, n=1)
        cure = f"did you mean {nearest[0]!r}?" if nearest else "add its manifest"
        raise UserError(f"{workload.name}: no GangQueue is named {missing[0][:64]!r}; {cure}")
    if len(missing) > MOST_QUEUES:
        raise UserError(f"{workload.name}: its jobs name more than the limit of {MOST_QUEUES:,} queues")
    workload.facts += [GangQueue(name) for name in missing]
    if missing:
        some = ", ".join(missing[:5])[:200] + ", ..." * (len(missing) > 5)
        workload.notes.append(f"Queues with no manifest, which get weight 1 and no quota: {len(missing):,} ({some}).")


def house(workload: Workload, queues: Iterable[str], cut: Container[str]) -> dict[str, tuple[str, str]]:
    """For each queue that a log names, the queue and the namespace of its jobs.

    A log knows no namespaces. Its jobs are in `default`, or else in one that is added for their queue. A name that
    is `cut` stands for the one GangQueue that begins with it.
    """
    view = workload.view_of(GangQueue, Namespace)
    found, added = {}, {}
    for named in sorted(queues):
        queue = view.home("default") if named == DEFAULT_QUEUE else named
        if named in cut and len(whole := [name for name in view.queues if name.startswith(named)]) == 1:
            queue = whole[0]
        if queue in view.queues and not view.admits(queue, "default"):
            added[queue] = Namespace(f"jobs-of-{queue}", _admitted_labels(view, queue), queue)
        found[named] = queue, added[queue].name if queue in added else "default"
    workload.facts += added.values()
    return found


def _admitted_labels(view: EngineView, queue: str) -> dict[str, str]:
    """Labels that the selectors of the queue and of all above it match, if there are such."""
    by_key: defaultdict[str, list[Requirement]] = defaultdict(list)
    for name in view.queues[queue].path:
        for requirement in view.queues[name].spec.namespace_selector:
            by_key[requirement.key].append(requirement)
    labels = {}
    for key, requirements in by_key.items():
        named = [value for each in requirements for value in each.values]
        unnamed = "x" + max(named, key=len, default="")
        fitting = (value for value in (None, *named, unnamed) if all(each.accepts(value) for each in requirements))
        if (value := next(fitting, None)) is not None:
            labels[key] = value
    return labels
