"""Remedies for a gang that its queue holds back."""

from bisect import bisect_left
from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.core import quota
from gangsched.core.accounts import unavailable
from gangsched.core.demand import Demand
from gangsched.core.reporting import told_wait
from gangsched.core.room import in_the_way
from gangsched.inquiry.answers import Change
from gangsched.inquiry.remedies.editing import with_settings
from gangsched.inquiry.trials import Case, Edit, Trial
from gangsched.model.quantities import Tally, format_quantity, total
from gangsched.model.queues import GangQueue
from gangsched.model.reasons import Reason

_MOST_QUEUES_TRIED = 3


def create_queue(case: Case) -> Iterator[Trial]:
    name = case.gang.spec.queue
    if _told(case) is Reason.QUEUE_UNAVAILABLE and name not in case.state.queues.by_name:
        change = Change(kind="CreateQueue", text=f"create the GangQueue {name}", names=[name])
        yield case.attempt(Edit(change, [GangQueue(name)], unblocks=True))


def raise_limits(case: Case) -> Iterator[Trial]:
    """By what the gang lacks, or else by that and the needs of ever more gangs ahead, which would take it first."""
    state, gang, demand = case.state, case.gang, case.demand
    if not demand or not (caps := quota.limits(state, gang, demand, in_the_way(state, gang), spare=True)):
        return
    ahead = [each for each in case.ahead if each.key not in state.ledger.reservations]

    def lacks(cap: quota.Cap, gangs: int) -> int:
        inside = (each for each in ahead[:gangs] if cap.queue in state.queues.path(each.spec.queue))
        demands = (each.demand for each in (gang, *inside) if isinstance(each.demand, Demand))
        return sum(_first_choice(each).get(cap.resource, 0) for each in demands) - cap.left

    def edit_of(step: int) -> Edit:
        raised: dict[str, Tally] = {}
        for cap in caps:
            if (lack := lacks(cap, first + step - 1)) > 0:
                raised.setdefault(cap.queue.name, {})[cap.resource] = cap.most + lack
        limits = {name: {r: format_quantity(r, most) for r, most in each.items()} for name, each in raised.items()}
        parts = (f"queue {name} to {', '.join(f'{v} {r}' for r, v in each.items())}" for name, each in limits.items())
        change = Change(kind="RaiseLimit", text=f"raise the limit of {' and of '.join(parts)}", limits=limits)
        specs = (state.queues.specs[name] for name in raised)
        put = [replace(spec, limit=tuple(sorted((dict(spec.limit) | raised[spec.name]).items()))) for spec in specs]
        return Edit(change, put, unblocks=True)

    first = bisect_left(range(len(ahead) + 1), True, key=lambda gangs: any(lacks(cap, gangs) > 0 for cap in caps))
    if first <= len(ahead):
        yield case.least(len(ahead) - first + 1, edit_of)


def change_queue(case: Case) -> Iterator[Trial]:
    state, gang = case.state, case.gang
    if gang.placed or _told(case) not in (Reason.QUEUE_UNAVAILABLE, Reason.QUOTA_EXCEEDED):
        return
    needs = _first_choice(case.demand) if case.demand else {}
    others = [
        queue.name
        for queue in state.queues.by_name.values()
        if queue.name != gang.spec.queue
        and not queue.children
        and not unavailable(state, queue.name, gang.key.namespace)
        and all(up.used.get(r, 0) + needs.get(r, 0) <= most for up in queue.path for r, most in up.spec.limit)
    ]
    # A queue that selects the namespace was meant for it.
    others.sort(key=lambda name: not state.queues.by_name[name].spec.namespace_selector)
    for name in others[:_MOST_QUEUES_TRIED]:
        change = Change(kind="ChangeQueue", text=f"submit to queue {name}", names=[name])
        yield (trial := case.attempt(Edit(change, with_settings(case, queue=name), unblocks=not case.demand)))
        if trial.starts or not case.allowance.lasts:
            return


def _told(case: Case) -> Reason | None:
    return wait.reason if (wait := told_wait(case.gang)) else None


def _first_choice(demand: Demand) -> Tally:
    chosen = zip(demand.kinds, [1] * len(demand.kinds) if demand.partial else demand.first_choice, strict=True)
    return total([demand.rest, *([(r, amount * count) for r, amount in kind.shape.requests] for kind, count in chosen)])
