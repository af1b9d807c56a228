"""Suggestions for a gang that its queue holds back: create the queue, raise its limit, or use another."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.line import queues_sharing_a_limit
from gangsched.explain.suggestions.edits import with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.flavors import flavor_in, plain
from gangsched.model.quantities import Tally, add, describe_amount, format_quantity, total
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.model.reasons import Reason
from gangsched.model.views import QueueView, QuotaLeft

_MOST_QUEUES_TRIED = 3


class _Need(NamedTuple):
    """The quota that one gang would take."""

    queue: str
    amounts: Tally


def create_queue(case: Case) -> Iterator[Trial]:
    name = case.gang.settings.queue
    if case.gang.reported_reason is Reason.QUEUE_UNAVAILABLE and name not in case.view.queues:
        change = Change(kind="CreateQueue", text=f"create the GangQueue {name}", names=[name])
        yield case.try_edit(Edit(change, [GangQueue(name)], unblocks=True))


def raise_limits(case: Case) -> Iterator[Trial]:
    """First the limits on plain resources alone, and then with those on each flavor that the gang could use."""
    if not case.request or not (
        quotas := [each for each in case.view.quota_left(case.gang.key) if not each.is_per_user]
    ):
        return
    needs = [_Need(case.gang.settings.queue, dict(case.request.first_choice)), *_needs_of_rivals(case)]
    limited = {flavor_in(each.resource) for each in quotas}
    usable = (name for each in case.view.flavor_waits(case.gang.key) for name in each.flavors) if any(limited) else ()
    for flavor in (None, *dict.fromkeys(name for name in usable if name in limited)):
        for trial in _raise(case, [each for each in quotas if flavor_in(each.resource) in (None, flavor)], needs):
            yield trial
            if trial.starts:
                return


def _raise(case: Case, quotas: list[QuotaLeft], needs: list[_Need]) -> Iterator[Trial]:
    """Raise the limits by what the gang lacks. If other gangs would take that first, add their needs one by one."""
    view, gang = case.view, case.gang
    all_rivals = len(needs) - 1

    def shortfall(quota: QuotaLeft, rivals: int) -> int:
        """How much the limit lacks for the gang and so many of its rivals."""
        charged = (need for need in needs[: rivals + 1] if quota.queue in view.queues[need.queue].path)
        return sum(need.amounts.get(plain(quota.resource), 0) for need in charged) - quota.left

    def edit_of(rivals: int) -> Edit:
        raised: dict[str, Tally] = {}
        for quota in quotas:
            if (lack := shortfall(quota, rivals)) > 0:
                raised.setdefault(quota.queue, {})[quota.resource] = quota.limit + lack
        return _with_limits(case, raised)

    def suffices(trial: Trial) -> bool:
        if trial.starts:
            return True
        after = trial.after.engine.view().gangs.get(gang.key)
        return not after or after.reported_reason is not Reason.QUOTA_EXCEEDED

    # This is the smallest number of rivals with which some limit is too low.
    fewest = bisect_left(range(len(needs)), True, key=lambda rivals: any(shortfall(q, rivals) > 0 for q in quotas))
    if fewest > all_rivals or (fewest > len(case.ahead) and gang.reported_reason is not Reason.QUOTA_EXCEEDED):
        return
    best = case.try_edit(edit_of(fewest))
    if not suffices(best) and all_rivals > fewest and suffices(best := case.try_edit(edit_of(all_rivals))):
        best = case.bisect(fewest, all_rivals, best, edit_of, suffices)
    yield best
    # If a later step adds nodes, more rivals can start and use up the quota again. So also offer enough for all.
    if not best.starts and case.budget.allows_optional() and (ample := edit_of(all_rivals)).change != best.edit.change:
        yield case.try_edit(ample)


def raise_limit_per_user(case: Case) -> Iterator[Trial]:
    """Raise it by what the gang lacks. If its user's other gangs would take that first, try larger steps."""
    if not case.request or case.gang.reported_reason is not Reason.QUOTA_EXCEEDED:
        return
    needs, queue = dict(case.request.first_choice), case.view.queues[case.gang.settings.queue]
    quotas = (each for each in case.view.quota_left(case.gang.key) if each.is_per_user)
    if not (short := [(each, need) for each in quotas if (need := needs.get(plain(each.resource), 0)) > each.left]):
        return

    def edit_of(rivals: int) -> Edit:
        raised = {each.resource: each.limit - each.left + need * (1 + rivals) for each, need in short}
        shown = {name: format_quantity(name, most) for name, most in raised.items()}
        text = f"raise the limitPerUser of queue {queue.spec.name} to {', '.join(f'{v} {r}' for r, v in shown.items())}"
        spec = replace(queue.spec, limit_per_user=tuple(sorted((dict(queue.limit_per_user) | raised).items())))
        return Edit(Change(kind="RaiseLimitPerUser", text=text, limits={spec.name: shown}), [spec], unblocks=True)

    for rivals in (0, 1, 3, 7, 15):
        trial = case.try_edit(edit_of(rivals))
        after = trial.after.engine.view().gangs.get(case.gang.key)
        if (
            trial.starts
            or not after
            or after.reported_reason is not Reason.QUOTA_EXCEEDED
            or not case.budget.allows_optional()
        ):
            break
    yield trial


