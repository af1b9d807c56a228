"""Takes members off their nodes, whatever the cause: preemption, reclaim, an overrun or a rollback."""

from collections.abc import Iterable, Sequence

from gangsched.engine.eviction import harm, suspension
from gangsched.engine.gangs import age, past_runs
from gangsched.engine.gangs.expected_ends import max_grace, update_pod_end
from gangsched.engine.gangs.membership import put_pod, refile
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Evicted
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason, EvictPods, SuspendWorkload
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.text import listed
from gangsched.model.workloads import Workload, WorkloadKey

_TIME_TO_RETURN = 660
"""How long a gang keeps its age after we evict its members: a Job's longest back-off, plus a minute."""
_EVENTS = {EvictionReason.MAX_RUNTIME: "MaxRuntimeExceeded", EvictionReason.DRAIN: "Drained"}


def evict(state: State, victims: Sequence[Victim]) -> list[str]:
    """Order all these pods to go in one step, and return for each victim how they go, for an event.

    The pods stop being members at once, but stay charged until they are gone. A workload that loses all its members is
    suspended where that is possible, even if they are in several gangs.
    """
    going = {pod.uid: state.gangs[victim.gang].placed[pod.uid] for victim in victims for pod in victim.pods}
    whole = {each.gang for each in victims if len(each.pods) == len(state.gangs[each.gang].placed)}
    tops = {uid: state.workloads.top(pod.namespace, pod.traits) for uid, pod in going.items()}
    by_workload: dict[WorkloadKey, list[Pod]] = {}
    for uid, top in tops.items():
        if top:
            by_workload.setdefault(top.key, []).append(going[uid])
    suspended = {key: pods for key, pods in by_workload.items() if _goes_by_suspension(state, key, pods, whole)}

    descriptions, unordered = [], dict(suspended)
    for victim in victims:
        gang, pods = state.gangs[victim.gang], [going[pod.uid] for pod in victim.pods]
        own = {top.key: top for pod in pods if (top := tops[pod.uid]) and top.key in suspended}
        for key in [key for key in own if key in unordered]:
            suspension.order(state, gang, own[key], unordered.pop(key), victim)
        evicted = [pod for pod in pods if not (top := tops[pod.uid]) or top.key not in own]
        if evicted:
            most = min(max_grace(state, state.assigned[pod.uid]) for pod in evicted)
            state.commands.append(
                EvictPods(gang.key, tuple(evicted), victim.cause, victim.reason, most, victim.force_at)
            )
        descriptions.append(_describe(state, list(own.values()), evicted, is_surplus=gang.key not in whole))
        _take_out(state, gang, pods, victim.force_at)
        past_runs.note_eviction(gang, victim)
        age.set_queued_since(gang, age.after_eviction(state, gang, victim.reason))
    return descriptions


def preempt(state: State, victims: tuple[Victim, ...]) -> None:
    for victim, how in zip(victims, evict(state, victims), strict=True):
        gang, preempted = state.gangs[victim.gang], f"{victim.cause}; {how}"
        overran = gang.history.evicted.overran or victim.reason is EvictionReason.OVERRUN
        gang.history.evicted = gang.history.evicted._replace(preempted=preempted, overran=overran)
        gang.events.add(_EVENTS.get(victim.reason, "Preempted"), preempted, warning=True)


def insist(state: State, uids: Iterable[str], since: float) -> None:
    """A reclaim or a stop has counted on these evictions from this time on, so no budget may hold them up for good."""
    by_gang: dict[Gang, list[AssignedPod]] = {}
    for uid in uids:
        by_gang.setdefault(state.gang_of[uid], []).append(state.assigned[uid])
    for gang, some in by_gang.items():
        most, cause = max_grace(state, some[0]), gang.history.evicted.preempted or "its room is being reclaimed"
        for assigned in some:
            state.assigned.set_departure(assigned, max(state.now, since + most))
            update_pod_end(state, assigned, evicting=True)
        pods, reason = tuple(each.pod for each in some), EvictionReason.RECLAIM
        state.commands.append(EvictPods(gang.key, pods, cause, reason, most, max(0, since + most), is_fallback=True))


def announce(state: State, victims: tuple[Victim, ...], when: str) -> None:
    for victim in victims:
        state.gangs[victim.gang].events.add("PreemptionPending", f"it will be {victim.cause}, {when}", warning=True)
        state.unreported[victim.gang] = None


def undo(state: State, gang: Gang, uids: list[str]) -> None:
    """Make these pods members again. None of them may have begun to terminate."""
    gang.history.evicted = gang.history.evicted._replace(preempted=None)
    age.keep_until(gang, 0)
    for assigned in (state.assigned[uid] for uid in uids):
        state.assigned.set_departure(assigned)
        update_pod_end(state, assigned, evicting=False)
        put_pod(state, assigned.pod)


def is_wanted(state: State, command: EvictPods | SuspendWorkload) -> bool:
    pods = (state.assigned.get(pod.uid) for pod in command.pods)
    return any(each and each.evicting and not each.pod.deleted for each in pods)


def restore_overrun(gang: Gang) -> None:
    gang.history.evicted = gang.history.evicted._replace(overran=True)


def restore_preemption(state: State, gang: Gang, preempted: str) -> None:
    """Restore the record of a preemption from the PodGroup's status."""
    gang.history.evicted = gang.history.evicted._replace(preempted=preempted)
    age.keep_until(gang, state.now + _TIME_TO_RETURN)


def note_start(gang: Gang) -> None:
    gang.history.evicted = Evicted(overran=gang.history.evicted.overran)


def _goes_by_suspension(state: State, key: WorkloadKey, going: list[Pod], whole: set[GangKey]) -> bool:
    """A suspension takes all the workload's pods, so each must be in a gang that goes whole, or be gone already.

    That does not matter where evicting these pods would fail the workload, since the others would then end too.
    """
    top = state.workloads.by_key[key]
    if top.marked and top.suspended:
        return True
    gangs = ((uid, state.gang_of[uid]) for uid in state.workloads.pods_under(key))
    is_fatal = not top.survives_eviction and any(state.gang_of[pod.uid].is_essential(pod) for pod in going)
    return harm.suspends(state, top) and (
        is_fatal or all(gang.key in whole or gang.pods.standing[uid] >= Standing.LEAVING for uid, gang in gangs)
    )


def _take_out(state: State, gang: Gang, pods: list[Pod], force_at: float) -> None:
    oldest = min(pods, key=lambda pod: (pod.created, pod.name))
    gang.history.evicted = gang.history.evicted._replace(representative=oldest)
    for pod in pods:
        state.assigned.set_departure(state.assigned[pod.uid], force_at)
        update_pod_end(state, state.assigned[pod.uid], evicting=True)
        refile(state, gang, pod, Standing.LEAVING)
    if not gang.placed:
        age.keep_until(gang, state.now + gang.spec.grace + _TIME_TO_RETURN)


def _describe(state: State, suspended: list[Workload], evicted: list[Pod], is_surplus: bool) -> str:
    parts = []
    if suspended:
        cost = "" if all(each.survives_suspension for each in suspended) else ", which costs it a retry"
        names = listed([str(each.key) for each in suspended])
        parts.append(f"{names} is suspended until its pods are gone, and then waits again{cost}")
    if evicted:
        harms = any(harm.eviction_harms(state, pod, is_surplus) for pod in evicted)
        parts.append(f"evicting {len(evicted)} of its pods{', which may fail their workload' * harms}")
    return "; ".join(parts)
