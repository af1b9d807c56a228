"""Every command that reaches a cluster takes kubectl's flags for impersonation and timeouts."""

import asyncio
import sys

import pytest

from gangsched.sandbox.proxy import fault_proxy

COMMANDS = ["run --listen=127.0.0.1:0", "status", "queues", "explain train", "snapshot", "dashboard --port=0"]


async def complaint(plane, *arguments):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "gangsched", *arguments, env=plane.client_environment(), stdout=pipe, stderr=pipe
    )
    try:
        return (await asyncio.wait_for(process.communicate(), 20))[1].decode()
    finally:
        if process.returncode is None:
            process.kill()


@pytest.mark.parametrize("command", COMMANDS)
async def test_a_command_acts_as_the_impersonated_user(plane, command):
    # A member of this group may not even discover the API.
    said = await complaint(plane, "--as", "eve", *command.split(), "--as-group=system:unauthenticated")
    assert 'User "eve" cannot get path "/api"' in said


async def test_a_request_is_given_up_after_the_timeout(plane, tmp_path):
    async with fault_proxy(plane) as proxy:
        kubeconfig = proxy.endpoint.write_kubeconfig(tmp_path / "config")
        with proxy.hold("/nodes"):
            assert "no answer" in await complaint(plane, "status", f"--kubeconfig={kubeconfig}", "--request-timeout=1s")
