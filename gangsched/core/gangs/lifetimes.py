"""When pods are expected to end: from what was declared, never from a guess."""

from gangsched.core.gangs.spec import deadline_of
from gangsched.core.records.assigned import NEVER, SOME_TIME, AssignedPod
from gangsched.core.records.changes import Change
from gangsched.core.records.gang import Gang
from gangsched.core.records.state import State


def time_members(state: State, gang: Gang) -> None:
    """Tell the departures about a gang's placed members, if they or their run time have changed."""
    spec = gang.spec
    timing = (spec.runtime, spec.declared, spec.orphaned, gang.started)
    if timing == gang.timing:
        return
    is_news = gang.timing is not None or not gang.attempt
    if gang.placed and is_news:
        state.ledger.changes.add(Change.DEPARTURES)
    gang.timing = timing
    declared = gang.started + spec.declared if spec.declared else None
    for uid in gang.placed:
        tenant = state.assigned[uid]
        if is_news:
            state.ledger.departed.add((tenant.node, tenant.queues))
        # Pods that outlive their PodGroup, such as a finished job's parameter servers, are left over for good.
        if (ends := _ends(state, tenant, declared, may_end=not spec.orphaned)) != tenant.ends:
            state.assigned.set_end(tenant, ends, tenant.evicting)


def time_tenant(state: State, tenant: AssignedPod, evicting: bool) -> None:
    """For a pod by itself: one that has no gang, or has begun to leave."""
    pod, runtime = tenant.pod, tenant.pod.traits.settings.runtime
    if pod.deleted or evicting:
        ends = pod.deleted or state.now + pod.traits.grace
    else:
        ends = _ends(state, tenant, tenant.since + runtime if runtime else None, may_end=True)
    state.assigned.set_end(tenant, ends, evicting)
    state.ledger.changes.add(Change.DEPARTURES)
    state.ledger.departed.add((tenant.node, tenant.queues))


def expected_end(state: State, gang: Gang) -> float | None:
    """When members that start now will be gone, grace period included. None unless that can be relied on."""
    spec = gang.spec
    if not spec.runtime or gang.overran:
        return None
    ends = (gang.started if gang.placed and spec.declared else state.now) + spec.runtime
    return ends + spec.grace if ends > state.now else None


def _ends(state: State, tenant: AssignedPod, declared: float | None, may_end: bool) -> float:
    traits = tenant.pod.traits
    if deadline := deadline_of(state, traits):
        return min(tenant.since + deadline, declared or SOME_TIME)
    return declared or (SOME_TIME if traits.finite and may_end else NEVER)
