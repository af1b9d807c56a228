"""The axes of the page's plots. A position is a percentage of the plot's width, so that a plot fits any screen."""

import math
from datetime import UTC, datetime
from itertools import count, takewhile
from typing import NamedTuple

from gangsched.simulator.spelling import exact_duration

_DAY = 86400
_MONTH = 30 * _DAY
_MOST_TICKS = 8
_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * each for each in (1, 2, 5, 10, 15, 30)),
    *(3600 * each for each in (1, 2, 3, 6, 12)),
    *(_DAY * each for each in (1, 2, 3, 5, 10, 20)),
    *(_MONTH * each for each in (1, 2, 3, 6, 12, 24, 60, 120, 600)),
)
_WAITS = (0, 60, 600, 3600, 6 * 3600, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_LAST_DATE = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class Tick(NamedTuple):
    at: float
    label: str
    below: str = ""
    """The label's second line."""


class TimeAxis(NamedTuple):
    start: float
    end: float
    date: float | None
    """The date of time 0. Without one, the ticks are durations."""

    def at(self, time: float) -> float:
        return round(100 * min(1, max(0, (time - self.start) / (self.end - self.start))), 2)

    def ticks(self) -> list[Tick]:
        step = next((each for each in _STEPS if (self.end - self.start) / each < _MOST_TICKS), _STEPS[-1])
        if self.date is None or not 0 <= self.date < _LAST_DATE - self.end:
            return [Tick(self.at(time), exact_duration(time)) for time in _multiples(step, self.start, self.end)]
        since, until = self.date + self.start, self.date + self.end
        times = _months(step // _MONTH, since, until) if step >= _MONTH else _multiples(step, since, until)
        if step >= _DAY:
            form = "%b|%Y" if step >= _MONTH else "%b %d|%Y"
        else:
            form = "%H:%M|%b %d" if step >= 60 else "%H:%M:%S|%b %d"
        labels = (datetime.fromtimestamp(time, UTC).strftime(form).split("|") for time in times)
        return [Tick(self.at(time - self.date), *label) for time, label in zip(times, labels, strict=True)]


class WaitAxis(NamedTuple):
    """The scale is logarithmic, since waits run from seconds to weeks."""

    top: float

    def at(self, wait: float | None) -> float:
        return round(100 * math.log1p((wait or 0) / 10) / math.log1p(self.top / 10), 2)

    def ticks(self) -> list[Tick]:
        return [Tick(self.at(wait), exact_duration(wait)) for wait in _WAITS if wait < self.top]


def _multiples(step: int, since: float, until: float) -> list[float]:
    return list(range(math.ceil(since / step) * step, math.floor(until) + 1, step))


def _months(step: int, since: float, until: float) -> list[float]:
    """The beginnings of every so many months."""
    months = count(datetime.fromtimestamp(since, UTC).year * 12 // step * step, step)
    times = (datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp() for month in months)
    return [time for time in takewhile(lambda time: time <= until, times) if time >= since]
