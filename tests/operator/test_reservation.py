"""A gang that has waited long enough reserves room, others backfill it, and all are told when they will start."""

import re
from datetime import datetime

from tests.cluster.builders import MIN_MEMBER, RUNTIME, gang, job, members, nodes, pod, pod_group
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually

AT_ONCE = "--reserve-after=0s"
RESERVED = "gangsched.io/Reserved"


def running_for(seconds):
    return {"expectedRuntimeSeconds": seconds}


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


async def estimate_of(cluster, name):
    async def check():
        status = (await cluster.get("PodGroup", name)).get("status", {})
        assert "estimatedStartTime" in status, status
        return status["estimatedStartTime"]

    return await eventually(check)


async def test_reserved_room_is_backfilled_only_by_gangs_that_end_in_time(cluster, stopped_scheduler):
    await stopped_scheduler.start(AT_ONCE)
    await cluster.create(nodes(2, 4), gang("first", 1, 4, spec=running_for(3600)))
    await cluster.until_bound("first", 1)
    await cluster.create(gang("big", 2, 4))
    reserved = await cluster.until_condition("big", "Reserved")
    assert reserved["reason"] == "Starving"
    assert "first" in reserved["message"]
    assert await estimate_of(cluster, "big") in reserved["message"]

    await cluster.create(gang("small", 1, 4))
    message = (await cluster.until_status("small", reason="BehindReservation"))["message"]
    assert "/big" in message
    assert re.search(r"run time of at most 5\dm", message)
    await cluster.patch("PodGroup", "small", {"spec": running_for(50 * 60)})
    await cluster.until_bound("small", 1)

    await cluster.create(pod("long", 4, annotations={RUNTIME: "2h"}))
    await cluster.finish("small-0")
    await cluster.until_waiting("long", "BehindReservation")
    await cluster.create(pod_group("brief", 1), job("brief", 1, 4, spec={"activeDeadlineSeconds": 600}))
    await cluster.finish(*await cluster.until_bound("brief", 1), "first-0")
    await cluster.until_bound("big", 2)
    await cluster.until_condition("big", "Reserved", False)
    await cluster.until_status("big", estimatedStartTime=None)
    assert "long" not in stopped_scheduler.binds()
    assert stopped_scheduler.evictions() == []


async def test_estimates_follow_declared_run_times_and_then_stand_still(cluster, scheduler):
    await cluster.create(nodes(2, 4), gang("first", 2, 4, spec=running_for(3600)))
    since = (await cluster.until_status("first", running=2))["queuedSince"]
    for name, spec in [("second", running_for(1800)), ("third", {}), ("fourth", running_for(60))]:
        await cluster.create(gang(name, 2, 4, spec=spec))
        await cluster.until_status(name, reason="InsufficientCapacity")

    second, third = await estimate_of(cluster, "second"), await estimate_of(cluster, "third")
    assert 3599 <= seconds_between(since, second) < 3660
    assert seconds_between(second, third) == 1800
    rows = {row.split()[0]: row for row in (await cluster.kubectl("get", "gangs")).splitlines()}
    assert second in rows["second"]
    await scheduler.settle()
    await cluster.until_status("fourth", estimatedStartTime=None)

    before = len(scheduler.writes("podgroups|events"))
    for index in range(3):
        await cluster.create(pod(f"other-{index}", 0, nodeName="node-0", schedulerName="default-scheduler"))
        await cluster.finish(f"other-{index}")
    await scheduler.settle()
    assert scheduler.writes("podgroups|events")[before:] == []

    await cluster.patch("PodGroup", "first", {"spec": {"expectedRuntimeSeconds": None}})
    await cluster.until_status("second", estimatedStartTime=None)
    await cluster.until_status("third", estimatedStartTime=None)


async def test_without_a_pod_group_the_oldest_member_shows_the_reservation(cluster, stopped_scheduler):
    await stopped_scheduler.start("--reserve-after=2s")
    await cluster.create(nodes(2, 4), pod("first", 4))
    await cluster.until_bound("first", 1)
    await cluster.create(*members("big", 2, 4, annotations={MIN_MEMBER: "2"}))
    reserved = await cluster.until_pod_condition("big-0", RESERVED)
    assert "first" in reserved["message"]
    assert "no deadline" in reserved["message"]
    assert condition(await cluster.get("Pod", "big-1"), RESERVED) == {}

    await cluster.create(pod("small", 4, annotations={RUNTIME: "1h"}))
    assert "may use the room from" in (await cluster.until_event("small", "BehindReservation"))["note"]
    await stopped_scheduler.settle()
    await cluster.finish("first")
    await cluster.until_bound("big", 2)
    await cluster.until_pod_condition("big-0", RESERVED, False)


async def test_a_gang_keeps_its_place_and_its_room_across_a_crash(cluster, stopped_scheduler):
    await stopped_scheduler.start("--reserve-after=2s")
    await cluster.create(nodes(2, 4), gang("first", 1, 4, spec=running_for(3600)))
    await cluster.until_bound("first", 1)
    await cluster.create(gang("older", 2, 4))
    await cluster.until_condition("older", "Reserved")
    await cluster.create(gang("newer", 2, 4), gang("small", 1, 4))
    await cluster.until_status("small", reason="BehindReservation")
    before = (await cluster.get("PodGroup", "older"))["status"]

    # Its pods are now the youngest, so only its status tells that it came first.
    await stopped_scheduler.crash()
    await cluster.delete("Pod", "older-0", "older-1")
    await cluster.create(members("older", 2, 4, first=2), pod("late", 4))
    await stopped_scheduler.start("--reserve-after=2s")
    await cluster.until_waiting("late", "BehindReservation")
    after = await cluster.until_status("older", queuedSince=before["queuedSince"])
    assert abs(seconds_between(before["estimatedStartTime"], after["estimatedStartTime"])) <= 2

    await cluster.finish("first-0")
    await cluster.until_bound("older", 2)
    assert sorted(stopped_scheduler.binds()) == ["first-0", "older-2", "older-3"]


async def test_an_overrun_is_evicted_only_when_that_starts_the_reserver(cluster, stopped_scheduler):
    await stopped_scheduler.start(AT_ONCE)
    await cluster.create(nodes(2, 4), gang("first", 1, 4, spec=running_for(3600)))
    await cluster.until_bound("first", 1)
    await cluster.create(gang("big", 2, 4))
    await cluster.until_condition("big", "Reserved")
    await cluster.create(gang("liar", 1, 4, spec=running_for(1), terminationGracePeriodSeconds=1))
    await cluster.until_bound("liar", 1)
    await stopped_scheduler.settle(2.5)
    assert stopped_scheduler.evictions() == []

    await cluster.finish("first-0")
    await cluster.until_bound("big", 2)
    assert stopped_scheduler.evictions() == ["liar-0"]
    assert "overrun" in (await cluster.until_condition("liar", "Preempted"))["message"]
