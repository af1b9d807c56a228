"""The command line of hack/chaos."""

import logging
import secrets
import sys
import tempfile
import traceback
from pathlib import Path

import click
import msgspec

from gangsched.model.errors import UserError
from gangsched.sandbox.processes import run_until_signalled
from hack.chaosrun.checker.history import History
from hack.chaosrun.plan import KINDS, quotas
from hack.chaosrun.report import show_faults, show_verdict
from hack.chaosrun.run import Outcome, run


@click.command()
@click.option("--seed", type=int, help="Fixes the faults and the gangs, though not their timing.  [default: random]")
@click.option("--faults", type=click.IntRange(1), default=500, show_default=True, help="How many must take effect.")
@click.option("--only", type=click.Choice(list(KINDS)), multiple=True, help="Use this kind of fault. Repeatable.")
@click.option("--keep", is_flag=True, help="Keep the history and the logs of a run that passes, too.")
@click.option(
    "--judge", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Only judge a kept history.json."
)
def main(seed: int | None, faults: int, only: tuple[str, ...], keep: bool, judge: Path | None) -> None:
    """Run two schedulers in a sandbox under a stream of faults, and judge what they did."""
    if judge:
        try:
            history = msgspec.json.decode(judge.read_bytes(), type=History)
        except msgspec.DecodeError as error:
            raise click.ClickException(f"{judge} is not the history of a run: {error}") from None
        sys.exit(not show_verdict(history))

    logging.getLogger("asyncio").setLevel(logging.ERROR)  # It warns of each write to a process that we have killed.
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    click.echo(f"Seed {seed}. Starting the sandbox.", err=True)
    wanted, outcome, problems = quotas(faults, set(only or KINDS)), Outcome(), []
    try:
        if not run_until_signalled(run(seed, wanted, outcome)):
            raise click.Abort
    except (UserError, ExceptionGroup) as error:
        if isinstance(error, ExceptionGroup):
            traceback.print_exception(error)
        problems.append(f"the run broke off: {error}")

    show_faults(outcome)
    if not show_verdict(outcome.history):
        problems.append("a property was violated")
    if short := wanted - outcome.struck:
        problems.append(f"too few faults took effect ({', '.join(short)})")
    problems += [f"process {pid} logged a traceback" for pid, log in outcome.logs.items() if "Traceback" in log]
    if outcome.logs and (problems or keep):
        click.echo(f"\nThe history and the schedulers' logs are in {_save(outcome)}")
    if problems:
        raise click.ClickException(f"Seed {seed} failed: {'; '.join(problems)}.")
    click.secho(f"\nSeed {seed} passed.", fg="green")


def _save(outcome: Outcome) -> Path:
    directory = Path(tempfile.mkdtemp(prefix="gangsched-chaos-"))
    (directory / "history.json").write_bytes(msgspec.json.encode(outcome.history))
    for pid, log in outcome.logs.items():
        (directory / f"gangsched-{pid}.log").write_text(log)
    return directory


if __name__ == "__main__":
    main(prog_name="hack/chaos")
