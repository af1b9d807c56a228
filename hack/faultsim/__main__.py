"""The command line of hack/simulate-faults."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import click

from gangsched.engine.engine import Engine
from hack.faultsim import story
from hack.faultsim.checker import history
from hack.faultsim.checker.verdict import judge
from hack.faultsim.clock import START
from hack.faultsim.planted import PLANTED
from hack.faultsim.simulation import simulate


class _Outcome(NamedTuple):
    seed: int
    struck: Counter[str]
    done: Counter[str]
    failed_checks: list[str]
    text: list[str]


@click.command()
@click.option("--seed", type=click.IntRange(0), help="Replay this one history, and tell what led to each violation.")
@click.option("--history", "tells_all", is_flag=True, help="With --seed, print all that happened.")
@click.option("--faults", type=click.IntRange(1), default=20_000, show_default=True, help="How many must take effect.")
@click.option("--first-seed", type=click.IntRange(0), default=0, show_default=True, help="The others follow it.")
@click.option("--longest-storm", type=click.IntRange(1), default=300, show_default=True, help="In seconds.")
@click.option("--plant", type=click.Choice(list(PLANTED)), help="Break the engine, and stop when this check fails.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count() or 1, help="Processes. Default: one a core.")
def main(
    seed: int | None, tells_all: bool, faults: int, first_seed: int, plant: str | None, longest_storm: int, jobs: int
) -> None:
    """Drive the engine through seeded histories of faults on a virtual clock, and judge what it did."""
    if tells_all and seed is None:
        raise click.UsageError("--history needs --seed")
    struck, done, failed, began = Counter[str](), Counter[str](), [], time.monotonic()
    play = partial(_play, plant=plant, longest_storm=longest_storm, tells_why=seed is not None, tells_all=tells_all)
    with closing(_in_order(play, first_seed, jobs) if seed is None else (play(each) for each in [seed])) as outcomes:
        for outcome in outcomes:
            struck, done = struck + outcome.struck, done + outcome.done
            for text in outcome.text:
                click.echo(text)
            failed += [outcome.seed] * bool(outcome.failed_checks)
            if struck.total() >= faults or plant in outcome.failed_checks:
                break
    click.echo(f"\n{struck.total():,} faults took effect in {time.monotonic() - began:.0f} s.")
    for name, number in (*struck.most_common(), *sorted(done.items())):
        click.echo(f"{number:>11,}  {name}")
    if failed:
        raise click.ClickException(f"{len(failed)} of {done['histories']} failed. Replay one with --seed {failed[0]}.")
    click.secho("No violation.", fg="green")


def _in_order(play: Callable[[int], _Outcome], first_seed: int, jobs: int) -> Generator[_Outcome, None, None]:
    """The outcomes come by seed, so the result does not depend on the number of processes."""
    seeds, pool = count(first_seed), ProcessPoolExecutor(jobs)
    ahead = deque(pool.submit(play, seed) for seed in islice(seeds, 4 * jobs))
    try:
        for seed in seeds:
            yield ahead.popleft().result()
            ahead.append(pool.submit(play, seed))
    finally:
        pool.shutdown(cancel_futures=True)


def _play(seed: int, plant: str | None, longest_storm: int, tells_why: bool, tells_all: bool) -> _Outcome:
    world = simulate(seed, PLANTED[plant] if plant else Engine, longest_storm)
    text, violations = list(story.whole(world.history)) if tells_all else [], judge(world.history)
    for each in violations:
        text += story.around(world.history, each) if tells_why and not tells_all else ()
        text.append(click.style(f"Seed {seed}, at {each.at - START:.3f} s: {each.check}: {each.text}", fg="red"))
    done = Counter(_what_was_done(world.history))
    return _Outcome(seed, world.faults, done, [each.check for each in violations], text)


def _what_was_done(entries: list[history.Entry]) -> list[str]:
    done = ["histories"]
    for entry in entries:
        if isinstance(entry, history.Submitted):
            done.append("gangs submitted")
        elif isinstance(entry, history.BindsOrdered):
            done += ["pods ordered to be bound"] * len(entry.nodes)
        elif isinstance(entry, history.EvictionsOrdered):
            done += (f"victims of {each.reason}" for each in entry.victims)
    return done


if __name__ == "__main__":
    main(prog_name="hack/simulate-faults")
