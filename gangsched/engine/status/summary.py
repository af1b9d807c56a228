"""The engine's state in a few totals."""

from collections import defaultdict

from gangsched.engine.state.state import State
from gangsched.engine.status.gang_report import reported_wait
from gangsched.engine.status.queue_reports import shown_use
from gangsched.model.flavors import plain
from gangsched.model.reasons import Purpose
from gangsched.model.reports import Summary
from gangsched.model.usage import in_whole_units


def summarize(state: State) -> Summary:
    summary = Summary(defaultdict(int), defaultdict(int), defaultdict(int), defaultdict(int), defaultdict(int))
    for gang in state.gangs.values():
        # Users can name any queue, and those that do not exist must not each get a series.
        queue = gang.spec.queue if gang.spec.queue in state.queues.by_name else ""
        if gang.spec.ours and gang.placed:
            summary.running[queue,] += 1
        if gang.pods.traits and (wait := reported_wait(gang)) and gang.missing()[0]:
            summary.waiting[queue, wait.reason.value] += 1
    if state.bookings:
        summary.reservations[Purpose.BOOKING.value,] = len(state.bookings)
    offered = state.ledger.resources()
    for reservation in state.reservations:
        summary.reservations[reservation.purpose.value,] += 1
        for name, amount in reservation.total.items():
            if name in offered:
                summary.reserved[reservation.purpose.value, name] += in_whole_units(name, amount)
    for (queue, flavor), seconds in state.meter.totals().items():
        for name, amount in seconds.items() if queue in state.queues.by_name else ():
            if name in offered:
                summary.used_seconds[queue, name, flavor] = in_whole_units(name, amount)
    _add_queues(state, summary)
    return summary


def _add_queues(state: State, summary: Summary) -> None:
    for queue in (state.queues.by_name[name] for name in state.queues.specs):
        named = dict.fromkeys((*queue.guaranteed, *dict(queue.spec.limit)), 0)
        for gauge, amounts in (
            (summary.used, (named | shown_use(queue)).items()),
            (summary.guaranteed, queue.guaranteed.items()),
            (summary.limit, queue.spec.limit),
        ):
            gauge.update({(queue.name, name): in_whole_units(plain(name), amount) for name, amount in amounts})
