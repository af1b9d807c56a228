"""Replays a workload on the fake cluster, and records when each job ran.

Binds succeed at once. A gang runs from its first bind, and all its pods end together. An evicted pod is created again
once it is gone, and a gang that loses all its members starts from its last checkpoint, or else from scratch.
"""

import gc
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.fake_cluster import FakeCluster
from gangsched.manifests.files.claim_controller import ClaimController, as_written
from gangsched.manifests.files.lineage import workloads_in
from gangsched.manifests.files.stages import Stages
from gangsched.model.commands import Bind, Binding, Command, EvictionReason, EvictPods
from gangsched.model.errors import UserError
from gangsched.model.events import HoldingsPublished
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Reason
from gangsched.model.reports import Report, Unsettled
from gangsched.model.shapes import Shape
from gangsched.model.views import EngineView
from gangsched.simulator.outcome import JobHistory, Outcome, ShownStart, Span
from gangsched.simulator.workload import FOREVER, Workload, requests_of

_RESTORE_SECONDS = 120
"""How long a job that checkpoints holds its room after an eviction before it does work again."""
_WAITS_FOR_ROOM = UNSCHEDULABLE_REASONS - {Reason.EXCEEDS_CLUSTER} | {Reason.PREEMPTING}
_MOST_EVICTIONS_IN_A_ROW = 100
"""The most evictions for each active job while no job arrives or ends. Evictions provably end, so more is a bug."""


@dataclass(slots=True, eq=False)
class _ActiveJob:
    """A job that has arrived and has not ended."""

    history: JobHistory
    pods: list[Pod] = field(default_factory=list)
    """Its pods as they were first created. A replacement keeps the UID."""
    assigned: dict[str, Shape] = field(default_factory=dict)
    """The shape of each pod that is on a node, by UID."""
    evicting: set[str] = field(default_factory=set)
    stages: Stages | None = None
    """Set if its controllers may create some pods only once others are bound."""
    since: float = 0
    """When `assigned` last changed."""
    run: int = 0
    """Counts its restarts, so that the end of an evicted run is ignored."""
    saved: float = 0
    """How much of its run time was done when this run began."""
    first_span: int = 0
    """Where this run's spans begin in the history."""
    is_held: bool = False
    """Whether it cannot end within its queue's maximum run time. A log's job has no object to carry the hold."""


def replay(
    workload: Workload,
    policy: Policy,
    until: float = FOREVER,
    progress: Callable[[int], None] | None = None,
    check_starts: bool = False,
) -> Outcome:
    """`progress` is told how many jobs have ended. `check_starts` keeps status up to date, to see what it promises."""
    # The workload lives to the end, so the collector need not walk it again and again.
    gc.freeze()
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        return _Replay(workload, policy, progress).play(until, check_starts)
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


