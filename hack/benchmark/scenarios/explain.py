"""How soon `gangsched explain` gives its reason on a large cluster, directly and through a dashboard."""

import asyncio
import re
import resource
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from gangsched.model.errors import UserError
from hack.benchmark.scenarios.crowd import crowd
from hack.benchmark.scenarios.stall import until_reported
from hack.benchmark.schedulers import CHECKOUT, resident_mebibytes
from hack.benchmark.stage import Stage, Task, say, staged
from hack.benchmark.workload import scaled

_URL = re.compile(r"http://127\.0\.0\.1:\d+")
_LULL = 4
_QUESTIONS = 3


class _Timing(NamedTuple):
    reason: float
    end: float
    cpu: float


async def explain(task: Task) -> None:
    run = task.run
    nodes, running, waiting = crowd(scaled(5_000, task.scale), scaled(10_000, task.scale, least=20))
    pods = sum(gang.members for gang in running)
    run.size = f"{len(nodes):,} nodes, {pods:,} running pods and {len(waiting):,} waiting gangs"
    async with staged(task) as stage:
        await stage.populate(nodes, [*running, *waiting])
        await stage.start()
        say("waiting for the first status of every gang")
        await until_reported(stage)
        await stage.settle(_LULL)

        say("asking the API server")
        direct = await _timed(stage, waiting[-1].name)
        run.figures |= {"reason_direct_s": direct.reason, "end_direct_s": direct.end, "direct_cpu_s": direct.cpu}

        say("asking a dashboard")
        command = [sys.executable, "-m", "gangsched", "dashboard", "--port=0"]
        dashboard = stage.plane.processes.spawn("dashboard", command, _environment(stage))
        await stage.until("the dashboard listens", lambda: _URL.search(dashboard.output()) or not dashboard.running)
        if not (url := _URL.search(dashboard.output())):
            raise UserError(f"the dashboard stopped: {dashboard.last_words()}")
        server = f"--server={url[0]}"
        await _timed(stage, waiting[0].name, server, "--budget=0")  # This one waits for the first view.
        served = []
        for number, pod in enumerate(running[0].pod_names()[:_QUESTIONS]):
            # A change keeps the dashboard refreshing, and somebody else keeps it busy with trials.
            await stage.succeed(pod)
            async with _explaining(stage, waiting[-2 - 2 * number].name, server):
                served.append(await _timed(stage, waiting[-3 - 2 * number].name, server))
        run.figures |= {
            "reason_served_s": max(each.reason for each in served),
            "end_served_s": max(each.end for each in served),
            "served_cpu_s": max(each.cpu for each in served),
            "dashboard_mib": resident_mebibytes(dashboard, peak=True),
        }


async def _timed(stage: Stage, *arguments: str) -> _Timing:
    began, cpu = time.monotonic(), _cpu_of_children()
    async with _explaining(stage, *arguments):
        reason = time.monotonic() - began
    return _Timing(reason, time.monotonic() - began, _cpu_of_children() - cpu)


@asynccontextmanager
async def _explaining(stage: Stage, *arguments: str) -> AsyncIterator[None]:
    """Entered once the command has printed a reason, and left once it has ended."""
    command, pipe = [sys.executable, "-m", "gangsched", "explain", *arguments], asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe, env=_environment(stage))
    try:
        line = b""
        while process.stdout and b"Reason:" not in line and (line := await process.stdout.readline()):
            pass
        if line:
            yield
        _, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode or not line:
        raise UserError(f"gangsched explain {' '.join(arguments)} failed or gave no reason: {errors.decode().strip()}")


def _environment(stage: Stage) -> dict[str, str]:
    return stage.plane.client_environment() | {"PYTHONPATH": str(CHECKOUT)}


def _cpu_of_children() -> float:
    """Of those that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
