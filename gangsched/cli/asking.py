"""What the commands that ask about a cluster share: their options, and the way from those to a printed answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gangsched.cli.options import F, take_policy, what_if_options
from gangsched.cli.server import server_options
from gangsched.cli.source import Source, source_options

if TYPE_CHECKING:
    from gangsched.explain.answers import Answer
    from gangsched.model.policy import Policy

A = TypeVar("A", bound="Answer")


def asking_options(command: F) -> F:
    """`output` goes to `show`, and the others to `server_from` and `source_and_policy`."""
    command = server_options(source_options(what_if_options(command)))
    formats = click.Choice(["json", "yaml", "wide"], case_sensitive=False)
    command = click.option("-o", "--output", type=formats, help="In place of the usual text.")(command)
    return click.option("-n", "--namespace", metavar="NAME", help="In place of the context's namespace.")(command)


def no_headers_option(command: F) -> F:
    return click.option("--no-headers", is_flag=True, help="Leave out the table's first line.")(command)


def source_and_policy(flags: dict[str, Any]) -> tuple[Source, "Policy"]:
    return Source.from_flags(flags), take_policy(dict(flags))


def show(answer: A, output: str | None, as_text: Callable[[A, bool], list[str]]) -> None:
    """`as_text` is told whether the output is wide."""
    import msgspec
    import yaml

    from gangsched.cli.text import echo, write
    from gangsched.model.text import ascii_json

    if output == "json":
        write(ascii_json(msgspec.json.format(msgspec.json.encode(answer))) + b"\n")
    elif output == "yaml":
        write(yaml.dump(msgspec.to_builtins(answer), Dumper=yaml.CSafeDumper, sort_keys=False))  # Escapes as well.
    else:
        echo(as_text(answer, output == "wide"))


def show_notes(notes: list[str]) -> None:
    """On standard error, so that a table stays one."""
    from gangsched.cli.text import echo, plain

    echo([plain(note) for note in notes], err=True)
