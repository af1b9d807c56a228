"""`gangsched run`"""

import gc
import os
import signal
from typing import Any

import click

from gangsched.cli.options import Address, DnsName, cluster_options, option, policy_options, take_overrides


@click.command()
@policy_options
@cluster_options
@option(
    "--listen", type=Address(), default="127.0.0.1:8080", help="Where to serve health and metrics. Port 0 picks one."
)
@option(
    "--leader-elect",
    type=bool,
    default=True,
    is_flag=False,
    metavar="true|false",
    help="Schedule only while holding a Lease that has the first scheduler name, so that replicas can stand by.",
)
@option("--lease-namespace", metavar="NAME", help="The Lease's namespace. Unset: the context's, or the pod's own.")
@option(
    "--provisioning-class",
    type=DnsName(),
    help="Ask Cluster Autoscaler for all of a gang's nodes at once, with ProvisioningRequests of this class.",
)
def run(
    kubeconfig: str | None,
    context: str | None,
    listen: tuple[str, int],
    leader_elect: bool,
    lease_namespace: str | None,
    **policy: Any,
) -> None:
    """Run the scheduler until SIGTERM or Ctrl-C."""
    # A container's first process ignores a signal that has no handler, and the scheduler sets its own only later.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    gc.disable()  # Imports make many objects and no garbage. The scheduler turns it on again.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or numpy starts a thread per core, which we never use.

    from gangsched.client.fast_import import as_if_missing, import_aiohttp

    import_aiohttp()
    with as_if_missing("rich"):
        from gangsched.operator.logs import configure_logs

    import uvloop

    from gangsched.model.policy import Policy
    from gangsched.operator import scheduler

    configure_logs()
    setup = scheduler.Setup(kubeconfig, context, listen, leader_elect, lease_namespace, take_overrides(policy))
    uvloop.run(scheduler.run(Policy(**policy), setup))
