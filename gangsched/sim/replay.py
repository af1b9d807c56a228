"""Replays a workload on the fake cluster, and records when each job ran.

Binds succeed at once. A gang runs from its first bind, and all its pods end together. An evicted pod is created again
once it is gone, and a gang that loses all its members starts from scratch.
"""

import gc
import heapq
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from gangsched.core.engine import Engine
from gangsched.fake_cluster import FakeCluster
from gangsched.model.commands import Bind, Binding, Command, Evict
from gangsched.model.errors import UserError
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.quantities import Tally
from gangsched.model.reports import Unsettled
from gangsched.model.shapes import Shape
from gangsched.sim.workload import FOREVER, Job, Workload, requests_of

_PATIENCE = 7 * 86400
_MOST_EVICTIONS_IN_A_ROW = 100
"""For each live job, while none arrives or ends. Evictions provably end, so more than this is a bug."""


@dataclass(slots=True)
class Span:
    """A time in which a job used the same room."""

    start: float
    end: float
    amounts: Tally
    lost: bool = False


@dataclass(slots=True, eq=False)
class Fate:
    """What became of a job."""

    job: Job
    start: float | None = None
    """Of the run that was not evicted."""
    end: float | None = None
    spans: list[Span] = field(default_factory=list)
    evictions: int = 0
    reason: str | None = None
    """Why it had not started when the simulation ended."""


@dataclass(slots=True)
class Outcome:
    fates: list[Fate]
    """In the order of submission."""
    end: float


@dataclass(slots=True, eq=False)
class _Live:
    """A job that has arrived and has not ended."""

    fate: Fate
    pods: list[Pod] = field(default_factory=list)
    """As they were first created. A replacement keeps the UID."""
    assigned: dict[str, Shape] = field(default_factory=dict)
    """The shape of each pod that is on a node, by UID."""
    evicting: set[str] = field(default_factory=set)
    since: float = 0
    """When `assigned` last changed."""
    run: int = 0
    """Counts its starts from scratch, so that the end of an evicted run is ignored."""


def replay(
    workload: Workload, policy: Policy, until: float = FOREVER, progress: Callable[[int], None] | None = None
) -> Outcome:
    """`progress` is told how many jobs have ended."""
    # The workload lives to the end, so the collector need not walk it again and again.
    gc.freeze()
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        return _Replay(workload, policy, progress).play(until)
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


