"""A backlog that fits is there before the scheduler starts."""

from collections.abc import Sequence

import msgspec

from gangsched.sandbox.api import Json
from hack.benchmark.observer import PODS
from hack.benchmark.relay import delayed
from hack.benchmark.stage import Task, staged
from hack.benchmark.training import nodes_for, queues_for, training_jobs
from hack.benchmark.workload import Gang, Node, Pool, Size, scaled

_POOL = Pool("node", 16, Size(1_000, 4_096))
_MEMBERS = 10
_LULL = 2
_DELAY = 0.05


async def plain(task: Task) -> None:
    await _uniform(task, 200)


async def medium(task: Task) -> None:
    await _uniform(task, 1_000)


async def distant(task: Task) -> None:
    await _uniform(task, 1_000, _DELAY)


async def large(task: Task) -> None:
    await _uniform(task, 5_000)


async def realistic(task: Task) -> None:
    jobs = training_jobs(scaled(2_000, task.scale, least=10))
    nodes = nodes_for(jobs)
    await _drain(task, nodes, jobs, queues_for(nodes))


async def _uniform(task: Task, gangs: int, delay: float = 0) -> None:
    count = scaled(gangs, task.scale)
    waiting = [Gang(f"gang{n}", _MEMBERS, _POOL.largest, _POOL) for n in range(count)]
    await _drain(task, _POOL.nodes(count), waiting, delay=delay)


async def _drain(
    task: Task, nodes: Sequence[Node], gangs: Sequence[Gang], queues: Sequence[Json] = (), delay: float = 0
) -> None:
    pods = sum(gang.members for gang in gangs)
    async with staged(task) as stage, delayed(stage.plane.endpoint, delay) as far:
        if delay:
            stage.kubeconfig = far.write_kubeconfig(stage.plane.home / "distant.kubeconfig")
        await stage.populate(nodes, gangs, queues)
        sample = await stage.api.request("GET", f"{PODS}/{gangs[0].pod_names()[0]}")
        each = f"{len(msgspec.json.encode(sample)) / 1000:.0f} KB"
        task.run.size = f"{pods:,} waiting pods of {each} in {len(gangs):,} gangs, on {len(nodes):,} nodes"
        before = await stage.start()
        await stage.until(f"all {pods} pods are bound", lambda: len(stage.tally.bound_at) == pods)
        after = await stage.settle(_LULL)
        first, *_, last = stage.tally.bound_at.values()
        task.run.figures = {
            "pods_per_s": pods / (last - before.at),
            "first_bind_s": first - before.at,
            "steady_pods_per_s": (pods - 1) / (last - first),
            **stage.costs(before, after),
        }
