"""`gangsched hold` and `gangsched release`, the only commands that write to a cluster beside `run`."""

import re
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import show_notes, source_and_policy
from gangsched.cli.completion import complete_gangs_and_queues
from gangsched.cli.options import F, cluster_options, what_if_options
from gangsched.cli.source import Source
from gangsched.cli.text import echo, plain
from gangsched.model.errors import UserError
from gangsched.model.text import OBJECT_NAME

if TYPE_CHECKING:
    from gangsched.client.patcher import Patch
    from gangsched.model.queues import StopPolicy

_QUEUE = re.compile(r"(?:queues?|gq|gangqueues?(?:\.gangsched\.io)?)/(.*)", re.IGNORECASE | re.DOTALL)


def _options(command: F) -> F:
    command = cluster_options(what_if_options(command))
    command = click.option("-n", "--namespace", metavar="NAME", help="In place of the context's namespace.")(command)
    named = click.argument("target", nargs=-1, required=True, metavar="NAME", shell_complete=complete_gangs_and_queues)
    return named(command)


@click.command(short_help="Keep a gang, a workload or a queue from starting.")
@click.option("--drain", is_flag=True, help="For a queue: also evict the gangs that run in it.")
@_options
def hold(target: tuple[str, ...], drain: bool, **flags: Any) -> None:
    """Keep a gang, a workload or a queue from starting, until `gangsched release`. Gangs keep their age.

    NAME is as for `explain`, such as train, pod/train-0 or jobset/train, or else queue/research.
    """
    from gangsched.client.patcher import Patch
    from gangsched.explain.holders import find_target, name_of
    from gangsched.manifests.holds import hold_patch, holder_path
    from gangsched.model.queues import StopPolicy

    written, (source, policy) = _one_name(target), source_and_policy(flags)
    if queue := _QUEUE.fullmatch(written):
        stop, outcome = (StopPolicy.HOLD_AND_DRAIN, "held and draining") if drain else (StopPolicy.HOLD, "held")
        return _write(source, [_queue_patch(queue[1], stop)], outcome)
    if drain:
        raise click.UsageError("--drain is for a queue, as in queue/research.")
    found = find_target(source.observe(), policy, written)
    bodies = ((each, hold_patch(each)) for each in found.holders)
    patches = [
        Patch(name_of(each), holder_path(each), body, "hold" if "spec" in body else None) for each, body in bodies
    ]
    _write(source, patches, "held")
    return show_notes(found.notes_on_hold)


@click.command(short_help="End the hold on a gang, a workload or a queue.")
@_options
def release(target: tuple[str, ...], **flags: Any) -> None:
    """End the hold on a gang, a workload or a queue. A gang's is removed from its PodGroup, workloads and pods.

    NAME is as for `explain`, such as train, pod/train-0 or jobset/train, or else queue/research.
    """
    from gangsched.client.patcher import Patch
    from gangsched.explain.holders import find_target, name_of
    from gangsched.manifests.holds import holder_path, release_patch
    from gangsched.model.queues import StopPolicy

    written, (source, policy) = _one_name(target), source_and_policy(flags)
    if queue := _QUEUE.fullmatch(written):
        _write(source, [_queue_patch(queue[1], StopPolicy.NONE)], "released")
        return show_notes(_still_held(source, queue[1]))
    found = find_target(source.observe(), policy, written)
    _write(source, [Patch(name_of(each), holder_path(each), release_patch(each)) for each in found.held], "released")
    return show_notes([f"{written} has no hold of its own."] * (not found.held) + found.notes_on_release)


def _one_name(words: tuple[str, ...]) -> str:
    if len(words) > 2:
        raise click.UsageError("Name one gang, workload or queue.")
    return "/".join(words)


def _queue_patch(name: str, policy: "StopPolicy") -> "Patch":
    from gangsched.client.patcher import Patch
    from gangsched.manifests.holds import QUEUES_PATH, stop_patch

    if not OBJECT_NAME.fullmatch(name):
        raise UserError(f"{name[:254]!r} cannot be the name of a GangQueue")
    body = stop_patch(policy)
    return Patch(
        f"gangqueue/{name}", f"{QUEUES_PATH}/{name}", body, "stopPolicy" if body["spec"]["stopPolicy"] else None
    )


def _still_held(source: Source, name: str) -> list[str]:
    from gangsched.explain.dry_run import DryRun
    from gangsched.model.policy import Policy

    above = DryRun.of(source.queues(), 0, Policy()).engine.view().stopped_by(name)
    return [f"Queue {above} above it is held, so its gangs still wait."] if above else []


def _write(source: Source, patches: "list[Patch]", outcome: str) -> None:
    import asyncio

    from gangsched.client.patcher import send_patches

    def done(patch: "Patch") -> None:
        echo([plain(f"{patch.name} {outcome}")])

    source.prepare_client()
    asyncio.run(send_patches(source.kubeconfig, source.context, source.overrides, patches, done))
