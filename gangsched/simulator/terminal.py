"""Shows a simulation in a terminal."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import rich.box
import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from gangsched.model.text import printable
from gangsched.simulator import tables
from gangsched.simulator.comparison import Result
from gangsched.simulator.workload import Workload

_QUIET_SECONDS = 0.5
"""A run that ends within this time shows no progress bar."""


def print_results(workload: Workload, results: Sequence[Result]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400  # A pipe has no edge to wrap at.
    console.print(Text(tables.headline(workload, results), "bold"))
    for table in (tables.summary(results), tables.by_size(results), *tables.by_queue(results)):
        if table.rows:
            console.print()
            console.print(Text(table.title, "bold"))
            console.print(_drawn(table))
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


def _drawn(table: tables.Table) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(table.header):
        drawn.add_column(Text(title), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(Text, row))
    return drawn
