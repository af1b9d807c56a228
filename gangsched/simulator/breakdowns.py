"""The figures by queue and by gang size, with the settings side by side under each figure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from gangsched.simulator.comparison import Result
from gangsched.simulator.figures import Figures, QueueFigures, Service, leading_resources
from gangsched.simulator.spelling import (
    distinct_names,
    duration,
    percent,
    resource_name,
    size_label,
    work,
    work_unit,
)
from gangsched.simulator.tables import letters, wait_of

MOST_QUEUES = 30


class Breakdown(NamedTuple):
    title: str
    subject: str
    """What a row is."""
    figures: list[str]
    letters: list[str]
    rows: list[tuple[str, list[list[str]]]]
    """Each has a name, and for each figure a cell for each setting."""
    notes: list[str]


def by_size(results: Sequence[Result]) -> Breakdown:
    rows = [
        (
            size_label(sizes[0].smallest, sizes[0].largest),
            [
                [f"{each.jobs:,}" for each in sizes],
                *([wait_of(each, field) for each in sizes] for field in ("mean_wait_s", "max_wait_s")),
            ],
        )
        for sizes in zip(*(result.figures.sizes for result in results), strict=True)
    ]
    return Breakdown("Waits by gang size", "Members", ["Run", "Mean wait", "Worst wait"], letters(results), rows, [])


def by_queue(results: Sequence[Result]) -> Breakdown | None:
    """None if there is only one queue. The rows add up to the summary, since the last is for all that are not shown."""
    figures = [result.figures for result in results]
    if len(names := figures[0].queues) < 2:
        return None
    shown, columns = _queues_to_show(figures), dict(_columns(figures))
    groups = [(title, [name]) for title, name in zip(distinct_names(shown, 40), shown, strict=True)]
    notes = ["The longest mean wait comes first. A share is the queue's part of all useful work."]
    if others := sorted(names.keys() - set(shown)):
        groups.append((f"{len(others):,} other queues", others))
        notes.append("Shown are the worst-served and the busiest queues of each setting. -o json has them all.")
    rows = [
        (title, [[tell([each.queues[name] for name in some]) for each in figures] for tell in columns.values()])
        for title, some in groups
    ]
    if homeless := sum(figures[0].not_run.values()) - sum(queue.not_started for queue in names.values()):
        rows.append(
            ("(no queue)", [[f"{homeless:,}" if each == "Not run" else "-"] * len(figures) for each in columns])
        )
    return Breakdown("Queues", "Queue", list(columns), letters(results), rows, notes)


def _queues_to_show(figures: Sequence[Figures]) -> list[str]:
    """The first by each measure under each setting, then the second by each, and so on."""
    measures: list[Callable[[QueueFigures], float]] = [
        lambda queue: queue.with_in_line.mean_wait_s or 0,
        lambda queue: queue.with_in_line.max_wait_s or 0,
        lambda queue: queue.not_started,
        lambda queue: queue.lost_work_s,
        lambda queue: max(each.useful_share for each in queue.work_by_resource.values()),
    ]
    rankings = [
        [name for _, name in sorted((-measure(queue), name) for name, queue in each.queues.items())]
        for measure in measures
        for each in figures
        if any(map(measure, each.queues.values()))
    ]
    names = list(dict.fromkeys([*chain.from_iterable(zip(*rankings, strict=True)), *figures[0].queues]))
    shown = names if len(names) <= MOST_QUEUES + 1 else names[:MOST_QUEUES]
    return sorted(shown, key=lambda name: (-max(measures[0](each.queues[name]) for each in figures), name))


_Column = tuple[str, Callable[[Sequence[QueueFigures]], str]]
"""A figure's title, and how to tell it for some queues together."""


def _columns(figures: Sequence[Figures]) -> Iterator[_Column]:
    def share(name: str) -> _Column:
        title = f"{resource_name(name)} share"
        return title, lambda some: percent(sum(each.work_by_resource[name].useful_share for each in some))

    def lost(name: str) -> _Column:
        title = f"Lost {work_unit(name)}"
        return title, lambda some: work(sum(each.work_by_resource[name].lost_work_s for each in some), name)

    leading = leading_resources(figures[0])
    yield "Run", lambda some: f"{sum(each.jobs for each in some):,}"
    if any(each.not_run for each in figures):
        yield "Not run", lambda some: f"{sum(each.not_started for each in some):,}"
    yield from map(share, leading)
    yield "Mean wait", _mean_wait
    yield "Worst wait", _worst_wait
    if any(each.evictions for each in figures):
        yield "Evictions", lambda some: f"{sum(each.evictions for each in some):,}"
        yield lost(leading[0])


def _mean_wait(some: Sequence[Service]) -> str:
    waits = [each.with_in_line for each in some]
    jobs = sum(each.jobs for each in waits)
    mean = sum(each.jobs / jobs * (each.mean_wait_s or 0) for each in waits) if jobs else None
    return duration(mean, any(each.in_line for each in some))


def _worst_wait(some: Sequence[Service]) -> str:
    waits = [wait for each in some if (wait := each.with_in_line.max_wait_s) is not None]
    return duration(max(waits, default=None), any(each.in_line for each in some))
