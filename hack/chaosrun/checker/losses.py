"""No gang is lost: each pod gets an answer, no Job stays suspended, and once the faults have ended every gang runs.

The workload removes a gang when it has run, and the run waits for that. So whatever still waits at the end is lost.
"""

from collections.abc import Iterator

from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import History, Violation

_TIME_TO_ANSWER = 20


def lost_gangs(history: History) -> Iterator[Violation]:
    clock = Clock(history)
    for name, versions in history.gangs().items():
        last = {pod.uid: pod for pod in versions}.values()
        if any(pod.waits for pod in last) and sum(pod.placed for pod in last) < versions[0].minimum:
            yield Violation(history.end, f"{name} still waited at the end")
        answered = {pod.uid: pod.at for pod in reversed(versions) if pod.answered or not pod.waits}
        for pod in {pod.uid: pod for pod in reversed(versions)}.values():
            seconds = clock.longest_under_one_leader(pod.at, answered.get(pod.uid, history.end))
            if seconds > _TIME_TO_ANSWER:
                yield Violation(pod.at, f"{pod.name} was neither bound nor told why for {seconds:.0f} s")
                break

    for job in {job.name: job for job in history.jobs}.values():
        if job.suspended and not job.gone:
            yield Violation(job.at, f"Job {job.name} was left suspended")
