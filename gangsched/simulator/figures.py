"""Sums up a replay. The names of the fields are those of `-o json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from gangsched.model.quantities import is_device
from gangsched.simulator.outcome import JobHistory, Outcome
from gangsched.simulator.workload import FOREVER, Workload

_SHORTEST_RUN = 10
"""Slowdown counts a run as at least this long, so that jobs of a second do not decide the mean."""
_MOST_NAMED = 10
_MOST_DEVICES = 3


class Waits(Struct, kw_only=True):
    """The waits of some jobs. A figure is None if there is no such job."""

    jobs: int
    mean_wait_s: float | None
    median_wait_s: float | None
    p95_wait_s: float | None
    max_wait_s: float | None
    mean_bounded_slowdown: float | None


class Service(Waits, kw_only=True):
    """Its own waits are those of the jobs that ran, which flatter a setting that leaves the others waiting."""

    in_line: int
    """How many jobs still waited for their turn at the end."""
    with_in_line: Waits
    """The waits of both, as if those had started at the end. The true ones are no shorter."""


class Work(Struct, kw_only=True):
    """The use of one resource. Work is in its units, such as cores or GPUs, times seconds."""

    useful_utilization: float
    useful_share: float
    """These jobs' fraction of all useful work."""
    useful_work_s: float
    lost_work_s: float


class Usage(Service, kw_only=True):
    """Its own figures of work are those of the main resource."""

    utilization: float
    """The fraction of the cluster that these jobs used, lost work included."""
    useful_utilization: float
    evictions: int
    lost_work_s: float
    useful_work_s: float
    work_by_resource: dict[str, Work]


class QueueFigures(Usage, kw_only=True):
    share: float
    """The queue's fraction of what all jobs used, lost work included."""
    useful_share: float
    not_started: int


class SizeFigures(Service, kw_only=True):
    smallest: int
    largest: int


class NamedJob(Struct):
    name: str
    queue: str | None
    evictions: int = 0


class Accuracy(Struct, kw_only=True):
    jobs: int
    within_factor_2: int


class StartFigures(Accuracy, kw_only=True):
    """Of the jobs that had to wait for their first start. One that was shown no start counts as a miss."""

    share_within_factor_2: float | None
    estimated: Accuracy
    guessed: Accuracy


class Figures(Usage, kw_only=True):
    resource: str
    """The main resource: the one of which the jobs ask the largest part."""
    utilization_by_resource: dict[str, float]
    duration_s: float
    jobs_read: int
    still_running: int
    not_run: dict[str, int]
    not_run_jobs: dict[str, list[NamedJob]]
    """The first few for each cause."""
    waiting_after_eviction: int
    worst_served_queue: str | None
    """The one with the longest mean wait, the jobs in line included."""
    queues: dict[str, QueueFigures]
    sizes: list[SizeFigures]
    shown_starts: StartFigures | None


def asked_resources(workload: Workload) -> list[str]:
    """By the fraction that the jobs ask of each, the largest first. It ignores settings, so that all agree on it."""
    capacity = workload.capacity()
    asked: defaultdict[str, float] = defaultdict(float)
    horizon = max((job.runtime for job in workload.jobs if job.runtime != FOREVER), default=1)
    for job in workload.jobs:
        for pod, count in job.members:
            for name, amount in pod.shape.requests:
                if name in capacity and name != "pods":
                    asked[name] += amount * count * max(1, min(job.runtime, horizon)) / capacity[name]
    # Whole nodes use every resource alike, and then people count in GPUs before cores.
    order = sorted(asked, key=lambda name: (float(f"{asked[name]:.6g}"), is_device(name), name == "cpu"), reverse=True)
    return order or ["pods"]


def leading_resources(figures: Figures) -> list[str]:
    """What the report counts in: devices, which are what a cluster is bought for, and the main resource."""
    devices = [name for name in figures.work_by_resource if is_device(name)][:_MOST_DEVICES]
    return list(dict.fromkeys([*devices, figures.resource]))


def longest_waiter(histories: Sequence[JobHistory], end: float) -> JobHistory | None:
    """None if no job waited."""
    worst = max(histories, key=lambda history: history.wait_until(end) or 0, default=None)
    return worst if worst and worst.wait_until(end) else None


class _Whole(NamedTuple):
    """What the figures of some jobs are measured against."""

    end: float
    available: dict[str, float]
    """Capacity times duration for each resource that jobs ask for, the main one first."""
    useful: defaultdict[str, float]


def measure(workload: Workload, outcome: Outcome, check_starts: bool = False) -> Figures:
    histories, resources, capacity, end = outcome.histories, asked_resources(workload), workload.capacity(), outcome.end
    duration = end - min((history.job.submit for history in histories if history.job.submit <= end), default=0)
    useful, lost = _work(histories)
    whole = _Whole(end, {name: capacity.get(name, 0) * duration for name in resources}, useful)
    usage = _usage(histories, whole)
    queues = _queues(workload, histories, whole, usage)
    served = {name: wait for name, each in queues.items() if (wait := each.with_in_line.mean_wait_s)}

    not_run: Counter[str] = Counter()
    named: defaultdict[str, list[NamedJob]] = defaultdict(list)
    unstarted = [history for history in histories if history.start is None]
    for skipped in workload.skipped:
        not_run[skipped.cause] += skipped.count
        named[skipped.cause].append(NamedJob(skipped.name, skipped.queue))
    for history in sorted(unstarted, key=lambda history: -history.evictions):
        not_run[cause := _cause(history, end)] += 1
        named[cause].append(NamedJob(history.job.name, history.job.queue, history.evictions))
    return Figures(
        **asdict(usage),
        resource=resources[0],
        utilization_by_resource={
            name: _part(useful[name] + lost[name], amount * duration)
            for name, amount in sorted(capacity.items())
            if name != "pods"
        },
        duration_s=duration,
        jobs_read=usage.jobs + not_run.total(),
        still_running=sum(history.start is not None and history.end is None for history in histories),
        not_run=dict(sorted(not_run.items())),
        not_run_jobs={cause: named[cause][:_MOST_NAMED] for cause in sorted(named)},
        waiting_after_eviction=sum(history.evictions > 0 for history in unstarted),
        worst_served_queue=max(served, key=served.__getitem__, default=None),
        queues=queues,
        sizes=_sizes(histories, end),
        shown_starts=_shown_starts(histories) if check_starts else None,
    )


