"""The command line of hack/bench."""

import math
import sys
import tempfile
from pathlib import Path

import click

from gangsched.model.errors import UserError
from gangsched.sandbox.processes import run_until_signalled
from hack.benchmark import suite
from hack.benchmark.results import Results
from hack.benchmark.schedulers import SCHEDULERS
from hack.benchmark.table import show


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(list(suite.SCENARIOS)))
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Runs of each scheduler.")
@click.option("--scale", type=click.FloatRange(0.001, 100), default=1.0, show_default=True, help="Multiplies sizes.")
@click.option("--scheduler", type=click.Choice(SCHEDULERS), multiple=True, help="Run only this one. Repeatable.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Where results.json and results.svg go.  [default: a new temporary directory]",
)
def main(scenarios: tuple[str, ...], repeats: int, scale: float, scheduler: tuple[str, ...], out: Path | None) -> None:
    """Measure gangsched beside kube-scheduler and a floor that only binds, each run in a sandbox of its own.

    With no scenario named, it runs plain, realistic and churn. 'hack/bench engine --help' shows the benchmarks of the
    engine alone.
    """
    if sys.platform != "linux":
        raise click.ClickException("The benchmark reads /proc, so it needs Linux.")
    if math.isnan(scale):
        raise click.BadParameter("nan is not a size.", param_hint="--scale")
    results = Results({}, scale)
    try:
        runs = suite.plan(scenarios or suite.DEFAULT, scheduler or SCHEDULERS, repeats)
        out = _directory(out)
        minutes = math.ceil(suite.expected_minutes(runs, scale))
        click.echo(f"Runs: {len(runs)}, about {minutes} min on two cores. Results go to {out} after each.", err=True)
        finished = run_until_signalled(suite.perform(runs, results, out))
    except UserError as error:
        raise click.ClickException(str(error)) from None
    if results.runs:
        show(results)
        click.echo(f"\nSaved as results.json and results.svg in {out}")
    if invalid := [run for run in results.runs if run.problems]:
        lines = [f"{run.scenario}, {run.scheduler}, repeat {run.repeat}: {'; '.join(run.problems)}" for run in invalid]
        raise click.ClickException("\n  ".join(["These runs are not valid, and count in no median:", *lines]))
    if not finished:
        raise click.Abort


def _directory(out: Path | None) -> Path:
    if out is None:
        return Path(tempfile.mkdtemp(prefix="gangsched-bench-"))
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {out}: {error.strerror}.") from None
    return out


if __name__ == "__main__":
    if sys.argv[1:2] == ["engine"]:
        from hack.benchmark.engine import command

        sys.exit(command.main(sys.argv[2:]))
    main(prog_name="hack/bench")
