"""Writes the history from watches of its own, which pass through no proxy, and knows how things stand now."""

import asyncio
import time
from collections import Counter, defaultdict

from gangsched.sandbox.api import Api
from gangsched.sandbox.nodes import NODES
from hack.chaosrun import objects
from hack.chaosrun.checker.history import History, Job, Node, Pod, Span

_TICK, _STALL = 0.1, 0.5


class Recorder:
    def __init__(self, api: Api) -> None:
        self.history = History(start=time.time())
        self.pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        """The last version of each pod, by gang and name."""
        self.nodes: dict[str, Node] = {}
        self.jobs: dict[str, Job] = {}
        self._tenants: dict[str, Pod] = {}
        self._api = api

    @property
    def holder(self) -> int | None:
        return self.history.leases[-1].holder if self.history.leases else None

    def placed(self, gang: str) -> int:
        return sum(pod.placed for pod in self.pods[gang].values())

    def free(self, node: str) -> Counter[str]:
        room = Counter(self.nodes[node].allocatable if node in self.nodes else {})
        for pod in self._tenants.values():
            if pod.node == node:
                room -= Counter(pod.requests)
        return room

    async def run(self) -> None:
        await asyncio.gather(self._pods(), self._nodes(), self._jobs(), self._leases(), self._stalls())

    async def _pods(self) -> None:
        async for body, gone in self._api.follow(objects.PODS):
            pod = objects.read_pod(time.time(), body, gone)
            self.history.pods.append(pod)
            self.pods[pod.gang][pod.name] = self._tenants[pod.uid] = pod
            if not pod.uses_room:
                del self._tenants[pod.uid]

    async def _nodes(self) -> None:
        async for body, gone in self._api.follow(NODES):
            node = objects.read_node(time.time(), body, gone)
            self.history.nodes.append(node)
            self.nodes[node.name] = node
            if gone:
                del self.nodes[node.name]

    async def _jobs(self) -> None:
        async for body, gone in self._api.follow(objects.JOBS):
            job = objects.read_job(time.time(), body, gone)
            self.history.jobs.append(job)
            self.jobs[job.name] = job

    async def _leases(self) -> None:
        async for body, gone in self._api.follow(objects.LEASES):
            self.history.leases.append(objects.read_lease(time.time(), body, gone))

    async def _stalls(self) -> None:
        """The proxies share this loop, so while it stalls the API server is out of the schedulers' reach."""
        while True:
            before = time.time()
            await asyncio.sleep(_TICK)
            if time.time() - before > _STALL:
                self.history.outages.append(Span(before, time.time()))
