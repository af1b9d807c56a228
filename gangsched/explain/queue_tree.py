"""The tree of queues, with what each uses against its guarantee and its limit."""

from collections.abc import Iterable

from gangsched.explain.answers import QueueEntry, ResourceUse
from gangsched.model.quantities import format_quantity, is_device
from gangsched.model.queues import QueueReport
from gangsched.model.views import QueueView


def queue_entries(queues: Iterable[QueueView], reports: Iterable[QueueReport]) -> list[QueueEntry]:
    """Each queue is followed by those below it. A queue that has no report is left out."""
    report_of = {report.queue.name: report for report in reports}
    top_down = sorted(queues, key=lambda queue: queue.path)
    return [_entry(queue, report_of[queue.spec.name]) for queue in top_down if queue.spec.name in report_of]


def _entry(queue: QueueView, report: QueueReport) -> QueueEntry:
    used, guaranteed, limit = dict(report.used), dict(queue.spec.guaranteed), dict(queue.spec.limit)
    borrowed = dict(report.borrowed)
    return QueueEntry(
        name=queue.spec.name,
        parent=queue.spec.parent,
        depth=len(queue.path) - 1,
        weight=queue.spec.weight,
        usable=report.usable,
        reason=report.reason,
        message=report.message,
        running=report.running,
        waiting=report.waiting,
        resources=[
            ResourceUse(
                resource=name,
                used=format_quantity(name, used.get(name, 0)),
                guaranteed=format_quantity(name, guaranteed[name]) if name in guaranteed else None,
                limit=format_quantity(name, limit[name]) if name in limit else None,
                borrowed=format_quantity(name, borrowed[name]) if name in borrowed else None,
            )
            for name in sorted(used | guaranteed | limit, key=lambda name: (not is_device(name), name))
        ],
    )
