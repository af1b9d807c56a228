"""Formats the figures as tables of text, which both the terminal and the HTML report show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gangsched.model.quantities import describe, in_words
from gangsched.model.text import counted, printable
from gangsched.model.times import format_duration
from gangsched.simulator.comparison import Result
from gangsched.simulator.figures import Figures
from gangsched.simulator.workload import Workload

MOST_QUEUES = 30


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def headline(workload: Workload, results: Sequence[Result]) -> str:
    jobs, nodes = results[0].figures.jobs_read, len(workload.nodes())
    cluster = f"{counted(nodes, 'node')} ({describe(workload.capacity().items())})"
    return printable(f"{workload.name}: {counted(jobs, 'job')} on {cluster}")


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(seconds)


def size_label(smallest: int, largest: int) -> str:
    return str(smallest) if smallest == largest else f"{smallest}-{largest}"


def summary(results: Sequence[Result]) -> Table:
    figures = [result.figures for result in results]
    resource = printable(figures[0].resource)
    rows: list[list[str]] = []

    def row(title: str, tell: Callable[[Figures], str]) -> None:
        rows.append([title, *map(tell, figures)])

    row("Jobs run", lambda each: f"{each.jobs:,}")
    if any(each.still_running for each in figures):
        row("  still running at the end", lambda each: f"{each.still_running:,}")
    for cause in sorted({cause for each in figures for cause in each.not_run}):
        rows.append([printable(f"Not run: {cause}"), *(f"{each.not_run.get(cause, 0):,}" for each in figures)])
    row("Mean wait", lambda each: duration(each.mean_wait_s))
    row("Median wait", lambda each: duration(each.median_wait_s))
    row("95th percentile wait", lambda each: duration(each.p95_wait_s))
    row("Worst wait", lambda each: duration(each.max_wait_s))
    row("Mean bounded slowdown", lambda each: _slowdown(each.mean_bounded_slowdown))
    row(f"Utilization of {in_words(resource)}", lambda each: f"{each.utilization:.1%}")
    row("Evictions", lambda each: f"{each.evictions:,}")
    row(f"Lost work, {_work_unit(resource)}", lambda each: _work(each.lost_work_s, resource))
    row("Simulated time", lambda each: duration(each.duration_s))
    return Table("Summary", ["", *(result.setting.label for result in results)], rows)


def by_size(results: Sequence[Result]) -> Table:
    rows = [
        [
            size_label(sizes[0].smallest, sizes[0].largest),
            *(f"{duration(each.mean_wait_s)} / {duration(each.max_wait_s)}" for each in sizes),
        ]
        for sizes in zip(*(result.figures.sizes for result in results), strict=True)
    ]
    return Table("Mean / worst wait by gang size", ["Members", *(result.setting.label for result in results)], rows)


def by_queue(results: Sequence[Result]) -> list[Table]:
    """Returns one table for each setting, and none if there is only one queue."""
    first = results[0].figures
    if len(first.queues) < 2:
        return []
    shown = sorted(sorted(first.queues, key=lambda name: -first.queues[name].share)[:MOST_QUEUES])
    title = "Queues" if len(shown) == len(first.queues) else f"The {len(shown)} busiest of {len(first.queues):,} queues"
    header = ["Queue", "Run", "Not run", "Share", "Mean wait", "Worst wait", "Evictions", "Lost work"]
    return [
        Table(
            f"{title}, {setting.label}" if len(results) > 1 else title,
            header,
            [
                [
                    printable(name),
                    f"{queue.jobs:,}",
                    f"{queue.not_started:,}",
                    f"{queue.share:.1%}",
                    duration(queue.mean_wait_s),
                    duration(queue.max_wait_s),
                    f"{queue.evictions:,}",
                    _work(queue.lost_work_s, figures.resource),
                ]
                for name, queue in figures.queues.items()
                if name in shown
            ],
        )
        for setting, _, figures in results
    ]


def _slowdown(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def _in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def _work_unit(resource: str) -> str:
    return "GiB hours" if _in_bytes(resource) else f"{resource.rpartition('/')[2]} hours"


def _work(unit_seconds: float, resource: str) -> str:
    return f"{unit_seconds / 3600 / (2**30 if _in_bytes(resource) else 1):,.1f}"
