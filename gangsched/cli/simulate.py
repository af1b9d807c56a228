"""`gangsched simulate`"""

import codecs
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.options import Duration, policy_options, take_policy
from gangsched.model.errors import UserError
from gangsched.model.quantities import freeze, parse_quantity, to_units
from gangsched.model.times import LONGEST

if TYPE_CHECKING:
    from gangsched.simulator.nodes import NodeSize

_COMPARABLE = ("reserve-after", "placement", "preemption", "usage-half-life", "runtimes", "checkpoint")

Changes = tuple[str, dict[str, Any]]
"""As the user wrote them, and by the name of the parameter."""
_SAMPLE_COMPARISON: Changes = ("reserve-after=never", {"reserve_after": LONGEST})


class Size(click.ParamType["NodeSize"]):
    name = "resource=amount,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> "NodeSize":
        from gangsched.simulator.nodes import NodeSize

        amounts, flavors = {}, set()
        for part in str(value).split(","):
            key, equals, written = (each.strip() for each in part.partition("="))
            name, colon, flavor = key.partition(":")
            if not (name and equals):
                self.fail(f"{part!r} is not RESOURCE=AMOUNT, as in cpu=64,memory=512Gi,gpu=8,flavor=H100.", param, ctx)
            if name == "flavor":
                flavors.add(written)
                continue
            flavors |= {flavor} if colon else set()
            try:
                amounts["nvidia.com/gpu" if name == "gpu" else name] = amount = to_units(name, parse_quantity(written))
            except ValueError as error:
                self.fail(f"{error}.", param, ctx)
            if not 0 < amount < 2**62:
                self.fail(f"{name} must be above 0, and below 2^62.", param, ctx)
        if len(flavors) > 1:
            self.fail("a node has one flavor; repeat --nodes and --node-size for another kind.", param, ctx)
        if not amounts:
            self.fail("it names no resource, as in gpu=8,flavor=H100.", param, ctx)
        if wrong := [each for each in flavors if not re.fullmatch(r"[^\W_]([-.\w]{0,61}[^\W_])?", each, re.ASCII)]:
            self.fail(f"the flavor {wrong[0]!r} is not a label's value, such as NVIDIA-H100-80GB-HBM3.", param, ctx)
        return NodeSize(freeze(amounts), *flavors)


class Interval(Duration):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return 0 if value in ("never", "none") else super().convert(value, param, ctx)


class Comparison(click.ParamType[Changes]):
    name = "flag=value,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Changes:
        flags = {each.opts[0].removeprefix("--"): each for each in simulate.params}
        changes = {}
        for part in str(value).split(","):
            flag, _, written = (each.strip() for each in part.strip().removeprefix("--").partition("="))
            if flag not in _COMPARABLE or not written:
                self.fail(f"{part!r} is not FLAG=VALUE with one of {', '.join(_COMPARABLE)}.", param, ctx)
            never = (flag, written) == ("reserve-after", "never")
            changes[flag.replace("-", "_")] = LONGEST if never else flags[flag].type.convert(written, param, ctx)
        return str(value), changes


