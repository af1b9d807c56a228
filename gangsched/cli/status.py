"""`gangsched status`"""

import shutil
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import asking_options, no_headers_option, show, show_notes, source_and_policy
from gangsched.cli.server import server_from
from gangsched.cli.source import Source

if TYPE_CHECKING:
    from gangsched.explain.answers import GangEntry, Status
    from gangsched.manifests.observing.observation import Observation

_LEAST_PAUSE, _PAUSE_FOR_A_SERVER = 0.5, 1
_Teller = Callable[["Status", str, bool], None]
"""Prints an answer, given the namespace, and whether part of the cluster was not seen."""


@click.command(short_help="List the gangs that wait, in their order.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Show the gangs of every namespace.")
@click.option("--all", "running", is_flag=True, help="Also show the gangs that run or have ended.")
@click.option("-w", "--watch", is_flag=True, help="Show it again whenever it changes, until Ctrl-C.")
@no_headers_option
@asking_options
def status(
    all_namespaces: bool, running: bool, watch: bool, no_headers: bool, output: str | None, **flags: Any
) -> None:
    """List the gangs that wait, in the order in which they will be tried.

    POSITION is the order of starts in the whole cluster. A gang without one cannot be tried yet.
    """
    from gangsched.explain.explainer import Explainer

    source, policy = source_and_policy(flags)
    if watch and source.snapshots:
        raise click.UsageError("--watch needs a cluster, not --snapshot.")

    def ask(seen: "Observation") -> "Status":
        return Explainer(seen, policy).status(None if all_namespaces else seen.namespace, running)

    def tell(answer: "Status", namespace: str, has_gaps: bool) -> None:
        show(answer, output, lambda _, wide: gang_table(answer.gangs, answer.at, all_namespaces, wide)[no_headers:])
        if output in (None, "wide"):
            where = "" if all_namespaces else f" in namespace {namespace}"
            nothing = f"No gang {'was found' if running else 'was seen to wait' if has_gaps else 'waits'}{where}."
            show_notes([nothing] * (not answer.gangs) + answer.notes)

    if server := server_from(flags):
        teller = _on_changes(tell, output) if watch else tell
        while True:
            teller(server.status(None if all_namespaces else server.namespace, running), server.namespace, False)
            if not watch:
                return
            time.sleep(_PAUSE_FOR_A_SERVER)
    elif watch:
        import asyncio

        asyncio.run(_watch(source, ask, _on_changes(tell, output)))
    else:
        tell(ask(seen := source.observe()), seen.namespace, bool(seen.gaps))


async def _watch(source: Source, ask: Callable[["Observation"], "Status"], tell: _Teller) -> None:
    import asyncio
    from contextlib import aclosing

    async with aclosing(source.follow()) as observations:
        async for seen in observations:
            began = time.monotonic()
            tell(await asyncio.to_thread(ask, seen), seen.namespace, bool(seen.gaps))
            await asyncio.sleep(max(_LEAST_PAUSE, time.monotonic() - began))


def _on_changes(tell: _Teller, output: str | None) -> _Teller:
    """A terminal is drawn anew. Elsewhere each answer follows the last, unless nothing but time has moved."""
    from msgspec.structs import replace

    redraws = sys.stdout.isatty() and output in (None, "wide")
    last: object = None

    def tell_again(answer: "Status", namespace: str, has_gaps: bool) -> None:
        nonlocal last
        gist = answer.notes, [replace(each, wait_seconds=None, reservation=None) for each in answer.gangs]
        if redraws:
            click.clear()
            answer = _fitted(answer, shutil.get_terminal_size().lines)
        elif last and gist != last and output != "json":
            click.echo("---" if output == "yaml" else "")
        if redraws or gist != last:
            tell(answer, namespace, has_gaps)
        last = gist

    return tell_again


def _fitted(answer: "Status", height: int) -> "Status":
    """A longer table would scroll the head of the line off the screen."""
    from msgspec.structs import replace

    rows = max(1, height - 3 - 2 * len(answer.notes))  # The header, the count, the cursor, and notes that wrap.
    if len(answer.gangs) <= rows:
        return answer
    return replace(answer, gangs=answer.gangs[:rows], notes=[f"and {len(answer.gangs) - rows:,} more", *answer.notes])


def gang_table(gangs: list["GangEntry"], at: str, namespaces: bool, wide: bool, indent: str = "") -> list[str]:
    from gangsched.cli.text import amounts, standing, start, table
    from gangsched.model.times import format_duration

    def row(gang: "GangEntry") -> dict[str, object]:
        waited = None if gang.wait_seconds is None else format_duration(gang.wait_seconds)
        cells: dict[str, object] = {"POSITION": gang.position} | ({"NAMESPACE": gang.namespace} if namespaces else {})
        cells |= {"NAME": gang.name, "QUEUE": gang.queue, "SIZE": gang.minimum, "WAIT": waited}
        cells |= {"REASON": standing(gang), "START": start(gang, at)}
        if wide:
            priority = None if gang.hidden else gang.priority
            cells |= {"MEMBERS": gang.members, "BOUND": gang.scheduled, "PRIORITY": priority}
            cells |= {"NEEDS": amounts(gang.needs, ","), "MESSAGE": gang.message}
        return cells

    rows = [row(gang) for gang in gangs]
    return table(list(rows[0]), [list(each.values()) for each in rows], "REASON", indent) if rows else []
