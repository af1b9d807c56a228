"""Who counts as a member, and what a gang holds meanwhile."""

import asyncio
import itertools

import pytest

from gangsched.sandbox.api import ApiError
from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.builders import gang, manifest, members, node, nodes, pod, pod_group, squatter
from tests.cluster.cluster import CAPACITY_REASONS, condition
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


async def test_case_01_a_gang_that_is_recreated_never_binds_in_part(cluster, scheduler):
    taint = {"key": "pool", "value": "training", "effect": "NoSchedule"}
    train = gang("train", 2, 4, tolerations=[taint])
    await cluster.create(nodes(2, 4, taints=[taint]), squatter("full", "node-0"), train)
    await cluster.until_waiting("train", "InsufficientCapacity")
    for _ in range(50):
        await asyncio.gather(cluster.delete("PodGroup", "train"), cluster.delete("Pod", "train-0", "train-1"))
        await cluster.create(train)
    await cluster.until_waiting("train", "InsufficientCapacity")
    assert scheduler.binds() == []

    await cluster.delete("Pod", "full")
    await cluster.until_bound("train", 2)


async def test_case_02_a_raised_minimum_holds_though_the_watch_lags(cluster, scheduler):
    await cluster.create(node("a", 7), gang("train", 2, 2))
    await cluster.until_status("train", running=2)
    with scheduler.proxy.hold("WATCH .*/podgroups"):
        await cluster.patch("PodGroup", "train", {"spec": {"minMember": 4}})
        await cluster.create(members("train", 2, 2, first=2))
        await scheduler.settle()
    await cluster.until_waiting("train", CAPACITY_REASONS, bound=2)
    assert sorted(scheduler.binds()) == ["train-0", "train-1"]
    assert scheduler.evictions() == []


async def test_case_03_gangs_that_a_quota_keeps_incomplete_hold_nothing(cluster, scheduler):
    async def allow(pods):
        await cluster.patch("ResourceQuota", "pods", {"spec": {"hard": {"pods": pods}}})
        await cluster.until_status("pods", "ResourceQuota", hard={"pods": pods})

    await cluster.create(node("a", 4), manifest("v1", "ResourceQuota", "pods", spec={"hard": {"pods": "2"}}))
    await allow("2")
    await cluster.create(gang("left", 1, min_member=2), gang("right", 1, min_member=2))
    with pytest.raises(ApiError, match="exceeded quota"):
        await cluster.create(pod("left-1", group="left"))
    for name in ("left", "right"):
        status = await cluster.until_status(name, reason="WaitingForMembers", members=1)
        assert "1 of 2" in status["message"]

    await allow("5")
    await cluster.create(pod("whole-node", 4))
    await cluster.until_bound("whole-node", 1)
    await cluster.finish("whole-node")
    await cluster.create(pod("left-1", group="left"), pod("right-1", group="right"))
    await cluster.until_bound("left", 2)
    await cluster.until_bound("right", 2)


async def test_case_04_lowering_the_minimum_starts_an_incomplete_gang(cluster, stopped_scheduler):
    await stopped_scheduler.start("--reserve-after=1s")
    await cluster.create(node("a", 4), gang("mpi", 2, 2, min_member=3))
    await cluster.until_waiting("mpi", "WaitingForMembers")
    await asyncio.sleep(1.5)
    await cluster.create(pod("whole-node", 4))
    await cluster.until_bound("whole-node", 1)
    assert condition(await cluster.get("PodGroup", "mpi"), "Reserved").get("status") != "True"
    await cluster.finish("whole-node")

    await cluster.patch("PodGroup", "mpi", {"spec": {"minMember": 2}})
    await cluster.until_bound("mpi", 2)


async def test_case_05_a_gang_whose_pods_are_gone_starts_afresh(cluster, scheduler):
    await cluster.create(nodes(2, 4), gang("train", 2, 4))
    await cluster.until_status("train", running=2)
    await cluster.delete("Pod", "train-0", "train-1")
    await cluster.until_gone("train")
    await cluster.create(pod("other", 4))
    await cluster.until_bound("other", 1)

    await cluster.create(members("train", 2, 4, first=2))
    await cluster.until_waiting("train", "InsufficientCapacity")
    await cluster.finish("other")
    await cluster.until_bound("train", 2)


