"""One gang starts, and one waits and says why. Run it through hack/demo."""

import asyncio
import re
import shlex
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import click

from gangsched.model.errors import UserError
from gangsched.sandbox.api import Api
from gangsched.sandbox.cluster import sandbox_cluster, shell_exports
from gangsched.sandbox.control_plane import ControlPlane
from gangsched.sandbox.nodes import fleet
from gangsched.sandbox.processes import Process, run_until_signalled

MANIFESTS = Path(__file__).resolve().parent / "demo-gangs"
GANGS = "/apis/gangsched.io/v1alpha1/namespaces/default/podgroups"
PODS = "/api/v1/namespaces/default/pods"


def say(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


async def show(plane: ControlPlane, *arguments: str) -> None:
    click.secho(f"\n$ kubectl {' '.join(arguments)}", fg="cyan")
    click.echo(await plane.kubectl(*arguments), nl=False)


async def expect(what: str, holds: Callable[[], Awaitable[bool]], process: Process) -> None:
    for _ in range(600):
        if await holds():
            return
        if not process.running:
            break
        await asyncio.sleep(0.1)
    raise UserError(f"Expected {what}, in vain. The {process.name}'s log:\n{process.output()}")


async def story(plane: ControlPlane, api: Api, scheduler: Process) -> None:
    async def status(gang: str) -> dict[str, object]:
        return dict((await api.request("GET", f"{GANGS}/{gang}")).get("status", {}))

    async def first_runs() -> bool:
        return (await status("pretrain")).get("running") == 3

    async def second_waits() -> bool:
        return (await status("finetune")).get("reason") == "InsufficientCapacity"

    async def second_holds_nothing() -> bool:
        pods = await api.items(f"{PODS}?labelSelector=scheduling.x-k8s.io/pod-group=finetune")
        return [pod["spec"].get("nodeName") for pod in pods] == [None, None]

    say("The gang 'pretrain' needs 3 of the 4 nodes, and gets them at once.")
    await show(plane, "apply", "-f", str(MANIFESTS / "pretrain.yaml"))
    await expect("pretrain to run", first_runs, scheduler)
    say("The gang 'finetune' needs 2 nodes. One is free, but half a gang would only waste it, so both pods wait.")
    await show(plane, "apply", "-f", str(MANIFESTS / "finetune.yaml"))
    await expect("finetune to wait for room", second_waits, scheduler)
    await expect("no pod of finetune to be bound", second_holds_nothing, scheduler)
    await show(plane, "get", "gangs")
    await show(
        plane, "get", "pods", "-o", "custom-columns=NAME:.metadata.name,STATUS:.status.phase,NODE:.spec.nodeName"
    )
    await show(plane, "describe", "gang", "finetune")


async def address_of(dashboard: Process) -> str:
    def printed() -> list[str]:
        return re.findall(r"(?m)^(http://\S+)\n", dashboard.output())

    async def listens() -> bool:
        return bool(printed())

    await expect("the dashboard to listen", listens, dashboard)
    return printed()[0]


async def demo(once: bool) -> None:
    say("Starting a real control plane with 4 simulated nodes of 8 GPUs, and the scheduler.")
    async with sandbox_cluster(fleet(4, cpu="32", memory="256Gi", gpus=8)) as (plane, api):
        command, environment = [sys.executable, "-m", "gangsched"], plane.client_environment()
        scheduler = plane.processes.spawn("scheduler", [*command, "run", "--listen=127.0.0.1:0"], environment)
        dashboard = plane.processes.spawn("dashboard", [*command, "dashboard", "--port=0"], environment)
        await story(plane, api, scheduler)
        address = await address_of(dashboard)
        if once:
            say("One gang started whole, and one waits whole.")
            return
        say(f"The sandbox stays up until Ctrl-C. See it live at {address}")
        say("To use it, paste this into another shell:")
        click.echo(f"\n{shell_exports(plane)}")
        click.echo(f'export PATH="$PATH":{shlex.quote(str(Path(sys.executable).parent))}')
        say("There, see the line, and ask what would start 'finetune':")
        click.echo("\ngangsched status\ngangsched explain finetune")
        say("Then make room, and see 'finetune' start:")
        click.echo("\nkubectl delete job pretrain\nkubectl get gangs --watch")
        click.echo(f"\nThe scheduler's log is {scheduler.log}")
        await plane.supervise()


@click.command()
@click.option("--once", is_flag=True, help="Check the outcome and exit, instead of staying up.")
def main(once: bool) -> None:
    """Show one gang start and one wait, in a sandbox."""
    try:
        finished = run_until_signalled(demo(once))
    except UserError as error:
        raise click.ClickException(str(error)) from error
    if once and not finished:
        raise click.Abort


if __name__ == "__main__":
    main(prog_name="hack/demo")
