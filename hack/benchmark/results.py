"""What was measured, as it is saved, and its medians."""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

Figures = dict[str, float]


class Run(Struct):
    scenario: str
    scheduler: str
    repeat: int
    size: str = ""
    """How large the scenario was, in words."""
    figures: Figures = {}
    series: dict[str, list[float]] = {}
    """The samples behind the figures."""
    problems: list[str] = []
    """A run that has any counts in no median."""


class Spread(NamedTuple):
    median: float
    low: float
    high: float


class Results(Struct):
    machine: dict[str, str]
    scale: float
    runs: list[Run] = []

    def sizes(self) -> dict[str, str]:
        """Of each scenario that has a valid run."""
        return {run.scenario: run.size for run in self.runs if not run.problems}

    def summary(self, scenario: str) -> dict[str, dict[str, Spread]]:
        """By figure and scheduler."""
        values: dict[str, dict[str, list[float]]] = {}
        for run in self.runs:
            if run.scenario == scenario and not run.problems:
                for figure, value in run.figures.items():
                    values.setdefault(figure, {}).setdefault(run.scheduler, []).append(value)
        return {
            figure: {name: Spread(statistics.median(each), min(each), max(each)) for name, each in by_name.items()}
            for figure, by_name in values.items()
        }


def percentiles(run: Run, name: str, seconds: Iterable[float]) -> None:
    """Record latencies in milliseconds. By nearest rank, so each percentile is a sample that was seen."""
    run.series[f"{name}_ms"] = samples = [round(1000 * each, 3) for each in seconds]
    for percent in (50, 99):
        run.figures[f"{name}_p{percent}_ms"] = sorted(samples)[math.ceil(percent * len(samples) / 100) - 1]
