"""`gangsched usage`"""

import re
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import no_headers_option, show, show_notes, source_and_policy
from gangsched.cli.options import needless_all_namespaces, policy_options
from gangsched.cli.source import source_options
from gangsched.model.times import parse_duration

if TYPE_CHECKING:
    from gangsched.explain.answers import UsageReport

_KEYS = ("day", "queue", "namespace", "user")


class _Keys(click.ParamType[tuple[str, ...]]):
    name = "keys"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        keys = tuple(dict.fromkeys(str(value).lower().replace(",", " ").split()))
        for key in (key for key in keys if key not in _KEYS):
            self.fail(f"{key[:64]!r} is not one of {', '.join(_KEYS)}.", param, ctx)
        return keys


class _Day(click.ParamType[date | float]):
    """A date, or a number of seconds ago."""

    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date | float:
        try:
            return date.fromisoformat(value) if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else parse_duration(value)
        except ValueError:
            self.fail(
                f"{value[:64]!r} is not a date such as 2027-01-31, or an age of up to ten years such as 30d.",
                param,
                ctx,
            )


@click.command(short_help="Show who has used how many GPU hours.")
@click.option("--by", type=_Keys(), default="queue", show_default=True, help=f"Any of {','.join(_KEYS)}.")
@click.option("--since", type=_Day(), default="30d", show_default=True, help="The first day: a date, or an age.")
@click.option("--until", type=_Day(), default="0", help="The last day: a date, or an age. Unset: today.")
@click.option("--resource", "resources", metavar="NAME", multiple=True, help="In place of devices. Repeatable.")
@click.option("-n", "--namespace", metavar="NAME", help="Only this namespace's use.")
@click.option(
    "-o", "--output", type=click.Choice(["json", "yaml", "csv"], case_sensitive=False), help="In place of a table."
)
@needless_all_namespaces
@no_headers_option
@source_options
@policy_options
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
    from gangsched.explain.usage_report import usage_report

    source, policy = source_and_policy(flags)
    seen = source.observe(with_archives=True)
    first, last = _day(since, seen.at), _day(until, seen.at)
    if first > last:
        raise click.UsageError("--since is later than --until, which is today unless it is given.")
    answer = usage_report(seen, policy, by, range(first, last + 1), resources, flags["namespace"])
    if output == "csv":
        write(_as_csv(answer, by, no_headers))
    else:
        show(answer, output, lambda report, _: _as_text(report, by)[no_headers:])
    if output in (None, "csv"):
        show_notes([f"Nothing was used from {answer.since} to {answer.until}."] * (not answer.rows) + answer.notes)


def _day(when: date | float, now: float) -> int:
    return (when - date(1970, 1, 1)).days if isinstance(when, date) else int(now - when) // 86400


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
