"""Evicting its pods fails a Job with default settings for good. So a gang that is one whole Job goes by suspension.

The Job is resumed once its pods are gone. The mark on the Job is the only record, so a crash loses nothing.
"""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.state import State
from gangsched.model.commands import ResumeJob
from gangsched.model.context import Job


def whole_job(state: State, gang: Gang, going: frozenset[str] = frozenset()) -> Job | None:
    """The Job that has no member left if this gang and the pods in `going` go."""
    controllers = {traits.controller for traits in gang.pods.traits}
    if len(controllers) != 1 or not (controller := controllers.pop()) or not (job := state.jobs.get(controller.uid)):
        return None
    if job.suspended and not job.marked:
        return None  # Its owner has just suspended it, so we must not resume it.
    others = (uid for uid in state.controlled[job.uid] if uid not in going and state.gang_of[uid] is not gang)
    return job if all(state.gang_of[uid].pods.standing[uid] >= Standing.LEAVING for uid in others) else None


def resume_jobs(state: State) -> None:
    for job in list(state.suspended.values()):
        if (due := resumes_at(state, job)) is not None and due <= state.now:
            del state.suspended[job.uid]
            state.commands.append(ResumeJob(job))


def resumes_at(state: State, job: Job) -> float | None:
    """At once if its pods are gone. One that is stuck terminating, as on a dead node, delays it only by a timeout."""
    due = 0.0
    for uid in state.controlled.get(job.uid, ()) if job.suspended else ():
        gang = state.gang_of[uid]
        pod = gang.pods.get(uid)
        if not pod.finished:
            if pod.deleted is None:
                return None
            due = max(due, pod.deleted + gang.spec.timeout)
    return due
