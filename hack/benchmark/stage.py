"""One run of one scheduler, on a control plane of its own, with no controllers and no kubelets."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import aiohttp
import click

from gangsched.model.errors import UserError
from gangsched.sandbox.api import MERGE, Api, ApiError, Json
from gangsched.sandbox.control_plane import ControlPlane, control_plane
from gangsched.sandbox.nodes import NODES
from gangsched.sandbox.processes import Process
from hack.benchmark import schedulers
from hack.benchmark.observer import PODS, observe
from hack.benchmark.results import Figures, Run
from hack.benchmark.server_metrics import server_metrics
from hack.benchmark.tally import Tally
from hack.benchmark.workload import Gang, Node

GROUPS = "/apis/gangsched.io/v1alpha1/namespaces/default/podgroups"
_QUEUES = "/apis/gangsched.io/v1alpha1/gangqueues"
_CREATES_AT_ONCE = 16
_PATIENCE = 300
"""Seconds without a bind after which a wait fails."""


@dataclass(frozen=True)
class Task:
    """What a scenario is given. It leaves its figures in `run`."""

    run: Run
    scale: float
    out: Path


class Reading(NamedTuple):
    at: float
    writes: int
    """The difference between two readings is the scheduler's."""
    cpu: float
    server_cpu: float
    harness_cpu: float


