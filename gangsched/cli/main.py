"""The `gangsched` command."""

import sys

import click

from gangsched.cli.crds import crds
from gangsched.cli.run import run
from gangsched.cli.sandbox import sandbox
from gangsched.cli.simulate import simulate
from gangsched.cli.snapshot import snapshot
from gangsched.model.errors import UserError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gangsched")
def gangsched() -> None:
    """An all-or-nothing gang scheduler for Kubernetes."""


for command in (run, snapshot, simulate, crds, sandbox):
    gangsched.add_command(command)


def main() -> None:
    """Run a command. What a user can cure is reported on one line, without a traceback."""
    try:
        status = gangsched.main(prog_name="gangsched", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "gangsched"
        status = _fail(f"{error.format_message()} See '{command} --help'.", 2)
    except UserError as error:
        status = _fail(str(error), 1)
    except click.Abort:
        status = 130
    sys.exit(status)


def _fail(message: str, status: int) -> int:
    click.echo(f"gangsched: {' '.join(message.split())}", err=True)
    return status
