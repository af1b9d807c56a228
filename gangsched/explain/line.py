"""The line of waiting gangs: the position of each, and who is ahead of whom."""

from collections.abc import Iterable

from gangsched.explain.dry_run import DryRun
from gangsched.model.groups import GangKey
from gangsched.model.views import EngineView, GangView


def positions(dry_run: DryRun) -> dict[GangKey, int]:
    """The gangs that start now come first. The others follow in the order in which they will start."""
    order = (*dry_run.started, *dry_run.engine.view().line(without=dry_run.started))
    return {key: position for position, key in enumerate(order, 1)}


def ahead_of(view: EngineView, gang: GangView, line: Iterable[GangKey]) -> list[GangView]:
    """The gangs that compete for its nodes or its quota: first those with a reservation, then those before it."""
    if gang.key not in view.requests:
        return []
    eligible, limited = view.eligible_nodes(gang.key), queues_sharing_a_limit(view, gang)

    def shares_quota(other: GangKey) -> bool:
        return bool(limited) and view.gangs[other].settings.queue in limited

    ahead = [
        other
        for other in view.reservers_in_the_way(gang.key)
        if shares_quota(other) or not eligible.isdisjoint(view.reservations[other].amounts)
    ]
    for other in line:
        if other == gang.key:
            break
        if other in view.requests and (view.share_nodes(gang.key, other) or shares_quota(other)):
            ahead.append(other)
    return [view.gangs[other] for other in dict.fromkeys(ahead)]


def queues_sharing_a_limit(view: EngineView, gang: GangView) -> set[str]:
    """The queues whose gangs count against a limit that this gang counts against too. The gang's queue must exist."""
    limited = {name for name in view.queues[gang.settings.queue].path if view.queues[name].spec.limit}
    return {name for name, queue in view.queues.items() if not limited.isdisjoint(queue.path)}