class Stage:
    process: Process

    def __init__(self, plane: ControlPlane, api: Api, scheduler: str, tasks: asyncio.TaskGroup) -> None:
        self.plane, self.api, self.tally = plane, api, Tally()
        self.knows_gangs = scheduler == schedulers.GANGSCHED
        self.started = False
        self.kubeconfig = plane.kubeconfig
        """The scheduler's."""
        self._scheduler, self._tasks = scheduler, tasks
        self._own_writes = 0

    async def populate(self, nodes: Sequence[Node], gangs: Sequence[Gang], queues: Sequence[Json] = ()) -> None:
        self.tally.add_nodes(nodes)
        self.tally.add_gangs(gangs)
        await self._create(NODES, (node.manifest() for node in nodes))
        await self._create(PODS, (pod for gang in gangs for pod in gang.pods()))
        if self.knows_gangs:
            # Last, since the API server delays each creation for the first seconds of a new kind.
            await self._create(_QUEUES, queues)
            await self._create(GROUPS, (gang.group() for gang in gangs))

    async def start(self, launcher: str = "gangsched") -> Reading:
        """Start the scheduler, and return the reading from just before."""
        self._tasks.create_task(await observe(self.api, self.tally))
        before = await self.read()
        self.process, self.started = schedulers.start(self.plane, self._scheduler, self.kubeconfig, launcher), True
        return before

    async def submit(self, gang: Gang) -> list[float]:
        """Create a gang's objects one by one, as a controller does. Returns when each pod was sent."""
        self.tally.add_gangs([gang])
        if self.knows_gangs:
            await self._write("POST", GROUPS, gang.group())
        sent = []
        for pod in gang.pods():
            sent.append(time.monotonic())
            await self._write("POST", PODS, pod)
        return sent

    async def delete(self, gang: Gang) -> None:
        at_once = {"gracePeriodSeconds": 0}
        await asyncio.gather(*(self._write("DELETE", f"{PODS}/{pod}", at_once) for pod in gang.pod_names()))
        if self.knows_gangs:
            await self._write("DELETE", f"{GROUPS}/{gang.name}")

    async def succeed(self, pod: str) -> None:
        await self._write("PATCH", f"{PODS}/{pod}/status", {"status": {"phase": "Succeeded"}}, MERGE)

    async def until(self, what: str, holds: Callable[[], object]) -> None:
        """The tally has the exact times, so the pace of this poll is in no figure."""
        binds, deadline = -1, 0.0
        while not holds():
            self.check()
            if binds != len(self.tally.bound_at):
                binds, deadline = len(self.tally.bound_at), time.monotonic() + _PATIENCE
            elif time.monotonic() > deadline:
                raise UserError(f"gave up waiting until {what}: {binds} pods are bound, and none for {_PATIENCE} s")
            await asyncio.sleep(0.05)

    async def settle(self, lull: float) -> Reading:
        """Wait until the scheduler has written nothing for `lull` seconds, and every status is current."""
        last = await self.read()
        deadline = last.at + _PATIENCE + len(self.tally.gangs) / 5
        while self._scheduler != schedulers.FLOOR:  # It writes nothing after a bind.
            await asyncio.sleep(max(1, lull / 4))
            now = await self.read()
            if now.writes != last.writes:
                last = now
            elif now.at - last.at >= lull and not await self._outdated_groups():
                return last._replace(cpu=now.cpu)  # The others' CPU since then went into these polls.
            if now.at > deadline:
                raise UserError(f"writes did not end, or {await self._outdated_groups()} PodGroups stayed out of date")
        return last

    async def read(self) -> Reading:
        """Only exact while none of our own writes is under way."""
        self.check()
        server = await server_metrics(self.api)
        writes = server.writes.total() - self._own_writes
        cpu = schedulers.cpu_seconds(self.process) if self.started else 0
        return Reading(time.monotonic(), writes, cpu, server.cpu_seconds, time.process_time())

    def costs(self, before: Reading, after: Reading) -> Figures:
        pods = len(self.tally.bound_at)
        return {
            "cpu_s": after.cpu - before.cpu,
            "cpu_ms_per_pod": 1000 * (after.cpu - before.cpu) / pods,
            "peak_mib": schedulers.resident_mebibytes(self.process, peak=True),
            "writes_per_pod": (after.writes - before.writes) / pods,
            "server_cpu_s": after.server_cpu - before.server_cpu,
            "harness_cpu_s": after.harness_cpu - before.harness_cpu,
        }

    def check(self) -> None:
        self.plane.check()
        if self.started and not self.process.running:
            status = self.process.popen.returncode
            raise UserError(f"{self._scheduler} stopped with status {status}: {self.process.last_words()}")

    async def _outdated_groups(self) -> int:
        groups = await self.api.items(GROUPS) if self.knows_gangs else []
        running = self.tally.running
        return sum(group.get("status", {}).get("scheduled") != running[group["metadata"]["name"]] for group in groups)

    async def _create(self, path: str, bodies: Iterable[Json]) -> None:
        remaining = enumerate(bodies, 1)

        async def create_some() -> None:
            for number, body in remaining:
                await self._write("POST", path, body)
                if number % 5000 == 0:
                    say(f"{number:,} {path.rpartition('/')[2]} created")

        await asyncio.gather(*(create_some() for _ in range(_CREATES_AT_ONCE)))

    async def _write(self, method: str, path: str, body: Json | None = None, kind: str = "application/json") -> None:
        self._own_writes += 1
        await self.api.request(method, path, body, content_type=kind)


class _Over(Exception):
    """Ends the observer's task."""


@asynccontextmanager
async def staged(task: Task) -> AsyncIterator[Stage]:
    """At its end the run is judged, and the scheduler's log is kept if the run is not valid."""
    run = task.run
    async with control_plane(controllers=False) as plane, Api(plane.endpoint) as api:
        try:
            async with asyncio.TaskGroup() as tasks:
                stage = Stage(plane, api, run.scheduler, tasks)
                yield stage
                stage.check()
                raise _Over
        except* _Over:
            pass
        except* (UserError, ApiError, aiohttp.ClientError) as errors:
            run.problems += map(str, errors.exceptions)
        run.problems += stage.tally.problems(stage.knows_gangs)
        if stage.started and "Traceback" in stage.process.output():
            run.problems.append("the scheduler logged a traceback")
        if stage.started and run.problems:
            shutil.copy(stage.process.log, task.out / f"{run.scenario}-{run.scheduler}-{run.repeat}.log")


def say(progress: str) -> None:
    click.echo(f"    {progress}", err=True)
