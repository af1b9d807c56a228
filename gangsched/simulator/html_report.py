"""Writes the report: one page with no script, which needs nothing but itself."""

from collections.abc import Sequence

import jinja2

from gangsched.model.quantities import in_words
from gangsched.model.text import printable
from gangsched.simulator import plots, tables
from gangsched.simulator.comparison import Result
from gangsched.simulator.workload import Workload


def render_page(workload: Workload, results: Sequence[Result]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gangsched.simulator", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    resource, colours = results[0].figures.resource, plots.queue_colours(results[0])
    return environment.get_template("html_report.html.j2").render(
        plots=plots,
        headline=tables.headline(workload, results),
        notes=[printable(note) for note in workload.notes],
        resource=printable(in_words(resource)),
        labels=[result.setting.label for result in results],
        evicted=any(result.figures.evictions for result in results),
        jobs=len(workload.jobs),
        summary=tables.summary(results),
        by_size=tables.by_size(results),
        by_queue=tables.by_queue(results),
        queues=plots.legend(colours),
        uses=plots.use_over_time(results, workload.capacity().get(resource, 1), colours),
        waits=plots.waits_by_size(results),
        timelines=plots.timelines(results, colours),
    )
