"""Remedies for a gang that its queue holds back."""

from bisect import bisect_left
from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.core.gangs.accounts import unavailable
from gangsched.core.judging import quota
from gangsched.core.judging.room import in_the_way
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.telling.reporting import told_wait
from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.quantities import Tally, add, format_quantity, total
from gangsched.model.queues import GangQueue
from gangsched.model.reasons import Reason

_MOST_QUEUES_TRIED = 3


def create_queue(case: Case) -> Iterator[Trial]:
    name = case.gang.spec.queue
    if _told(case) is Reason.QUEUE_UNAVAILABLE and name not in case.state.queues.by_name:
        change = Change(kind="CreateQueue", text=f"create the GangQueue {name}", names=[name])
        yield case.attempt(Edit(change, [GangQueue(name)], unblocks=True))


def raise_limits(case: Case) -> Iterator[Trial]:
    """By what the gang lacks, or else by that and the needs of ever more gangs that could take it first."""
    state, gang, demand = case.state, case.gang, case.demand
    if not demand or not (caps := quota.limits(state, gang, demand, in_the_way(state, gang), spare=True)):
        return
    rivals = [(gang, _first_choice(demand)), *_rivals(case)]

    def lacks(cap: quota.Cap, gangs: int) -> int:
        inside = (needs for each, needs in rivals[: gangs + 1] if cap.queue in state.queues.path(each.spec.queue))
        return sum(needs.get(cap.resource, 0) for needs in inside) - cap.left

    def edit_of(gangs: int) -> Edit:
        raised: dict[str, Tally] = {}
        for cap in caps:
            if (lack := lacks(cap, gangs)) > 0:
                raised.setdefault(cap.queue.name, {})[cap.resource] = cap.most + lack
        limits = {name: {r: format_quantity(r, most) for r, most in each.items()} for name, each in raised.items()}
        parts = (f"queue {name} to {', '.join(f'{v} {r}' for r, v in each.items())}" for name, each in limits.items())
        change = Change(kind="RaiseLimit", text=f"raise the limit of {' and of '.join(parts)}", limits=limits)
        specs = (state.queues.specs[name] for name in raised)
        put = [replace(spec, limit=tuple(sorted((dict(spec.limit) | raised[spec.name]).items()))) for spec in specs]
        return Edit(change, put, unblocks=True)

    def suffices(trial: Trial) -> bool:
        after = trial.after.state.gangs.get(gang.key)
        return trial.starts or not (after and (wait := told_wait(after)) and wait.reason is Reason.QUOTA_EXCEEDED)

    fails = bisect_left(range(len(rivals)), True, key=lambda gangs: any(lacks(cap, gangs) > 0 for cap in caps))
    if fails == len(rivals) or (fails > len(case.ahead) and _told(case) is not Reason.QUOTA_EXCEEDED):
        return
    best, works = case.attempt(edit_of(fails)), len(rivals) - 1
    if not suffices(best) and works > fails and suffices(best := case.attempt(edit_of(works))):
        while works - fails > 1 and case.allowance.lasts:
            if suffices(trial := case.attempt(edit_of(middle := (fails + works) // 2))):
                works, best = middle, trial
            else:
                fails = middle
    yield best
    # Nodes that a later step adds can let more of the others start, and they would use the quota up again.
    if not best.starts and case.allowance.lasts and (ample := edit_of(len(rivals) - 1)).change != best.edit.change:
        yield case.attempt(ample)


def _rivals(case: Case) -> Iterator[tuple[Gang, Tally]]:
    """The gangs ahead, then all other pods that wait: while the gang has no room, any that has passes it."""
    state, counted = case.state, dict[Gang, Tally]()
    for each in case.ahead:
        if each.key not in state.ledger.reservations and isinstance(each.demand, Demand):
            counted[each] = _first_choice(each.demand)
    yield from counted.items()
    limited = {queue for queue in state.queues.path(case.gang.spec.queue) if queue.spec.limit}
    for each in sorted(state.gangs.values(), key=lambda each: each.key):
        if each is case.gang or not isinstance(each.demand, Demand):
            continue
        if not limited.isdisjoint(state.queues.path(each.spec.queue)):
            needs = total([each.demand.rest, *(pod.shape.requests for pod in each.demand.pods)])
            add(needs, counted.get(each, {}).items(), -1)
            if any(needs.values()):
                yield each, needs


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
