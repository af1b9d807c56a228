"""Writes the report: one page with no script, which needs nothing but itself."""

import math
from collections.abc import Sequence

import jinja2

from gangsched.model.text import printable
from gangsched.simulator import breakdowns, plots, tables
from gangsched.simulator.comparison import Result
from gangsched.simulator.timeline import timelines
from gangsched.simulator.workload import Workload

_MOST_LINES = 200
_PADDING = 1.8
"""Of a cell, in the widths of a digit."""


def render_page(workload: Workload, results: Sequence[Result], inputs: dict[str, list[str]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gangsched.simulator", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"table_width": _table_width, "card_width": _card_width}
    styles = plots.queue_styles(results)
    return environment.get_template("html_report.html.j2").render(
        headline=tables.headline(workload, results),
        notes=[printable(note) for note in workload.notes],
        inputs={subject: _some(lines) for subject, lines in inputs.items()},
        is_dated=workload.date is not None,
        is_comparison=len(results) > 1,
        evicted=any(result.figures.evictions for result in results),
        settings=tables.settings(results),
        summary=tables.summary(results),
        longest_waits=tables.longest_waits(results),
        by_size=breakdowns.by_size(results),
        by_queue=breakdowns.by_queue(results),
        queues=plots.legend(styles),
        uses=plots.use_over_time(workload, results, styles),
        waits=plots.waits_by_size(results),
        timelines=timelines(results, styles, workload.date),
    )


def _table_width(shown: breakdowns.Breakdown) -> int:
    """About how many digits wide it is, with a line for each row. The page has no script that could measure it."""
    width = min(20, max((len(name) for name, _ in shown.rows), default=0)) + _PADDING
    for title, cells in zip(shown.figures, zip(*(cells for _, cells in shown.rows), strict=True), strict=False):
        columns = sum(max(map(_text_width, column)) + _PADDING for column in zip(*cells, strict=True))
        width += max(columns, max(map(_text_width, title.split())) + _PADDING)
    return math.ceil(width)


def _card_width(shown: breakdowns.Breakdown) -> int:
    widest = max((_text_width(cell) for _, cells in shown.rows for some in cells for cell in some), default=0)
    return math.ceil((widest + _PADDING) * (len(shown.letters) + 1.6))


def _text_width(text: str) -> float:
    return len(text) + sum(map(text.count, "m%+MW")) / 2


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return [*map(printable, lines[:_MOST_LINES]), *more]
