"""A pod of ours that a plan waits for gets no more time to leave than its queue allows."""

from collections.abc import Iterable
from math import inf

from gangsched.engine.gangs.expected_ends import grace_of, max_grace, update_pod_end
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.state import State
from gangsched.model.commands import ShortenGrace

_CLOCK_SKEW = 2


def gone_by(state: State, assigned: AssignedPod) -> float:
    """When a leaving pod will have left, if a plan waits for it from now on."""
    return min(assigned.ends, state.now + max_grace(state, assigned)) if assigned.pod.deleted else assigned.ends


def gone_at_the_latest(state: State, assigned: AssignedPod) -> float:
    """This allows for a disruption budget that refuses the eviction until it is overridden."""
    if assigned.pod.deleted or assigned.force_at == inf:
        return assigned.ends
    return max(assigned.ends, assigned.force_at + grace_of(state, assigned))


def shorten(state: State, uids: Iterable[str]) -> None:
    """Cut the grace periods that are too long. An eviction does so itself, but a suspension or a deletion does not."""
    by_seconds: dict[float, list[AssignedPod]] = {}
    for assigned in filter(None, map(state.assigned.get, uids)):
        if assigned.pod.deleted and assigned.ends > gone_by(state, assigned) + _CLOCK_SKEW and not assigned.cut_to:
            by_seconds.setdefault(max_grace(state, assigned), []).append(assigned)
    for seconds, some in by_seconds.items():
        state.commands.append(ShortenGrace(tuple(each.pod for each in some), seconds))
        for assigned in some:
            state.assigned.set_departure(assigned, cut_to=state.now + seconds)
            update_pod_end(state, assigned, assigned.evicting)
