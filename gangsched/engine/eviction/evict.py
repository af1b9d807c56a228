"""Takes members off their nodes, whatever the cause: preemption, reclaim, an overrun or a rollback."""

from gangsched.engine.eviction import suspension
from gangsched.engine.gangs import age
from gangsched.engine.gangs.expected_ends import update_pod_end
from gangsched.engine.gangs.membership import put_pod, refile
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Evicted
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason, EvictPods
from gangsched.model.pods import Pod

_TIME_TO_RETURN = 660
"""How long a gang keeps its age after we evict its members: a Job's longest back-off, plus a minute."""


def evict(
    state: State, gang: Gang, pods: list[Pod], cause: str, reason: EvictionReason, going: frozenset[str] = frozenset()
) -> str:
    """Order the eviction of these pods, and return a description of it for an event.

    The pods stop being members at once, but stay charged until they are gone. `going` has the UIDs of all pods that are
    evicted together, since several gangs may make up one Job.
    """
    pods = [gang.placed[pod.uid] for pod in pods]
    job = suspension.whole_job(state, gang, going) if len(pods) == len(gang.placed) else None
    gang.history.evicted = gang.history.evicted._replace(
        representative=min(pods, key=lambda pod: (pod.created, pod.name))
    )
    for pod in pods:
        update_pod_end(state, state.assigned[pod.uid], evicting=True)
        refile(state, gang, pod, Standing.LEAVING)
    if not gang.placed:
        age.keep_until(gang, state.now + gang.spec.grace + _TIME_TO_RETURN)
    state.commands.append(EvictPods(gang.key, tuple(pods), cause, job, reason))
    if job:
        return f"Job {job.name} is suspended until its pods are gone, and then waits again"
    return f"evicting {len(pods)} of its pods, which may fail their workload"


def preempt(state: State, victims: tuple[Victim, ...]) -> None:
    going = frozenset(pod.uid for victim in victims for pod in victim.pods)
    for victim in victims:
        gang = state.gangs[victim.gang]
        preempted = f"{victim.cause}; {evict(state, gang, victim.pods, victim.cause, victim.reason, going)}"
        overran = gang.history.evicted.overran or victim.reason is EvictionReason.OVERRUN
        gang.history.evicted = gang.history.evicted._replace(preempted=preempted, overran=overran)
        gang.events.add("Preempted", preempted, warning=True)


def undo(state: State, gang: Gang, uids: list[str]) -> None:
    """Make these pods members again. None of them may have begun to terminate."""
    gang.history.evicted = gang.history.evicted._replace(preempted=None)
    age.keep_until(gang, 0)
    for assigned in (state.assigned[uid] for uid in uids):
        update_pod_end(state, assigned, evicting=False)
        put_pod(state, assigned.pod)


def is_wanted(state: State, command: EvictPods) -> bool:
    pods = (state.assigned.get(pod.uid) for pod in command.pods)
    return any(each and each.evicting and not each.pod.deleted for each in pods)


def restore_preemption(state: State, gang: Gang, preempted: str) -> None:
    """Restore the record of a preemption from the PodGroup's status."""
    gang.history.evicted = gang.history.evicted._replace(preempted=preempted)
    age.keep_until(gang, state.now + _TIME_TO_RETURN)


def note_start(gang: Gang) -> None:
    gang.history.evicted = Evicted(overran=gang.history.evicted.overran)
