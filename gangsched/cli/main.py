"""The `gangsched` command."""

import gc
import re
import sys

import click

from gangsched.cli.completion import VARIABLE, complete_for_kubectl, completion
from gangsched.cli.crds import crds
from gangsched.cli.dashboard import dashboard
from gangsched.cli.explain import explain
from gangsched.cli.hold import hold, release
from gangsched.cli.plan import plan
from gangsched.cli.queues import queues
from gangsched.cli.run import run
from gangsched.cli.sandbox import sandbox
from gangsched.cli.simulate import simulate
from gangsched.cli.snapshot import snapshot
from gangsched.cli.status import status
from gangsched.cli.text import write
from gangsched.cli.usage import usage
from gangsched.model.errors import UserError
from gangsched.model.text import printable

_FLAG = re.compile("-n|--namespace|-o|--output|--context|--kubeconfig|--as|--as-group|--request-timeout")
_WHOLE_FLAG = re.compile(f"-[no].+|({_FLAG.pattern})=.*|-A|--all-namespaces")
_SHORT_WITH_EQUALS = re.compile("^(-[nof])=(?=.)")


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As with kubectl, `-o=json` is `-o json`, and the cluster, namespace or output may come before the command."""
        args, at = [_SHORT_WITH_EQUALS.sub(r"\1", each) for each in args], 0
        while at < len(args) and (_FLAG.fullmatch(args[at]) or _WHOLE_FLAG.fullmatch(args[at])):
            at += 2 if _FLAG.fullmatch(args[at]) else 1
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gangsched")
def gangsched() -> None:
    """An all-or-nothing gang scheduler for Kubernetes."""


_ON_A_CLUSTER = (run, status, queues, usage, explain, plan, hold, release, snapshot, dashboard)
for command in (*_ON_A_CLUSTER, completion, simulate, crds, sandbox):
    gangsched.add_command(command)


def main(name: str = "gangsched") -> None:
    """Run a command. What a user can cure is reported on one line, without a traceback."""
    try:
        code = gangsched.main(prog_name=name, complete_var=VARIABLE, standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = error.exit_code
    except click.UsageError as error:
        code = _fail(f"{error.format_message()} See '{error.ctx.command_path if error.ctx else name} --help'.", 2)
    except UserError as error:
        code = _fail(str(error), error.status)
    except click.Abort:
        code = 130
    gc.freeze()  # Or the interpreter's last collections would visit all of a large cluster's objects.
    sys.exit(code)


def kubectl_plugin() -> None:
    main("kubectl gang")


def kubectl_completion() -> None:
    complete_for_kubectl(gangsched)


def _fail(message: str, code: int) -> int:
    write(f"gangsched: {printable(' '.join(message.split()))}\n", err=True)
    return code