def _cause(history: JobHistory, end: float) -> str:
    if history.job.submit > end:
        return "submitted after the end"
    return f"still waiting ({history.reason})" if history.reason else "still waiting"


def _queues(
    workload: Workload, histories: Sequence[JobHistory], whole: _Whole, of_all: Usage
) -> dict[str, QueueFigures]:
    by_queue: defaultdict[str, list[JobHistory]] = defaultdict(list)
    skipped: Counter[str] = Counter()
    for history in histories:
        by_queue[history.job.queue].append(history)
    for each in workload.skipped:
        if each.queue:
            skipped[each.queue] += each.count
    queues = {}
    for name in sorted({*by_queue, *skipped}):
        usage = _usage(by_queue[name], whole)
        queues[name] = QueueFigures(
            **asdict(usage),
            share=_part(usage.utilization, of_all.utilization),
            useful_share=_part(usage.useful_work_s, of_all.useful_work_s),
            not_started=len(by_queue[name]) - usage.jobs + skipped[name],
        )
    return queues


def _sizes(histories: Sequence[JobHistory], end: float) -> list[SizeFigures]:
    by_size: defaultdict[int, list[JobHistory]] = defaultdict(list)
    for history in histories:
        by_size[(history.job.size - 1).bit_length()].append(history)
    return [
        SizeFigures(**asdict(_service(some, end)), smallest=min(counts), largest=max(counts))
        for _, some in sorted(by_size.items())
        if (counts := [history.job.size for history in some])
    ]


def _service(histories: Sequence[JobHistory], end: float) -> Service:
    ran = _waits([(wait, each.job.runtime) for each in histories if (wait := each.wait) is not None])
    both = _waits([(wait, each.job.runtime) for each in histories if (wait := each.wait_until(end)) is not None])
    return Service(**asdict(ran), in_line=both.jobs - ran.jobs, with_in_line=both)


def _waits(jobs: Sequence[tuple[float, float]]) -> Waits:
    """Each job is its wait and its run time."""
    waits = sorted(wait for wait, _ in jobs)
    slowdowns = [max(1, (wait + run) / max(run, _SHORTEST_RUN)) for wait, run in jobs if run != FOREVER]
    return Waits(
        jobs=len(jobs),
        mean_wait_s=fmean(waits) if waits else None,
        median_wait_s=_percentile(waits, 50),
        p95_wait_s=_percentile(waits, 95),
        max_wait_s=_percentile(waits, 100),
        mean_bounded_slowdown=fmean(slowdowns) if slowdowns else None,
    )


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """This uses the nearest rank, so the result is a wait that some job really had."""
    return ordered[-(-len(ordered) * percent // 100) - 1] if ordered else None


def _usage(histories: Sequence[JobHistory], whole: _Whole) -> Usage:
    useful, lost = _work(histories)
    works = {
        name: Work(
            useful_utilization=_part(useful[name], available),
            useful_share=_part(useful[name], whole.useful[name]),
            useful_work_s=useful[name] / (1000 if name == "cpu" else 1),
            lost_work_s=lost[name] / (1000 if name == "cpu" else 1),
        )
        for name, available in whole.available.items()
    }
    main = next(iter(works))
    return Usage(
        **asdict(_service(histories, whole.end)),
        utilization=_part(useful[main] + lost[main], whole.available[main]),
        useful_utilization=works[main].useful_utilization,
        evictions=sum(history.evictions for history in histories),
        lost_work_s=works[main].lost_work_s,
        useful_work_s=works[main].useful_work_s,
        work_by_resource=works,
    )


def _work(histories: Sequence[JobHistory]) -> tuple[defaultdict[str, float], defaultdict[str, float]]:
    """The useful and the lost work, by resource."""
    useful: defaultdict[str, float] = defaultdict(float)
    lost: defaultdict[str, float] = defaultdict(float)
    for history in histories:
        for span in history.spans:
            for name, amount in span.amounts.items():
                (lost if span.lost else useful)[name] += (span.end - span.start) * amount
    return useful, lost


def _part(amount: float, whole: float) -> float:
    return amount / whole if whole else 0


def _shown_starts(histories: Sequence[JobHistory]) -> StartFigures:
    """Both waits count from when the start was first shown, so that a late word gets no credit for time gone by."""
    waited, hits = 0, {False: list[bool](), True: list[bool]()}
    for history in histories:
        if history.first_start is not None and history.first_start > history.job.submit:
            waited += 1
            if shown := history.shown:
                real, told = history.first_start - shown.shown_at, shown.start - shown.shown_at
                hits[shown.is_guess].append(told / 2 <= real <= told * 2)
    estimated, guessed = (Accuracy(jobs=len(some), within_factor_2=sum(some)) for some in hits.values())
    good = estimated.within_factor_2 + guessed.within_factor_2
    share = good / waited if waited else None
    return StartFigures(
        jobs=waited, within_factor_2=good, share_within_factor_2=share, estimated=estimated, guessed=guessed
    )
