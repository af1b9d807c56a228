"""One simulated kubelet for every node there is."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from gangsched.sandbox import admission
from gangsched.sandbox.admission import Amounts
from gangsched.sandbox.api import STRATEGIC, Api, ApiError, Json
from gangsched.sandbox.nodes import NODES
from gangsched.sandbox.pod_life import ENDED, Stage, stage_at, status_of

REJECT = "sandbox.gangsched.io/reject"
"""A node with this annotation fails every new pod at admission, and gives its value as the reason."""
_NODE_LOST = Stage("Failed", reason="NodeLost", message="The pod's node no longer exists")
_COLLECTED = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
# What a write meets when the pod is gone, or has been replaced by one of the same name.
_GONE = (404, 409, 422)


@dataclass(frozen=True)
class Overfill:
    pod: str
    node: str
    resource: str


@dataclass
class _Resident:
    """A bound pod."""

    pod: Json
    charged: Amounts = field(default_factory=Amounts)
    verdict: Stage | None = None  # Overrules the pod's own course: it was refused, or its node is gone.
    gone: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Kubelets:
    """Pods are admitted in the order of the watch, which is the order in which the API server bound them."""

    def __init__(self, api: Api, tasks: asyncio.TaskGroup) -> None:
        self.overfills: list[Overfill] = []
        self._api = api
        self._tasks = tasks
        self._allocatable: dict[str, Amounts] = {}
        self._rejections: dict[str, str] = {}
        self._used: defaultdict[str, Amounts] = defaultdict(Amounts)
        self._residents: dict[str, _Resident] = {}

    async def follow_nodes(self) -> None:
        async for node, gone in self._api.follow(NODES):
            name = node["metadata"]["name"]
            self._rejections.pop(name, None)
            if not gone:
                if reason := node["metadata"].get("annotations", {}).get(REJECT):
                    self._rejections[name] = reason
                self._allocatable[name] = admission.allocatable(node)
                continue
            self._allocatable.pop(name, None)
            for resident in self._residents.values():
                if resident.pod["spec"]["nodeName"] == name:
                    resident.verdict = _NODE_LOST
                    resident.changed.set()

    async def follow_pods(self) -> None:
        async for pod, gone in self._api.follow("/api/v1/pods"):
            node, uid = pod["spec"].get("nodeName"), pod["metadata"]["uid"]
            if node is None:
                continue
            live = not gone and pod["status"]["phase"] not in ENDED
            resident = self._residents.get(uid)
            if resident is None:
                resident = self._residents[uid] = _Resident(pod)
                if live and pod["status"]["phase"] == "Pending":
                    resident.verdict = await self._refusal(pod, node) or resident.verdict
                self._tasks.create_task(self._host(resident))
            charge = admission.charge(pod) if live and resident.verdict is None else Amounts()
            self._used[node] += charge
            self._used[node] -= resident.charged
            resident.pod, resident.charged, resident.gone = pod, charge, gone
            resident.changed.set()
            if gone:
                del self._residents[uid]

    async def _refusal(self, pod: Json, node: str) -> Stage | None:
        if reason := self._rejections.get(node):
            return Stage("Failed", reason=reason, message=f"Pod was rejected: the node has the annotation {REJECT}")
        asked, used = admission.charge(pod), self._used[node]

        def lacking(room: Amounts) -> list[str]:
            return [resource for resource in asked if used[resource] + asked[resource] > room[resource]]

        if not lacking(self._allocatable.get(node, Amounts())):
            return None
        # The nodes' watch may be behind the pods'.
        current = await self._api.request("GET", f"{NODES}/{node}", tolerate=(404,))
        if not current:
            return _NODE_LOST
        room = admission.allocatable(current)
        for resource in lacking(room):
            self.overfills.append(Overfill(pod["metadata"]["name"], node, resource))
            # A real kubelet overlooks an extended resource that its node does not list.
            if resource in room or not admission.is_extended(resource):
                numbers = f"requested: {asked[resource]}, used: {used[resource]}, capacity: {room[resource]}"
                return Stage("Failed", reason=f"OutOf{resource}", message=f"Too little {resource}, {numbers}")
        return None

    async def _host(self, resident: _Resident) -> None:
        started = time.monotonic()
        deleted_at: float | None = None
        shown: Stage | None = None
        while not resident.gone:
            resident.changed.clear()
            pod, age = resident.pod, time.monotonic() - started
            if deleted_at is None and "deletionTimestamp" in pod["metadata"]:
                deleted_at = age
            stage, again_at = (resident.verdict, math.inf) if resident.verdict else stage_at(pod, age, deleted_at)
            ended = pod["status"]["phase"] in ENDED or (shown is not None and shown.phase in ENDED)
            try:
                if not ended and stage != shown:
                    await self._show(pod, stage)
                    shown = stage
                    continue
                if ended and (deleted_at is not None or stage is _NODE_LOST):
                    await self._remove(pod)
                    return
            except ApiError:  # A server that has just restarted refuses for a moment.
                again_at = age + 1
            with suppress(TimeoutError):
                async with asyncio.timeout(None if again_at == math.inf else again_at - age):
                    await resident.changed.wait()

    async def _show(self, pod: Json, stage: Stage) -> None:
        status = status_of(pod, stage)
        if stage is _NODE_LOST:
            status["conditions"].append(_COLLECTED)
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        await self._api.request("PATCH", f"{_path(pod)}/status", patch, content_type=STRATEGIC, tolerate=_GONE)

    async def _remove(self, pod: Json) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        await self._api.request("DELETE", _path(pod), options, tolerate=_GONE)


@asynccontextmanager
async def simulated_kubelets(api: Api) -> AsyncIterator[Kubelets]:
    """If they crash, their error is raised on leaving."""
    tasks = asyncio.TaskGroup()
    kubelets = Kubelets(api, tasks)

    async def run() -> None:
        async with tasks:
            tasks.create_task(kubelets.follow_nodes())
            tasks.create_task(kubelets.follow_pods())

    # A task of its own, so that the caller's errors are not wrapped in the group's.
    running = asyncio.create_task(run())
    try:
        yield kubelets
    finally:
        running.cancel()
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
