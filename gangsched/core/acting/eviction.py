"""Takes members off their nodes.

Evicting its pods fails a Job with default settings for good. So a gang that is one whole Job goes by suspending that
Job, which is resumed once its pods are gone. The mark on the Job is the only record, so a crash loses nothing.
"""

from gangsched.core.gangs.lifetimes import time_tenant
from gangsched.core.gangs.membership import put_pod, refile
from gangsched.core.records.decisions import Preempt
from gangsched.core.records.gang import Gang, Standing
from gangsched.core.records.reservations import PLANNED
from gangsched.core.records.state import State
from gangsched.model.commands import Evict, Ground, Resume
from gangsched.model.context import Job
from gangsched.model.pods import Pod
from gangsched.model.reasons import Purpose

TIME_TO_RETURN = 660
"""How long a gang keeps its age for members that we evicted: a Job's longest back-off, and a minute."""
_TIME_TO_EVICT = 5
"""Until then some evictions may be on their way, and stopping the others would break the gang."""
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 3600


def evict(
    state: State, gang: Gang, pods: list[Pod], cause: str, ground: Ground, going: frozenset[str] = frozenset()
) -> str:
    """The pods stop being members at once, and stay charged until they are gone. Returns how they go, for an event.

    `going` has the UIDs of all pods in the same plan, which may make up one Job though they are several gangs.
    """
    pods = [gang.placed[pod.uid] for pod in pods]
    job = _whole_job(state, gang, going) if len(pods) == len(gang.placed) else None
    gang.evicted = min(pods, key=lambda pod: (pod.created, pod.name))
    for pod in pods:
        time_tenant(state, state.assigned[pod.uid], evicting=True)
        refile(state, gang, pod, Standing.LEAVING)
    if not gang.placed:
        gang.kept_until = state.now + gang.spec.grace + TIME_TO_RETURN
    state.commands.append(Evict(gang.key, tuple(pods), cause, job, ground))
    if job:
        return f"Job {job.name} is suspended until its pods are gone, and then waits again"
    return f"evicting {len(pods)} of its pods, which may fail their workload"


def recover(state: State, gang: Gang) -> None:
    """Take up a preemption that the last process had begun, on either side of it."""
    gang.was_preempting = gang.has_evicted = bool(gang.waiting) and gang.was_reserved_for(Purpose.VICTIMS)
    if state.suspended and gang.placed and (job := _whole_job(state, gang)) and job.marked and job.suspended:
        cause = gang.preempted or "its Job was suspended before a restart"
        evict(state, gang, list(gang.placed.values()), cause, Ground.PRIORITY if gang.preempted else Ground.ROLLBACK)


def preempt(state: State, preemptor: Gang, decision: Preempt) -> None:
    preemptor.has_evicted = preemptor.has_evicted or bool(decision.victims)
    going = frozenset(pod.uid for victim in decision.victims for pod in victim.pods)
    for victim in decision.victims:
        gang = state.gangs[victim.gang]
        gang.overran = gang.overran or victim.ground is Ground.OVERRUN
        how = evict(state, gang, victim.pods, victim.cause, victim.ground, going)
        gang.preempted = f"{victim.cause}; {how}"
        gang.tell("Preempted", gang.preempted, warning=True)


def spoil(state: State, gang: Gang, cause: str) -> None:
    """Its evictions were in vain, so the next must wait ever longer."""
    gang.evicts_after = state.now + min(_FIRST_BACK_OFF * 2 ** min(gang.spoilings, 12), _LONGEST_BACK_OFF)
    gang.spoilings, gang.spoiled, gang.has_evicted = gang.spoilings + 1, cause, False
    gang.tell("PreemptionFailed", cause, warning=True)


def drop_plan(state: State, gang: Gang) -> None:
    """Release what a decision reserved. A victim gang whose evictions have all been refused may stay after all."""
    reservation = state.ledger.reservations.get(gang.key)
    if reservation is None or reservation.purpose not in PLANNED:
        return
    state.ledger.reserve(gang.key, None)
    for key, uids in reservation.victims.items():
        if (victim := state.gangs.get(key)) and _are_untouched(state, uids):
            victim.unwanted += ((reservation.since + _TIME_TO_EVICT, uids),)
            call_off(state, victim)
            state.touch(victim)


def call_off(state: State, victim: Gang) -> None:
    """The evictions that their preemptor no longer wants, unless one has been granted or another preemptor waits."""
    if not (due := [uids for at, uids in victim.unwanted if at <= state.now]):
        return
    victim.unwanted = tuple(each for each in victim.unwanted if each[0] > state.now)
    preemptors = (each for each in state.ledger.reservations.values() if each.purpose is Purpose.VICTIMS)
    wanted = {uid for other in preemptors for uid in other.blockers}
    for uids in due:
        if _are_untouched(state, uids) and wanted.isdisjoint(uids):
            victim.preempted, victim.kept_until = None, 0
            for tenant in (state.assigned[uid] for uid in uids):
                time_tenant(state, tenant, evicting=False)
                put_pod(state, tenant.pod)


def _are_untouched(state: State, uids: list[str]) -> bool:
    return all(uid in state.assigned and not state.assigned[uid].pod.deleted for uid in uids)


def resume_jobs(state: State) -> None:
    for job in list(state.suspended.values()):
        if (due := resumes_at(state, job)) is not None and due <= state.now:
            del state.suspended[job.uid]
            state.commands.append(Resume(job))


def resumes_at(state: State, job: Job) -> float | None:
    """At once if its pods are gone. One that is stuck terminating, as on a dead node, delays it only by a timeout."""
    due = 0.0
    for uid in state.controlled.get(job.uid, ()) if job.suspended else ():
        gang = state.gang_of[uid]
        pod = gang.pod(uid)
        if not pod.finished:
            if pod.deleted is None:
                return None
            due = max(due, pod.deleted + gang.spec.timeout)
    return due


def _whole_job(state: State, gang: Gang, going: frozenset[str] = frozenset()) -> Job | None:
    controllers = {traits.controller for traits in gang.traits}
    if len(controllers) != 1 or not (controller := controllers.pop()) or not (job := state.jobs.get(controller.uid)):
        return None
    staying = (uid for uid in state.controlled[job.uid] if uid not in going and state.gang_of[uid] is not gang)
    others = (state.gang_of[uid].standing[uid] for uid in staying)
    # A Job that its owner has just suspended must not be resumed by us.
    return (
        job if all(standing >= Standing.LEAVING for standing in others) and (job.marked or not job.suspended) else None
    )
