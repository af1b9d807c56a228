"""Gangs end and arrive at a steady rate, while a deep backlog waits for a full pool."""

import asyncio
import time

from hack.benchmark.results import percentiles
from hack.benchmark.stage import Task, staged
from hack.benchmark.workload import Gang, Pool, Size, gang_name, scaled

_MEMBERS = 4
_FULL = Pool("gpu", _MEMBERS, Size(16_000, 131_072, 2), tainted=True)
_OPEN = Pool("general", 16, Size(1_000, 4_096))
_TICK = 0.2
_LULL_BEFORE = 2
_LULL_AFTER = 11
"""kube-scheduler's back-off, and gangsched's pause between two events on one gang, last up to 10 s."""


async def churn(task: Task) -> None:
    ticks, depth = scaled(50, task.scale, least=5), scaled(500, task.scale, least=5)
    full = _FULL.nodes(2 * ticks)
    running = [Gang(f"running{n}", _MEMBERS, _FULL.largest, _FULL, runs_on=node.name) for n, node in enumerate(full)]
    waiting = [_waiting(number) for number in range(depth + ticks)]
    quick = [Gang(f"quick{number}", _MEMBERS, _OPEN.largest, _OPEN) for number in range(ticks)]
    task.run.size = (
        f"{ticks} gangs end and {2 * ticks} arrive in {ticks * _TICK:g} s, while {depth * _MEMBERS:,} pods wait"
    )

    async with staged(task) as stage:
        tally = stage.tally
        first = Gang("first", 1, _OPEN.largest, _OPEN)
        await stage.populate([*full, *_OPEN.nodes(ticks)], [*running, *waiting[:depth], first])
        await stage.start()
        await stage.until("a first pod is bound", lambda: tally.is_whole(first))
        before = await stage.settle(_LULL_BEFORE)
        tally.bound_at.clear()

        async def tick(number: int) -> tuple[float, list[float]]:
            # No tick waits for an earlier one, so a slow scheduler does not get an easier load.
            await asyncio.sleep(number * _TICK)
            freed = time.monotonic()
            await stage.delete(running[number])
            await asyncio.sleep(_TICK / 4)
            sent = await stage.submit(quick[number])
            await stage.submit(waiting[depth + number])
            return freed, sent

        times = await asyncio.gather(*map(tick, range(ticks)))
        await stage.until("all room is used again", lambda: len(tally.bound_at) >= 2 * ticks * _MEMBERS)
        after = await stage.settle(_LULL_AFTER)

        pods, gangs = [], []
        for gang, (_, sent) in zip(quick, times, strict=True):
            bound = [tally.bound_at[pod] for pod in gang.pod_names()]
            pods += [end - start for start, end in zip(sent, bound, strict=True)]
            gangs.append(max(bound) - sent[-1])
        # Each end frees as much as one gang needs, so the nth end is made good by the nth gang's worth of binds.
        refills = [at for pod, at in tally.bound_at.items() if tally.gangs[gang_name(pod)].pool is _FULL]
        refilled = zip(times, refills[_MEMBERS - 1 :: _MEMBERS], strict=False)
        percentiles(task.run, "pod", pods)
        percentiles(task.run, "gang", gangs)
        percentiles(task.run, "refill", (at - freed for (freed, _), at in refilled))
        task.run.figures |= stage.costs(before, after)


def _waiting(number: int) -> Gang:
    size = _FULL.largest._replace(millicores=1_000 * (1 + number % 16))
    return Gang(f"waiting{number}", _MEMBERS, size, _FULL)
