"""`gangsched crds`"""

import click

from gangsched.cli.text import write


@click.command()
@click.option("--coscheduling", is_flag=True, help="Add scheduling.x-k8s.io's PodGroup, for a cluster that lacks it.")
def crds(coscheduling: bool) -> None:
    """Print the CustomResourceDefinitions.

    \b
    Install or upgrade ours:  gangsched crds | kubectl apply --server-side -f -
    Add coscheduling's:       gangsched crds --coscheduling | kubectl create -f -
    (`create` leaves a definition that is already there as it is, with an AlreadyExists error.)
    """
    from gangsched.manifests.crds import crd_text

    write(crd_text(coscheduling))