def change_queue(case: Case) -> Iterator[Trial]:
    view, gang = case.view, case.gang
    if gang.placed or gang.reported_reason not in (Reason.QUEUE_UNAVAILABLE, Reason.QUOTA_EXCEEDED):
        return
    needs = dict(case.request.first_choice) if case.request else {}
    parents = {name for queue in view.queues.values() for name in queue.path[:-1]}
    others = [
        name
        for name, queue in view.queues.items()
        if name != gang.settings.queue
        and name not in parents
        and (name != DEFAULT_QUEUE or view.home(gang.key.namespace) == name)
        and view.admits(name, gang.key.namespace)
        and all(_has_quota_for(view.queues[each], needs) for each in queue.path)
    ]
    # A queue that selects the gang's namespace was meant for it, and so is tried first.
    others.sort(key=lambda name: not view.queues[name].spec.namespace_selector)
    for name in others[:_MOST_QUEUES_TRIED]:
        change = Change(kind="ChangeQueue", text=f"submit to queue {name}", names=[name])
        trial = case.try_edit(Edit(change, with_settings(case, queue=name), unblocks=not case.request))
        yield trial
        if trial.starts or not case.budget.allows_optional():
            return


def _with_limits(case: Case, raised: dict[str, Tally]) -> Edit:
    """`raised` has the new limits by queue."""
    limits = {name: {r: format_quantity(r, most) for r, most in each.items()} for name, each in raised.items()}
    parts = (f"queue {name} to {', '.join(starmap(describe_amount, each.items()))}" for name, each in raised.items())
    change = Change(kind="RaiseLimit", text=f"raise the limit of {' and of '.join(parts)}", limits=limits)
    specs = (case.view.queues[name].spec for name in raised)
    put = [replace(spec, limit=tuple(sorted((dict(spec.limit) | raised[spec.name]).items()))) for spec in specs]
    return Edit(change, put, unblocks=True)


def _needs_of_rivals(case: Case) -> Iterator[_Need]:
    """First come the gangs ahead, then all other waiting pods under the same limits.

    The latter count too, because any of them that has room passes the gang while the gang has none.
    """
    view = case.view
    ahead = [each.key for each in case.ahead if each.key in view.requests and each.key not in view.reservations]
    counted = {key: view.requests[key].first_choice for key in ahead}
    for key, amounts in counted.items():
        yield _Need(view.gangs[key].settings.queue, dict(amounts))
    limited = queues_sharing_a_limit(view, case.gang)
    for key in sorted(view.requests):
        if key != case.gang.key and (queue := view.gangs[key].settings.queue) in limited:
            request = view.requests[key]
            rest = total([request.extra, *(pod.shape.requests for pod in request.pods)])
            add(rest, counted.get(key, ()), -1)
            if any(rest.values()):
                yield _Need(queue, rest)


def _has_quota_for(queue: QueueView, needs: Tally) -> bool:
    used = dict(queue.used)
    return all(used.get(name, 0) + needs.get(name, 0) <= limit for name, limit in queue.spec.limit)
