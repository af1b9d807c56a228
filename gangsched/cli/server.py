"""`--server`: a dashboard that answers in place of a dry run on this machine."""

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from gangsched.cli.options import F, option
from gangsched.cli.source import Source

if TYPE_CHECKING:
    from gangsched.client.dashboard_client import DashboardClient


def server_options(command: F) -> F:
    """Their values go to `server_from`."""
    token = "A bearer token for --server, in place of the kubeconfig's."
    command = option("--token-file", metavar="FILE", help=token)(command)
    authority = "The authority that signed the certificate of --server. Unset: those of the system."
    command = option("--server-ca", metavar="FILE", help=authority)(command)
    where = "Ask the shared dashboard there, which gets your token. Unlike kubectl's, this is not the API server."
    return option("--server", metavar="URL", help=where)(command)


def server_from(flags: dict[str, Any]) -> "DashboardClient | None":
    """None if no server is named. The client lasts as long as the command."""
    context = click.get_current_context()

    def is_typed(name: str) -> bool:
        return context.get_parameter_source(name) is ParameterSource.COMMANDLINE

    if not flags["server"] or (flags["snapshots"] and not is_typed("server")):
        if is_typed("token_file") or is_typed("server_ca"):
            raise click.UsageError("--token-file and --server-ca are for --server.")
        return None
    from gangsched.client.dashboard_client import DashboardClient
    from gangsched.client.dashboard_login import DashboardLogin
    from gangsched.model.policy import Policy

    for each in context.command.params:
        is_what_if = each.name in Policy.__struct_fields__ and is_typed(each.name)
        if is_what_if or (each.name in ("snapshots", "as_user", "as_groups") and flags[each.name]):
            why = "which answers for your own token, from its cluster and its scheduler's settings"
            raise click.UsageError(f"{each.opts[0]} does not go with --server, {why}.")
    Source.prepare_client()
    login = DashboardLogin(flags["kubeconfig"], flags["context"], flags["namespace"], flags["token_file"])
    client = DashboardClient(flags["server"], flags["server_ca"], login, flags["request_timeout"] or None)
    context.call_on_close(client.close)
    return client
