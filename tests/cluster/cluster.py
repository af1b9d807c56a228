"""A test's view of the cluster, from a namespace of its own.

Methods named `until_...` wait. A gang is named as it was to its builder.
"""

import asyncio
import json

from gangsched.sandbox.api import MERGE
from gangsched.sandbox.control_plane import CRDS, install_crds
from gangsched.sandbox.pod_life import ENDED, EXIT_CODE, RUN_SECONDS
from tests.cluster.builders import OURS, TAG, manifest
from tests.cluster.waiting import PATIENCE, eventually

CAPACITY_REASONS = ("InsufficientCapacity", "ExceedsCluster", "NoPlacementFound", "BehindReservation")
# Any kind can also be named in full, as in "storage.k8s.io/v1/StorageClass".
_API_VERSIONS = {
    **dict.fromkeys(["Deployment", "ReplicaSet", "StatefulSet"], "apps/v1"),
    **dict.fromkeys(["Job", "CronJob"], "batch/v1"),
    **dict.fromkeys(["PodGroup", "GangQueue", "GangBooking"], OURS.api_version),
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Event": "events.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
}
# Owners come before what they would re-create.
_WORKLOADS = ("CronJob", "Deployment", "StatefulSet", "Job", "ReplicaSet", "PodGroup", "PodDisruptionBudget")
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def condition(body, kind):
    """An object's condition of that type, or an empty one."""
    return next((each for each in body.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


def is_live(pod):
    return "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] not in ENDED


class Cluster:
    def __init__(self, plane, api, kubelets, namespace):
        self.plane = plane
        self.api = api
        self.kubelets = kubelets
        self.namespace = namespace
        self._served = {}
        self._namespaces = {namespace}
        self._others = []  # Paths of created objects that the wipe would not find by kind.

    # Objects

    async def path(self, kind, name=None, namespace=None):
        api_version, _, kind = kind.rpartition("/")
        api_version = api_version or _API_VERSIONS.get(kind, "v1")
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"

        async def discover():
            for resource in (await self.api.request("GET", root, tolerate=(404,))).get("resources", ()):
                if "/" not in resource["name"]:
                    self._served[root, resource["kind"]] = resource
            assert (root, kind) in self._served

        if (root, kind) not in self._served:
            await eventually(discover)
        resource = self._served[root, kind]
        scope = f"/namespaces/{namespace or self.namespace}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}" + (f"/{name}" if name else "")

    async def create(self, *bodies):
        """Create the arguments in order, and the items of a list together. Returns the last as stored."""
        for body in bodies:
            created = await (asyncio.gather(*map(self._create, body)) if isinstance(body, list) else self._create(body))
        return created

    async def _create(self, body):
        path = await self._collection(body)
        created = await self.api.request("POST", path, body)
        self._wipe_later(body, path)
        if path == CRDS:
            await install_crds(self.api, body)
        return created

    async def apply(self, text):
        """Apply YAML with kubectl, as a user would. Unlike `create`, it refuses unknown fields. Returns the objects."""
        flags = ("--validate=strict", "--output=json", "--filename=-")
        applied = json.loads(await self.kubectl("apply", *flags, stdin=text))
        bodies = applied["items"] if applied["kind"] == "List" else [applied]
        for body in bodies:
            self._wipe_later(body, await self._collection(body))
        return bodies

    async def _collection(self, body):
        return await self.path(f"{body['apiVersion']}/{body['kind']}", namespace=body["metadata"].get("namespace"))

    def _wipe_later(self, body, collection):
        kind, name = body["kind"], body["metadata"]["name"]
        if kind == "Namespace":
            self._namespaces.add(name)
        elif kind not in (*_WORKLOADS, "Pod", "Node", "GangQueue"):
            self.wipe_also(f"{collection}/{name}")

    def wipe_also(self, *paths):
        self._others += paths

    async def add_namespace(self, suffix, labels=None):
        """Namespaces take seconds to delete, so each has a new name and is only emptied."""
        body = manifest("v1", "Namespace", f"{self.namespace}{suffix}")
        body["metadata"]["labels"] = labels or {}
        return (await self.create(body))["metadata"]["name"]

    async def get(self, kind, name):
        """The object, or an empty one if there is none."""
        return await self.api.request("GET", await self.path(kind, name), tolerate=(404,))

    async def patch(self, kind, name, patch):
        """A merge patch. The name may end in /status."""
        return await self.api.request("PATCH", await self.path(kind, name), patch, content_type=MERGE)

    async def delete(self, kind, *names, force=False):
        options = _AT_ONCE if force else {"propagationPolicy": "Background"}
        paths = [await self.path(kind, name) for name in names]
        await asyncio.gather(*(self.api.request("DELETE", path, options) for path in paths))

    async def kubectl(self, *arguments, stdin=""):
        return await self.plane.kubectl(f"--namespace={self.namespace}", *arguments, stdin=stdin)

    async def finish(self, *pods, exit_code=0):
        steer = {"metadata": {"annotations": {RUN_SECONDS: "0", EXIT_CODE: str(exit_code)}}}
        await asyncio.gather(*(self.patch("Pod", name, steer) for name in pods))
        for name in pods:
            await self.until_status(name, "Pod", phase="Failed" if exit_code else "Succeeded")

    # Gangs

    async def pods(self, gang):
        return await self.api.items(f"/api/v1/pods?labelSelector={TAG}={gang}")

    async def placement(self, gang):
        """The node of each live, bound pod."""
        pods = filter(is_live, await self.pods(gang))
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"]}

    async def events(self, name):
        events = await self.api.items(await self.path("Event"))
        return [event for event in events if event["regarding"]["name"] == name]

    async def until_bound(self, gang, count, seconds=PATIENCE):
        async def check():
            placement = await self.placement(gang)
            assert len(placement) == count, f"{gang} has {placement}"
            return placement

        return await eventually(check, seconds)

    async def until_waiting(self, gang, reason, *, bound=0, seconds=PATIENCE):
        """Until every unbound member gives the reason, or one of a tuple. Returns those members."""
        reasons = (reason,) if isinstance(reason, str) else reason

        async def check():
            live = list(filter(is_live, await self.pods(gang)))
            waiting = [pod for pod in live if "nodeName" not in pod["spec"] and "schedulingGates" not in pod["spec"]]
            assert waiting, f"no pod of {gang} waits"
            for pod in waiting:
                said = condition(pod, "PodScheduled")
                given = said.get("message", "").partition(":")[0]
                assert given in reasons, f"{pod['metadata']['name']} says {said}"
                assert said["reason"] == ("Unschedulable" if given in CAPACITY_REASONS else given)
                assert said["status"] == "False"
            assert sum("nodeName" in pod["spec"] for pod in live) == bound
            return waiting

        return await eventually(check, seconds)

    async def until_status(self, name, kind="PodGroup", **wanted):
        async def check():
            status = (await self.get(kind, name)).get("status", {})
            assert {field: status.get(field) for field in wanted} == wanted, status
            return status

        return await eventually(check)

    async def until_condition(self, name, kind, holds=True):
        async def check():
            found = condition(await self.get("PodGroup", name), kind)
            assert found.get("status") == str(holds)
            return found

        return await eventually(check)

    async def until_pod_condition(self, name, kind, holds=True):
        async def check():
            found = condition(await self.get("Pod", name), kind)
            assert found.get("status") == str(holds)
            return found

        return await eventually(check)

    async def until_event(self, name, reason):
        async def check():
            by_reason = {event["reason"]: event for event in await self.events(name)}
            assert reason in by_reason
            return by_reason[reason]

        return await eventually(check)

    async def until_gone(self, gang):
        async def check():
            assert [pod["metadata"]["name"] for pod in await self.pods(gang)] == []

        await eventually(check)

    # Between tests

    async def wipe(self):
        for namespace in self._namespaces:
            for kind in _WORKLOADS:
                await self.api.request("DELETE", await self.path(kind, namespace=namespace), _AT_ONCE, tolerate=(404,))
        await eventually(self._wipe_pods)
        for kind in ("Node", "GangQueue"):
            await self.api.request("DELETE", await self.path(kind))
        for path in reversed(self._others):
            await eventually(lambda path=path: self._wipe_object(path))

    async def _wipe_pods(self):
        for namespace in self._namespaces:
            await self.api.request("DELETE", await self.path("Pod", namespace=namespace), _AT_ONCE)
        left = await self.api.items("/api/v1/pods")
        for metadata in (pod["metadata"] for pod in left):
            await self._drop_finalizers(await self.path("Pod", metadata["name"], metadata["namespace"]))
        assert not left

    async def _wipe_object(self, path):
        left = await self.api.request("DELETE", path, _AT_ONCE, tolerate=(404,))
        # A CRD's finalizer is what deletes its objects.
        if left.get("metadata", {}).get("finalizers") and not path.startswith(CRDS):
            await self._drop_finalizers(path)
        assert not await self.api.request("GET", path, tolerate=(404,))

    async def _drop_finalizers(self, path):
        """A claim that JSON cannot keep refuses this with 422, and is left to its controller."""
        patch = {"metadata": {"finalizers": None}}
        await self.api.request("PATCH", path, patch, content_type=MERGE, tolerate=(404, 422))
