"""Lays out a timeline of single jobs: the one that waited longest, and those that had the room meanwhile."""

import heapq
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from gangsched.model.text import counted
from gangsched.simulator.axes import Tick, TimeAxis
from gangsched.simulator.comparison import Result
from gangsched.simulator.figures import leading_resources, longest_waiter
from gangsched.simulator.outcome import JobHistory
from gangsched.simulator.spelling import distinct_names, duration, short_name
from gangsched.simulator.tables import labels

_MOST_ROWS, _LEAST_ROWS = 40, 12
_LONGEST_NAME = 40
_MARGIN = 0.25
"""How much is shown on each side of the longest wait, as a part of its length."""
_MOST_ZOOM_OUT = 20
"""The plot spans at most this many times the longest wait, so that the wait stays in sight."""
_THINNEST = 0.15

_Period = tuple[float, float]


class Bar(NamedTuple):
    x: float
    width: float
    style: str


class Row(NamedTuple):
    name: str
    tip: str
    bars: list[Bar]
    is_worst: bool
    remark: str
    """Why it has no bar."""


class Timeline(NamedTuple):
    label: str
    caption: str
    rows: list[Row]
    ticks: list[Tick]
    mark: tuple[float, float] | None
    """Where the longest wait begins and ends."""


def timelines(results: Sequence[Result], styles: dict[str, str], date: float | None) -> list[Timeline]:
    """Each setting has its own period and jobs, since its longest wait may be months from another's."""
    ends = max(result.outcome.end for result in results)
    drawn = (_timeline(label, each, styles, date, ends) for label, each in zip(labels(results), results, strict=True))
    return [each for each in drawn if each]


def _timeline(label: str, result: Result, styles: dict[str, str], date: float | None, ends: float) -> Timeline | None:
    end = result.outcome.end
    histories = [history for history in result.outcome.histories if history.job.submit <= end]
    if not histories:
        return None
    worst = longest_waiter(histories, end)
    wait = max(worst.times_in_line(end), key=lambda period: period[1] - period[0], default=None) if worst else None
    axis = TimeAxis(*_period_to_show(histories, wait, ends), date)
    shown = _jobs_to_show(histories, worst, axis, result)
    if not shown:
        return None
    names = distinct_names([history.job.name for history in shown], _LONGEST_NAME)
    rows = []
    for name, each in zip(names, shown, strict=True):
        title, bars = f"{name} \N{MULTIPLICATION SIGN}{each.job.size}", _bars(each, axis, styles, end)
        remark = f"never started ({each.reason})" if each.is_blocked and not each.spans else ""
        rows.append(Row(title, _tip(each, end), bars, each is worst, remark))
    caption = f"The longest wait is that of {_tip(worst, end)}." if worst else "No job waited for room."
    if worst and wait and worst.evictions:
        caption += f" Marked is its longest time in line, {duration(wait[1] - wait[0])}."
    if len(shown) < len(histories):
        caption += f" Shown are the {len(shown)} of {len(histories):,} jobs that weigh most in this period."
    return Timeline(label, caption, rows, axis.ticks(), wait and (axis.at(wait[0]), axis.at(wait[1])))


def _period_to_show(histories: Sequence[JobHistory], wait: _Period | None, end: float) -> _Period:
    """It follows the wait and the common job, so that no one long job squeezes all others into a few pixels."""
    first, length = histories[0].job.submit, wait[1] - wait[0] if wait else 0
    usual_run = median(min(history.job.runtime, end) for history in histories)
    widest = max(1, _MOST_ZOOM_OUT * (length or usual_run))
    if len(histories) <= _MOST_ROWS and end - first <= widest:
        return first, max(end, first + 1)
    since, until = wait or (first, first)
    distances = (max(since - history.job.submit, history.job.submit - until) for history in histories)
    to_fill_rows = heapq.nsmallest(_LEAST_ROWS, distances)[-1]
    margin = max(_MARGIN * length, min(max(to_fill_rows, usual_run), (widest - length) / 2))
    since = max(first, since - margin)
    return since, max(since + 1, min(end, until + margin * (1 if wait else 2)))


def _jobs_to_show(
    histories: Sequence[JobHistory], worst: JobHistory | None, axis: TimeAxis, result: Result
) -> list[JobHistory]:
    end, resource = result.outcome.end, leading_resources(result.figures)[0]

    def overlap(since: float, until: float) -> float:
        return max(0, min(until, axis.end) - max(since, axis.start))

    def weight(history: JobHistory) -> tuple[bool, float, float]:
        """First comes the room that a job used in the period, since that is why others waited."""
        used = sum(overlap(span.start, span.end) * span.amounts.get(resource, 0) for span in history.spans)
        present = overlap(history.job.submit, end if history.end is None else history.end)
        return history is worst, used, present

    if len(histories) <= _MOST_ROWS and axis.start <= histories[0].job.submit and axis.end >= end:
        return list(histories)
    chosen = {each for each in heapq.nlargest(_MOST_ROWS, histories, key=weight) if any(weight(each))}
    return [history for history in histories if history in chosen]


def _bars(history: JobHistory, axis: TimeAxis, styles: dict[str, str], end: float) -> list[Bar]:
    periods = [
        *((*period, "wait") for period in history.times_in_line(end)),
        *((span.start, span.end, "lost" if span.lost else styles[history.job.queue]) for span in history.spans),
    ]
    return [
        Bar(axis.at(since), round(max(_THINNEST, axis.at(until) - axis.at(since)), 2), style)
        for since, until, style in periods
        if until > axis.start and since < axis.end
    ]


def _tip(history: JobHistory, end: float) -> str:
    job = history.job
    parts = [f"{counted(job.size, 'member')}, queue {short_name(job.queue)}"]
    if (wait := history.wait_until(end)) is not None:
        parts.append(f"wait {duration(wait, history.start is None)}")
    if history.evictions:
        in_line = sum(until - since for since, until in history.times_in_line(end))
        lost = sum(span.end - span.start for span in history.spans if span.lost)
        parts.append(
            f"evicted {counted(history.evictions, 'time')}, {duration(in_line)} in line, {duration(lost)} lost"
        )
    if history.start is None:
        state = "still waiting" if history.evictions else "never started"
        parts.append(f"{state} ({history.reason})" if history.reason else state)
    else:
        parts.append("still running" if history.end is None else f"ran {duration(job.runtime - job.done)}")
    return f"{short_name(job.name, 200)}: {', '.join(parts)}"
