"""`gangsched plan`"""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import asking_options, show, show_notes, source_and_policy
from gangsched.cli.server import server_from
from gangsched.cli.text import write
from gangsched.model.errors import UserError

if TYPE_CHECKING:
    from gangsched.explain.answers import Outcome, Plan

_MOST_NODES_SHOWN = 8
_MOST_OF_A_VERDICT = 10


@click.command(short_help="Say whether manifests would start now, or else when.")
@click.option(
    "-f",
    "--filename",
    "filenames",
    type=click.Path(allow_dash=True, readable=False),
    metavar="FILE",
    multiple=True,
    required=True,
    help="Manifests: a file, a folder or - for standard input. Repeatable.",
)
@click.option("-R", "--recursive", is_flag=True, help="Also read the folders within a folder.")
@asking_options
def plan(filenames: tuple[str, ...], recursive: bool, output: str | None, **flags: Any) -> int:
    """Say whether pods or workloads would start now, where and evicting whom, or else when. It writes nothing.

    The exit status is 0 if all start now, 1 if not, and 2 on an error. Nodes, queues and bookings in the files are
    taken as applied too.
    """
    if (*filenames, *flags["snapshots"]).count("-") > 1:
        raise click.UsageError("Only one input can be standard input.")
    try:
        answer = _plan(filenames, recursive, flags)
        with suppress(BrokenPipeError):  # A reader that has seen enough changes nothing about the verdict.
            show(answer, output, _as_text)
            show_notes(answer.notes if output in (None, "wide") else [])
    except UserError as error:
        error.status = 2
        raise
    except Exception:  # Python's own status would say that the gangs wait.
        import traceback

        write(traceback.format_exc(), err=True)
        return 2
    return 0 if answer.starts_now else 1


def _plan(filenames: tuple[str, ...], recursive: bool, flags: dict[str, Any]) -> "Plan":
    from gangsched.explain.plan import inventory_for, make_plan
    from gangsched.manifests.files.objects import read_manifests

    source, policy = source_and_policy(flags)
    server, manifests = server_from(flags), read_manifests(filenames, recursive)
    if server:
        return server.plan(manifests)
    seen = source.observe()
    return make_plan(seen, policy, inventory_for(seen, manifests))


def _as_text(answer: "Plan", wide: bool) -> list[str]:
    """A Job without a minimum makes a gang of each pod, so there can be thousands."""
    lines, seen = [], Counter[str]()
    for outcome in answer.gangs:
        seen[outcome.verdict] += 1
        if wide or seen[outcome.verdict] <= _MOST_OF_A_VERDICT:
            lines += ["", *_outcome(outcome, answer.at, wide)]
    for verdict, count in seen.items():
        if not wide and count > _MOST_OF_A_VERDICT:
            lines += ["", f"and {count - _MOST_OF_A_VERDICT:,} more with the verdict {verdict}; see -o wide"]
    return lines[1:]


def _outcome(outcome: "Outcome", at: str, wide: bool) -> list[str]:
    from gangsched.cli.explain import advice, facts_of, flavor_table
    from gangsched.cli.text import heading, plain, table, tinted
    from gangsched.model.text import counted, listed

    gang = outcome.gang
    lines = [f"{heading(f'Gang {gang.namespace}/{gang.name}:')} {tinted(outcome.verdict)}"]
    lines[0] += ", once a scheduler runs" * gang.would_start
    if outcome.verdict in ("Waits", "Preempts"):
        lines += facts_of(gang, at)
    elif gang.scheduled + len(outcome.placement) < gang.members or not outcome.placement:
        lines.append(f"  {plain(gang.message)}")
    if outcome.verdict in ("Starts", "Runs") and gang.flavors:
        lines.append(f"  Flavor: {plain(', '.join(gang.flavors))}")
    if outcome.by_flavor:
        lines += flavor_table(outcome.by_flavor)
    names = ", ".join if wide else listed
    on_node: dict[str, list[str]] = {}
    for pod, node in outcome.placement.items():
        on_node.setdefault(node, []).append(pod)
    if rows := [(node, names(pods)) for node, pods in on_node.items()][: None if wide else _MOST_NODES_SHOWN]:
        lines += table(["NODE", "PODS"], rows, indent="  ")
        lines += [f"  and {counted(len(on_node) - len(rows), 'more node')}; see -o wide"] * (len(rows) < len(on_node))
    if victims := [(each.gang, names(each.pods), each.cause) for each in outcome.evictions]:
        lines += table(["EVICTS", "PODS", "CAUSE"], victims, indent="  ")
    if outcome.suggestions:
        lines += ["  Any one of these would start it:", *advice(outcome.suggestions)]
    return lines