class _Replay(FakeCluster):
    echoes_binds = False

    def __init__(self, workload: Workload, policy: Policy, progress: Callable[[int], None] | None) -> None:
        super().__init__(Engine(policy), workload.epoch)
        if workload.holdings and workload.policy == policy:
            self.engine.handle(HoldingsPublished(workload.holdings))
        self._progress = progress
        self._epoch = self._last_event = workload.epoch
        self._histories = [JobHistory(job) for job in sorted(workload.jobs, key=lambda job: job.submit)]
        self._arrived = self._ended = self._evictions_in_a_row = 0
        self._job_of: dict[str, _ActiveJob] = {}
        """The job of each pod, by the pod's UID."""
        self._untold: set[JobHistory] = set()
        """The jobs that have never started, and have been shown no start."""
        self._users: Counter[str] = Counter()
        """How many active jobs each PodGroup and workload has, by its UID."""
        self._ends: list[tuple[float, int, _ActiveJob, int]] = []
        """A heap of when a run ends, a tie-breaker, the job, and the number of that run."""
        self._serial = itertools.count()
        self._grace = 0.0
        """The pods of one eviction go together, after the longest of their grace periods."""
        self._claim_controller = ClaimController(workload.facts)
        self.put(*workload.facts)

    def play(self, until: float, check_starts: bool) -> Outcome:
        while (due := self._next_instant()) is not None and due <= self._epoch + until:
            # The engine sees all that happens in one instant before it decides anything.
            self.advance(due)
            self._finish_due_jobs()
            self._admit_arrivals()
            self.settle()
            if check_starts:
                self._note_shown_starts()
        self.now = self._last_event if due is None else self._epoch + until
        for active in dict.fromkeys(self._job_of.values()):
            self._close_span(active)
        self._record_reasons(is_over=due is None)
        return Outcome(self._histories, self.now - self._epoch)

    def is_wanted(self, command: Command) -> bool:
        return True

    def bind(self, command: Bind) -> None:
        active = self._job_of[command.bindings[0].pod.uid]
        self._close_span(active)
        super().bind(command)
        for binding in command.bindings:
            active.assigned[binding.pod.uid] = binding.pod.shape
        if active.history.start is None:
            self._start(active)
        if stages := active.stages:
            due = [pod for each in command.bindings for pod in stages.on_bound(each.pod.uid)]
            self._create([replace(pod, created=self.now) for pod in due])

    def as_bound(self, pod: Pod, binding: Binding) -> Pod:
        """The engine never restarts here, so the pod needs no binding record."""
        return replace(pod, node=binding.node, phase="Running")

    def evict(self, command: EvictPods) -> None:
        active = self._job_of[command.pods[0].uid]
        self._evictions_in_a_row += 1
        if self._evictions_in_a_row > _MOST_EVICTIONS_IN_A_ROW * (self._arrived - self._ended):
            raise UserError(f"job {active.history.job.name} is evicted again and again, which is a bug in gangsched")
        self._close_span(active)
        active.evicting.update(pod.uid for pod in command.pods)
        active.history.evictions += 1
        if active.evicting.issuperset(active.assigned):
            history = active.history
            kept, was_under_way = history.kept, not active.run and history.job.done
            self._interrupt(active)
            advances = history.job.runtime < FOREVER and (history.kept > kept or (was_under_way and history.restore))
            active.is_held |= command.reason is EvictionReason.MAX_RUNTIME and not advances
        self._grace = min(max(pod.traits.grace for pod in command.pods), command.max_grace)
        super().evict(command)

    def _interrupt(self, active: _ActiveJob) -> None:
        """End the job's run, and mark as lost all that follows its last checkpoint."""
        history = active.history
        if history.start is None:
            return
        working_since, interval = history.start + history.restore, history.job.checkpoint
        done = active.saved + max(0, self.now - self._epoch - working_since)
        saved = max(active.saved, done // interval * interval) if interval else 0
        gained = max(0, saved - active.saved)
        if gained and history.job.runtime < FOREVER:
            self._evictions_in_a_row = 0
        history.spans[active.first_span :] = [
            part
            for span in history.spans[active.first_span :]
            for part in _cut(span, working_since + gained, loses_before=False)
        ]
        history.start, history.kept, history.restore = None, history.kept + gained, _RESTORE_SECONDS if interval else 0
        active.saved, active.run = saved, active.run + 1

    def evict_pod(self, pod: Pod, command: EvictPods) -> None:
        if self._grace > 0:
            self.terminate(pod, self.now + self._grace)
        else:
            self.on_gone(pod)

    def on_gone(self, pod: Pod) -> None:
        active = self._job_of[pod.uid]
        self._close_span(active)
        self._last_event = self.now
        del active.assigned[pod.uid]
        active.evicting.remove(pod.uid)
        super().on_gone(pod)
        self.recreate(pod)

    def recreate(self, pod: Pod) -> None:
        if self._job_of[pod.uid].is_held:
            pod = replace(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, hold=True)))
        self._create([replace(self.replacement(pod), claims=as_written(pod.claims))])

    def _create(self, pods: list[Pod]) -> None:
        for pod in pods:
            self.put(*self._claim_controller.with_claims(pod) if pod.claims else (pod,))

    def replacement(self, pod: Pod) -> Pod:
        """A pod with no group is a gang by its UID, so it must keep that UID to keep its place in the queue."""
        return replace(super().replacement(pod), uid=pod.uid)

    def _next_instant(self) -> float | None:
        ends = self._ends
        while ends and ends[0][3] != ends[0][2].run:
            heapq.heappop(ends)
        due = ends[0][0] if ends else FOREVER
        if self._arrived < len(self._histories):
            due = min(due, self._epoch + self._histories[self._arrived].job.submit)
        if self._job_of or due < FOREVER:
            due = min(due, self.next_deadline() or FOREVER)
        return max(self.now, due) if due < FOREVER else None

    def _admit_arrivals(self) -> None:
        while (
            self._arrived < len(self._histories) and self._epoch + self._histories[self._arrived].job.submit <= self.now
        ):
            active = _ActiveJob(self._histories[self._arrived])
            self._untold.add(active.history)
            self._arrived += 1
            self._last_event, self._evictions_in_a_row = self.now, 0
            job = active.history.job
            for shared in job.shared:
                self._users[shared.uid] += 1
                if self._users[shared.uid] == 1:
                    self.put(shared)
            for template, count in job.members:
                created = template.created if template.created and not job.submit else self.now
                for index in range(count):
                    uid = template.uid if count == 1 else f"{template.uid}-{index:04}"
                    active.pods.append(replace(template, uid=uid, created=created))
                    self._job_of[uid] = active
                    if template.node:
                        active.assigned[uid] = template.shape
            # Pods that come from a cluster exist already, whatever their stage.
            if job.owners and not any(template.created or template.node for template, _ in job.members):
                active.stages = Stages(active.pods, workloads_in(job.owners))
            self._create(active.stages.first() if active.stages else active.pods)
            if active.assigned:
                active.since, active.saved = self.now, job.done
                self._start(active)

    def _start(self, active: _ActiveJob) -> None:
        history = active.history
        history.start, self._last_event = self.now - self._epoch, self.now
        if history.first_start is None:
            history.first_start = history.start
            self._untold.discard(history)
        active.first_span = len(history.spans)
        runtime = history.restore + history.job.runtime - active.saved
        if runtime < FOREVER:
            heapq.heappush(self._ends, (self.now + runtime, next(self._serial), active, active.run))

    def _finish_due_jobs(self) -> None:
        while self._ends and self._ends[0][0] <= self.now:
            _, _, active, run = heapq.heappop(self._ends)
            if run == active.run:
                self._finish(active)

    def _finish(self, active: _ActiveJob) -> None:
        self._close_span(active)
        # If their workload stays for another job's sake, pods that merely vanished would have their room held.
        if any(self._users[each.uid] > 1 for each in active.history.job.owners):
            self.put(*(replace(stored, phase="Succeeded") for pod in active.pods if (stored := self.get(pod))))
        self.remove(*active.pods)
        for pod in active.pods:
            del self._job_of[pod.uid]
        for shared in active.history.job.shared:
            self._users[shared.uid] -= 1
            if not self._users[shared.uid]:
                self.remove(shared)
        active.history.end = self.now - self._epoch
        self._ended += 1
        self._last_event, self._evictions_in_a_row = self.now, 0
        if self._progress:
            self._progress(self._ended)

    def _close_span(self, active: _ActiveJob) -> None:
        if active.assigned and self.now > active.since:
            history, amounts = active.history, requests_of(list(active.assigned.values()))
            span = Span(active.since - self._epoch, self.now - self._epoch, amounts, history.start is None)
            if history.start is not None and history.restore:
                history.spans += _cut(span, history.start + history.restore, loses_before=True)
            else:
                history.spans.append(span)
        active.since = self.now

    def _note_shown_starts(self) -> None:
        """Bring status up to date, and note the first start that it shows for each job."""
        changed: dict[GangKey, None] = {}
        while self._untold:
            status = self.engine.pull_status(at_once=True)
            changed |= dict.fromkeys(status.gangs)
            if status.due is None or status.due > self.now:
                break
        for report, history in self._reports(changed):
            if history in self._untold and (start := report.estimated_start or report.guessed_start):
                history.shown = ShownStart(self.now - self._epoch, start - self._epoch, not report.estimated_start)
                self._untold.remove(history)

    def _record_reasons(self, is_over: bool) -> None:
        """Note why each job that has not started waits."""
        view = self.engine.view()
        for report, history in self._reports(list(view.gangs)):
            if history.start is None:
                history.reason, history.message = report.reason, report.message
                if report.reason == Reason.QUOTA_EXCEEDED:
                    history.is_blocked = is_over or _exceeds_a_whole_limit(view, report)
                else:
                    history.is_blocked = report.reason not in _WAITS_FOR_ROOM

    def _reports(self, keys: Iterable[GangKey]) -> Iterator[tuple[Report, JobHistory]]:
        for key in keys:
            while isinstance(report := self.engine.take_report(key), Unsettled):
                self.engine.pull_status(at_once=True)
            if report and report.representative and (active := self._job_of.get(report.representative.uid)):
                yield report, active.history


def _exceeds_a_whole_limit(view: EngineView, report: Report) -> bool:
    request, queue = view.requests.get(report.gang), view.queues.get(report.queue or "")
    if not (request and queue):
        return False
    needs = dict(request.least)
    limits = (*queue.limit_per_user, *(pair for name in queue.path for pair in view.queues[name].spec.limit))
    return any(needs.get(name, 0) > most for name, most in limits)


def _cut(span: Span, at: float, *, loses_before: bool) -> list[Span]:
    """The span in up to two parts, of which the one before that time is lost, or else the one after it."""
    before = Span(span.start, min(span.end, at), span.amounts, span.lost or loses_before)
    after = Span(max(span.start, at), span.end, span.amounts, span.lost or not loses_before)
    return [part for part in (before, after) if part.end > part.start]
