"""Works out when assigned pods are expected to end. It uses only declared run times and deadlines, never a guess."""

from math import inf

from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.workload_spec import deadline_at, deadline_of
from gangsched.engine.state.assigned_pods import NEVER, SOME_TIME, AssignedPod
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Timing
from gangsched.engine.state.state import State


def update_member_ends(state: State, gang: Gang) -> None:
    """Update the expected ends of a gang's placed members, if the members or their run time have changed."""
    spec = gang.spec
    longest = spec.declared or state.queues.times(spec.queue).max_runtime or None
    timing = Timing(gang.pods.placings, spec.runtime, longest, spec.orphaned, gang.run.started, spec.ends_by)
    if timing == gang.timing:
        return
    # The ends of pods that we have just started cannot help a waiting gang, so they requeue none.
    is_news = gang.timing.placings == timing.placings or not gang.attempt
    gang.timing = timing
    declared = gang.run.started + longest if longest else None
    usual = guesses.usual_runtime(state, gang)
    for uid in gang.placed:
        assigned = state.assigned[uid]
        state.assigned.set_usual(assigned, usual)
        if is_news:
            state.changes.note_new_end(assigned.node, assigned.queues)
        # Pods that outlive their PodGroup, such as a finished job's parameter servers, are not expected to end.
        if (ends := _ends(state, assigned, declared, may_end=not spec.orphaned)) != assigned.ends:
            state.assigned.set_end(assigned, ends, assigned.evicting)


def update_pod_end(state: State, assigned: AssignedPod, evicting: bool) -> None:
    """Update the expected end of one pod, without regard to a gang's run time."""
    pod, runtime = assigned.pod, assigned.pod.traits.settings.runtime
    if pod.deleted or evicting:
        ends = assigned.cut_to or pod.deleted or state.now + grace_of(state, assigned)
    else:
        ends = _ends(state, assigned, assigned.since + runtime if runtime else None, may_end=True)
    state.assigned.set_end(assigned, ends, evicting)
    state.changes.note_new_end(assigned.node, assigned.queues)


def max_grace(state: State, assigned: AssignedPod) -> float:
    return min((state.queues.times(name).max_grace for name in assigned.queues), default=inf)


def grace_of(state: State, assigned: AssignedPod) -> float:
    """How long the pod gets to leave if we evict it."""
    return min(assigned.pod.traits.grace, max_grace(state, assigned))


def _ends(state: State, assigned: AssignedPod, declared: float | None, may_end: bool) -> float:
    traits = assigned.pod.traits
    if deadline := deadline_of(state, assigned.pod.namespace, traits):
        return min(
            assigned.since + deadline,
            deadline_at(state, assigned.pod.namespace, traits) or SOME_TIME,
            declared or SOME_TIME,
        )
    return declared or (SOME_TIME if traits.finite and may_end else NEVER)
