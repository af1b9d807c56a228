"""Shows a simulation in a terminal."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import rich.box
import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from gangsched.model.text import printable
from gangsched.simulator import breakdowns, tables
from gangsched.simulator.comparison import Result
from gangsched.simulator.workload import Workload

_QUIET_SECONDS = 0.5
"""A run that ends within this time shows no progress bar."""


def print_results(workload: Workload, results: Sequence[Result]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400  # A pipe has no edge to wrap at.
    console.print(Text(tables.headline(workload, results), "bold"))
    summary = tables.summary(results)
    for table in (tables.settings(results), summary, tables.longest_waits(results)):
        if table.rows:
            drawn = _drawn(["", *table.header], [[row.title, *row.cells] for row in table.rows])
            _print_section(console, table.title, drawn, table.notes)
    for each in (breakdowns.by_size(results), breakdowns.by_queue(results)):
        if each and each.rows:
            _print_section(console, each.title, _fitted(console, each), each.notes)
    meanings = rich.table.Table.grid(padding=(0, 2))
    for row in summary.rows:
        if row.meaning:
            meanings.add_row(Text(row.title), Text(row.meaning, "dim"))
    _print_section(console, "What the figures mean", meanings, ())
    if workload.notes:
        console.print()
    for note in workload.notes:
        console.print(Text(printable(note)))


@contextmanager
def progress_bar(label: str, jobs: int) -> Iterator[Callable[[int], None] | None]:
    """The bar is drawn on standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
    )
    task, began = bar.add_task(label, total=jobs), time.monotonic()

    def advance(ended: int) -> None:
        bar.update(task, completed=ended)
        if not bar.live.is_started and time.monotonic() - began >= _QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def _print_section(console: Console, title: str, table: rich.table.Table, notes: Sequence[str]) -> None:
    console.print()
    console.print(Text(title, "bold"))
    console.print(table)
    for note in notes:
        console.print(Text(note))


def _fitted(console: Console, shown: breakdowns.Breakdown) -> rich.table.Table:
    """A line for each row if the terminal is wide enough, and else a line for each of its figures."""
    titles = [
        f"{figure if at == 0 else ''}\n{letter}" if letter else figure
        for figure in shown.figures
        for at, letter in enumerate(shown.letters)
    ]
    wide = _drawn([shown.subject, *titles], [[name, *chain.from_iterable(cells)] for name, cells in shown.rows])
    if console.measure(wide, options=console.options.update_width(10_000)).maximum <= console.width:
        return wide
    rows = [
        ["" if at else name, figure, *some]
        for name, cells in shown.rows
        for at, (figure, some) in enumerate(zip(shown.figures, cells, strict=True))
    ]
    return _drawn([shown.subject, "", *shown.letters], rows, titles=2)


def _drawn(header: Sequence[str], rows: Sequence[Sequence[str]], titles: int = 1) -> rich.table.Table:
    """`titles` is how many columns hold words, and not figures."""
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        drawn.add_column(Text(title), justify="left" if index < titles else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*map(Text, row))
    return drawn
