"""The command line of hack/simulate-faults."""

import time
from collections import Counter
from itertools import count

import click

from gangsched.engine.engine import Engine
from hack.faultsim import story
from hack.faultsim.checker import history
from hack.faultsim.checker.verdict import judge
from hack.faultsim.clock import START
from hack.faultsim.planted import PLANTED
from hack.faultsim.simulation import simulate


@click.command()
@click.option("--seed", type=click.IntRange(0), help="Replay this one history, and tell what led to each violation.")
@click.option("--history", "tells_all", is_flag=True, help="With --seed, print all that happened.")
@click.option("--faults", type=click.IntRange(1), default=20_000, show_default=True, help="How many must take effect.")
@click.option("--first-seed", type=click.IntRange(0), default=0, show_default=True, help="The others follow it.")
@click.option("--longest-storm", type=click.IntRange(1), default=300, show_default=True, help="In seconds.")
@click.option("--plant", type=click.Choice(list(PLANTED)), help="Break the engine, and stop when this check fails.")
def main(
    seed: int | None, tells_all: bool, faults: int, first_seed: int, plant: str | None, longest_storm: int
) -> None:
    """Drive the engine through seeded histories of faults on a virtual clock, and judge what it did."""
    if tells_all and seed is None:
        raise click.UsageError("--history needs --seed")
    struck, done, failed, began = Counter[str](), Counter[str](), [], time.process_time()
    for each in count(first_seed) if seed is None else [seed]:
        world = simulate(each, PLANTED[plant] if plant else Engine, longest_storm)
        struck += world.faults
        done.update(_what_was_done(world.history))
        for text in story.whole(world.history) if tells_all else ():
            click.echo(text)
        for violation in (violations := judge(world.history)):
            if seed is not None and not tells_all:
                click.echo("\n".join(story.around(world.history, violation)))
            click.secho(f"Seed {each}, at {violation.at - START:.3f} s: {violation.check}: {violation.text}", fg="red")
        failed += [each] * bool(violations)
        if struck.total() >= faults or any(violation.check == plant for violation in violations):
            break
    click.echo(f"\n{struck.total():,} faults took effect in {time.process_time() - began:.0f} s of CPU.")
    for name, number in (*struck.most_common(), *sorted(done.items())):
        click.echo(f"{number:>11,}  {name}")
    if failed:
        raise click.ClickException(f"{len(failed)} of {done['histories']} failed. Replay one with --seed {failed[0]}.")
    click.secho("No violation.", fg="green")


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
