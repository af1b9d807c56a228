"""`gangsched completion`, and what the shell and kubectl call to complete a word."""

import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from gangsched.cli.source import Source
from gangsched.model.errors import UserError

VARIABLE = "_GANGSCHED_COMPLETE"
_FILES, _NO_FILES = ":0", ":4"
"""kubectl's directives."""


@click.command(short_help="Print a shell's completion script.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags and the names of gangs.

    \b
    bash:  source <(gangsched completion bash)
    zsh:   autoload -Uz compinit && compinit && source <(gangsched completion zsh)
    fish:  gangsched completion fish | source
    """
    completer = get_completion_class(shell) or ShellComplete
    click.echo(completer(ctx.find_root().command, {}, "gangsched", VARIABLE).source())


def complete_gangs(ctx: click.Context, param: click.Parameter, begun: str) -> list[str]:
    """The names of the namespace's PodGroups."""
    flags = ctx.params
    if "-" in (flags.get("snapshots") or ()):
        return []
    try:
        names = Source.from_flags(flags).group_names()
    except UserError:
        return []
    return sorted(name for name in names if name.startswith(begun) and name.isprintable())


def complete_gangs_and_queues(ctx: click.Context, param: click.Parameter, begun: str) -> list[str]:
    """Queues are offered as queue/NAME."""
    try:
        queues = [f"queue/{each.name}" for each in Source.from_flags(ctx.params).queues()]
    except UserError:
        return []
    return complete_gangs(ctx, param, begun) + sorted(name for name in queues if name.startswith(begun))


def complete_for_kubectl(command: click.Command) -> None:
    """kubectl passes the words after `kubectl gang`, the unfinished one last."""
    *before, begun = sys.argv[1:] or [""]
    found = ShellComplete(command, {}, "kubectl gang", VARIABLE).get_completions(before, begun)
    words = [each.value for each in found if each.type == "plain"]
    click.echo("\n".join([*words, _NO_FILES if len(words) == len(found) else _FILES]))
