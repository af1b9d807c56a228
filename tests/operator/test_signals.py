"""SIGTERM ends the process within 7 s, whatever it is waiting for."""

import asyncio
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from tests.client.test_connections import serving
from tests.cluster.builders import gang, node
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import PATIENCE, eventually

STATED = 7
SLACK = 1
"""For a busy machine to notice the exit."""

STUCK = """
import asyncio, time, uvloop
from gangsched.operator import signals

async def main():
    signals._DEADLINE = 0.3
    signals.catch_signals(stop := asyncio.Event())
    print("ready", flush=True)
    {}

uvloop.run(main())
"""


async def stops_in_time(scheduler):
    began = time.monotonic()
    assert await scheduler.stop() == 0
    assert time.monotonic() - began < STATED + SLACK


async def test_with_binds_and_the_lease_unanswered(cluster, stopped_scheduler):
    names = (f"--scheduler-name={name}" for name in (cluster.namespace, "gangsched"))  # The first names the Lease.
    await stopped_scheduler.start("--leader-elect=true", *names)
    held = stopped_scheduler.proxy.hold(BIND)
    await cluster.create(node("a"), gang("train", 2))
    await eventually(lambda: held.hits > 0)
    with stopped_scheduler.proxy.hold(""):
        await stops_in_time(stopped_scheduler)


async def test_while_every_request_is_refused(scheduler):
    with scheduler.proxy.refuse("", 401) as refusal:
        await eventually(lambda: refusal.hits > 0)
        await stops_in_time(scheduler)
    assert scheduler.logged("stopped")


async def test_in_a_handshake_that_never_ends(stopped_scheduler):
    greeted = asyncio.Event()

    async def listen(reader, _):
        greeted.set()
        await reader.read()

    async with serving(listen) as address:
        stopped_scheduler.launch(endpoint=replace(stopped_scheduler.proxy.endpoint, url=f"https://{address}"))
        await asyncio.wait_for(greeted.wait(), PATIENCE)
        await stops_in_time(stopped_scheduler)
    assert stopped_scheduler.logged("stopped")


@pytest.mark.parametrize(
    "stuck",
    [
        "await asyncio.sleep(60)",
        "time.sleep(60)",
        "asyncio.get_running_loop().run_in_executor(None, time.sleep, 60); await stop.wait()",
        "while True: print('a' * 2**22, flush=True)",
    ],
    ids=["a task", "the loop", "a thread", "the log"],
)
async def test_when_an_orderly_stop_hangs(stuck):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", STUCK.format(stuck), stdout=asyncio.subprocess.PIPE
    )
    try:
        await asyncio.wait_for(process.stdout.readline(), PATIENCE)
        if "print" in stuck:  # Python would miss a signal that came just before the write.
            await asyncio.wait_for(process.stdout.readexactly(1), PATIENCE)
        process.terminate()
        await eventually(lambda: process.returncode is not None, STATED)
        assert process.returncode == 0
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


def test_the_deadline_does_not_kill_a_process_that_has_stopped():
    slow = "type('Slow', (), {'__del__': lambda _, sleep=time.sleep: sleep(0.6)})()"
    script = STUCK.format(f"time.freed_last = {slow}; import signal; signal.raise_signal(15); await stop.wait()")
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE).returncode == 0
