"""Gangs that come and go. Each is removed once it has run, so a gang that the scheduler loses stays for ever."""

import asyncio
import itertools
import time
from dataclasses import dataclass
from random import Random

from gangsched.sandbox.api import Api, Json
from gangsched.sandbox.nodes import GPU
from gangsched.sandbox.pod_life import RUN_SECONDS, SHUTDOWN_SECONDS
from hack.chaosrun import objects
from hack.chaosrun.objects import GROUPS, JOBS, PODS, insist
from hack.chaosrun.recorder import Recorder

TIMEOUT = 3
_USERS = 6
_STEP = 0.2


@dataclass(frozen=True)
class Gang:
    name: str
    minimum: int
    size: int
    cpus: int
    gpus: int
    is_job: bool
    has_group: bool
    group_comes_last: bool
    runs_for: float
    shutdown: int
    succeeds: bool
    withdrawn_after: float | None

    @property
    def binds(self) -> str:
        """The pattern for a proxy."""
        return f"^POST .*/pods/{self.name}-[^/]+/binding$"

    def binds_of_member(self, index: int) -> str:
        return f"^POST .*/pods/{self.name}-{index}-[^/]+/binding$"

    def template(self) -> Json:
        labels = {objects.GANG: self.name, objects.MINIMUM: str(self.minimum), objects.TIMEOUT: str(TIMEOUT)}
        labels["scheduling.x-k8s.io/pod-group"] = self.name
        annotations = {SHUTDOWN_SECONDS: str(self.shutdown)}
        if not self.has_group:
            annotations |= {"gangsched.io/min-member": str(self.minimum), "gangsched.io/schedule-timeout": str(TIMEOUT)}
        spec = objects.pod_spec("gangsched", {"cpu": self.cpus, GPU: self.gpus})
        return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


class Workload:
    def __init__(self, api: Api, recorder: Recorder, tasks: asyncio.TaskGroup) -> None:
        self.present: set[str] = set()
        self.closed = False
        self._api, self._recorder, self._tasks = api, recorder, tasks
        self._numbers = itertools.count()

    def start(self, seed: int) -> None:
        """Each user keeps one gang in the cluster. Together they ask for more GPUs than there are."""
        for user in range(_USERS):
            self._tasks.create_task(self._use(Random(f"{seed}/user/{user}")))

    def bait(self, dice: Random, minimum: int = 2, cpus: int = 1) -> Gang:
        """Submit a gang that needs no GPU and so starts at once, for a fault to have binds to strike."""
        gang = self._draw(dice, minimum + dice.randrange(2), contends=False, cpus=cpus)
        self._tasks.create_task(self._live(gang))
        return gang

    async def _use(self, dice: Random) -> None:
        while not self.closed:
            await self._live(self._draw(dice, dice.randint(2, 5), contends=True))

    def _draw(self, dice: Random, minimum: int, contends: bool, cpus: int = 1) -> Gang:
        return Gang(
            f"g{next(self._numbers)}",
            minimum,
            size=minimum + (contends and dice.random() < 0.2),
            cpus=cpus,
            gpus=dice.choice((1, 2, 2, 4)) if contends else 0,
            is_job=dice.random() < 0.35,
            has_group=dice.random() < 0.75,
            group_comes_last=dice.random() < 0.3,
            runs_for=dice.uniform(2, 7) if contends else 1,
            shutdown=dice.choice((0, 0, 1)),
            succeeds=dice.random() < 0.2,
            withdrawn_after=dice.uniform(0, 3) if contends and dice.random() < 0.1 else None,
        )

    async def _live(self, gang: Gang) -> None:
        self.present.add(gang.name)
        members = [] if gang.is_job else [f"{gang.name}-{index}-a" for index in range(gang.size)]
        await self._create(gang, members)
        created, ran = time.monotonic(), 0.0
        while ran < gang.runs_for and not self._is_given_up(gang, time.monotonic() - created):
            await asyncio.sleep(_STEP)
            ran += _STEP * (self._recorder.placed(gang.name) >= gang.minimum)
            await self._replace_lost(gang, members)
        if gang.succeeds and ran:
            for name in members:
                await insist(self._api, "PATCH", f"{PODS}/{name}", {"metadata": {"annotations": {RUN_SECONDS: "0"}}})
            await asyncio.sleep(0.5)
        if gang.is_job:
            await insist(self._api, "DELETE", f"{JOBS}/{gang.name}?propagationPolicy=Background")
        await insist(self._api, "DELETE", f"{PODS}?labelSelector={objects.GANG}={gang.name}")
        if gang.has_group:
            await insist(self._api, "DELETE", f"{GROUPS}/{gang.name}")
        self.present.remove(gang.name)

    def _is_given_up(self, gang: Gang, age: float) -> bool:
        job = self._recorder.jobs.get(gang.name)
        return bool(job and job.failed) or (gang.withdrawn_after is not None and age > gang.withdrawn_after)

    async def _create(self, gang: Gang, members: list[str]) -> None:
        if gang.has_group and not gang.group_comes_last:
            await self._create_group(gang)
        if gang.is_job:
            # One lost pod is replaced. A second fails the Job, whose back-off would otherwise outlast the run.
            spec = {"completionMode": "Indexed", "completions": gang.size, "parallelism": gang.size, "backoffLimit": 1}
            body = {"metadata": {"name": gang.name}, "spec": spec | {"template": gang.template()}}
            await insist(self._api, "POST", JOBS, body)
        await asyncio.gather(*(self._create_pod(gang, name) for name in members))
        if gang.has_group and gang.group_comes_last:
            await self._create_group(gang)

    async def _create_group(self, gang: Gang) -> None:
        kind = {"apiVersion": "gangsched.io/v1alpha1", "kind": "PodGroup"}
        spec = {"minMember": gang.minimum, "scheduleTimeoutSeconds": TIMEOUT}
        await insist(self._api, "POST", GROUPS, {**kind, "metadata": {"name": gang.name}, "spec": spec})

    async def _create_pod(self, gang: Gang, name: str) -> None:
        body = gang.template()
        body["metadata"]["name"] = name
        await insist(self._api, "POST", PODS, body)

    async def _replace_lost(self, gang: Gang, members: list[str]) -> None:
        """What an operator does for its bare pods."""
        for index, name in enumerate(members):
            pod = self._recorder.pods[gang.name].get(name)
            if pod and not (pod.waits or pod.placed):
                members[index] = f"{gang.name}-{index}-{next(self._numbers)}"
                await self._create_pod(gang, members[index])
