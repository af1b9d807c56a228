"""What the tests of evictions share."""

import json

from tests.cluster.account import RECORD
from tests.cluster.cluster import is_live
from tests.cluster.waiting import eventually

HIGH = {"priorityClassName": "high"}
JOB_PATCH = "PATCH .*/jobs/"
POD_PATCH = "PATCH .*/pods/[^/]+$"
RECORD_WRITE = f"PATCH {RECORD}"
SUSPENDED_MARK = "internal.gangsched.io/suspended"


async def assert_unharmed(cluster, name):
    found = await cluster.get("Job", name)
    assert not found["status"].get("failed")
    assert not found["status"].get("uncountedTerminatedPods", {}).get("failed")
    assert not found["spec"]["suspend"]
    assert SUSPENDED_MARK not in found["metadata"].get("annotations", {})


async def until_untracked(cluster, gang, count):
    """Until so many live pods lack their Job's finalizer, and exactly those have our mark."""

    async def check():
        pods = [pod["metadata"] for pod in await cluster.pods(gang) if is_live(pod)]
        untracked = [pod["name"] for pod in pods if "batch.kubernetes.io/job-tracking" not in pod.get("finalizers", ())]
        assert len(untracked) == count
        assert [
            pod["name"] for pod in pods if "internal.gangsched.io/untracked" in pod.get("annotations", ())
        ] == untracked

    await eventually(check)


async def recorded(cluster):
    """The entries in the record of evictions."""
    return json.loads((await cluster.api.request("GET", RECORD))["data"]["evictions"])


async def until_record_is_empty(cluster):
    async def check():
        assert await recorded(cluster) == []

    await eventually(check)
