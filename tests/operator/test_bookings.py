"""A GangBooking clears its nodes in time, keeps them for its queues, and says what is in its way."""

import time

import pytest
import yaml

from gangsched.manifests.crds import crd_text
from gangsched.model.times import format_time
from gangsched.sandbox.api import ApiError
from gangsched.sandbox.control_plane import install_crds
from tests.cluster.builders import OURS, gang, job, manifest, node, pod_group, queue, squatter
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually

CRD = "gangbookings.gangsched.io"


def booking(begins, ends, **spec):
    times = {"start": format_time(time.time() + begins), "end": format_time(time.time() + ends)}
    spec = {"nodeSelector": {"matchLabels": {"rack": "r1"}}, **times, **spec}
    return manifest(OURS.api_version, "GangBooking", "work", spec=spec)


async def test_the_schema_refuses(cluster):
    for spec, named in [
        ({"end": "2001-01-01T00:00:00Z"}, "the end must be after the start"),
        ({"start": "Tuesday"}, "spec.start"),
        ({"end": "9999-01-01T00:00:00Z"}, "spec.end"),
        ({"nodeSelector": None}, "spec.nodeSelector"),
        ({"nodeSelector": {"rack": "r1"}}, "needs matchLabels"),
        ({"queues": [""]}, "spec.queues"),
    ]:
        with pytest.raises(ApiError, match=named):
            await cluster.create(booking(60, 120, **spec))


async def test_a_booking_from_its_crd_to_its_end(cluster, stopped_scheduler):
    scheduler = stopped_scheduler

    async def is_uninstalled():
        assert not await cluster.get("CustomResourceDefinition", CRD)

    await cluster.delete("CustomResourceDefinition", CRD)
    try:
        await eventually(is_uninstalled)
        await scheduler.start()
        await cluster.create(node("a", labels={"rack": "r1"}), queue("lab"), squatter("web", "a", 1))
        await cluster.create(pod_group("train", 2), job("train", 2, terminationGracePeriodSeconds=1))
        await cluster.until_bound("train", 2)
    finally:
        await install_crds(cluster.api, *yaml.safe_load_all(crd_text()))

    await cluster.create(booking(600, 7200, queues=["lab"]))
    in_the_way = {"gangs": [f"{cluster.namespace}/train"], "otherPods": [f"{cluster.namespace}/web"]}
    await cluster.until_status("work", "GangBooking", phase="Upcoming", nodeNames=["a"], **in_the_way)
    assert "on a guess" in (await cluster.until_event("train", "BookingAhead"))["note"]
    assert (await cluster.kubectl("get", "gb", "--no-headers")).split()[3:8] == ['["lab"]', "Upcoming", "1", "1", "1"]

    start = time.time() // 1 + 7
    await cluster.patch("GangBooking", "work", {"spec": {"start": format_time(start)}})
    await cluster.delete("Pod", "web", force=True)
    assert "booking work" in (await cluster.until_condition("train", "Preempted"))["message"]
    await cluster.until_status("work", "GangBooking", phase="Upcoming", gangsInTheWay=0)
    await scheduler.restart()
    await cluster.create(gang("own", 1, spec={"queue": "lab"}))
    await cluster.until_bound("own", 1)
    await cluster.until_status("work", "GangBooking", phase="Active")
    assert condition(await cluster.get("GangBooking", "work"), "Ready")["status"] == "True"
    assert "booking work" in (await cluster.until_status("train", reason="BehindReservation"))["message"]
    assert not (await cluster.get("Job", "train"))["status"].get("failed")

    await cluster.patch("GangBooking", "work", {"spec": {"end": format_time(time.time() + 2)}})
    await cluster.until_bound("train", 2)
    await cluster.until_status("work", "GangBooking", phase="Ended", nodes=0)
