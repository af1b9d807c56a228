"""`status`, `queues` and the kubectl plugin on a live cluster, for an administrator and for a tenant."""

import asyncio
import json
import os
import signal
import sys
import termios
from pathlib import Path

import pytest

from gangsched.model.errors import UserError
from tests.cluster import builders as b
from tests.cluster.commands import ask, command
from tests.cluster.waiting import PATIENCE


async def test_a_tenant_gets_what_the_status_tells_and_the_permission_that_is_missing(cluster, scheduler, tenant):
    await cluster.create(b.node("a"), b.queue("lab", limit={"cpu": "9"}), b.gang("runs", 1, 4, spec={"queue": "lab"}))
    await cluster.until_bound("runs", 1)
    await cluster.create(b.gang("waits", 2, 2, spec={"queue": "lab"}), b.pod("lone", 5))
    status = await cluster.until_status("waits", reason="InsufficientCapacity")
    await cluster.until_waiting("lone", "ExceedsCluster")

    listed = await command(tenant, "status", "-n", cluster.namespace)
    rows = {line.split()[1]: line.split()[2:] for line in listed.stdout.splitlines()[1:]}
    assert {name: (row[0], row[1], row[3]) for name, row in rows.items()} == {
        "waits": ("lab", "2", "InsufficientCapacity"),
        "Pod/lone": ("default", "1", "ExceedsCluster"),
    }
    explained = await command(tenant, "explain", "waits", "-n", cluster.namespace)
    assert status["message"] in explained.stdout
    for output in (listed.stderr, explained.stdout):
        assert "you may not list nodes" in output
        assert "you may not list pods in all namespaces" in output
    with pytest.raises(UserError, match="you may not list nodes") as refusal:
        await command(tenant, "plan", "-f", "-", stdin=json.dumps(b.pod("more")))
    assert refusal.value.status == 2

    _, lab = (await ask(cluster, "queues"))["queues"]
    assert (lab["running"], lab["waiting"]) == (1, 1)
    assert lab["resources"] == [{"resource": "cpu", "used": "4", "guaranteed": None, "limit": "9", "borrowed": "4"}]
    await cluster.until_status("lab", "GangQueue", running=1, waiting=1, used={"cpu": "4"})


async def test_a_watch_keeps_the_head_of_a_long_line_on_the_screen(cluster):
    await cluster.create([b.pod(f"p{number}") for number in range(9)])
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (10, 120))
    environment = cluster.plane.client_environment() | {"LINES": ""}
    program, shown = Path(sys.executable).with_name("gangsched"), asyncio.StreamReader()
    watch = await asyncio.create_subprocess_exec(
        program, "status", "-w", "-n", cluster.namespace, env=environment, stdout=terminal, stderr=terminal
    )
    with open(screen, "rb") as pipe, open(terminal, "wb"):
        reader, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(shown), pipe
        )
        try:
            drawn = await asyncio.wait_for(shown.readuntil(b" more"), PATIENCE)
        finally:
            watch.send_signal(signal.SIGINT)
            await watch.wait()
            reader.close()
    header, *rows, last = drawn.decode().splitlines()
    assert (header.startswith("\x1b[2J"), [row.split()[0] for row in rows], last) == (True, list("12345"), "and 4 more")


async def test_the_kubectl_plugin_watches_and_completes(cluster):
    await cluster.create(b.gang("train", 1, min_member=2))
    environment = cluster.plane.client_environment()
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])

    async def kubectl(*arguments):
        binary = cluster.plane.binaries["kubectl"]
        return await asyncio.create_subprocess_exec(binary, *arguments, env=environment, stdout=asyncio.subprocess.PIPE)

    async def until(text):
        await asyncio.wait_for(watch.stdout.readuntil(text), PATIENCE)

    watch = await kubectl("gang", "status", "--watch", "-n", cluster.namespace)
    try:
        completer = await kubectl("__complete", "gang", "explain", "-n", cluster.namespace, "tr")
        await until(b"WaitingForMembers")
        await cluster.create(b.members("train", 1, first=1))
        await until(b"ExceedsCluster")
        await cluster.create(b.node("a"))
        await until(b"Pending")
        assert (await completer.communicate())[0].split() == [b"train", b":4"]
    finally:
        watch.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(watch.wait(), PATIENCE) == 130
