"""Lays out the page's plots. Positions are in the units of an SVG that is `WIDTH` wide."""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched.model.text import printable
from gangsched.model.times import format_duration
from gangsched.simulator.comparison import Result
from gangsched.simulator.replay import JobHistory
from gangsched.simulator.tables import duration, size_label

WIDTH, LEFT, RIGHT = 1000, 60, 980
COLOURS = 8
USE_HEIGHT, BACKLOG_HEIGHT, WAITS_HEIGHT = 170, 70, 240
ROW_HEIGHT, NAMES_WIDTH = 13, 190
_BINS = 230
_MOST_ROWS = 60
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * each for each in (1, 2, 5, 10, 15, 30)),
    *(3600 * each for each in (1, 2, 3, 6, 12)),
    *(86400 * each for each in (1, 2, 5, 10, 30, 60, 180, 365, 1825, 3650, 36500)),
)
_WAIT_TICKS = (10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400)

_Floats = NDArray[np.float64]


class Tick(NamedTuple):
    at: float
    label: str


class Area(NamedTuple):
    label: str
    colour: int
    points: str


class Use(NamedTuple):
    label: str
    areas: list[Area]
    backlog: str
    most_waiting: int
    ticks: list[Tick]


class Whisker(NamedTuple):
    x: float
    colour: int
    median: float
    mean: float
    p95: float
    worst: float
    tip: str


class Waits(NamedTuple):
    whiskers: list[Whisker]
    sizes: list[Tick]
    ticks: list[Tick]


class Bar(NamedTuple):
    x: float
    width: float
    style: str


class Row(NamedTuple):
    name: str
    tip: str
    bars: list[Bar]


class Timeline(NamedTuple):
    label: str
    rows: list[Row]
    ticks: list[Tick]


def queue_colours(result: Result) -> dict[str, int]:
    """The busiest queues have a colour each, and the others share the last."""
    queues = result.figures.queues
    busiest = sorted(queues, key=lambda name: -queues[name].share)
    return {name: min(place, COLOURS - 1) for place, name in enumerate(busiest)}


def legend(colours: dict[str, int]) -> dict[int, str]:
    names = {colour: printable(name) for name, colour in colours.items()}
    return names | ({COLOURS - 1: "other queues"} if len(colours) > COLOURS else {})


def use_over_time(results: Sequence[Result], capacity: int, colours: dict[str, int]) -> list[Use]:
    """One plot for each result, all on the same scales so that they can be compared by eye."""
    end = max(result.outcome.end for result in results) or 1
    edges = np.linspace(0, end, _BINS + 1)
    backlogs = [
        _means(edges, ((history.job.submit, _waited_until(history, result), 1) for history in result.outcome.histories))
        for result in results
    ]
    most = max(1, math.ceil(round(max(backlog.max() for backlog in backlogs), 6)))
    plots = []
    for result, backlog in zip(results, backlogs, strict=True):
        areas, below = [], np.zeros(_BINS)
        for colour, label in sorted(legend(colours).items()):
            spans = (
                span
                for history in result.outcome.histories
                if colours[history.job.queue] == colour
                for span in history.spans
            )
            parts = ((span.start, span.end, span.amounts.get(result.figures.resource, 0) / capacity) for span in spans)
            above = below + _means(edges, parts)
            areas.append(Area(label, colour, _polygon(below, above, USE_HEIGHT)))
            below = above
        waiting = _polygon(np.zeros(_BINS), backlog / most, BACKLOG_HEIGHT)
        plots.append(Use(result.setting.label, areas, waiting, most, _time_ticks(0, end, LEFT)))
    return plots


def waits_by_size(results: Sequence[Result]) -> Waits:
    """The scale is logarithmic, since waits run from seconds to weeks."""
    top = max(60, *(result.figures.max_wait_s or 0 for result in results)) * 1.3

    def height(wait: float | None) -> float:
        return round(WAITS_HEIGHT * (1 - math.log1p((wait or 0) / 10) / math.log1p(top / 10)), 1)

    sizes = results[0].figures.sizes
    slot = (RIGHT - LEFT) / max(1, len(sizes))
    gap = min(24, slot * 0.8 / len(results))
    whiskers = [
        Whisker(
            round(LEFT + slot * (place + 0.5) + gap * (index - (len(results) - 1) / 2), 1),
            index % COLOURS,
            median=height(size.median_wait_s),
            mean=height(size.mean_wait_s),
            p95=height(size.p95_wait_s),
            worst=height(size.max_wait_s),
            tip=f"{result.setting.label}: {size.jobs:,} jobs, median {duration(size.median_wait_s)}, mean"
            f" {duration(size.mean_wait_s)}, 95% {duration(size.p95_wait_s)}, worst {duration(size.max_wait_s)}",
        )
        for index, result in enumerate(results)
        for place, size in enumerate(result.figures.sizes)
        if size.jobs
    ]
    labels = [Tick(LEFT + slot * (at + 0.5), size_label(size.smallest, size.largest)) for at, size in enumerate(sizes)]
    return Waits(
        whiskers, labels, [Tick(height(each), format_duration(each)) for each in (0, *_WAIT_TICKS) if each < top]
    )


