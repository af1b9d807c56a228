"""The objects of a run: how they are written for the API server, and read back for the checker."""

import asyncio
from datetime import datetime

from gangsched.sandbox.api import MERGE, Api, ApiError, Json
from gangsched.sandbox.nodes import GPU, node_manifest
from hack.chaosrun.checker.history import Job, Lease, Node, Pod

PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
GROUPS = "/apis/gangsched.io/v1alpha1/namespaces/default/podgroups"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
# The checker knows a gang by these labels, so it need not repeat how the scheduler finds one.
GANG, MINIMUM, TIMEOUT = "chaos/gang", "chaos/minimum", "chaos/timeout"


async def insist(api: Api, method: str, path: str, body: Json | None = None) -> None:
    """A server that has just restarted refuses for a while, and a repeated request may find its work done."""
    content_type = MERGE if method == "PATCH" else "application/json"
    for tries_left in reversed(range(60)):
        try:
            await api.request(method, path, body, content_type=content_type, tolerate=(409,) if body else (404,))
        except ApiError as error:
            if error.status == 404 and path.startswith(f"{PODS}/"):
                return
            if not tries_left:
                raise
            await asyncio.sleep(0.5)
        else:
            return


def node_body(name: str) -> Json:
    return node_manifest(name, {"cpu": 32, GPU: 8}, {})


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
    )


def read_node(at: float, body: Json, gone: bool) -> Node:
    return Node(at, body["metadata"]["name"], _whole(body["status"]["allocatable"]), gone)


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
