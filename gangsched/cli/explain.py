"""`gangsched explain`"""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import asking_options, show, source_and_policy
from gangsched.cli.completion import complete_gangs
from gangsched.cli.options import Duration, option
from gangsched.cli.progress import progress
from gangsched.cli.server import server_from

if TYPE_CHECKING:
    from gangsched.explain.answers import Explanation, Findings, FlavorEntry, GangEntry, RunEntry, ShapeFit, Suggestion


@click.command(short_help="Say why a gang waits, and what would start it.")
@click.argument("gang", nargs=-1, required=True, metavar="GANG", shell_complete=complete_gangs)
@click.option("-A", "--all-namespaces", is_flag=True, help="Look for it in every namespace.")
@option(
    "--budget",
    type=Duration(),
    help="How long to search for suggestions once the reason is shown. Unset: 6s. 0 makes no search.",
)
@asking_options
def explain(
    gang: tuple[str, ...], all_namespaces: bool, budget: float | None, output: str | None, **flags: Any
) -> None:
    """Say why a gang waits, who is ahead of it, and what would start it.

    GANG is the name of a gang, of one of its pods or of its workload, as in train, pod/train-0 or jobset/train.
    """
    if len(gang) > 2:
        raise click.UsageError("Name one gang.")
    name = "/".join(gang)
    source, policy = source_and_policy(flags)
    if server := server_from(flags):
        namespace = "" if all_namespaces else server.namespace
        with progress("Asking the server"):
            answer = server.explain(namespace, name)
        show_explanation(answer, server.suggest(namespace, name, budget), output)
        return
    from gangsched.explain.explainer import Explainer
    from gangsched.explain.gang_lookup import ANY_NAMESPACE
    from gangsched.explain.suggestions.budget import USUAL_SECONDS, Budget

    with progress("Reading the cluster", began := time.monotonic()):
        seen = source.observe()
    namespace = ANY_NAMESPACE if all_namespaces else seen.namespace
    with progress("Working out the line", began):
        answer = (explainer := Explainer(seen, policy)).explain(namespace, name)
    search = explainer.suggest(namespace, name, Budget(USUAL_SECONDS if budget is None else budget))
    show_explanation(answer, search, output)


def show_explanation(answer: "Explanation", search: Iterable["Findings"], output: str | None) -> None:
    """Text is printed as it becomes known. JSON and YAML are one document, so they wait for the search to end."""
    from gangsched.cli.text import echo, heading, plain

    is_text, whole = output not in ("json", "yaml"), answer
    if is_text:
        show(answer, output, _as_text)
    steps, began, found = iter(search), time.monotonic(), None
    while not (found and found.done):
        with progress("Trying changes", began):
            found = next(each for each in steps if each.done or each.suggestions != whole.suggestions)
        if is_text and (new := found.suggestions[len(whole.suggestions) :]):
            echo(["", heading("Any one of these would start it")] * (not whole.suggestions) + advice(new))
        whole = answer.with_findings(found)
    if is_text:
        echo([""] * bool(whole.notes) + [plain(note) for note in whole.notes])
    else:
        show(whole, output, _as_text)


def _as_text(answer: "Explanation", wide: bool) -> list[str]:
    """Without the suggestions and the notes."""
    from gangsched.cli.status import gang_table
    from gangsched.cli.text import heading

    gang = answer.gang
    lines = [heading(f"Gang {gang.namespace}/{gang.name}"), *facts_of(gang, answer.at)]
    if answer.runs:
        lines += ["", heading("Past runs"), *_runs(answer.runs)]
    if answer.by_flavor:
        lines += ["", heading("By flavor, in the order in which it tries them"), *flavor_table(answer.by_flavor)]
    for shape in answer.shapes:
        lines += ["", *_shape(shape)]
    if answer.ahead:
        shown = f", of which the first {len(answer.ahead)}" if answer.ahead_count > len(answer.ahead) else ""
        elsewhere = any(each.namespace != gang.namespace for each in answer.ahead)
        lines += ["", heading(f"Ahead of it: {answer.ahead_count:,}{shown}")]
        lines += gang_table(answer.ahead, answer.at, elsewhere, wide, "  ")
    return lines


def facts_of(gang: "GangEntry", at: str) -> list[str]:
    from gangsched.cli.text import plain, standing, start, tinted
    from gangsched.model.times import format_duration

    moment = gang.expected_start or gang.guessed_start
    when = f"{start(gang, at)}, at {moment}" if moment else start(gang, at)
    place = f", position {gang.position} in the line" if gang.position else ""
    members = f"{gang.members}, of which {gang.scheduled} bound; the minimum is {gang.minimum}"
    facts = {
        "Message": gang.message,
        "Queue": gang.queue and f"{gang.queue}, priority {gang.priority}{place}",
        "Members": None if gang.phase in ("Finished", "Failed") else members,
        "Flavor": ", ".join(gang.flavors),
        "Waited": gang.wait_seconds and f"{format_duration(gang.wait_seconds)}, since {gang.queued_since}",
        "Start": when,
        "Reserved": gang.reservation.message if gang.reservation else None,
        "Reserves": gang.may_reserve_at and f"from {gang.may_reserve_at}, in its turn",
    }
    told = [f"  {name + ':':10}{plain(str(value))}" for name, value in facts.items() if value]
    return [f"  {'Reason:' if gang.reason else 'State:':10}{tinted(standing(gang))}", *told]


def flavor_table(entries: list["FlavorEntry"]) -> list[str]:
    from gangsched.cli.text import table

    rows = [(", ".join(name or "(none)" for name in each.flavors), each.reason, each.message) for each in entries]
    return table(["FLAVOR", "REASON", "MESSAGE"], rows, "REASON", "  ")


def advice(suggestions: list["Suggestion"]) -> list[str]:
    from gangsched.cli.text import plain

    return [f"  - {plain(each.text)}" for each in suggestions]


def _runs(runs: list["RunEntry"]) -> list[str]:
    from datetime import datetime

    from gangsched.cli.text import table
    from gangsched.model.times import format_duration

    lengths = (datetime.fromisoformat(each.end) - datetime.fromisoformat(each.start) for each in runs)
    rows = [
        (run.start, format_duration(length.total_seconds()), run.outcome, run.message)
        for run, length in zip(runs, lengths, strict=True)
    ]
    return table(["START", "LENGTH", "OUTCOME", "WHY"], rows, indent="  ")


def _shape(shape: "ShapeFit") -> list[str]:
    from gangsched.cli.text import amounts, heading, table
    from gangsched.model.text import counted

    title = f"Nodes for {counted(shape.members, 'member')} like {shape.example}"
    rows = [("all nodes", None, shape.nodes), *((x.constraint, x.removes or "0", x.left) for x in shape.constraints)]
    return [
        heading(f"{title} ({amounts(shape.requests)})" if shape.requests else title),
        *table(["CONSTRAINT", "REMOVES", "LEFT"], rows, indent="  "),
        *[f"  Those left have room for {counted(shape.fit, 'such member')}."] * bool(rows[-1][-1]),
    ]
