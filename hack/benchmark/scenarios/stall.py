"""How soon gangsched answers the end of a pod on a large, full cluster, and how long its event loop ever stands."""

import asyncio
import json
import signal
import time
from contextlib import suppress
from itertools import pairwise

import aiohttp
import msgspec

from gangsched.model.errors import UserError
from hack.benchmark import probe
from hack.benchmark.results import Figures, Run, percentiles
from hack.benchmark.scenarios.crowd import crowd
from hack.benchmark.schedulers import resident_mebibytes
from hack.benchmark.server_metrics import server_metrics
from hack.benchmark.stage import Stage, Task, say, staged
from hack.benchmark.tally import Tally
from hack.benchmark.workload import scaled

_PATIENCE_FOR_A_BIND = 5
_PAUSE = 0.1


async def stall(task: Task) -> None:
    run, ends = task.run, scaled(300, task.scale)
    nodes, running, waiting = crowd(scaled(5_000, task.scale), scaled(10_000, task.scale, least=4))
    pods = sum(gang.members for gang in running)
    run.size = f"{ends} of {pods:,} running pods end on {len(nodes):,} nodes, while {len(waiting):,} gangs wait"
    async with staged(task) as stage:
        await stage.populate(nodes, [*running, *waiting])
        before = await stage.start(probe.__name__)
        say("waiting for the first status of every gang")
        await until_reported(stage)

        say(f"ending {ends} pods")
        ending = time.monotonic()
        # A deleted member's room would be held for its replacement, so these succeed.
        sent = {
            pod: await _end(stage, pod) for pod in (g.pod_names()[0] for g in running[:: len(running) // ends][:ends])
        }
        scraping = time.monotonic()
        await _scrape(stage)
        over = time.monotonic()

        record = await _record(stage)
        _note_decisions(run, record, stage.tally, sent, scraping)
        run.figures |= _stalls(
            record, loading=record.listed, reporting=record.loaded, ending=ending, scraping=scraping, over=over
        )
        run.figures |= {
            "collection_cpu_ms": 1000 * record.collection_cpu,
            "lists_s": record.listed - before.at,
            "peak_mib": resident_mebibytes(stage.process, peak=True),
        }


async def until_reported(stage: Stage) -> None:
    written, progressed = 0, time.monotonic()
    while written < len(stage.tally.gangs):
        await asyncio.sleep(2)
        stage.check()
        if (now := (await server_metrics(stage.api)).writes["podgroups/status"]) > written:
            written, progressed = now, time.monotonic()
        elif time.monotonic() > progressed + 600:
            raise UserError(f"only {written} of {len(stage.tally.gangs)} PodGroups were given a status")


async def _end(stage: Stage, pod: str) -> float:
    """Returns when the end was sent, once it has been answered."""
    binds, sent = len(stage.tally.bound_at), time.monotonic()
    await stage.succeed(pod)
    with suppress(TimeoutError):  # The room may be reserved for a gang that needs more.
        async with asyncio.timeout(_PATIENCE_FOR_A_BIND):
            await stage.until("a pod is bound", lambda: len(stage.tally.bound_at) > binds)
    await asyncio.sleep(_PAUSE)
    return sent


async def _scrape(stage: Stage) -> None:
    ready = next(line for line in stage.process.output().splitlines() if '"listen"' in line)
    async with aiohttp.request("GET", f"http://{json.loads(ready)['listen']}/metrics", raise_for_status=True) as reply:
        await reply.read()
    await asyncio.sleep(_PAUSE)


async def _record(stage: Stage) -> probe.Record:
    path = stage.plane.home / probe.FILE
    stage.process.popen.send_signal(signal.SIGUSR1)
    await stage.until("the probe has written its record", path.exists)
    return msgspec.json.decode(path.read_bytes(), type=probe.Record)


def _note_decisions(run: Run, record: probe.Record, tally: Tally, sent: dict[str, float], over: float) -> None:
    walls, cpus, refills = [], [], []
    for pod, (began, until) in zip(sent, pairwise([*sent.values(), over]), strict=True):
        read = record.ends[pod]
        start = next((each for each in record.starts if read.wall < each.wall < until), None)
        if start is None:
            continue
        # An event waits unread while the loop is busy. Our own watch shows when it had arrived.
        walls.append(start.wall - min(read.wall, tally.ended_at[pod]))
        cpus.append(start.cpu - read.cpu)
        refills.append(next(at for at in tally.bound_at.values() if at > start.wall) - began)
    if len(walls) < 0.9 * len(sent):
        raise UserError(f"only {len(walls)} of {len(sent)} ends led to a bind within {_PATIENCE_FOR_A_BIND} s")
    percentiles(run, "decision", walls)
    percentiles(run, "decision_cpu", cpus)
    percentiles(run, "refill", refills)
    run.figures["ends_without_bind"] = len(sent) - len(walls)


def _stalls(record: probe.Record, over: float, **phases: float) -> Figures:
    """`phases` gives when each began. A stall counts in every phase that it reaches into."""
    stalls = [each for each in record.stalls if each.began < over]
    figures = {
        "stall_ms": 1000 * max((each.wall for each in stalls), default=0),
        "stall_cpu_ms": 1000 * max((each.cpu for each in stalls), default=0),
    }
    for phase, (start, end) in zip(phases, pairwise([*phases.values(), over]), strict=True):
        within = (each.wall for each in stalls if each.began < end and each.began + each.wall > start)
        figures[f"stall_{phase}_ms"] = 1000 * max(within, default=0)
    return figures
