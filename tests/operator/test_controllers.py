"""Gangs whose pods the real Job, Deployment and StatefulSet controllers manage."""

from tests.cluster.builders import (
    MIN_MEMBER,
    deployment,
    gang,
    job,
    manifest,
    node,
    nodes,
    owned_by,
    pod_group,
    stateful_set,
)
from tests.cluster.cluster import CAPACITY_REASONS, condition
from tests.cluster.waiting import eventually


async def test_case_29_a_member_that_succeeds_does_not_degrade_its_gang(cluster, scheduler):
    names = ["first", "second", "third"]
    await cluster.create(nodes(8, 1))
    for name in names:
        await cluster.create(pod_group(name, 6, timeout=1), job(name, 6))
        await cluster.until_status(name, members=6)

    for name in names:
        await cluster.finish(min(await cluster.until_bound(name, 6)))
        await cluster.until_status(name, phase="Running", running=5, succeeded=1)
        await scheduler.settle()
        assert condition(await cluster.get("PodGroup", name), "Degraded").get("status") != "True"
        assert len(await cluster.placement(name)) == 5
        await cluster.delete("Job", name)
    assert scheduler.evictions() == []


async def test_case_31_room_is_held_through_a_jobs_back_off(cluster, scheduler):
    """One failed pod costs a back-off of 10 s, which is longer than the timeout."""
    await cluster.create(nodes(2, 4), pod_group("train", 2, timeout=6), job("train", 2, 4))
    await cluster.until_status("train", running=2)
    await cluster.create(gang("backlog", 2, 2))
    await cluster.until_waiting("backlog", "InsufficientCapacity")

    await cluster.delete("Node", "node-1")
    await cluster.until_condition("train", "Degraded")
    await cluster.create(node("node-1", 4))
    await cluster.until_condition("train", "Reserved")
    await cluster.until_bound("train", 2)
    await cluster.until_condition("train", "Degraded", False)
    assert await cluster.placement("backlog") == {}
    assert scheduler.evictions() == []


async def test_room_held_for_a_lost_member_lapses(cluster, scheduler):
    await cluster.create(nodes(2, 4), gang("train", 2, 4, timeout=2))
    await cluster.until_status("train", running=2)
    await cluster.create(gang("backlog", 2, 2))
    await cluster.finish("train-1", exit_code=1)

    await cluster.until_bound("backlog", 2)
    await cluster.until_condition("train", "Degraded")
    assert list(await cluster.placement("train")) == ["train-0"]


async def test_case_45_a_deployment_rolls_out(cluster, scheduler):
    await cluster.create(node("a", 5), deployment("serve", 4, annotations={MIN_MEMBER: "4"}))
    old = await cluster.until_bound("serve", 4)
    await cluster.until_status("serve", "Deployment", availableReplicas=4)

    await cluster.patch("Deployment", "serve", {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})
    await cluster.until_status(
        "serve", "Deployment", observedGeneration=2, replicas=4, updatedReplicas=4, availableReplicas=4
    )
    assert not set(old) & set(await cluster.placement("serve"))
    assert scheduler.evictions() == []


async def test_case_46_an_ordered_stateful_set_is_told_the_cause(cluster, scheduler):
    await cluster.create(node("a"), stateful_set("ordered", 4, annotations={MIN_MEMBER: "4"}))
    await cluster.until_waiting("ordered", "WaitingForMembers")

    async def names_the_cause():
        assert "podManagementPolicy" in str([event["note"] for event in await cluster.events("ordered-0")])

    await eventually(names_the_cause)
    parallel = {"podManagementPolicy": "Parallel"}
    await cluster.create(stateful_set("parallel", 4, annotations={MIN_MEMBER: "4"}, spec=parallel))
    await cluster.until_bound("parallel", 4)


async def test_case_47_each_run_of_a_cron_job_is_its_own_gang(cluster, scheduler):
    def run(name):
        return job(name, 4, group="nightly", annotations={MIN_MEMBER: "4"})

    # The shortest schedule is a minute, so the test makes the Jobs as the controller would.
    spec = {"schedule": "0 0 * * *", "suspend": True, "jobTemplate": {"spec": run("nightly")["spec"]}}
    nightly = await cluster.create(node("a", 4), manifest("batch/v1", "CronJob", "nightly", spec=spec))
    await cluster.create(owned_by(nightly, run("monday")))
    straggler, *done = await cluster.until_bound("monday", 4)
    await cluster.finish(*done)

    await cluster.create(owned_by(nightly, run("tuesday")))
    await cluster.until_status("tuesday", "Job", active=4)
    await cluster.until_waiting("tuesday", CAPACITY_REASONS)
    await cluster.finish(straggler)
    await cluster.until_bound("tuesday", 4)
