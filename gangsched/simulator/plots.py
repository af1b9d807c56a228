"""Lays out the plots of use and of waits. Positions are percentages of a plot's width and height."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched.simulator.axes import Tick, TimeAxis, WaitAxis
from gangsched.simulator.comparison import Result
from gangsched.simulator.figures import leading_resources
from gangsched.simulator.spelling import distinct_names, resource_name, size_label
from gangsched.simulator.tables import labels, letters, wait_of
from gangsched.simulator.workload import Workload

COLOURS = 8
_BINS = 230

_Floats = NDArray[np.float64]


class Area(NamedTuple):
    label: str
    style: str
    points: str


class Panel(NamedTuple):
    title: str
    top: str
    """The value at its upper edge."""
    areas: list[Area]


class Use(NamedTuple):
    label: str
    panels: list[Panel]
    ticks: list[Tick]
    ended: float | None
    """Where its simulation ends, if another goes on."""


class Whisker(NamedTuple):
    size: str
    letter: str
    median: float
    mean: float
    p95: float
    worst: float
    tip: str


class Waits(NamedTuple):
    sizes: list[list[Whisker]]
    ticks: list[Tick]


def queue_styles(results: Sequence[Result]) -> dict[str, str]:
    """The busiest queues have a colour each, and the others share the last. Colours stand for nothing but queues."""
    lead = leading_resources(results[0].figures)[0]

    def use(name: str) -> float:
        return sum(result.figures.queues[name].work_by_resource[lead].useful_share for result in results)

    busiest = sorted({each.job.queue for each in results[0].outcome.histories}, key=lambda name: (-use(name), name))
    return {name: f"c{min(place, COLOURS - 1)}" for place, name in enumerate(busiest)}


def legend(styles: dict[str, str]) -> dict[str, str]:
    if len(styles) == 1:
        return dict.fromkeys(styles.values(), "running")
    named = list(styles)[:COLOURS]
    names = {styles[name]: short for name, short in zip(named, distinct_names(named, 40), strict=True)}
    return names | ({f"c{COLOURS - 1}": f"{len(styles) - COLOURS + 1:,} other queues"} if len(styles) > COLOURS else {})


def use_over_time(workload: Workload, results: Sequence[Result], styles: dict[str, str]) -> list[Use]:
    """One plot for each result, all on the same scales so that they can be compared by eye."""
    axis = TimeAxis(0, max(result.outcome.end for result in results) or 1, workload.date)
    edges, capacity = np.linspace(0, axis.end, _BINS + 1), workload.capacity()
    backlogs = [
        _means(edges, ((*period, 1) for each in outcome.histories for period in each.times_in_line(outcome.end)))
        for _, outcome, _ in results
    ]
    most = max(1, math.ceil(round(max(backlog.max() for backlog in backlogs), 6)))
    layers = legend(styles) | {"lost": "lost to an eviction"}

    def in_use(result: Result, resource: str) -> Panel:
        parts: defaultdict[str, list[tuple[float, float, float]]] = defaultdict(list)
        for history in result.outcome.histories:
            for span in history.spans:
                part = span.amounts.get(resource, 0) / capacity.get(resource, 1)
                parts["lost" if span.lost else styles[history.job.queue]].append((span.start, span.end, part))
        areas, below = [], np.zeros(_BINS)
        for style in filter(parts.__contains__, layers):
            above = below + _means(edges, parts[style])
            areas.append(Area(layers[style], style, _polygon(below, above)))
            below = above
        return Panel(f"{resource_name(resource)} in use", "100%", areas)

    plots = []
    for label, result, backlog in zip(labels(results), results, backlogs, strict=True):
        panels = [in_use(result, resource) for resource in leading_resources(result.figures)]
        waiting = Area("waiting", "wait", _polygon(np.zeros(_BINS), backlog / most))
        panels.append(Panel("Jobs in line", f"{most:,}", [waiting]))
        plots.append(Use(label, panels, axis.ticks(), ended if (ended := axis.at(result.outcome.end)) < 99 else None))
    return plots


def waits_by_size(results: Sequence[Result]) -> Waits:
    axis = WaitAxis(max(60, *(result.figures.with_in_line.max_wait_s or 0 for result in results)) * 1.3)
    fields = {"median": "median_wait_s", "mean": "mean_wait_s", "95%": "p95_wait_s", "worst": "max_wait_s"}
    groups = []
    for sizes in zip(*(result.figures.sizes for result in results), strict=True):
        whiskers = []
        for letter, size in zip(letters(results), sizes, strict=True):
            if size.with_in_line.jobs:
                median, mean, p95, worst = (axis.at(getattr(size.with_in_line, field)) for field in fields.values())
                tip = ", ".join(f"{title} {wait_of(size, field)}" for title, field in fields.items())
                whiskers.append(Whisker(size_label(size.smallest, size.largest), letter, median, mean, p95, worst, tip))
        groups += [whiskers] if whiskers else []
    return Waits(groups, axis.ticks())


def _means(edges: _Floats, parts: Iterable[tuple[float, float, float]]) -> _Floats:
    """Sum step functions, each given by its start, end and height, and return the exact mean in each bin."""
    starts, ends, heights = np.array([(0, 0, 0), *parts], np.float64).T
    times, steps = np.concatenate([starts, ends]), np.concatenate([heights, -heights])
    order = np.argsort(times)
    times, levels = times[order], np.cumsum(steps[order])
    integral = np.concatenate([[0], np.cumsum(levels[:-1] * np.diff(times))])
    return np.asarray(np.diff(np.interp(edges, times, integral)) / np.diff(edges), np.float64)


def _polygon(below: _Floats, above: _Floats) -> str:
    xs = np.repeat(np.linspace(0, 100, _BINS + 1), 2)[1:-1]
    outline = np.concatenate([np.repeat(above, 2), np.repeat(below, 2)[::-1]])
    ys = 100 * (1 - np.clip(outline, 0, 1))
    return " ".join(f"{x:.2f},{y:.1f}" for x, y in zip(np.concatenate([xs, xs[::-1]]), ys, strict=True))
