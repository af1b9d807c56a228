"""Writes the history from watches of its own, which pass through no proxy, and knows how things stand now."""

import asyncio
import time
from collections import Counter, defaultdict

from gangsched.sandbox.api import Api
from gangsched.sandbox.nodes import NODES
from hack.chaosrun import objects
from hack.chaosrun.checker.history import History, Job, Node, Pod, Span

_TICK, _STALL = 0.1, 0.5
_SLOW_ANSWER = 0.2


class Recorder:
    def __init__(self, api: Api) -> None:
        self.history = History(start=time.time())
        self.pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        """The last version of each pod, by gang and name."""
        self.nodes: dict[str, Node] = {}
        self.jobs: dict[str, Job] = {}
        self.allocated: set[str] = set()
        """The names of the claims that hold devices."""
        self._tenants: dict[str, Pod] = {}
        self._api = api

    @property
    def holder(self) -> int | None:
        return self.history.leases[-1].holder if self.history.leases else None

    def placed(self, gang: str) -> int:
        return sum(pod.placed for pod in self.pods[gang].values())

    def waiting(self) -> bool:
        return any(pod.waits for gang in self.pods.values() for pod in gang.values())

    def free(self, node: str) -> Counter[str]:
        room = Counter(self.nodes[node].allocatable if node in self.nodes else {})
        for pod in self._tenants.values():
            if pod.node == node:
                room -= Counter(pod.requests)
        return room

    async def run(self) -> None:
        await asyncio.gather(
            self._pods(),
            self._nodes(),
            self._jobs(),
            self._claims(),
            self._leases(),
            self._stalls(),
            self._slow_answers(),
        )

    async def _pods(self) -> None:
        async for body, gone in self._api.follow("/api/v1/pods"):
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
        async for body, gone in self._api.follow("/apis/batch/v1/jobs"):
            job = objects.read_job(time.time(), body, gone)
            self.history.jobs.append(job)
            self.jobs[job.name] = job

    async def _claims(self) -> None:
        async for body, gone in self._api.follow("/apis/resource.k8s.io/v1/resourceclaims"):
            claim = objects.read_claim(time.time(), body, gone)
            self.history.claims.append(claim)
            (self.allocated.add if claim.devices else self.allocated.discard)(claim.name)

    async def _leases(self) -> None:
        async for body, gone in self._api.follow(objects.LEASES):
            if body["metadata"]["name"] == "gangsched":
                self.history.leases.append(objects.read_lease(time.time(), body, gone))

    async def _stalls(self) -> None:
        """The proxies share this loop, so while it stalls the API server is out of the schedulers' reach."""
        while True:
            before = time.time()
            await asyncio.sleep(_TICK)
            if time.time() - before > _STALL:
                self.history.outages.append(Span(before, time.time()))

    async def _slow_answers(self) -> None:
        """An API server that is short of CPU is as good as away."""
        while True:
            before = time.time()
            await objects.insist(self._api, "GET", "/api/v1/namespaces/default")
            if time.time() - before > _SLOW_ANSWER:
                self.history.outages.append(Span(before, time.time()))
            await asyncio.sleep(_TICK)
