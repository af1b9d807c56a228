"""The tree of queues, with what each uses against its guarantee and its limit."""

from collections.abc import Iterable, Iterator

from gangsched.core.records.queues import Queue, Queues
from gangsched.explain.answers import QueueEntry, Use
from gangsched.model.quantities import format_quantity, is_device
from gangsched.model.queues import QueueReport


def queue_entries(queues: Queues, reports: Iterable[QueueReport]) -> list[QueueEntry]:
    """A queue that has no report is left out."""
    told = {report.queue.name: report for report in reports}
    return [_entry(queue, told[queue.name]) for queue in _top_down(queues.top) if queue.name in told]


def _top_down(queues: list[Queue]) -> Iterator[Queue]:
    for queue in queues:
        yield queue
        yield from _top_down(queue.children)


def _entry(queue: Queue, report: QueueReport) -> QueueEntry:
    used, guaranteed, limit = dict(report.used), queue.guaranteed, dict(queue.spec.limit)
    return QueueEntry(
        name=queue.name,
        parent=queue.spec.parent,
        depth=len(queue.path) - 1,
        weight=queue.spec.weight,
        usable=report.usable,
        reason=report.reason,
        message=report.message,
        running=report.running,
        waiting=report.waiting,
        resources=[
            Use(
                resource=name,
                used=format_quantity(name, used.get(name, 0)),
                guaranteed=format_quantity(name, guaranteed[name]) if name in guaranteed else None,
                limit=format_quantity(name, limit[name]) if name in limit else None,
            )
            for name in sorted(used | guaranteed | limit, key=lambda name: (not is_device(name), name))
        ],
    )
