"""Whether gangsched keeps anything of the gangs that have passed through it."""

import asyncio
import statistics
from collections import deque
from functools import partial

from hack.benchmark.schedulers import resident_mebibytes
from hack.benchmark.stage import Task, say, staged
from hack.benchmark.workload import Gang, Pool, Size, scaled

_POOL = Pool("node", 20, Size(2_000, 8_192))
_MEMBERS = 10
_SUBMITTERS = 8
_ALIVE = 100
"""Gangs that run at a time. Each lives long enough for its status to fall due."""
_WARM_UP = 0.1
_LULL = 2


async def memory(task: Task) -> None:
    count = scaled(10_000, task.scale, least=20)
    alive = min(_ALIVE, int(count * _WARM_UP))
    task.run.size = f"{count * _MEMBERS:,} pods come and go, in gangs of {_MEMBERS}"
    task.run.series["resident_mib"] = samples = list[float]()
    numbers, running = iter(range(count)), deque[Gang]()

    async with staged(task) as stage:
        await stage.populate(_POOL.nodes(_ALIVE), [])
        before = await stage.start()

        async def submit_some() -> None:
            for number in numbers:
                # The warm-up meets every shape, since a bounded cache that is still filling looks like a leak.
                size = Size(100 + number % alive, 128)
                await stage.submit(gang := Gang(f"gang{number}", _MEMBERS, size, _POOL))
                await stage.until(f"{gang.name} is bound", partial(stage.tally.is_whole, gang))
                running.append(gang)
                if len(running) > alive:
                    await stage.delete(running.popleft())
                samples.append(round(resident_mebibytes(stage.process), 2))
                if len(samples) % 500 == 0:
                    say(f"{len(samples) * _MEMBERS:,} pods: {samples[-1]:.1f} MiB")

        await asyncio.gather(*(submit_some() for _ in range(_SUBMITTERS)))
        warm = samples[int(count * _WARM_UP) :]
        fifth = len(warm) // 5
        early, late = statistics.median(warm[:fifth]), statistics.median(warm[-fifth:])
        task.run.figures = {"early_mib": early, "late_mib": late, "growth_mib": late - early}
        task.run.figures |= stage.costs(before, await stage.settle(_LULL))
