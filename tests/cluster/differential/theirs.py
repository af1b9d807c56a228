"""Asks the real kube-scheduler for each probe's feasible nodes.

An extender is offered the nodes that passed every filter. Ours records them and rejects them all, so no probe is ever
bound, and each meets the same cluster.
"""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from gangsched.sandbox.api import MERGE
from gangsched.sandbox.credentials import LOOPBACK
from tests.cluster.cluster import Cluster, condition
from tests.cluster.differential.constraints import container
from tests.cluster.differential.dice import NAMESPACES, manifest
from tests.cluster.waiting import eventually

_PATIENCE = 120
_AT_ONCE = {"gracePeriodSeconds": 0}


class Bench:
    """A control plane without controllers or kubelets, where objects stay as they were written."""

    def __init__(self, plane, api):
        self._plane, self._api = plane, api
        self._cluster = Cluster(plane, api, None, "default")
        self._collections = set()

    async def create(self, bodies):
        return await asyncio.gather(*map(self._create, bodies))

    async def ask(self, cases):
        """By probe name: its feasible nodes, and kube-scheduler's message about the others."""
        self._collections.clear()
        await self.create([*cases.nodes, *cases.storage.objects, *cases.residents])
        for pod in cases.terminating:
            await self._api.request("DELETE", await self._path(pod))

        # Gates keep nominees from being tried, and owners of claims until kube-scheduler has seen those claims.
        owners = {name for _, name in cases.storage.ephemeral}
        early = [pod for pod in cases.probes if pod["metadata"]["name"] in owners]
        gated = await self.create(map(_gated, [*early, *(pod for pod, _ in cases.nominees)]))
        uids = {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in gated}
        await self.create(_owned(claim, name, uids[name]) for claim, name in cases.storage.ephemeral)

        async with self._kube_scheduler() as offered:
            # From here on only pods change, and one watch delivers them in order.
            for pod, node in cases.nominees:
                await self._patch(pod, {"status": {"nominatedNodeName": node}}, "/status")
            await asyncio.gather(*(self._patch(pod, {"spec": {"schedulingGates": None}}) for pod in early))
            await self.create(pod for pod in cases.probes if pod not in early)
            messages = await self._messages(cases.probes)
        return {name: (offered.get(name, set()), message) for name, message in messages.items()}

    async def ask_about_devices(self, cases):
        """Like `ask`. A selector that fails is an error to kube-scheduler, and leaves the probe no node."""
        self._collections.clear()
        await self.create(cases.objects)
        async with self._kube_scheduler(f"--feature-gates=DRAConsumableCapacity={cases.has_shares}") as offered:
            await self.create(cases.probes)
            messages = await self._messages(cases.probes, "SchedulerError")
        return {name: (offered.get(name, set()), message) for name, message in messages.items()}

    async def wipe(self):
        """Delete what the last `ask` created."""
        for path in self._collections:
            await self._api.request("DELETE", path, _AT_ONCE)

    @asynccontextmanager
    async def _kube_scheduler(self, *flags):
        offered = {}

        async def reject_all(request):
            asked = await request.json()
            offered[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
            return web.json_response({"NodeNames": []})

        app = web.Application()
        app.router.add_post("/filter", reject_all)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, LOOPBACK, 0).start()
        plane, config = self._plane, self._plane.home / "differential.json"
        config.write_text(json.dumps(_configuration(plane.kubeconfig, runner.addresses[0][1])))
        command = [
            plane.binaries["kube-scheduler"],
            f"--config={config}",
            "--secure-port=0",
            *plane.features.flags,
            *flags,
        ]
        process = plane.processes.spawn("kube-scheduler", command, plane.client_environment())
        try:
            # It tries no pod before it has loaded every list.
            first = manifest("v1", "Pod", "first", next(iter(NAMESPACES)), spec={"containers": [container("c", {})]})
            await self.create([first])
            await self._messages([first])
            yield offered
        finally:
            process.kill()
            await runner.cleanup()

    async def _messages(self, pods, *other_reasons):
        async def refusal(pod):
            said = condition(await self._api.request("GET", await self._path(pod)), "PodScheduled")
            assert said.get("reason") in ("Unschedulable", *other_reasons), f"{pod['metadata']['name']} says {said}"
            return said["message"]

        return {pod["metadata"]["name"]: await eventually(lambda pod=pod: refusal(pod), _PATIENCE) for pod in pods}

    async def _create(self, body):
        collection = (await self._path(body)).rpartition("/")[0]
        self._collections.add(collection)
        created = await self._api.request("POST", collection, body)
        if "status" in body and body["kind"] != "Node":
            await self._patch(body, {"status": body["status"]}, "/status")
        return created

    async def _patch(self, body, patch, subresource=""):
        await self._api.request("PATCH", await self._path(body) + subresource, patch, content_type=MERGE)

    async def _path(self, body):
        metadata = body["metadata"]
        kind = f"{body['apiVersion']}/{body['kind']}"
        return await self._cluster.path(kind, metadata["name"], metadata.get("namespace"))


def _gated(pod):
    return pod | {"spec": pod["spec"] | {"schedulingGates": [{"name": "example.com/wait"}]}}


def _owned(claim, name, uid):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": True}
    return claim | {"metadata": claim["metadata"] | {"ownerReferences": [owner]}}


def _configuration(kubeconfig, port):
    plugins = {"postFilter": {"disabled": [{"name": "*"}]}}
    extender = {"urlPrefix": f"http://{LOOPBACK}:{port}", "filterVerb": "filter", "nodeCacheCapable": True}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 500, "burst": 500},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 3600,
        "podMaxBackoffSeconds": 3600,
        "profiles": [{"schedulerName": name, "plugins": plugins} for name in ("default-scheduler", "gangsched")],
        "extenders": [extender | {"httpTimeout": f"{_PATIENCE}s"}],
    }
