"""The whole sandbox: a control plane, nodes and their kubelets."""

import asyncio
import shlex
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from gangsched.sandbox.api import Api, Json
from gangsched.sandbox.control_plane import ControlPlane, control_plane
from gangsched.sandbox.kubelets import simulated_kubelets
from gangsched.sandbox.nodes import NODES


@asynccontextmanager
async def sandbox_cluster(
    nodes: Iterable[Json], version: str | None = None, *, coscheduling: bool = False
) -> AsyncIterator[tuple[ControlPlane, Api]]:
    async with (
        control_plane(version, coscheduling=coscheduling) as plane,
        Api(plane.endpoint) as api,
        simulated_kubelets(api),
    ):
        await asyncio.gather(*(api.request("POST", NODES, node) for node in nodes))
        yield plane, api


def shell_exports(plane: ControlPlane) -> str:
    """The lines that point a shell's kubectl and gangsched at the sandbox."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in plane.variables.items()]
    kubectl = plane.binaries["kubectl"]
    if shutil.which("kubectl") != str(kubectl):
        lines.append(f'export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"')
    return "\n".join(lines)
