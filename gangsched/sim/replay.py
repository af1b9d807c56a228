"""Plays the cluster for the real engine, on a virtual clock.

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
from gangsched.model.commands import Bind, Evict
from gangsched.model.errors import UserError
from gangsched.model.events import (
    Deleted,
    Observed,
    PodBound,
    TimePassed,
)
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.quantities import Tally
from gangsched.model.reports import Unsettled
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
    fate: Fate
    pods: dict[str, Pod] = field(default_factory=dict)
    placed: dict[str, str] = field(default_factory=dict)
    """The node of each pod that uses room."""
    leaving: set[str] = field(default_factory=set)
    since: float = 0
    """When `placed` last changed."""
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
        return _Replay(workload, policy, progress).run(until)
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


class _Replay:
    def __init__(self, workload: Workload, policy: Policy, progress: Callable[[int], None] | None) -> None:
        self._engine = Engine(policy)
        self._policy, self._progress = policy, progress
        self._epoch = self._now = self._last_event = workload.epoch
        self._fates = [Fate(job) for job in sorted(workload.jobs, key=lambda job: job.submit)]
        self._arrived = self._ended = self._evictions_in_a_row = 0
        self._live: dict[GangKey, _Live] = {}
        self._group_users: Counter[str] = Counter()
        self._timers: list[tuple[float, int, _Live, int, tuple[str, ...]]] = []
        """When, a tie-breaker, whose, in which run, and the pods that are gone by then. No pods means that it ends."""
        self._serial = itertools.count()
        self._engine.handle(TimePassed(self._now))
        for fact in workload.facts:
            self._engine.handle(Observed(fact))

    def run(self, until: float) -> Outcome:
        while (due := self._next_instant()) is not None and due <= self._epoch + until:
            self._now = due
            self._engine.handle(TimePassed(due))
            # The engine sees all that happens in one instant before it decides anything.
            self._fire_timers()
            self._admit_arrivals()
            self._settle()
        self._now = self._last_event if due is None else self._epoch + until
        for key, live in self._live.items():
            self._close_span(live)
            if live.fate.start is None:
                while isinstance(report := self._engine.take_report(key), Unsettled):
                    self._engine.pull_status(at_once=True)
                live.fate.reason = report.reason if report else None
        return Outcome(self._fates, self._now - self._epoch)

    def _next_instant(self) -> float | None:
        timers = self._timers
        while timers and timers[0][3] != timers[0][2].run and not timers[0][4]:
            heapq.heappop(timers)
        due = timers[0][0] if timers else FOREVER
        if self._arrived < len(self._fates):
            due = min(due, self._epoch + self._fates[self._arrived].job.submit)
        deadline = self._engine.next_deadline()
        if due < FOREVER:
            return due if deadline is None else max(self._now, min(due, deadline))
        # With nothing left to arrive or end, a gang that cannot start would renew its reservation for ever.
        patience = self._policy.reserve_after + max(_PATIENCE, self._last_event - self._epoch)
        return deadline if self._live and deadline is not None and deadline <= self._last_event + patience else None

    def _fire_timers(self) -> None:
        while self._timers and self._timers[0][0] <= self._now:
            _, _, live, run, gone = heapq.heappop(self._timers)
            if gone:
                self._recreate(live, gone)
            elif run == live.run:
                self._finish(live)

    def _admit_arrivals(self) -> None:
        while self._arrived < len(self._fates) and self._epoch + self._fates[self._arrived].job.submit <= self._now:
            live = _Live(self._fates[self._arrived])
            self._arrived += 1
            self._last_event, self._evictions_in_a_row = self._now, 0
            job = live.fate.job
            if job.group:
                self._group_users[job.group.uid] += 1
                self._engine.handle(Observed(job.group))
            for template, count in job.members:
                created = template.created if template.created and not job.submit else self._now
                for index in range(count):
                    uid = template.uid if count == 1 else f"{template.uid}-{index:04}"
                    pod = live.pods[uid] = replace(template, uid=uid, created=created)
                    self._engine.handle(Observed(pod))
                    if pod.node:
                        live.placed[uid] = pod.node
            self._live[self._key(live)] = live
            if live.placed:
                live.since = self._now
                self._start(live, job.runtime - job.done)

    def _settle(self) -> None:
        while (commands := self._engine.step()) is not None:
            for command in commands:
                if isinstance(command, Bind):
                    self._bind(command)
                elif isinstance(command, Evict):
                    self._evict(command)

    def _bind(self, command: Bind) -> None:
        live = self._live[command.gang]
        self._close_span(live)
        for binding in command.bindings:
            self._engine.handle(PodBound(binding.command, binding.pod.uid))
            live.placed[binding.pod.uid] = binding.node
        if live.fate.start is None:
            self._start(live, live.fate.job.runtime)

    def _start(self, live: _Live, runtime: float) -> None:
        live.fate.start, self._last_event = self._now - self._epoch, self._now
        if runtime < FOREVER:
            heapq.heappush(self._timers, (self._now + runtime, next(self._serial), live, live.run, ()))

    def _finish(self, live: _Live) -> None:
        self._close_span(live)
        del self._live[self._key(live)]
        for pod in live.pods.values():
            self._engine.handle(Deleted(pod))
        live.pods.clear()
        live.placed.clear()
        if group := live.fate.job.group:
            self._group_users[group.uid] -= 1
            if not self._group_users[group.uid]:
                self._engine.handle(Deleted(group))
        live.fate.end = self._now - self._epoch
        self._ended += 1
        self._last_event, self._evictions_in_a_row = self._now, 0
        if self._progress:
            self._progress(self._ended)

    def _evict(self, command: Evict) -> None:
        live = self._live[command.gang]
        self._evictions_in_a_row += 1
        if self._evictions_in_a_row > _MOST_EVICTIONS_IN_A_ROW * len(self._live):
            raise UserError(f"job {live.fate.job.name} is evicted again and again, which is a bug in gangsched")
        self._close_span(live)
        uids = tuple(pod.uid for pod in command.pods)
        live.leaving.update(uids)
        live.fate.evictions += 1
        if live.leaving.issuperset(live.placed):
            live.fate.start = None
            live.run += 1
            for span in live.fate.spans:
                span.lost = True
        gone = self._now + max(pod.traits.grace for pod in command.pods)
        if gone <= self._now:
            self._recreate(live, uids)
            return
        for uid in uids:
            self._engine.handle(Observed(replace(live.pods[uid], node=live.placed[uid], phase="Running", deleted=gone)))
        heapq.heappush(self._timers, (gone, next(self._serial), live, live.run, uids))

    def _recreate(self, live: _Live, uids: tuple[str, ...]) -> None:
        if live.fate.end is not None:
            return
        self._close_span(live)
        self._last_event = self._now
        for uid in uids:
            old = live.pods.pop(uid)
            del live.placed[uid]
            live.leaving.remove(uid)
            self._engine.handle(Deleted(old))
            # A pod with no group is a gang by its UID, so only one that keeps it keeps its place in line.
            new = Pod(uid, old.namespace, old.name, old.shape, old.traits, old.labels, self._now)
            live.pods[uid] = new
            self._engine.handle(Observed(new))

    def _close_span(self, live: _Live) -> None:
        if live.placed and self._now > live.since:
            amounts = requests_of([live.pods[uid].shape for uid in live.placed])
            live.fate.spans.append(
                Span(live.since - self._epoch, self._now - self._epoch, amounts, live.fate.start is None)
            )
        live.since = self._now

    def _key(self, live: _Live) -> GangKey:
        return self._engine.state.gang_of[next(iter(live.pods))].key
