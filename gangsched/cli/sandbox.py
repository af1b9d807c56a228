"""`gangsched sandbox`."""

import click

from gangsched.model.flavors import FLAVOR, FLAVOR_LABEL


def _quantity(_context: click.Context, _option: click.Parameter, text: str) -> str:
    from gangsched.sandbox.admission import thousandths

    try:
        if thousandths(text) > 0:
            return text
    except ValueError:
        pass
    raise click.BadParameter(f"'{text}' is not a positive quantity such as 8, 500m or 64Gi.")


def _flavors(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not FLAVOR.fullmatch(name):
            raise click.BadParameter(f"{name!r} is not a label's value, such as H100.")
    return names


@click.command(context_settings={"show_default": True})
@click.option("--nodes", type=click.IntRange(0, 10_000), default=4, help="How many simulated nodes.")
@click.option("--cpu", metavar="QUANTITY", default="32", callback=_quantity, help="CPUs of each node.")
@click.option("--memory", metavar="QUANTITY", default="256Gi", callback=_quantity, help="Memory of each node.")
@click.option("--gpus", type=click.IntRange(0, 10_000), default=8, help="nvidia.com/gpu of each node.")
@click.option("--dra", is_flag=True, help="Publish the GPUs as devices of the DeviceClass gpu.nvidia.com instead.")
@click.option(
    "--clique-size",
    type=click.IntRange(1, 10_000),
    metavar="NODES",
    help="Put the nodes in NVLink cliques of this size, and give each a ComputeDomain channel.",
)
@click.option(
    "--flavor",
    "flavors",
    metavar="NAME",
    multiple=True,
    callback=_flavors,
    help=f"A value for the nodes' label {FLAVOR_LABEL}. Repeat it to split the nodes evenly among several.",
)
@click.option(
    "--kubernetes-version",
    metavar="X.Y.Z",
    help="Also read from GANGSCHED_KUBERNETES_VERSION. Without it, binaries in KUBEBUILDER_ASSETS or on PATH are "
    "used whatever their version.",
)
@click.option("--coscheduling", is_flag=True, help="Also install the scheduling.x-k8s.io PodGroup CRD.")
@click.option("--default-scheduler", is_flag=True, help="Also run kube-scheduler, for pods that name no scheduler.")
def sandbox(
    nodes: int,
    cpu: str,
    memory: str,
    gpus: int,
    dra: bool,
    clique_size: int | None,
    flavors: tuple[str, ...],
    kubernetes_version: str | None,
    coscheduling: bool,
    default_scheduler: bool,
) -> None:
    """Run a throwaway cluster on this machine.

    Its control plane is real and listens on 127.0.0.1. Its nodes are simulated, so no container runs. The binaries
    are fetched on first use. Your own kubeconfig and cluster are never touched.
    """
    from gangsched.sandbox import devices
    from gangsched.sandbox.cluster import sandbox_cluster, shell_exports
    from gangsched.sandbox.nodes import fleet
    from gangsched.sandbox.processes import run_until_signalled

    if dra and gpus > devices.MOST_GPUS:
        raise click.UsageError(f"With --dra, --gpus may be at most {devices.MOST_GPUS}.")
    manifests = fleet(nodes, cpu=cpu, memory=memory, gpus=0 if dra else gpus, flavors=flavors)
    published = devices.gpus(manifests, gpus) if dra else []
    if clique_size:
        manifests = devices.in_cliques(manifests, clique_size)
        published += devices.channels(manifests)

    async def serve() -> None:
        click.echo("Starting the sandbox.", err=True)
        async with sandbox_cluster(manifests, kubernetes_version, coscheduling=coscheduling) as (plane, api):
            await devices.publish(api, published)
            if default_scheduler:
                plane.start_default_scheduler()
            version = (await api.request("GET", "/version"))["gitVersion"]
            click.echo(f"Kubernetes {version} is up at {plane.endpoint.url} with {nodes} simulated nodes.", err=True)
            click.echo("To use it, paste this into another shell:\n", err=True)
            click.echo(shell_exports(plane))
            click.echo("\nThere, 'gangsched run' starts the scheduler. Ctrl-C here removes everything.", err=True)
            await plane.supervise()

    run_until_signalled(serve())
