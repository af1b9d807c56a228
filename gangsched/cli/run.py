"""`gangsched run`"""

from typing import Any

import click

from gangsched.cli.options import Address, cluster_options, option, policy_options


@click.command()
@policy_options
@cluster_options
@option("--listen", type=Address(), default="127.0.0.1:8080", help="Has no effect yet.")
@option("--leader-elect", type=bool, default=True, is_flag=False, metavar="true|false", help="Has no effect yet.")
def run(
    kubeconfig: str | None, context: str | None, listen: tuple[str, int], leader_elect: bool, **policy: Any
) -> None:
    """Run the scheduler until SIGTERM or Ctrl-C."""
    import uvloop

    from gangsched.kube import scheduler
    from gangsched.kube.logs import configure_logs
    from gangsched.model.policy import Policy

    configure_logs()
    uvloop.run(scheduler.run(Policy(**policy), kubeconfig, context))
