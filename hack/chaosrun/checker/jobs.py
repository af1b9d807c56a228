"""No Job fails because of an eviction. Each has a `backoffLimit` of 0, so one pod that it counts is enough."""

from collections.abc import Iterator

from hack.chaosrun.checker.history import History, Violation

_WATCH_LAG = 2


def failed_jobs(history: History) -> Iterator[Violation]:
    gangs, gang_of = history.gangs(), {pod.name: pod.gang for pod in history.pods}
    hurt = {
        write.target if write.suspends else gang_of.get(write.target)
        for write in history.writes
        if (write.evicts or write.suspends) and not write.refused
    }
    for job in {job.name: job for job in reversed(history.jobs) if job.failed and job.name in hurt}.values():
        by = job.at + _WATCH_LAG
        # A pod that fails before it is deleted was refused by its kubelet, or has lost its node.
        if not any(pod.phase == "Failed" and not pod.deleting for pod in gangs[job.name] if pod.at <= by):
            yield Violation(job.at, f"Job {job.name} failed, and nothing but an eviction had befallen its pods")