def timelines(results: Sequence[Result], colours: dict[str, int]) -> list[Timeline]:
    shown = _jobs_to_show(results[0])
    if not shown:
        return []
    start = min(results[0].outcome.histories[at].job.submit for at in shown)
    end = max(start + 1, *(_left_at(result.outcome.histories[at], result) for result in results for at in shown))

    def bar(since: float, until: float, style: str) -> Bar:
        scale = (RIGHT - NAMES_WIDTH) / (end - start)
        return Bar(round(NAMES_WIDTH + (since - start) * scale, 1), round(max(1, (until - since) * scale), 1), style)

    def row(history: JobHistory, result: Result) -> Row:
        job, until = history.job, _waited_until(history, result)
        bars = [bar(job.submit, until, "wait")] if until > job.submit else []
        bars += [bar(span.start, span.end, "lost" if span.lost else f"c{colours[job.queue]}") for span in history.spans]
        name = printable(job.name)
        summary = "never started" if history.start is None else f"waited {duration(history.wait)}"
        summary += f", ran {duration(history.end - until)}" if history.end is not None else ""
        summary += f", evictions: {history.evictions}" if history.evictions else ""
        short = name if len(name) <= 22 else f"{name[:21]}\N{HORIZONTAL ELLIPSIS}"
        tip = f"{name}: size {job.size}, queue {printable(job.queue)}, {summary}"
        return Row(f"{short} \N{MULTIPLICATION SIGN}{job.size}", tip, bars)

    ticks = _time_ticks(start, end, NAMES_WIDTH)
    return [
        Timeline(result.setting.label, [row(result.outcome.histories[at], result) for at in shown], ticks)
        for result in results
    ]


def _jobs_to_show(result: Result) -> list[int]:
    """The indexes of all jobs or, if they are too many, of the one that waited longest and the largest beside it."""
    histories = [history for history in result.outcome.histories if history.job.submit <= result.outcome.end]
    if len(histories) <= _MOST_ROWS:
        return list(range(len(histories)))
    worst = max(histories, key=lambda history: _waited_until(history, result) - history.job.submit)
    since, until = worst.job.submit, _left_at(worst, result)

    def weight(at: int) -> tuple[bool, float]:
        """A job weighs its size times its overlap with the longest waiter, or minus its distance in time from it."""
        history = histories[at]
        shared = min(until, _left_at(history, result)) - max(since, history.job.submit)
        return history is worst, shared * history.job.size if shared > 0 else shared

    return sorted(heapq.nlargest(_MOST_ROWS, range(len(histories)), key=weight))


def _left_at(history: JobHistory, result: Result) -> float:
    return result.outcome.end if history.end is None else history.end


def _waited_until(history: JobHistory, result: Result) -> float:
    return max(history.job.submit, result.outcome.end) if history.start is None else history.start


def _means(edges: _Floats, parts: Iterable[tuple[float, float, float]]) -> _Floats:
    """Sum step functions, each given by its start, end and height, and return the exact mean in each bin."""
    starts, ends, heights = np.array([(0, 0, 0), *parts], np.float64).T
    times, steps = np.concatenate([starts, ends]), np.concatenate([heights, -heights])
    order = np.argsort(times)
    times, levels = times[order], np.cumsum(steps[order])
    integral = np.concatenate([[0], np.cumsum(levels[:-1] * np.diff(times))])
    return np.asarray(np.diff(np.interp(edges, times, integral)) / np.diff(edges), np.float64)


def _polygon(below: _Floats, above: _Floats, height: float) -> str:
    xs = np.repeat(np.linspace(LEFT, RIGHT, _BINS + 1), 2)[1:-1]
    outline = np.concatenate([np.repeat(above, 2), np.repeat(below, 2)[::-1]])
    ys = height * (1 - np.clip(outline, 0, 1))
    return " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(np.concatenate([xs, xs[::-1]]), ys, strict=True))


def _time_ticks(start: float, end: float, left: float) -> list[Tick]:
    step = next((each for each in _TIME_STEPS if (end - start) / each <= 12), _TIME_STEPS[-1])
    return [
        Tick(round(left + (at - start) / (end - start) * (RIGHT - left), 1), format_duration(at))
        for at in range(math.ceil(start / step) * step, math.floor(end) + 1, step)
    ]
