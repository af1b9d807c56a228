"""`gangsched dashboard`"""

from contextlib import suppress
from typing import Any

import click

from gangsched.cli.asking import source_and_policy
from gangsched.cli.options import needless_all_namespaces, policy_options
from gangsched.cli.source import source_options


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    # Kubernetes sets GANGSCHED_PORT in every pod beside a Service named gangsched.
    envvar="GANGSCHED_DASHBOARD_PORT",
    show_envvar=True,
    help="The port on 127.0.0.1. 0 picks a free one.",
)
@click.option(
    "-n", "--namespace", help="Where to look if you may not list all namespaces. Unset: the context's namespace."
)
@needless_all_namespaces
@source_options
@policy_options
def dashboard(port: int, **flags: Any) -> None:
    """Serve a live, read-only page of gangs, queues and nodes.

    It listens on 127.0.0.1 only, and runs until Ctrl-C.
    """
    source, policy = source_and_policy(flags)
    snapshots = source.snapshots

    import asyncio

    from gangsched.dashboard.server import serve

    name = ", ".join(map(click.format_filename, snapshots)) or source.context or ""
    serving = serve(source.follow(), policy, port=port, source=name, live=not snapshots, announce=click.echo)
    with suppress(KeyboardInterrupt):
        asyncio.run(serving)
