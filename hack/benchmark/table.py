"""The results as tables on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from hack.benchmark.figures import FIGURES, number
from hack.benchmark.results import Results, Spread
from hack.benchmark.schedulers import GANGSCHED, SCHEDULERS


def show(results: Results) -> None:
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    for scenario, size in results.sizes().items():
        console.print(f"\n{scenario}: {size}", style="bold")
        console.print(_table(results.summary(scenario)))
    console.print("\nMedians, with the lowest and highest run. Each ratio is gangsched's median over the other's.")
    for name, value in results.machine.items():
        console.print(f"{name}: {value}", style="dim")


def _table(summary: dict[str, dict[str, Spread]]) -> Table:
    names = [name for name in SCHEDULERS if any(name in row for row in summary.values())]
    rivals = names[1:] if GANGSCHED in names else []
    targets = ["target"] if any(FIGURES[figure].target for figure in summary) else []
    table = Table("", *names, *(f"x {name}" for name in rivals), *targets, box=box.SIMPLE_HEAD, show_edge=False)
    for figure, row in summary.items():
        label, target, _ = FIGURES[figure]
        cells = [_spread(row[name]) for name in names]
        cells += [number(row[GANGSCHED].median / row[name].median) if row[name].median else "" for name in rivals]
        if target:
            cells.append(f"under {number(target)}: {'met' if row[GANGSCHED].median < target else 'MISSED'}")
        table.add_row(label, *cells)
    return table


def _spread(spread: Spread) -> str:
    median, low, high = map(number, spread)
    return median if low == high else f"{median} ({low} to {high})"
