"""Unless the scheduler has recorded another ground, it evicts only an unfinished attempt, and only after its timeout.

`preemptions.py` judges those other grounds.
"""

from collections.abc import Iterator
from math import inf

from hack.chaosrun.checker.attempts import Gang
from hack.chaosrun.checker.history import History, Violation

_PROXY_LAG = 1
"""A proxy on a busy machine notes a bind later than the scheduler sent it."""


def healthy_evictions(history: History) -> Iterator[Violation]:
    gangs = history.gangs()
    gang_of = {pod.name: pod.gang for pod in history.pods}
    began = history.binds_sent()
    preempted: dict[str, float] = {}
    for order in reversed(history.preemptions()):
        preempted |= dict.fromkeys(order.pods, order.at)
    # A refused eviction counts too, since it was no merit of the scheduler's that it did no harm.
    for write in (write for write in history.writes if write.evicts or write.suspends):
        name = write.target if write.suspends else gang_of.get(write.target)
        if not name:
            yield Violation(write.began, f"{write.target} was evicted, which is not a pod of ours")
            continue
        if history.withdrawals.get(name, inf) < write.began:
            continue  # A pod that its owner deletes is evicted to cut its grace period short.
        gang = Gang()
        for pod in gangs.get(name, ()):
            if pod.at <= write.began:
                gang.see(pod)
        for victim in (pod for pod in gang.placed if write.suspends or pod.name == write.target):
            if preempted.get(victim.uid, inf) <= write.began:
                continue
            if victim.attempt in gang.finished and (write.suspends or not _spare(gang, victim.attempt)):
                yield Violation(write.began, f"{victim.name} was evicted, though its gang had started")
                break
            peers = (pod for pod in gang.pods.values() if pod.attempt == victim.attempt)
            waited = write.began - max(began.get(pod.name, 0) for pod in peers)
            if waited < victim.timeout - _PROXY_LAG:
                yield Violation(write.began, f"{victim.name} was evicted {waited:.1f} s after a bind of its attempt")
                break


def _spare(gang: Gang, attempt: str) -> bool:
    """Whether the attempt fell short, and the gang has since reached its minimum without it."""
    carriers = [pod for pod in gang.pods.values() if pod.attempt == attempt]
    others = [pod for pod in gang.placed if pod.attempt != attempt]
    return len(carriers) < carriers[0].attempt_size and len(others) >= carriers[0].minimum
