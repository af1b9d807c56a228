"""Work that arrives all at once at a scheduler that is already running."""

import asyncio
import statistics
import time

from hack.benchmark.stage import Stage, Task, staged
from hack.benchmark.workload import Gang, Pool, Size, scaled

_POOL = Pool("node", 1, Size(2_000, 4_096))
_NODES, _RUN_TIME = 8, 0.25
_WIDE_ROUNDS = 5


async def bulk(task: Task) -> None:
    """Many short gangs on few nodes. Each ends a quarter of a second after its last bind."""
    gangs = [Gang(f"job{n}", 2 + n % 5, _POOL.largest, _POOL) for n in range(scaled(190, task.scale, least=5))]
    task.run.size = f"{len(gangs)} gangs of 2 to 6 pods, on {_NODES} nodes that hold one pod each"
    async with staged(task) as stage:
        await _start_warm(stage, _NODES)

        async def end(gang: Gang) -> None:
            await stage.tally.whole[gang.name].wait()
            await asyncio.sleep(_RUN_TIME)
            await asyncio.gather(*map(stage.succeed, gang.pod_names()))

        began, ends = time.monotonic(), [asyncio.create_task(end(gang)) for gang in gangs]
        for gang in gangs:
            await stage.submit(gang)
        await stage.until("all gangs have ended", lambda: all(each.done() for each in ends))
        ideal = sum(gang.members for gang in gangs) * _RUN_TIME / _NODES
        task.run.figures = {"over_ideal": (max(stage.tally.ended_at.values()) - began) / ideal}


async def wide(task: Task) -> None:
    """Large gangs, one after the other."""
    members, waits = scaled(370, task.scale, least=2), []
    task.run.size = f"{_WIDE_ROUNDS} gangs of {members} pods in turn"
    async with staged(task) as stage:
        await _start_warm(stage, _WIDE_ROUNDS * members)
        for number in range(_WIDE_ROUNDS):
            sent = await stage.submit(gang := Gang(f"wide{number}", members, _POOL.largest, _POOL))
            await stage.until(f"{gang.name} is bound", stage.tally.whole[gang.name].is_set)
            waits.append(max(stage.tally.bound_at.values()) - sent[-1])
        task.run.figures = {"gang_p50_ms": 1000 * statistics.median(waits), "gang_p99_ms": 1000 * max(waits)}


async def _start_warm(stage: Stage, nodes: int) -> None:
    await stage.populate(_POOL.nodes(nodes), [first := Gang("first", 1, _POOL.largest, _POOL)])
    await stage.start()
    await stage.until("the first pod is bound", stage.tally.whole[first.name].is_set)
    await stage.succeed(*first.pod_names())
    await stage.settle(2)
