"""One run: start a cluster and two schedulers, strike until enough faults took effect, and let every gang finish."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from random import Random

import click

from gangsched.sandbox.cluster import sandbox_cluster
from hack.chaosrun import plan, site
from hack.chaosrun.checker.history import History
from hack.chaosrun.recorder import Recorder
from hack.chaosrun.replicas import Replicas
from hack.chaosrun.stage import Stage
from hack.chaosrun.waiting import until
from hack.chaosrun.workload import Workload

_PASSES = 10
"""A fault that found nothing to strike is tried again in the next pass."""
_TIME_TO_DRAIN = 150


@dataclass
class Outcome:
    """Filled in as the run goes, so that one which breaks off can still be read."""

    history: History = field(default_factory=History)
    struck: Counter[str] = field(default_factory=Counter)
    missed: int = 0
    logs: dict[int, str] = field(default_factory=dict)
    """By process id."""


class _Over(Exception):
    """Ends the task group."""


async def run(seed: int, wanted: Counter[str], outcome: Outcome) -> None:
    async with sandbox_cluster([], site.KUBERNETES) as (plane, api), AsyncExitStack() as proxies:
        await site.build(api)
        recorder = Recorder(api)
        replicas = Replicas(plane, recorder, proxies)
        outcome.history = recorder.history
        recorder.history.queues = site.QUEUES
        try:
            async with asyncio.TaskGroup() as tasks:
                for work in (recorder.run(), replicas.run(), plane.supervise(), site.provision(api, recorder.history)):
                    tasks.create_task(work)
                stage = Stage(plane, api, recorder, replicas, Workload(api, recorder, tasks))
                await replicas.until_warm()
                stage.workload.start(seed)
                await asyncio.sleep(2)  # For the first gangs to start.
                booking = tasks.create_task(site.book(api, recorder.history, Random(f"{seed}/bookings")))
                await _strike(stage, Random(seed), wanted, outcome)
                booking.cancel()
                await _drain(stage)
                raise _Over
        except* _Over:
            pass
        finally:
            recorder.history.end, recorder.history.writes = time.time(), replicas.writes()
            recorder.history.orders = replicas.orders()
            outcome.logs = {replica.pid: replica.process.output() for replica in replicas.all}


async def _strike(stage: Stage, dice: Random, wanted: Counter[str], outcome: Outcome) -> None:
    for _ in range(_PASSES):
        for kinds in plan.rounds(wanted - outcome.struck, dice):
            began = time.time() - outcome.history.start
            # Each has dice of its own, so that what it draws does not depend on timing.
            hits = await asyncio.gather(*(plan.KINDS[kind].strike(stage, Random(dice.random())) for kind in kinds))
            outcome.struck.update(kind for kind, hit in zip(kinds, hits, strict=True) if hit)
            outcome.missed += hits.count(False)
            told = ", ".join(kind if hit else f"({kind} missed)" for kind, hit in zip(kinds, hits, strict=True))
            click.echo(f"{began:6.1f} s  {outcome.struck.total():3} of {wanted.total()}  {told}", err=True)


async def _drain(stage: Stage) -> None:
    def empty() -> bool:
        return not (stage.workload.present or stage.recorder.allocated or stage.recorder.waiting())

    stage.workload.closed = True
    if await until(empty, _TIME_TO_DRAIN, step=0.5):
        await stage.workload.siege(_TIME_TO_DRAIN)
