"""Field cases in which a gang's fate depends on its workload, with the real controllers."""

import asyncio
from datetime import datetime

import pytest

from gangsched.sandbox.kubelets import REJECT
from gangsched.sandbox.pod_life import SHUTDOWN_EXIT_CODE
from tests.cluster.builders import (
    MIN_MEMBER,
    deployment,
    gang,
    job,
    manifest,
    members,
    node,
    nodes,
    owned_by,
    pod,
    pod_group,
    priority_class,
    squatter,
    stateful_set,
)
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.commands import ask
from tests.cluster.victims import HIGH, JOB_PATCH, assert_unharmed, until_untracked
from tests.cluster.waiting import eventually

PARALLEL = {"podManagementPolicy": "Parallel"}


@pytest.mark.parametrize("group", ["sweep", None])
async def test_case_55_a_job_loses_most_of_its_pods_and_counts_no_failure(cluster, scheduler, group):
    plain = {"completionMode": "NonIndexed"}
    await cluster.create(node("a", 9), priority_class("high", 100), [pod_group(group, 2)] if group else [])
    await cluster.create(job("sweep", 9, group=group, spec=plain))
    await cluster.until_status("sweep", "Job", ready=9)
    before = await cluster.placement("sweep")

    await cluster.create(pod("urgent", 7, **HIGH))

    await cluster.until_bound("urgent", 1)
    await cluster.until_status("sweep", "Job", active=9, ready=2)
    assert len(await cluster.until_waiting("sweep", CAPACITY_REASONS, bound=2)) == 7
    assert (await cluster.placement("sweep")).keys() < before.keys()
    await assert_unharmed(cluster, "sweep")
    await until_untracked(cluster, "sweep", 0)
    assert scheduler.writes(JOB_PATCH) == []


async def test_case_56_a_job_that_another_controller_manages_is_not_suspended(cluster, scheduler):
    await cluster.create(node("a", 2), priority_class("high", 100), pod_group("train", 2))
    owner = await cluster.create(job("train", 2, spec={"managedBy": "example.com/controller"}))
    await cluster.create([owned_by(owner, each) for each in members("train", 2)])
    await cluster.until_status("train", running=2)

    await cluster.create(pod("urgent", 2, **HIGH))

    await cluster.until_bound("urgent", 1)
    assert sorted(scheduler.evictions()) == ["train-0", "train-1"]
    assert scheduler.writes(JOB_PATCH) == []
    await assert_unharmed(cluster, "train")


async def test_case_56_a_job_whose_owner_undoes_each_suspension_leaves_unharmed(cluster, scheduler):
    await cluster.create(node("a", 2), priority_class("high", 100), pod_group("train", 2))
    await cluster.create(job("train", 2, spec={"backoffLimit": 0}))
    await cluster.until_status("train", running=2)

    # With no Job controller to see it first, the owner always wins the race.
    cluster.plane.stop("kube-controller-manager")
    try:
        await cluster.create(pod("urgent", 2, **HIGH))
        await eventually(lambda: [each.status for each in scheduler.proxy.seen(JOB_PATCH)][-1:] == [200])
        await cluster.patch("Job", "train", {"spec": {"suspend": False}})
        await cluster.until_bound("urgent", 1)
    finally:
        cluster.plane.start_controllers()

    await cluster.until_waiting("train", CAPACITY_REASONS)
    await assert_unharmed(cluster, "train")
    assert len(scheduler.evictions()) == 2
    assert len(scheduler.logged("suspending")) == 1


async def test_case_57_a_rollout_may_raise_the_minimum(cluster, scheduler):
    await cluster.create(node("a", 4), deployment("serve", 2, annotations={MIN_MEMBER: "2"}))
    await cluster.until_status("serve", "Deployment", availableReplicas=2)

    raised = {"replicas": 3, "template": {"metadata": {"annotations": {MIN_MEMBER: "3"}}}}
    await cluster.patch("Deployment", "serve", {"spec": raised})

    await cluster.until_status(
        "serve", "Deployment", observedGeneration=2, replicas=3, updatedReplicas=3, availableReplicas=3
    )
    assert scheduler.evictions() == []


async def test_case_58_members_that_exit_with_0_at_a_shutdown_are_lost_to_a_stateful_set(cluster, scheduler):
    async def set_up(is_up, *names):
        await asyncio.gather(*(cluster.patch("Node", name, {"spec": {"unschedulable": not is_up}}) for name in names))

    await cluster.create(nodes(4, 1), pod_group("serve", 4), stateful_set("serve", 4, group="serve", spec=PARALLEL))
    await cluster.until_status("serve", running=4)
    placement = await cluster.placement("serve")

    await set_up(False, *placement.values())
    disrupted = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    ended = {"status": {"phase": "Succeeded", "reason": "Terminated", "conditions": [disrupted]}}
    await asyncio.gather(*(cluster.patch("Pod", f"{name}/status", ended) for name in placement))
    await cluster.until_status("serve", members=4, scheduled=0)
    await set_up(True, "node-0")

    await scheduler.settle()
    assert len(await cluster.until_waiting("serve", CAPACITY_REASONS)) == 4
    await cluster.until_status("serve", phase="Pending")
    await set_up(True, *placement.values())
    await cluster.until_bound("serve", 4)


