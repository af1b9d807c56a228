"""Lines for a terminal, in kubectl's manner. All text from a cluster passes through `plain`."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from gangsched.model.errors import UserError
from gangsched.model.quantities import CLASS_RESOURCE
from gangsched.model.text import printable as plain
from gangsched.model.times import format_duration, round_down

if TYPE_CHECKING:
    from gangsched.explain.answers import GangEntry

__all__ = ["amounts", "echo", "heading", "plain", "standing", "start", "table", "tinted", "write"]

_COLOURS = {
    **dict.fromkeys(["Running", "Starting", "Starts", "Runs", "Ready", "Finished"], "green"),
    **dict.fromkeys(["InsufficientCapacity", "BehindReservation", "QuotaExceeded", "Waits"], "yellow"),
    "Provisioning": "cyan",
    **dict.fromkeys(["Preempting", "Preempts", "Scheduling"], "cyan"),
    **dict.fromkeys(["WaitingForMembers", "WaitingForVolumes", "WaitingForDevices"], "cyan"),
}


def echo(lines: Sequence[str], err: bool = False) -> None:
    if lines:
        write("\n".join(lines) + "\n", err)


def write(text: str | bytes, err: bool = False) -> None:
    """Raises `BrokenPipeError` if the reader of standard output has left. Of standard error, no fault can be told."""
    try:
        click.echo(text, nl=False, err=err, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        # What is left in the buffer would fail again as Python exits, and that would replace the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())
        if not err and isinstance(error, BrokenPipeError):
            raise
        if not err:
            raise UserError(f"standard output: {error.strerror}") from None


def heading(text: str) -> str:
    return click.style(plain(text), bold=True)


def tinted(word: str) -> str:
    """A word with no colour of its own names something that a person must mend."""
    return click.style(plain(word), fg=_COLOURS.get(word.strip(), None if word.strip() in ("", "Pending") else "red"))


def table(header: Sequence[str], rows: Sequence[Sequence[object]], tint: str = "", indent: str = "") -> list[str]:
    """`tint` names the column to colour. No line is cut or wrapped, so that the result suits grep and awk."""
    cells = [list(header), *([plain("-" if each in (None, "") else str(each)) for each in row] for row in rows)]
    widths = [*(max(len(row[at]) for row in cells) + 3 for at in range(len(header) - 1)), 0]
    lines: list[str] = []
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if tint in header and lines:
            padded[header.index(tint)] = tinted(padded[header.index(tint)])
        lines.append(indent + "".join(padded))
    return lines


def standing(gang: "GangEntry") -> str:
    return "Starting" if gang.starts_now else gang.reason or gang.phase


def start(gang: "GangEntry", at: str) -> str | None:
    if gang.starts_now:
        return "now"
    if not (when := gang.expected_start or gang.guessed_start):
        return "unknown" if gang.reason else None
    left = (datetime.fromisoformat(when) - datetime.fromisoformat(at)).total_seconds()
    if gang.expected_start:
        return f"in {format_duration(left)}" if left >= 1 else "due"
    return f"in ~{format_duration(round_down(left))} (guess)" if left >= 1 else "due (guess)"


def amounts(quantities: dict[str, str], between: str = ", ") -> str:
    return between.join(f"{name.removeprefix(CLASS_RESOURCE)}={amount}" for name, amount in quantities.items())
