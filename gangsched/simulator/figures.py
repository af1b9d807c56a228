"""Sums up a replay. The names of the fields are those of `-o json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import asdict

from gangsched.model.quantities import Tally
from gangsched.simulator.replay import JobHistory, Outcome
from gangsched.simulator.workload import FOREVER, Workload

_SHORTEST_RUN = 10
"""Slowdown counts a run as at least this long, so that jobs of a second do not decide the mean."""


class Waits(Struct, kw_only=True):
    """The waits of the jobs that ran. A figure is None if no job ran."""

    jobs: int
    mean_wait_s: float | None
    median_wait_s: float | None
    p95_wait_s: float | None
    max_wait_s: float | None
    mean_bounded_slowdown: float | None


class Usage(Waits, kw_only=True):
    utilization: float
    """The fraction of the cluster's main resource that these jobs used, lost work included."""
    evictions: int
    lost_work_s: float
    """The work lost to evictions, in units of the main resource, such as cores or GPUs, times seconds."""
    useful_work_s: float
    """All other work, in the same units."""


class QueueFigures(Usage, kw_only=True):
    share: float
    """The queue's fraction of what all jobs used."""
    not_started: int


class SizeFigures(Waits, kw_only=True):
    smallest: int
    largest: int


class Figures(Usage, kw_only=True):
    resource: str
    """The main resource: the one of which the jobs ask the largest part."""
    utilization_by_resource: dict[str, float]
    duration_s: float
    jobs_read: int
    still_running: int
    not_run: dict[str, int]
    queues: dict[str, QueueFigures]
    sizes: list[SizeFigures]


def main_resource(workload: Workload) -> str:
    """The resource of which the jobs ask the largest fraction. It ignores settings, so that all compared ones agree."""
    capacity = workload.capacity()
    asked: defaultdict[str, float] = defaultdict(float)
    horizon = max((job.runtime for job in workload.jobs if job.runtime != FOREVER), default=1)
    for job in workload.jobs:
        for pod, count in job.members:
            for name, amount in pod.shape.requests:
                if name in capacity and name != "pods":
                    asked[name] += amount * count * max(1, min(job.runtime, horizon)) / capacity[name]
    # Whole nodes use every resource alike, and then people count in GPUs before cores.
    return max(asked, key=lambda name: (float(f"{asked[name]:.6g}"), "/" in name, name == "cpu"), default="pods")


def measure(workload: Workload, outcome: Outcome) -> Figures:
    histories, resource, capacity = outcome.histories, main_resource(workload), workload.capacity()
    duration = outcome.end - min(
        (history.job.submit for history in histories if history.job.submit <= outcome.end), default=0
    )
    whole = _usage(histories, resource, capacity, duration)

    by_queue: defaultdict[str, list[JobHistory]] = defaultdict(list)
    by_size: defaultdict[int, list[JobHistory]] = defaultdict(list)
    for history in histories:
        by_queue[history.job.queue].append(history)
        by_size[(history.job.size - 1).bit_length()].append(history)
    queues = {}
    for name, some in sorted(by_queue.items()):
        usage = _usage(some, resource, capacity, duration)
        share = usage.utilization / whole.utilization if whole.utilization else 0
        queues[name] = QueueFigures(**asdict(usage), share=share, not_started=len(some) - usage.jobs)
    sizes = [
        SizeFigures(**asdict(_waits(some)), smallest=min(counts), largest=max(counts))
        for _, some in sorted(by_size.items())
        if (counts := [history.job.size for history in some])
    ]
    not_run = workload.skipped + Counter(_cause(history, outcome) for history in histories if history.start is None)
    return Figures(
        **asdict(whole),
        resource=resource,
        utilization_by_resource={
            name: _work(histories, name) / (amount * duration) if duration else 0
            for name, amount in sorted(capacity.items())
            if name != "pods"
        },
        duration_s=duration,
        jobs_read=len(histories) + workload.skipped.total(),
        still_running=sum(history.start is not None and history.end is None for history in histories),
        not_run=dict(sorted(not_run.items())),
        queues=queues,
        sizes=sizes,
    )


def _cause(history: JobHistory, outcome: Outcome) -> str:
    if history.job.submit > outcome.end:
        return "submitted after the end"
    return f"still waiting ({history.reason})" if history.reason else "still waiting"


def _waits(histories: Sequence[JobHistory]) -> Waits:
    ran = [(wait, history) for history in histories if (wait := history.wait) is not None]
    waits = sorted(wait for wait, _ in ran)
    slowdowns = [
        max(1, (wait + history.job.runtime) / max(history.job.runtime, _SHORTEST_RUN))
        for wait, history in ran
        if history.job.runtime != FOREVER
    ]
    return Waits(
        jobs=len(ran),
        mean_wait_s=fmean(waits) if waits else None,
        median_wait_s=_percentile(waits, 50),
        p95_wait_s=_percentile(waits, 95),
        max_wait_s=_percentile(waits, 100),
        mean_bounded_slowdown=fmean(slowdowns) if slowdowns else None,
    )


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """This uses the nearest rank, so the result is a wait that some job really had."""
    return ordered[-(-len(ordered) * percent // 100) - 1] if ordered else None


def _usage(histories: Sequence[JobHistory], resource: str, capacity: Tally, duration: float) -> Usage:
    available, unit = capacity.get(resource, 0) * duration, 1000 if resource == "cpu" else 1
    work, lost = _work(histories, resource), _work(histories, resource, only_lost=True)
    return Usage(
        **asdict(_waits(histories)),
        utilization=work / available if available else 0,
        evictions=sum(history.evictions for history in histories),
        lost_work_s=lost / unit,
        useful_work_s=(work - lost) / unit,
    )


def _work(histories: Sequence[JobHistory], resource: str, only_lost: bool = False) -> float:
    spans = (span for history in histories for span in history.spans if span.lost or not only_lost)
    return sum((span.end - span.start) * span.amounts.get(resource, 0) for span in spans)
