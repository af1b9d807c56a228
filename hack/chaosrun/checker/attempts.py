"""No gang stays half bound past its timeout: the attempt is either finished or undone."""

from collections import defaultdict
from collections.abc import Iterator

from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import History, Job, Pod, Violation

SLACK = 4
"""Seconds for a last bind to be answered, and the evictions to be sent, on a busy machine."""


class Gang:
    """A gang as far as its pods have been replayed."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.finished: set[str] = set()
        """The attempts that bound all of their pods, or saw the gang reach its minimum."""
        self._carriers: defaultdict[str, set[str]] = defaultdict(set)
        self._lost_one = False

    def see(self, pod: Pod) -> bool:
        """Says whether this is the pod's bind."""
        old, self.pods[pod.uid] = self.pods.get(pod.uid), pod
        self._lost_one |= not (pod.placed or pod.waits)
        if pod.node:
            self._carriers[pod.attempt].add(pod.uid)
            if len(self._carriers[pod.attempt]) >= pod.attempt_size:
                self.finished.add(pod.attempt)
        if len(self.placed) >= pod.minimum:
            self.finished |= self._carriers.keys()
        return bool(pod.node) and not (old and old.node)

    @property
    def placed(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.placed]

    @property
    def half_bound(self) -> bool:
        placed, waiting = self.placed, {uid for uid, pod in self.pods.items() if pod.waits}
        if not placed or len(placed) >= placed[0].minimum:
            return False
        # Until it loses a member, nothing else explains a gang below its minimum, whatever the annotations say.
        if not self._lost_one:
            return True
        return any(
            pod.attempt not in self.finished
            and pod.attempt_next in waiting
            and len(waiting) + sum(other.attempt == pod.attempt for other in placed) >= pod.attempt_size
            for pod in placed
        )


def half_bound_spells(history: History) -> Iterator[tuple[Pod, float, float]]:
    """A member, when the spell began, and how much of the timeout's time it took. Each bind begins a new one."""
    clock = Clock(history)
    undoings = [write for write in history.writes if (write.evicts or write.suspends) and not write.refused]
    for name, versions in history.gangs().items():
        gang, suspended = Gang(), False
        names = {name, *(pod.name for pod in versions)}
        undone = [write.began for write in undoings if write.target in names]
        since: float | None = None
        changes: list[Pod | Job] = [*versions, *(job for job in history.jobs if job.name == name)]
        for change in sorted(changes, key=lambda change: change.at):
            if isinstance(change, Job):
                bound, suspended = False, change.suspended
            else:
                bound = gang.see(change)
            half_bound = gang.half_bound and not suspended
            if since is not None and (bound or not half_bound):
                # The time that the API server takes over an eviction is not the scheduler's.
                end = max((at for at in undone if since < at < change.at and not bound), default=change.at)
                yield versions[0], since, clock.longest_under_one_leader(since, end)
                since = None
            if since is None and half_bound:
                since = change.at
        if since is not None:
            yield versions[0], since, clock.longest_under_one_leader(since, history.end)


def unfinished_attempts(history: History) -> Iterator[Violation]:
    for member, since, seconds in half_bound_spells(history):
        if seconds > member.timeout + SLACK:
            text = f"{member.gang} stayed half bound for {seconds:.1f} s, with a timeout of {member.timeout:g} s"
            yield Violation(since, text)
