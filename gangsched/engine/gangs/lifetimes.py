"""When pods are expected to end: from what was declared, never from a guess."""

from gangsched.engine.gangs.spec import deadline_of
from gangsched.engine.state.assigned_pods import NEVER, SOME_TIME, AssignedPod
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Timing
from gangsched.engine.state.state import State


def time_members(state: State, gang: Gang) -> None:
    """Tell the departures about a gang's placed members, if they or their run time have changed."""
    spec = gang.spec
    timing = Timing(gang.pods.placings, spec.runtime, spec.declared, spec.orphaned, gang.run.started)
    if timing == gang.timing:
        return
    # That our own start adds pods which will end is news to nobody who waits.
    is_news = gang.timing.placings == timing.placings or not gang.attempt
    gang.timing = timing
    declared = gang.run.started + spec.declared if spec.declared else None
    for uid in gang.placed:
        tenant = state.assigned[uid]
        if is_news:
            state.changes.note_new_end(tenant.node, tenant.queues)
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
    state.changes.note_new_end(tenant.node, tenant.queues)


def _ends(state: State, tenant: AssignedPod, declared: float | None, may_end: bool) -> float:
    traits = tenant.pod.traits
    if deadline := deadline_of(state, traits):
        return min(tenant.since + deadline, declared or SOME_TIME)
    return declared or (SOME_TIME if traits.finite and may_end else NEVER)
