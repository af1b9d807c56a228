"""`gangsched usage`"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gangsched.cli.asking import no_headers_option, show, show_notes, source_and_policy
from gangsched.cli.options import needless_all_namespaces, what_if_options
from gangsched.cli.server import server_from, server_options
from gangsched.cli.source import source_options
from gangsched.model.times import parse_day
from gangsched.model.usage import KEYS, parse_keys

if TYPE_CHECKING:
    from gangsched.explain.answers import UsageReport

T = TypeVar("T")


class _Parsed(click.ParamType[T]):
    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> T:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


_KEYS, _DAY = _Parsed("keys", parse_keys), _Parsed("when", parse_day)


@click.command(short_help="Show who has used how many GPU hours.")
@click.option("--by", type=_KEYS, default="queue", show_default=True, help=f"Any of {','.join(KEYS)}.")
@click.option("--since", type=_DAY, default="30d", show_default=True, help="The first day: a date, or an age.")
@click.option("--until", type=_DAY, default="0", help="The last day: a date, or an age. Unset: today.")
@click.option("--resource", "resources", metavar="NAME", multiple=True, help="In place of devices. Repeatable.")
@click.option("-n", "--namespace", metavar="NAME", help="Only this namespace's use.")
@click.option(
    "-o", "--output", type=click.Choice(["json", "yaml", "csv"], case_sensitive=False), help="In place of a table."
)
@needless_all_namespaces
@no_headers_option
@server_options
@source_options
@what_if_options
def usage(
    by: tuple[str, ...],
    since: date | float,
    until: date | float,
    resources: tuple[str, ...],
    no_headers: bool,
    output: str | None,
    **flags: Any,
) -> None:
    """Show the hours for which GPUs and other devices were held, by flavor, including by pods that still run.

    Use is summed by day in UTC, so the first and the last day count whole. Where no device was used it shows cores.
    """
    from gangsched.cli.text import write
    from gangsched.explain.usage_report import EmptyPeriod, Period, Usage

    source, policy = source_and_policy(flags)
    try:
        server, asked = server_from(flags), (by, Period(since, until), resources, flags["namespace"])
        answer = server.usage(*asked) if server else Usage(source.observe(with_archives=True), policy).report(*asked)
    except EmptyPeriod as error:
        raise click.UsageError(str(error)) from None
    if output == "csv":
        write(_as_csv(answer, by, no_headers))
    else:
        show(answer, output, lambda report, _: _as_text(report, by)[no_headers:])
    if output in (None, "csv"):
        show_notes([f"Nothing was used from {answer.since} to {answer.until}."] * (not answer.rows) + answer.notes)


def _names(report: "UsageReport", by: Sequence[str]) -> list[list[str]]:
    return [[getattr(row, name) for name in (*by, "resource", "flavor")] for row in report.rows]


def _as_text(report: "UsageReport", by: Sequence[str]) -> list[str]:
    from gangsched.cli.text import table

    hours = [f"{row.hours:.2f}" for row in report.rows]
    width = max(map(len, ["HOURS", *hours]))
    rows = [[*names, each.rjust(width)] for names, each in zip(_names(report, by), hours, strict=True)]
    return table([*map(str.upper, by), "RESOURCE", "FLAVOR", "HOURS".rjust(width)], rows) if rows else []


def _as_csv(report: "UsageReport", by: Sequence[str], no_headers: bool) -> str:
    import csv
    import io

    text = io.StringIO()
    lines = csv.writer(text, lineterminator="\n")
    lines.writerows([] if no_headers else [[*by, "resource", "flavor", "hours"]])
    for names, row in zip(_names(report, by), report.rows, strict=True):
        lines.writerow([*map(_as_cell, names), f"{row.hours:.6f}"])
    return text.getvalue()


def _as_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and in some locales starts a new cell at a semicolon."""
    from gangsched.cli.text import plain

    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""", r"\1'", plain(text))