async def test_case_59_a_drained_member_that_exits_with_0_is_done_to_a_job(cluster, scheduler):
    words = {MIN_MEMBER: "3", SHUTDOWN_EXIT_CODE: "0"}
    train = job("train", 3, group=None, annotations=words, spec={"podReplacementPolicy": "Failed"})
    await cluster.create(node("a", 3), train)
    await cluster.until_status("train", "Job", ready=3)
    drained, failing, _ = await cluster.placement("train")

    await cluster.delete("Pod", drained)
    await cluster.until_status("train", "Job", succeeded=1, active=2)
    await cluster.finish(failing, exit_code=1)

    assert failing not in await cluster.until_bound("train", 2)


@pytest.mark.parametrize("has_owner", [True, False])
async def test_case_60_room_outlives_a_pod_group_that_is_created_again(cluster, scheduler, has_owner):
    group, *pods = gang("train", 2)
    if has_owner:
        owner = await cluster.create(manifest("v1", "ConfigMap", "owner"))
        group, *pods = (owned_by(owner, each) for each in (group, *pods))
    await cluster.create(node("a", 2), group, pods)
    await cluster.until_status("train", running=2)
    await cluster.create(pod("rival"))
    await cluster.until_waiting("rival", CAPACITY_REASONS)

    await asyncio.gather(cluster.delete("PodGroup", "train"), cluster.delete("Pod", "train-1", force=True))
    await asyncio.sleep(1)
    await cluster.create(group, pods[1])

    assert await cluster.placement("rival") == {}
    await cluster.until_bound("train", 2)


async def test_case_61_room_for_a_submitter_is_held_at_any_minimum(cluster, scheduler):
    await cluster.create(node("a", 4), gang("first", 2, spec={"minResources": {"cpu": 3}}))
    await cluster.until_status("first", running=2)
    await cluster.create(gang("second", 2, spec={"minResources": {"cpu": 3}}))
    await cluster.until_waiting("second", CAPACITY_REASONS)
    await cluster.create(pod("rival", 2))
    await cluster.until_waiting("rival", CAPACITY_REASONS)

    await cluster.create(pod("submitter", group="first"))

    running = await cluster.until_bound("first", 3)
    await cluster.delete("Pod", "rival")
    await cluster.finish(*running)
    await cluster.until_bound("second", 2)


@pytest.mark.parametrize("workload", [deployment, stateful_set])
async def test_case_62_a_replacement_avoids_the_node_that_rejected_its_forerunner(cluster, scheduler, workload):
    await cluster.create([node("broken"), node("idle")], squatter("filler", "broken", 1))
    await cluster.until_status("filler", "Pod", phase="Running")
    await cluster.patch("Node", "broken", {"metadata": {"annotations": {REJECT: "UnexpectedAdmissionError"}}})
    await scheduler.settle(0.3)

    await cluster.create(workload("serve", 1))

    await cluster.until_status("serve", workload("serve", 1)["kind"], readyReplicas=1)
    assert list((await cluster.placement("serve")).values()) == ["idle"]
    assert len(scheduler.binds()) == 2


async def test_case_63_a_job_that_its_user_suspends_says_so_and_keeps_its_age(cluster, scheduler):
    await cluster.create(node("a", 2), squatter("full", "a", 2), pod_group("train", 2, timeout=1), job("train", 2))
    since = (await cluster.until_status("train", members=2, reason="InsufficientCapacity"))["queuedSince"]

    await cluster.patch("Job", "train", {"spec": {"suspend": True}})
    await cluster.until_status("train", members=0, reason="Suspended")
    assert "Suspended" in str(await ask(cluster, "explain", "job/train"))
    await asyncio.sleep(2)  # Longer than its timeout.
    await cluster.create(gang("younger", 2))
    await cluster.until_waiting("younger", CAPACITY_REASONS)
    await cluster.patch("Job", "train", {"spec": {"suspend": False}})

    await cluster.until_status("train", members=2, reason="InsufficientCapacity", queuedSince=since)
    await cluster.delete("Pod", "full", force=True)
    await cluster.until_bound("train", 2)
    assert scheduler.writes(JOB_PATCH) == []


async def test_case_64_a_jobs_deadline_counts_from_its_start_time(cluster, stopped_scheduler):
    await cluster.create(node("a", 2), pod_group("train", 2))
    await cluster.create(job("train", 2, terminationGracePeriodSeconds=0, spec={"activeDeadlineSeconds": 600}))
    started = (await cluster.until_status("train", "Job", active=2))["startTime"]
    await asyncio.sleep(3)
    await stopped_scheduler.start("--reserve-after=0s")
    await cluster.until_status("train", running=2)

    await cluster.create(gang("next", 2))

    async def expected_start():
        status = (await cluster.get("PodGroup", "next")).get("status", {})
        assert "estimatedStartTime" in status
        return datetime.fromisoformat(status["estimatedStartTime"])

    waits = await eventually(expected_start) - datetime.fromisoformat(started)
    assert waits.total_seconds() == pytest.approx(600, abs=1)
