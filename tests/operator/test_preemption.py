"""Evictions, with the real Job controller, disruption controller and kube-scheduler."""

import pytest

from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.builders import (
    COSCHEDULING,
    QUEUE,
    budget,
    deployment,
    foreign_crd,
    gang,
    job,
    node,
    nodes,
    pod,
    pod_group,
    priority_class,
    queue,
)
from tests.cluster.cluster import CAPACITY_REASONS, condition
from tests.cluster.probes import metric
from tests.cluster.scheduler import EVICT
from tests.cluster.victims import HIGH, JOB_PATCH, assert_unharmed
from tests.cluster.waiting import eventually

SLOW_TO_LEAVE = {SHUTDOWN_SECONDS: "30"}


@pytest.fixture(autouse=True)
async def high_priority(cluster):
    await cluster.create(priority_class("high", 100))


def job_patches(scheduler):
    """A patch that meets a newer version of the Job changes nothing, and is sent again."""
    return sum(each.status not in (None, 409) for each in scheduler.proxy.seen(JOB_PATCH))


async def test_both_sides_are_told_and_the_room_is_held_meanwhile(cluster, scheduler):
    await cluster.create(nodes(3, 4), gang("low", 2, 4, annotations=SLOW_TO_LEAVE))
    await cluster.until_status("low", running=2)
    await cluster.create(gang("urgent", 2, 4, spec=HIGH))
    await cluster.until_waiting("urgent", "Preempting")
    assert (await cluster.until_condition("urgent", "Reserved"))["reason"] == "Victims"
    for told in (
        (await cluster.until_condition("urgent", "Scheduled", False))["message"],
        (await cluster.until_event("urgent", "Preempting"))["note"],
    ):
        assert "/low for their lower priority" in told
    for told in (
        (await cluster.until_condition("low", "Preempted"))["message"],
        (await cluster.until_event("low", "Preempted"))["note"],
    ):
        assert "/urgent, which has priority 100" in told
        assert "may fail their workload" in told

    await cluster.delete("Pod", "low-0", force=True)
    await cluster.until_bound("urgent", 2)
    assert sorted(scheduler.evictions()) == ["low-0", "low-1"]
    assert [event["reason"] for event in await cluster.events("urgent")].count("Preempting") == 1
    await cluster.until_status("low", phase="Pending")


async def test_foreign_groups_and_lone_pods_are_told_too(cluster, stopped_scheduler):
    await cluster.create(foreign_crd(COSCHEDULING), node("a", 3))
    await stopped_scheduler.start()
    await cluster.create(gang("theirs", 2, dialect=COSCHEDULING), pod("lone", annotations=SLOW_TO_LEAVE))
    await cluster.until_status("lone", "Pod", phase="Running")
    await cluster.until_bound("theirs", 2)

    await cluster.create(pod("urgent", 3, **HIGH))
    for name in ("theirs", "lone"):
        assert "urgent" in (await cluster.until_event(name, "Preempted"))["note"]
    assert "urgent" in (await cluster.until_pod_condition("lone", "gangsched.io/Evicted"))["message"]
    assert "lone" in (await cluster.until_pod_condition("urgent", "gangsched.io/Reserved"))["message"]
    assert "theirs" in (await cluster.until_event("urgent", "Preempting"))["note"]
    await cluster.delete("Pod", "lone", force=True)
    await cluster.until_bound("urgent", 1)
    await cluster.until_pod_condition("urgent", "gangsched.io/Reserved", False)


async def test_case_32_a_preempted_job_waits_again_and_does_not_fail(cluster, scheduler):
    await cluster.create(nodes(2, 4), pod_group("train", 8), job("train", 8))
    since = (await cluster.until_status("train", running=8))["queuedSince"]
    await cluster.create(gang("urgent", 2, 4, spec=HIGH))
    await cluster.until_bound("urgent", 2)
    await cluster.until_status("train", phase="Pending", members=8, reason="InsufficientCapacity", queuedSince=since)
    await cluster.until_condition("train", "Preempted")
    assert "train" in (await cluster.until_event("urgent", "Preempting"))["note"]

    await cluster.finish("urgent-0", "urgent-1")
    await cluster.until_bound("train", 8)
    await cluster.until_condition("train", "Preempted", False)
    await assert_unharmed(cluster, "train")
    assert scheduler.evictions() == []
    assert job_patches(scheduler) == 2


async def test_case_32_a_suspended_job_is_resumed_after_a_crash(cluster, scheduler):
    await cluster.create(nodes(2, 4), pod_group("train", 8), job("train", 8))
    since = (await cluster.until_status("train", running=8))["queuedSince"]
    await cluster.create(job("paused", 1, spec={"suspend": True}))
    with scheduler.proxy.hold(JOB_PATCH, after=1):
        await cluster.create(gang("urgent", 2, 4, spec=HIGH))
        await cluster.until_bound("train", 0)
        await scheduler.crash()
    assert (await cluster.get("Job", "train"))["spec"]["suspend"]

    await scheduler.start()
    await cluster.until_bound("urgent", 2)
    await cluster.until_status("train", members=8, reason="InsufficientCapacity", queuedSince=since)
    await assert_unharmed(cluster, "train")
    assert (await cluster.get("Job", "paused"))["spec"]["suspend"]


async def test_case_32_a_job_survives_the_rollback_of_its_binds(cluster, scheduler):
    with scheduler.proxy.refuse("POST .*/train-7-[^/]*/binding", 403):
        await cluster.create(nodes(2, 4), pod_group("train", 8, timeout=1), job("train", 8))
        await eventually(lambda: job_patches(scheduler) == 2)
    await cluster.until_bound("train", 8)
    await assert_unharmed(cluster, "train")
    assert scheduler.evictions() == []