class _Replay(FakeCluster):
    echoes_binds = False

    def __init__(self, workload: Workload, policy: Policy, progress: Callable[[int], None] | None) -> None:
        super().__init__(Engine(policy), workload.epoch)
        self._policy, self._progress = policy, progress
        self._epoch = self._last_event = workload.epoch
        self._fates = [Fate(job) for job in sorted(workload.jobs, key=lambda job: job.submit)]
        self._arrived = self._ended = self._evictions_in_a_row = 0
        self._job_of: dict[str, _Live] = {}
        """By the UID of each pod."""
        self._group_users: Counter[str] = Counter()
        self._ends: list[tuple[float, int, _Live, int]] = []
        """A heap of when a run ends, a tie-breaker, the job, and the number of that run."""
        self._serial = itertools.count()
        self._grace = 0.0
        """The pods of one eviction go together, after the longest of their grace periods."""
        self.put(*workload.facts)

    def play(self, until: float) -> Outcome:
        while (due := self._next_instant()) is not None and due <= self._epoch + until:
            # The engine sees all that happens in one instant before it decides anything.
            self.advance(due)
            self._finish_due_jobs()
            self._admit_arrivals()
            self.settle()
        self.now = self._last_event if due is None else self._epoch + until
        for live in dict.fromkeys(self._job_of.values()):
            self._close_span(live)
        self._record_reasons()
        return Outcome(self._fates, self.now - self._epoch)

    def is_wanted(self, command: Command) -> bool:
        return True

    def bind(self, command: Bind) -> None:
        live = self._job_of[command.bindings[0].pod.uid]
        self._close_span(live)
        super().bind(command)
        for binding in command.bindings:
            live.assigned[binding.pod.uid] = binding.pod.shape
        if live.fate.start is None:
            self._start(live, live.fate.job.runtime)

    def as_bound(self, pod: Pod, binding: Binding) -> Pod:
        """The engine never restarts here, so the pod needs no binding record."""
        return replace(pod, node=binding.node, phase="Running")

    def evict(self, command: Evict) -> None:
        live = self._job_of[command.pods[0].uid]
        self._evictions_in_a_row += 1
        if self._evictions_in_a_row > _MOST_EVICTIONS_IN_A_ROW * (self._arrived - self._ended):
            raise UserError(f"job {live.fate.job.name} is evicted again and again, which is a bug in gangsched")
        self._close_span(live)
        live.evicting.update(pod.uid for pod in command.pods)
        live.fate.evictions += 1
        if live.evicting.issuperset(live.assigned):
            live.fate.start = None
            live.run += 1
            for span in live.fate.spans:
                span.lost = True
        self._grace = max(pod.traits.grace for pod in command.pods)
        super().evict(command)

    def evict_pod(self, pod: Pod) -> None:
        if self._grace > 0:
            self.terminate(pod, self.now + self._grace)
        else:
            self.on_gone(pod)

    def on_gone(self, pod: Pod) -> None:
        live = self._job_of[pod.uid]
        self._close_span(live)
        self._last_event = self.now
        del live.assigned[pod.uid]
        live.evicting.remove(pod.uid)
        super().on_gone(pod)
        self.recreate(pod)

    def replacement(self, pod: Pod) -> Pod:
        """A pod with no group is a gang by its UID, so it must keep that UID to keep its place in the queue."""
        return replace(super().replacement(pod), uid=pod.uid)

    def _next_instant(self) -> float | None:
        ends = self._ends
        while ends and ends[0][3] != ends[0][2].run:
            heapq.heappop(ends)
        due = ends[0][0] if ends else FOREVER
        if self._arrived < len(self._fates):
            due = min(due, self._epoch + self._fates[self._arrived].job.submit)
        deadline = self.next_deadline()
        if due < FOREVER or self.terminating():
            return due if deadline is None else max(self.now, min(due, deadline))
        # With nothing left to arrive or end, a gang that cannot start would renew its reservation for ever.
        patience = self._policy.reserve_after + max(_PATIENCE, self._last_event - self._epoch)
        return deadline if self._job_of and deadline is not None and deadline <= self._last_event + patience else None

    def _admit_arrivals(self) -> None:
        while self._arrived < len(self._fates) and self._epoch + self._fates[self._arrived].job.submit <= self.now:
            live = _Live(self._fates[self._arrived])
            self._arrived += 1
            self._last_event, self._evictions_in_a_row = self.now, 0
            job = live.fate.job
            if job.group:
                self._group_users[job.group.uid] += 1
                self.put(job.group)
            for template, count in job.members:
                created = template.created if template.created and not job.submit else self.now
                for index in range(count):
                    uid = template.uid if count == 1 else f"{template.uid}-{index:04}"
                    live.pods.append(replace(template, uid=uid, created=created))
                    self._job_of[uid] = live
                    if template.node:
                        live.assigned[uid] = template.shape
            self.put(*live.pods)
            if live.assigned:
                live.since = self.now
                self._start(live, job.runtime - job.done)

    def _start(self, live: _Live, runtime: float) -> None:
        live.fate.start, self._last_event = self.now - self._epoch, self.now
        if runtime < FOREVER:
            heapq.heappush(self._ends, (self.now + runtime, next(self._serial), live, live.run))

    def _finish_due_jobs(self) -> None:
        while self._ends and self._ends[0][0] <= self.now:
            _, _, live, run = heapq.heappop(self._ends)
            if run == live.run:
                self._finish(live)

    def _finish(self, live: _Live) -> None:
        self._close_span(live)
        self.remove(*live.pods)
        for pod in live.pods:
            del self._job_of[pod.uid]
        if group := live.fate.job.group:
            self._group_users[group.uid] -= 1
            if not self._group_users[group.uid]:
                self.remove(group)
        live.fate.end = self.now - self._epoch
        self._ended += 1
        self._last_event, self._evictions_in_a_row = self.now, 0
        if self._progress:
            self._progress(self._ended)

    def _close_span(self, live: _Live) -> None:
        if live.assigned and self.now > live.since:
            amounts = requests_of(list(live.assigned.values()))
            live.fate.spans.append(
                Span(live.since - self._epoch, self.now - self._epoch, amounts, live.fate.start is None)
            )
        live.since = self.now

    def _record_reasons(self) -> None:
        """Note why each job that has not started waits. No status was pulled before, so this pull names every gang."""
        for key in self.engine.pull_status().gangs:
            while isinstance(report := self.engine.take_report(key), Unsettled):
                self.engine.pull_status(at_once=True)
            live = report and report.spokesman and self._job_of.get(report.spokesman.uid)
            if report and live and live.fate.start is None:
                live.fate.reason = report.reason
