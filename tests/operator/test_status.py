"""What users read, and how seldom it is written."""

import re

from tests.cluster.builders import MIN_MEMBER, gang, members, node, nodes, pod, pod_group, squatter
from tests.cluster.cluster import CAPACITY_REASONS, condition
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


async def test_status_follows_a_gang_through_its_life(cluster, scheduler):
    await cluster.create(node("a", 4), squatter("full", "a"), gang("train", 1, 2, min_member=2))
    status = await cluster.until_status("train", phase="Pending", reason="WaitingForMembers", members=1, scheduled=0)
    assert "queuedSince" not in status

    await cluster.create(pod("train-1", 2, group="train"))
    status = await cluster.until_status("train", phase="Pending", reason="InsufficientCapacity", members=2)
    scheduled = await cluster.until_condition("train", "Scheduled", False)
    assert (scheduled["reason"], scheduled["observedGeneration"]) == ("InsufficientCapacity", 1)
    await cluster.until_event("train", "InsufficientCapacity")
    await cluster.until_waiting("train", "InsufficientCapacity")

    await cluster.finish("full")
    await cluster.kubectl("wait", "--for=condition=Scheduled", "gang/train")
    await cluster.until_status(
        "train", phase="Running", reason=None, scheduled=2, running=2, queuedSince=status["queuedSince"]
    )

    await cluster.finish("train-0", "train-1")
    await cluster.until_status("train", phase="Finished", running=0, succeeded=2, failed=0)


async def test_a_slow_bind_shows_as_scheduling(cluster, scheduler):
    with scheduler.proxy.hold(BIND, after=1):
        await cluster.create(node("a"), gang("train", 2))
        await cluster.until_status("train", phase="Scheduling")
        await cluster.until_condition("train", "Reserved")
    await cluster.until_condition("train", "Reserved", False)


async def test_a_failed_gang_may_run_again(cluster, scheduler):
    await cluster.create(node("a"), gang("train", 2))
    await cluster.until_bound("train", 2)
    await cluster.finish("train-0")
    await cluster.finish("train-1", exit_code=1)
    await cluster.until_status("train", phase="Failed", succeeded=1, failed=1)

    await cluster.create(members("train", 2, first=2))
    await cluster.until_status("train", phase="Running", running=2)


async def test_kubectl_says_why_a_gang_waits(cluster, scheduler):
    await cluster.create(nodes(3, 32, gpu=8), squatter("full", "node-0", gpu=8), gang("train", 3, gpu=8))
    status = await cluster.until_status("train", reason="InsufficientCapacity", members=3)
    assert "nvidia.com/gpu" in status["message"]
    assert {"2", "3", "8"} <= set(re.findall(r"\d+", status["message"]))
    await cluster.until_event("train", "InsufficientCapacity")

    described, _, events = (await cluster.kubectl("describe", "gang", "train")).partition("\nEvents:")
    assert status["message"] in described
    assert "InsufficientCapacity" in events
    heading, row = (line.split() for line in (await cluster.kubectl("get", "gangs")).splitlines())
    assert heading == ["NAME", "PHASE", "SCHEDULED", "MINIMUM", "REASON", "START", "GUESS", "AGE"]
    assert row[:5] == ["train", "Pending", "0", "3", "InsufficientCapacity"]


async def test_conditions_follow_the_generation(cluster, scheduler):
    await cluster.create(gang("train", 1, min_member=2))
    await cluster.until_status("train", reason="WaitingForMembers")
    await cluster.patch("PodGroup", "train", {"spec": {"scheduleTimeoutSeconds": 5}})
    await cluster.kubectl("wait", "--for=jsonpath={.status.conditions[0].observedGeneration}=2", "gang/train")
    assert condition(await cluster.get("PodGroup", "train"), "Scheduled")["observedGeneration"] == 2


async def test_unschedulable_is_withdrawn_when_nodes_would_not_help(cluster, scheduler):
    await cluster.create(gang("train", 2))
    await cluster.until_waiting("train", "ExceedsCluster")
    await cluster.delete("Pod", "train-1")
    await cluster.until_waiting("train", "WaitingForMembers")


async def test_without_a_pod_group_one_member_carries_the_event(cluster, stopped_scheduler):
    await cluster.create(node("a", 1), *members("train", 3, annotations={MIN_MEMBER: "3"}))
    await stopped_scheduler.start()
    await cluster.until_event("train-0", "ExceedsCluster")
    await stopped_scheduler.settle()
    assert await cluster.events("train-1") == await cluster.events("train-2") == []


async def test_status_keeps_up_beside_a_bind_that_stays_in_flight(cluster, scheduler):
    await cluster.create(node("a"))
    with scheduler.proxy.hold(BIND) as held:
        await cluster.create(gang("slow", 1))
        await eventually(lambda: held.hits > 0)
        await cluster.create([pod_group(f"empty{number}", 2) for number in range(100)])

        async def all_say_why():
            groups = await cluster.api.items(await cluster.path("PodGroup"))
            assert [each.get("status", {}).get("reason") for each in groups].count("WaitingForMembers") == 100

        await eventually(all_say_why)
        assert await cluster.placement("slow") == {}


async def test_case_24_a_useless_node_costs_a_backlog_no_writes(cluster, stopped_scheduler):
    scheduler, names = stopped_scheduler, [f"wait{index}" for index in range(30)]
    await cluster.create(node("a", 8), squatter("full", "a", 8), *(gang(name, 10, 8) for name in names))
    await scheduler.start()
    for name in names:
        await cluster.until_waiting(name, CAPACITY_REASONS)
    await scheduler.settle()
    before = len(scheduler.writes())

    await cluster.create(node("small", 2), gang("fits", 2))
    await cluster.until_bound("fits", 2)
    await scheduler.settle()
    others = [line for line in scheduler.writes()[before:] if "/fits" not in line]
    assert len(others) <= 2, others  # The events of the gang that fits.


async def test_case_26_a_gang_larger_than_the_cluster_is_told_once(cluster, stopped_scheduler):
    scheduler = stopped_scheduler
    await cluster.create(nodes(2, 4), gang("huge", 20))
    await scheduler.start()
    await cluster.until_waiting("huge", "ExceedsCluster")
    await scheduler.settle(3)
    counts = {kind: len(scheduler.writes(f"/{kind}")) for kind in ("podgroups", "events", "pods")}
    assert counts == {"podgroups": 1, "events": 1, "pods": 20}


async def test_a_restart_rewrites_no_status(cluster, scheduler):
    await cluster.create(node("a", 4), gang("runs", 2, 2))
    await cluster.until_status("runs", running=2)
    await cluster.create(gang("waits", 2, 2), pod_group("empty", 2))
    await cluster.until_waiting("waits", "InsufficientCapacity")
    await scheduler.settle()
    before = scheduler.writes("/pod")

    await scheduler.restart()
    await scheduler.settle()
    assert scheduler.writes("/pod") == before