async def test_case_06_a_pod_stuck_terminating_stays_charged(cluster, scheduler):
    stuck = squatter("stuck", "a", annotations={SHUTDOWN_SECONDS: "600"}, terminationGracePeriodSeconds=600)
    await cluster.create(node("a", 4), node("b", 4), stuck)
    await cluster.delete("Pod", "stuck")
    await cluster.create(gang("train", 2, 2))
    assert await cluster.until_bound("train", 2) == {"train-0": "b", "train-1": "b"}

    await cluster.create(pod("late", 1))
    await cluster.until_waiting("late", "InsufficientCapacity")


async def test_case_07_a_deleted_member_with_a_finalizer_never_counts(cluster, scheduler):
    await cluster.create(node("a"), pod_group("train", 2), pod("old", group="train", finalizers=["example.com/keep"]))
    await cluster.until_waiting("train", "WaitingForMembers")
    await cluster.delete("Pod", "old")
    await cluster.create(pod("train-0", group="train"))
    await cluster.until_waiting("train", "WaitingForMembers")

    await cluster.create(pod("train-1", group="train"))
    await cluster.until_bound("train", 2)
    assert "old" not in scheduler.binds()


async def test_case_08_a_bind_in_flight_misses_a_new_pod_of_the_same_name(cluster, scheduler):
    with scheduler.proxy.hold(BIND) as held:
        await cluster.create(node("a", 2), pod("twin", 1))
        await eventually(lambda: held.hits == 1)
        await cluster.delete("Pod", "twin")
        await cluster.create(pod("twin", 4))
    await eventually(lambda: scheduler.proxy.seen(BIND)[0].status is not None)
    await cluster.until_waiting("twin", "ExceedsCluster")

    await cluster.create(pod("next", 2))
    await cluster.until_bound("next", 1)


async def test_case_13_a_member_that_the_kubelet_refuses_is_replaced_first(cluster, scheduler):
    with scheduler.proxy.hold(BIND) as held:
        await cluster.create(node("a", 4), node("b", 4), gang("train", 2, 4))
        await eventually(lambda: held.hits == 2)
        await cluster.create(squatter("quicker", "a"), pod("backlog", 4))
    await cluster.until_condition("train", "Degraded")
    assert cluster.kubelets.overfills.pop().node == "a"

    await cluster.create(pod("replacement", 4, group="train"))
    await cluster.until_waiting("train", "InsufficientCapacity", bound=1)
    await cluster.create(node("c", 4))
    assert (await cluster.until_bound("train", 2))["replacement"] == "c"
    await cluster.until_condition("train", "Degraded", False)
    await cluster.until_waiting("backlog", CAPACITY_REASONS)
    assert scheduler.evictions() == []


async def test_any_order_of_creation_works(cluster, scheduler):
    await cluster.create(node("a", 12))
    for number, order in enumerate(itertools.permutations(range(3))):
        parts = gang(f"order{number}", 2)
        await cluster.create(*(parts[index] for index in order))
        await cluster.until_bound(f"order{number}", 2)


async def test_surplus_members_bind_as_room_allows(cluster, scheduler):
    await cluster.create(node("a", 3), gang("elastic", 4, min_member=2))
    await cluster.until_waiting("elastic", CAPACITY_REASONS, bound=3)
    await cluster.until_status("elastic", phase="Running", members=4, scheduled=3)

    await cluster.create(node("b", 1))
    await cluster.until_bound("elastic", 4)


async def test_a_member_of_another_scheduler_is_named(cluster, stopped_scheduler):
    stray = pod("stray", group="train", schedulerName="default-scheduler")
    await cluster.create(node("a"), gang("train", 1, min_member=2), stray)
    await stopped_scheduler.start()
    status = await cluster.until_status("train", reason="WrongScheduler")
    assert "stray" in status["message"]
    await stopped_scheduler.settle()
    assert stopped_scheduler.binds() == stopped_scheduler.writes("/pods/stray") == []


async def test_a_gated_member_keeps_the_gang_waiting(cluster, scheduler):
    gated = pod("gated", group="train", schedulingGates=[{"name": "example.com/data"}])
    await cluster.create(node("a"), gang("train", 1, min_member=2), gated)
    await cluster.until_waiting("train", "WaitingForMembers")
    assert condition(await cluster.get("Pod", "gated"), "PodScheduled")["reason"] == "SchedulingGated"

    await cluster.patch("Pod", "gated", {"spec": {"schedulingGates": None}})
    await cluster.until_bound("train", 2)
