"""`gangsched dashboard`"""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import click

from gangsched.cli.asking import source_and_policy
from gangsched.cli.options import F, needless_all_namespaces, what_if_options
from gangsched.cli.source import source_options


def _option(flag: str, **settings: Any) -> Callable[[F], F]:
    """Kubernetes sets GANGSCHED_PORT in every pod beside a Service named gangsched."""
    variable = f"GANGSCHED_DASHBOARD_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, envvar=variable, show_envvar=True, show_default=True, **settings)


def _address(written: str) -> str:
    return written and str(ip_address(written.strip("[]")))


@click.command()
@_option("--port", type=click.IntRange(0, 65535), default=8642, help="0 picks a free one.")
@_option(
    "--address",
    type=_address,
    metavar="IP",
    default="127.0.0.1",
    help="Where to listen. Empty means every address. Any but loopback implies --shared.",
)
@_option("--shared", is_flag=True, help="Ask every request for a token, and show each user only what they may read.")
@_option("--tls-cert", metavar="FILE", help="Serve HTTPS with this certificate, which is read again every minute.")
@_option("--tls-key", metavar="FILE", help="Its key, unless that is in the same file.")
@click.option(
    "-n", "--namespace", help="Where to look if you may not list all namespaces. Unset: the context's namespace."
)
@needless_all_namespaces
@source_options
@what_if_options
def dashboard(port: int, address: str, shared: bool, tls_cert: str | None, tls_key: str | None, **flags: Any) -> None:
    """Serve a live, read-only page of gangs, queues and nodes.

    It runs until Ctrl-C, and also answers the commands that are given its URL as --server.
    """
    import asyncio

    from gangsched.client.api import Api
    from gangsched.dashboard.listener import Listener
    from gangsched.dashboard.server import serve
    from gangsched.sandbox.processes import run_until_signalled

    source, policy = source_and_policy(flags)
    snapshots, listener, reviews = source.snapshots, Listener(port, address, tls_cert, tls_key), None
    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if shared or not listener.is_loopback:
        if snapshots:
            raise click.UsageError(
                "A --snapshot is served only on loopback and not --shared: no cluster checks tokens."
            )
        source.prepare_client()
        reviews = Api(source.kubeconfig, source.context, source.overrides)
    name = ", ".join(map(click.format_filename, snapshots)) or source.context or ""
    following = source.follow(with_archives=True)
    serving = serve(following, policy, listener, source=name, live=not snapshots, announce=click.echo, reviews=reviews)
    with suppress(KeyboardInterrupt):
        if reviews:
            run_until_signalled(serving)  # A container's first process ignores SIGTERM unless it handles it.
        else:
            asyncio.run(serving)