def _text_encoding(ctx: click.Context, param: click.Parameter, value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is not an encoding such as cp1252 or utf-16.") from None
    return "utf-8-sig" if codecs.lookup(value).name == "utf-8" else value


@click.command(short_help="Replay a workload on a virtual clock.")
@click.option("--swf", metavar="FILE", help="A trace in the Standard Workload Format, plain or gzip.")
@click.option("--csv", metavar="FILE", help="A table of jobs, with the columns submit, size and runtime at least.")
@click.option("--sacct", metavar="FILE", help="What Slurm's sacct prints, with Submit, Elapsed and AllocTRES at least.")
@click.option(
    "-f",
    "--filename",
    "filenames",
    metavar="FILE",
    multiple=True,
    help="Manifests of nodes, queues and workloads: a file, a folder or - for standard input. Repeatable.",
)
@click.option(
    "--snapshot",
    "snapshots",
    metavar="FILE",
    multiple=True,
    help="Go on from a snapshot, or from the output of `kubectl get -o json|yaml`. Repeatable.",
)
@click.option(
    "--nodes",
    type=click.IntRange(1),
    metavar="N",
    multiple=True,
    help="How many equal nodes there are. Repeat it with --node-size for each kind of node.",
)
@click.option(
    "--node-size",
    type=Size(),
    multiple=True,
    help="What each has, such as cpu=64,gpu=8,flavor=H100.  [default: cpu=1]",
)
@policy_options
@click.option(
    "--runtimes",
    type=click.Choice(["declared", "none", "exact"]),
    default="declared",
    show_default=True,
    help="What the engine is told of run times: what the jobs declare, nothing, or the truth.",
)
@click.option(
    "--checkpoint",
    type=Interval(),
    help="Make every job interruptible, with a checkpoint so often. Or none of them, with `never`.",
)
@click.option(
    "--compare",
    type=Comparison(),
    multiple=True,
    help=f"Add a column with other values of {', '.join(_COMPARABLE)}, such as reserve-after=never. Repeatable.",
)
@click.option(
    "--check-starts",
    is_flag=True,
    help="Also measure how near the start times that status shows come to the real ones. This is slower.",
)
@click.option("--until", type=Duration(), help="Stop the clock after so long.")
@click.option("--default-runtime", type=Duration(), help="How long Jobs in manifests run if nothing else says.")
@click.option(
    "--queue-by",
    metavar="COLUMN",
    help="The column that gives a job's queue, such as user, account or partition. For manifests, namespace or user.",
)
@click.option("--date-format", metavar="FORMAT", help="Of the dates in a CSV or sacct file, such as '%d/%m/%Y %H:%M'.")
@click.option("--encoding", default="utf-8", callback=_text_encoding, show_default=True, help="Of the file of jobs.")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.html",
    help="Also write one self-contained page with plots.",
)
def simulate(
    compare: tuple[Changes, ...],
    check_starts: bool,
    until: float | None,
    output: str,
    report: Path | None,
    **flags: Any,
) -> None:
    """Replay a workload through the scheduler's engine, on a virtual clock.

    \b
    A sample workload:  gangsched simulate --report sample.html
    A trace:            gangsched simulate --swf trace.swf.gz --nodes 100 --compare reserve-after=24h
    Your own jobs:      gangsched simulate --csv jobs.csv --nodes 16 --node-size gpu=8 -f queues.yaml
    Slurm's jobs:       gangsched simulate --sacct jobs.txt --nodes 16 --node-size cpu=64,gpu=8
    Manifests:          gangsched simulate -f nodes.yaml -f jobs.yaml
    Your cluster:       gangsched snapshot | gangsched simulate --snapshot - --default-runtime 2h
    """
    from gangsched.simulator import comparison, terminal
    from gangsched.simulator.inputs import Inputs, load
    from gangsched.simulator.provenance import describe_inputs
    from gangsched.simulator.settings import OF_JOBS, Setting, settings_to_compare
    from gangsched.simulator.workload import FOREVER

    flags["filenames"] = flags.pop("snapshots") + flags["filenames"]
    _check_flags(flags, report)
    policy_flags, of_jobs = take_policy(flags), {name: flags.pop(name) for name in OF_JOBS}
    inputs = Inputs(**flags)
    workload = load(inputs, policy_flags)
    given = Setting("", workload.policy, **of_jobs)

    results, end = [], FOREVER if until is None else until
    for setting in settings_to_compare(given, compare or ([_SAMPLE_COMPARISON] if inputs.is_sample else [])):
        with terminal.progress_bar(setting.label, len(workload.jobs)) as progress:
            results.append(comparison.simulate(workload, setting, end, progress, check_starts))
    comparison.require_a_start(workload, results)

    # The page comes first, since a reader such as `head` ends this process by leaving. Neither fault costs the other.
    fault = None
    if report:
        from gangsched.simulator.html_report import render_page

        described = describe_inputs(inputs, workload, until, workload.policy.flavor_label)
        try:
            report.write_text(render_page(workload, results, described), "utf-8")
        except OSError as error:
            fault = UserError(f"{report}: {error.strerror}")
    try:
        if output == "json":
            click.echo(json.dumps(comparison.as_json(workload, results), indent=2))
        else:
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
            terminal.print_results(workload, results)
    finally:
        if fault:
            raise fault


def _check_flags(flags: dict[str, Any], report: Path | None) -> None:
    """Before a run that may take minutes."""
    logs = [flags[name] for name in ("swf", "csv", "sacct") if flags[name]]
    paths = [*logs, *flags["filenames"]]
    kinds = len(flags["nodes"]), len(flags["node_size"])
    for wrong, message in (
        (len(logs) > 1, "Give only one of --swf, --csv and --sacct."),
        (max(kinds) > 1 and kinds[0] != kinds[1], "Give one --node-size for each --nodes."),
        (flags["queue_by"] and not paths, "--queue-by needs a file of jobs."),
        (flags["date_format"] and not (flags["csv"] or flags["sacct"]), "--date-format needs --csv or --sacct."),
        (flags["default_runtime"] is not None and not flags["filenames"], "--default-runtime needs -f or --snapshot."),
        (paths.count("-") > 1, "Only one input can be standard input."),
        (report and not report.parent.is_dir(), "The folder of --report does not exist."),
        (report and report.resolve() in (Path(path).resolve() for path in paths), "--report would overwrite an input."),
    ):
        if wrong:
            raise click.UsageError(message, click.get_current_context())
