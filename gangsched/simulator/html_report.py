"""Writes the report: one page with no script, which needs nothing but itself."""

from collections.abc import Sequence

import jinja2

from gangsched.model.text import printable
from gangsched.simulator import breakdowns, plots, tables
from gangsched.simulator.comparison import Result
from gangsched.simulator.timeline import timelines
from gangsched.simulator.workload import Workload

_MOST_LINES = 200


def render_page(workload: Workload, results: Sequence[Result], inputs: dict[str, list[str]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gangsched.simulator", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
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


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return [*map(printable, lines[:_MOST_LINES]), *more]