async def test_a_job_of_lone_pods_survives_losing_them_all(cluster, scheduler):
    await cluster.create(node("a", 8), job("sweep", 8, group=None))
    await cluster.until_status("sweep", "Job", ready=8)
    await cluster.create(pod("urgent", 8, **HIGH))
    await cluster.until_bound("urgent", 1)
    await cluster.finish("urgent")
    await cluster.until_bound("sweep", 8)
    await assert_unharmed(cluster, "sweep")
    assert scheduler.evictions() == []


async def test_a_job_that_cannot_be_suspended_is_evicted(cluster, scheduler):
    await cluster.create(node("a", 2), pod_group("train", 2), job("train", 2))
    victims = await cluster.until_bound("train", 2)
    await cluster.until_status("train", running=2)
    with scheduler.proxy.refuse(JOB_PATCH, 403):
        await cluster.create(pod("urgent", 2, **HIGH))
        await cluster.until_bound("urgent", 1)
    assert sorted(scheduler.evictions()) == sorted(victims)
    await cluster.until_waiting("train", CAPACITY_REASONS)
    await assert_unharmed(cluster, "train")
    assert await metric(scheduler, "gangsched_evictions_total") == 2


async def test_a_job_is_not_suspended_for_a_preemptor_that_has_gone(cluster, scheduler):
    await cluster.create(node("a", 2), pod_group("train", 2), job("train", 2))
    running = await cluster.until_bound("train", 2)
    await cluster.until_status("train", running=2)
    with scheduler.proxy.refuse(JOB_PATCH, 500) as failure:
        await cluster.create(gang("urgent", 1, 2, timeout=6, spec=HIGH, terminationGracePeriodSeconds=0))
        await eventually(lambda: failure.hits > 6)
        await cluster.delete("Pod", "urgent-0")
        await cluster.until_condition("train", "Preempted", False)
    await scheduler.settle()
    assert await cluster.placement("train") == running


async def test_case_33_evictions_back_off_when_kube_scheduler_takes_the_room(cluster, scheduler):
    await cluster.create(nodes(3, 4), priority_class("middle", 50))
    await cluster.create(pod("quick", 4), pod("slow", 4, annotations=SLOW_TO_LEAVE))
    await cluster.create(pod("spared", 4, priorityClassName="middle"))
    for name in ("quick", "slow", "spared"):
        await cluster.until_status(name, "Pod", phase="Running")
    cluster.plane.start_default_scheduler()  # Only now, or it could see the thief before it sees these binds.
    await cluster.create(pod("thief", 4, schedulerName="default-scheduler"))
    await cluster.until_pod_condition("thief", "PodScheduled", False)

    await cluster.create(gang("urgent", 2, 4, spec=HIGH))
    await cluster.until_bound("thief", 1)
    assert "thief of default-scheduler" in (await cluster.until_event("urgent", "PreemptionFailed"))["note"]
    assert "thief" in (await cluster.until_status("urgent", reason="InsufficientCapacity"))["message"]
    assert sorted(scheduler.evictions()) == ["quick", "slow"]


async def test_a_budget_is_checked_for_the_whole_plan(cluster, scheduler):
    await cluster.create(node("a", 3), deployment("serve", 3), budget("serve", minAvailable=2))
    await cluster.until_status("serve", "PodDisruptionBudget", disruptionsAllowed=1)
    await cluster.create(gang("urgent", 2, spec=HIGH))
    assert "budget serve" in (await cluster.until_status("urgent", reason="InsufficientCapacity"))["message"]
    assert scheduler.proxy.seen(EVICT) == []

    await cluster.patch("PodDisruptionBudget", "serve", {"spec": {"minAvailable": 1}})
    await cluster.until_bound("urgent", 2)
    await cluster.until_waiting("serve", CAPACITY_REASONS, bound=1)
    assert len(set(scheduler.evictions())) == 2


async def test_a_guarantee_is_reclaimed_from_a_borrower_of_any_priority(cluster, scheduler):
    await cluster.create(node("a", 4), queue("ours", guaranteed={"cpu": 2}), queue("theirs", guaranteed={"cpu": 2}))
    await cluster.create(deployment("serve", 4, annotations={QUEUE: "theirs"}, **HIGH))
    await cluster.until_status("theirs", "GangQueue", borrowed={"cpu": "2"})
    await cluster.create(gang("train", 2, spec={"queue": "ours"}))
    await cluster.until_bound("train", 2)
    await cluster.until_waiting("serve", CAPACITY_REASONS, bound=2)
    await cluster.until_status("theirs", "GangQueue", borrowed=None, running=2, waiting=2)
    await scheduler.settle()

    victim, _ = scheduler.evictions()
    assert "guarantee of queue ours" in (await cluster.until_event(victim, "Preempted"))["note"]
    assert "reclaim" in (await cluster.until_event("train", "Preempting"))["note"]


@pytest.mark.parametrize("mode", ["dry-run", "disabled"])
async def test_preemption_can_be_rehearsed_or_turned_off(cluster, stopped_scheduler, mode):
    await stopped_scheduler.start(f"--preemption={mode}")
    await cluster.create(node("a", 2), pod_group("low", 2), job("low", 2))
    await cluster.until_status("low", running=2)
    await cluster.create(gang("urgent", 2, spec=HIGH))
    message = (await cluster.until_status("urgent", reason="InsufficientCapacity"))["message"]
    assert ("would evict 2 pods" in message) == (mode == "dry-run")
    await stopped_scheduler.settle()
    assert stopped_scheduler.evictions() == stopped_scheduler.writes(JOB_PATCH) == []
    assert condition(await cluster.get("PodGroup", "low"), "Preempted") == {}
