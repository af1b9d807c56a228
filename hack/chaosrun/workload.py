"""Gangs that come and go. Each is removed once it has run, so a gang that the scheduler loses stays for ever."""

import asyncio
import itertools
import time
from dataclasses import replace
from random import Random

from gangsched.sandbox.api import Api
from gangsched.sandbox.pod_life import RUN_SECONDS
from hack.chaosrun import gangs, objects
from hack.chaosrun.gangs import Gang
from hack.chaosrun.objects import OURS, create, insist, path_of
from hack.chaosrun.recorder import Recorder
from hack.chaosrun.site import ARENAS, HOSTILE
from hack.chaosrun.waiting import until

_USERS = ("red", "red", "red", "blue", "blue", "blue", HOSTILE, HOSTILE)
_STEP = 0.2


class Workload:
    def __init__(self, api: Api, recorder: Recorder, tasks: asyncio.TaskGroup) -> None:
        self.present: set[str] = set()
        self.closed = False
        self._api, self._recorder, self._tasks = api, recorder, tasks
        self._numbers = itertools.count()
        self._holders: dict[str, Gang] = {}
        """The gang that fills each arena."""
        self._challenged = dict.fromkeys(ARENAS, 0.0)
        self._is_over = False

    def start(self, seed: int) -> None:
        """Each user keeps one gang in the cluster. Together they ask for more GPUs than there are."""
        for user, queue in enumerate(_USERS):
            self._tasks.create_task(self._use(Random(f"{seed}/user/{user}"), queue))
        for number, queue in enumerate(ARENAS):
            self._tasks.create_task(self._fill(Random(f"{seed}/{queue}"), queue, is_job=number % 2 == 0))

    def bait(self, dice: Random, minimum: int = 2, cpus: int = 1, claims: bool = False) -> Gang:
        """Submit a gang that needs no GPU and so starts at once, for a fault to have writes to strike."""
        gang = replace(gangs.plain(self._name(), dice, minimum + dice.randrange(2)), cpus=cpus)
        if claims:
            devices, has_volume = dice.choice(((1, False), (1, False), (1, True), (0, True)))
            gang = replace(gang, devices=devices, has_volume=has_volume)
        self._tasks.create_task(self._live(gang))
        return gang

    def duel(self, dice: Random, is_job: bool | None = None) -> None:
        """Send an urgent gang into a small queue that another fills, for a fault to have evictions to strike."""
        urgent = replace(
            gangs.plain(self._name(), dice, dice.randint(1, 2)), is_urgent=True, is_job=False, runs_for=0.2
        )
        holders = [each for each in self._holders.values() if is_job in (None, each.is_job)]
        dice.shuffle(holders)
        # The one that has been left alone for longest, if it runs.
        holder = max(holders, key=lambda each: (self._recorder.placed(each.name), -self._challenged[each.queue]))
        self._challenged[holder.queue] = time.monotonic()
        self._tasks.create_task(self._live(replace(urgent, queue=holder.queue)))

    async def siege(self, seconds: float) -> None:
        """The hostile tenant takes all that it may and never leaves. A team then asks for its whole guarantee."""
        squatters = [gangs.squatter(self._name(), is_job=is_job) for is_job in (False, True, False)]
        for gang in squatters:
            self._tasks.create_task(self._live(gang))
        if not await until(lambda: all(self._recorder.placed(each.name) == each.size for each in squatters), seconds):
            return
        owed = gangs.owed(self._name())
        await asyncio.wait([self._tasks.create_task(self._live(owed))], timeout=seconds)
        if owed.name not in self.present:
            self._is_over = True
            await until(lambda: not (self.present or self._recorder.waiting()), seconds)

    def _name(self) -> str:
        return f"g{next(self._numbers)}"

    async def _use(self, dice: Random, queue: str) -> None:
        while not self.closed:
            name = self._name()
            await self._live(gangs.hostile(name, dice) if queue == HOSTILE else gangs.contender(name, dice, queue))

    async def _fill(self, dice: Random, queue: str, is_job: bool) -> None:
        while not self.closed:
            gang = replace(gangs.plain(self._name(), dice, 3), minimum=dice.choice((2, 3, 3)), is_job=is_job)
            self._holders[queue] = replace(gang, queue=queue, runs_for=dice.uniform(10, 20))
            await self._live(self._holders[queue])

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
                ending = {"metadata": {"annotations": {RUN_SECONDS: "0"}}}
                await insist(self._api, "PATCH", f"{gang.pods}/{name}", ending)
            await asyncio.sleep(0.5)
        self._recorder.history.withdrawals[gang.name] = time.time()
        if gang.is_job:
            await self._delete(gang, "batch/v1", "Job")
        await insist(self._api, "DELETE", f"{gang.pods}?labelSelector={objects.GANG}={gang.name}")
        if gang.has_group:
            await self._delete(gang, OURS, "PodGroup")
        if gang.has_budget:
            await self._delete(gang, "policy/v1", "PodDisruptionBudget")
        self.present.remove(gang.name)

    async def _delete(self, gang: Gang, api_version: str, kind: str) -> None:
        path = path_of(api_version, kind, gang.namespace)
        await insist(self._api, "DELETE", f"{path}/{gang.name}?propagationPolicy=Background")

    def _is_given_up(self, gang: Gang, age: float) -> bool:
        job = self._recorder.jobs.get(gang.name)
        return self._is_over or bool(job and job.failed) or age > gang.withdrawn_after

    async def _create(self, gang: Gang, members: list[str]) -> None:
        if gang.has_budget:
            budget = {"selector": {"matchLabels": {objects.GANG: gang.name}}, "minAvailable": gang.size}
            await create(self._api, "policy/v1", "PodDisruptionBudget", gang.name, gang.namespace, spec=budget)
        if gang.has_group and not gang.group_comes_last:
            await self._create_group(gang)
        if gang.is_job:
            # One eviction that the Job counts fails it.
            spec = {"completionMode": "Indexed", "completions": gang.size, "parallelism": gang.size, "backoffLimit": 0}
            spec["template"] = gang.template()
            await create(self._api, "batch/v1", "Job", gang.name, gang.namespace, spec=spec)
        await asyncio.gather(*(self._create_pod(gang, name) for name in members))
        if gang.has_group and gang.group_comes_last:
            await self._create_group(gang)

    async def _create_group(self, gang: Gang) -> None:
        spec = {"minMember": gang.minimum, "scheduleTimeoutSeconds": gang.timeout, "queue": gang.queue}
        await create(self._api, OURS, "PodGroup", gang.name, gang.namespace, spec=spec)

    async def _create_pod(self, gang: Gang, name: str) -> None:
        body = gang.template()
        body["metadata"]["name"] = name
        await insist(self._api, "POST", gang.pods, body)

    async def _replace_lost(self, gang: Gang, members: list[str]) -> None:
        """What an operator does for its bare pods."""
        for index, name in enumerate(members):
            pod = self._recorder.pods[gang.name].get(name)
            if pod and not (pod.waits or pod.placed):
                members[index] = f"{gang.name}-{index}-{next(self._numbers)}"
                await self._create_pod(gang, members[index])
