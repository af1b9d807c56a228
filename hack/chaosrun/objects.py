"""The objects of a run: how they are written for the API server, and read back for the checker."""

import asyncio
import json
import re
from datetime import datetime

from gangsched.sandbox.api import MERGE, Api, ApiError, Json
from hack.chaosrun.checker.history import Claim, Job, Lease, Node, Order, Pod

OURS = "gangsched.io/v1alpha1"
PODS = "/api/v1/namespaces/default/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
FLAVOR, ZONE, RACK = "nvidia.com/gpu.product", "topology.kubernetes.io/zone", "example.com/rack"
# The checker knows a gang by these labels, so it need not repeat how the scheduler finds one.
GANG, MINIMUM, TIMEOUT = "chaos/gang", "chaos/minimum", "chaos/timeout"
QUEUE, DEVICES = "chaos/queue", "chaos/devices"


async def insist(api: Api, method: str, path: str, body: Json | None = None) -> None:
    """A server that has just restarted refuses for a while, and a repeated request may find its work done."""
    content_type = MERGE if method == "PATCH" else "application/json"
    for tries_left in reversed(range(60)):
        try:
            await api.request(method, path, body, content_type=content_type, tolerate=(409,) if body else (404,))
        except ApiError as error:
            if error.status == 404 and "/pods/" in path:
                return
            if not tries_left:
                raise
            await asyncio.sleep(0.5)
        else:
            return


async def create(api: Api, api_version: str, kind: str, name: str, namespace: str = "", **fields: object) -> None:
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
    await insist(api, "POST", path_of(api_version, kind, namespace), body)


def path_of(api_version: str, kind: str, namespace: str = "") -> str:
    root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{kind.lower()}{'es' if kind.endswith('s') else 's'}"


def pod_spec(scheduler: str, requests: dict[str, int]) -> Json:
    amounts = {resource: str(amount) for resource, amount in requests.items() if amount}
    container = {"name": "main", "image": "example.com/app", "resources": {"requests": amounts, "limits": amounts}}
    return {"schedulerName": scheduler, "restartPolicy": "Never", "containers": [container]}


def read_pod(at: float, body: Json, gone: bool) -> Pod:
    meta, spec, status = body["metadata"], body["spec"], body["status"]
    labels = meta.get("labels", {})
    attempt, size, following, *_ = meta.get("annotations", {}).get("internal.gangsched.io/attempt", "/0/").split("/")
    return Pod(
        at,
        meta["uid"],
        meta["name"],
        gang=labels.get(GANG, ""),
        minimum=int(labels.get(MINIMUM, 1)),
        timeout=int(labels.get(TIMEOUT, 60)),
        requests=_whole(spec["containers"][0]["resources"].get("requests", {})) | {"pods": 1},
        node=spec.get("nodeName", ""),
        phase=status["phase"],
        deleting="deletionTimestamp" in meta,
        gone=gone,
        answered=any(condition["type"] == "PodScheduled" for condition in status.get("conditions", ())),
        attempt=attempt,
        attempt_size=int(size),
        attempt_next=following,
        namespace=meta["namespace"],
        queue=labels.get(QUEUE, ""),
        priority=spec.get("priority", 0),
        devices=int(labels.get(DEVICES, 0)),
        has_volume="volumes" in spec,
        version=int(meta["resourceVersion"]),
    )


def read_node(at: float, body: Json, gone: bool) -> Node:
    name, labels = body["metadata"]["name"], body["metadata"]["labels"]
    return Node(at, name, _whole(body["status"]["allocatable"]), gone, labels[FLAVOR], labels[ZONE], labels[RACK])


def read_claim(at: float, body: Json, gone: bool) -> Claim:
    meta = body["metadata"]
    results = () if gone else body["status"].get("allocation", {}).get("devices", {}).get("results", ())
    devices = tuple((each["pool"], each["device"]) for each in results)
    return Claim(at, int(meta["resourceVersion"]), meta["name"], meta["ownerReferences"][0]["uid"], devices)


def read_orders(at: float, record: Json) -> list[Order]:
    orders = []
    for entry in json.loads(record["data"]["evictions"]):
        named = re.match(r"preempted by [^,]*\b(g\d+)", entry["cause"])
        orders.append(Order(at, tuple(entry["pods"]), entry["reason"], named[1] if named else ""))
    return orders


def read_job(at: float, body: Json, gone: bool) -> Job:
    conditions = {each["type"] for each in body["status"].get("conditions", ()) if each["status"] == "True"}
    failed = not conditions.isdisjoint(("Failed", "FailureTarget"))
    return Job(at, body["metadata"]["name"], body["spec"].get("suspend", False), failed, gone)


def read_lease(at: float, body: Json, gone: bool) -> Lease:
    spec = body["spec"]
    if gone or not spec.get("holderIdentity"):
        return Lease(at, None, at, 0)
    _host, process, _random = spec["holderIdentity"].rsplit("_", 2)
    return Lease(at, int(process), datetime.fromisoformat(spec["renewTime"]).timestamp(), spec["leaseDurationSeconds"])


def _whole(quantities: dict[str, str]) -> dict[str, int]:
    """A run uses whole amounts only."""
    return {resource: int(amount) for resource, amount in quantities.items()}
