"""Builds the status of each queue."""

from collections import Counter
from difflib import get_close_matches

from gangsched.engine.quota import flavor_rights
from gangsched.engine.state.queues import Queue, QueueCondition
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally, freeze
from gangsched.model.queues import QueueReport
from gangsched.model.text import listed

_READY = QueueCondition("Ready", "gangs can start")


def report_queues(state: State) -> dict[str, QueueReport]:
    """A report for each queue that has a GangQueue object, by name."""
    counts = Counter(
        (gang.spec.queue, bool(gang.placed))
        for gang in state.gangs.values()
        if gang.spec.ours and (gang.placed or gang.waiting)
    )
    below: Counter[tuple[Queue, bool]] = Counter()
    for (name, runs), count in counts.items():
        for queue in state.queues.path(name):
            below[queue, runs] += count
    reports, offered = {}, [name for name in state.ledger.resources() if state.ledger.allocatable(name).any()]
    nodes, flavored = state.ledger.nodes, state.queues.flavored.intersection(offered)
    for flavor in nodes.flavors().values if flavored else ():
        offered += [
            f"{name}:{flavor}"
            for name in sorted(flavored)
            if state.ledger.allocatable(name)[nodes.of_flavor(flavor)].any()
        ]
    for name in state.queues.specs:
        queue = state.queues.by_name[name]
        condition = queue.error or _held(queue) or queue.warning or _not_offered(queue, offered) or _READY
        used = shown_use(queue)
        bounds = flavor_rights.bounds(state, queue)
        borrowed = {r: amount - bounds.get(r, 0) for r, amount in used.items() if r in (bounds or used)}
        reports[name] = QueueReport(
            queue.spec,
            not (queue.error or queue.stopped_by),
            *condition,
            freeze(used),
            freeze(borrowed),
            below[queue, True],
            below[queue, False],
        )
    return reports


def shown_use(queue: Queue) -> Tally:
    return {resource: amount for resource, amount in queue.used.items() if _is_shown(queue, resource)}


def _held(queue: Queue) -> QueueCondition | None:
    if not (stopped := queue.stopped_by):
        return None
    who = "it" if stopped is queue else f"queue {stopped.name} above it"
    return QueueCondition("Held", f"no gang starts, since {who} has the stopPolicy {stopped.spec.stop_policy}")


def _not_offered(queue: Queue, offered: list[str]) -> QueueCondition | None:
    """A warning if the queue names resources that no node has, which may be typos. Without nodes nothing is known."""
    named = *queue.spec.guaranteed, *queue.spec.limit, *(queue.spec.limit_per_user or ())
    unknown = sorted({name for name, _ in named}.difference(offered))
    if not (unknown and offered):
        return None
    guess = "".join(f"; did you mean {name}?" for name in get_close_matches(unknown[0], offered, n=1, cutoff=0.85))
    return QueueCondition("ResourceNotOffered", f"gangs can start, but no node offers {listed(unknown)}{guess}")


def _is_shown(queue: Queue, resource: str) -> bool:
    is_of_interest = resource != "pods" and not resource.endswith(":")
    return is_of_interest or resource in queue.guaranteed or resource in dict(queue.spec.limit)
