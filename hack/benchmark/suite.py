"""The scenarios, the order of their runs, and the files that the runs leave."""

import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from gangsched.model.errors import UserError
from hack.benchmark.figures import FIGURES, number
from hack.benchmark.machine import describe_machine
from hack.benchmark.plot import svg
from hack.benchmark.results import Results, Run
from hack.benchmark.scenarios import backlog, bursts, churn, commands, explain, memory, stall
from hack.benchmark.schedulers import GANGSCHED, SCHEDULERS
from hack.benchmark.stage import Task, say

_LEAST_SECONDS = 12
"""For a control plane to start and a scheduler to fall quiet."""


class Scenario(NamedTuple):
    measure: Callable[[Task], Awaitable[None]]
    seconds: float
    """A guess at one run's further time at full size, on two slow cores."""
    schedulers: Sequence[str] = SCHEDULERS


SCENARIOS = {
    "plain": Scenario(backlog.plain, 12),
    "realistic": Scenario(backlog.realistic, 20),
    "churn": Scenario(churn.churn, 28),
    "medium": Scenario(backlog.medium, 50),
    "distant": Scenario(backlog.distant, 60),
    "bulk": Scenario(bursts.bulk, 35, [GANGSCHED]),
    "wide": Scenario(bursts.wide, 15, [GANGSCHED]),
    "large": Scenario(backlog.large, 400),
    "stall": Scenario(stall.stall, 600, [GANGSCHED]),
    "memory": Scenario(memory.memory, 800, [GANGSCHED]),
    "commands": Scenario(commands.commands, 10, [GANGSCHED]),
    "explain": Scenario(explain.explain, 600, [GANGSCHED]),
}
DEFAULT = ("plain", "realistic", "churn")


def plan(scenarios: Sequence[str], schedulers: Sequence[str], repeats: int) -> list[Run]:
    """Schedulers take turns, and each repeat begins with another, so that a machine's drift favours none."""
    runs = []
    for scenario in dict.fromkeys(scenarios):
        names = [name for name in SCENARIOS[scenario].schedulers if name in schedulers]
        if not names:
            raise UserError(f"{scenario} measures only gangsched. Add --scheduler gangsched, or leave it out.")
        for repeat in range(repeats):
            runs += [Run(scenario, names[(repeat + turn) % len(names)], repeat + 1) for turn in range(len(names))]
    return runs


def expected_minutes(runs: Sequence[Run], scale: float) -> float:
    return sum(_LEAST_SECONDS + scale * SCENARIOS[run.scenario].seconds for run in runs) / 60


async def perform(runs: Sequence[Run], results: Results, out: Path) -> None:
    results.machine = await describe_machine()
    for count, run in enumerate(runs, 1):
        click.echo(f"[{count}/{len(runs)}] {run.scenario}, {run.scheduler}, repeat {run.repeat}", err=True)
        began = time.monotonic()
        try:
            await SCENARIOS[run.scenario].measure(Task(run, results.scale, out))
        except UserError as error:
            run.problems.append(str(error))
        results.runs.append(run)
        (out / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(results)))
        (out / "results.svg").write_text(svg(results))
        main = [f"{FIGURES[key].label}: {number(value)}" for key, value in run.figures.items() if FIGURES[key].plotted]
        outcome = f"NOT VALID: {'; '.join(run.problems)}" if run.problems else "; ".join(main[:2])
        say(f"{outcome} (took {time.monotonic() - began:.0f} s)")
