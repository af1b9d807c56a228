"""Kinds of workload, and the right to watch them, come and go while the scheduler runs."""

import asyncio

import pytest

from gangsched.manifests.workloads import KINDS
from tests.cluster.builders import MIN_MEMBER, deployment, node, pod
from tests.cluster.probes import probe
from tests.cluster.waiting import eventually
from tests.cluster.workloads import JOB_SET, create_job_set, job_set_crd

FORBIDDEN = "may not watch workloads; going by what their pods show"
JOB_SETS = "/jobsets$"
DEPLOYMENTS = "/deployments$"


async def assert_schedules(cluster, scheduler, name):
    await cluster.create(pod(name))
    await cluster.until_bound(name, 1)
    assert await probe(scheduler, "/healthz") == 200


async def test_a_kind_is_watched_while_its_crd_exists(cluster, scheduler):
    await cluster.create(node("a", 8))
    for name in ("first", "second"):
        crd = await cluster.create(job_set_crd())
        await eventually(lambda: scheduler.proxy.watching(JOB_SETS))
        await create_job_set(cluster, name, 3, parallelism=2)
        await cluster.until_waiting(name, "WaitingForMembers")
        await cluster.patch("Job", f"{name}-workers-0", {"spec": {"parallelism": 3}})
        await cluster.until_bound(name, 3)

        await cluster.delete("CustomResourceDefinition", crd["metadata"]["name"])
        await eventually(lambda: scheduler.proxy.seen(JOB_SETS)[-1].status == 404)
        await assert_schedules(cluster, scheduler, f"after-{name}")
    assert scheduler.logged(FORBIDDEN) == []


async def test_a_workload_that_cannot_be_read_hurts_only_itself(cluster, scheduler):
    await cluster.create(node("a"), job_set_crd())
    await create_job_set(cluster, "train", 3, parallelism=2)
    await cluster.patch(JOB_SET, "train", {"spec": {"replicatedJobs": "many"}})
    await cluster.until_waiting("train", "InvalidSpec")
    await assert_schedules(cluster, scheduler, "lone")


async def test_kinds_that_are_absent_or_forbidden_are_not_polled_for(cluster, stopped_scheduler, chart_account):
    scheduler = stopped_scheduler
    async with (
        chart_account.lacking(cluster.api, ["list", "watch"], "deployments", "apps"),
        chart_account.lacking(cluster.api, ["list", "watch"], "jobsets", "jobset.x-k8s.io"),
    ):
        await scheduler.start()
        await asyncio.sleep(1)
        before = len(scheduler.proxy.exchanges)
        await asyncio.sleep(4)
    later = scheduler.proxy.exchanges[before:]
    assert [each.line for each in later if each.method != "WATCH" and "-heartbeat" not in each.path] == []
    assert [each["kind"] for each in scheduler.logged(FORBIDDEN)] == ["Deployment"]
    for kind in (kind for kind in KINDS if not kind.is_built_in):
        assert len(scheduler.proxy.seen(f" {kind.resource.path}$")) == 1


@pytest.mark.parametrize("verb", ["list", "watch"])
async def test_without_the_permission_it_goes_by_the_pods_until_that_is_granted(
    cluster, stopped_scheduler, chart_account, verb
):
    scheduler = stopped_scheduler
    async with chart_account.lacking(cluster.api, [verb], "deployments", "apps"):
        await scheduler.start()
        await cluster.create(node("a"), deployment("serve", 2, annotations={MIN_MEMBER: "2"}))
        await cluster.until_bound("serve", 2)
        assert await probe(scheduler, "/healthz") == 200

    await cluster.create(deployment("whole", 3, annotations={MIN_MEMBER: "all"}))

    await eventually(lambda: scheduler.proxy.watching(DEPLOYMENTS))
    await cluster.until_waiting("whole", "InsufficientCapacity")
    (line,) = scheduler.logged(FORBIDDEN)
    assert line["kind"] == "Deployment"
    assert line["add_rule"] == "{apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}"


async def test_a_permission_that_is_taken_away_blocks_nothing(cluster, scheduler, chart_account):
    await cluster.create(node("a"), deployment("serve", 2, annotations={MIN_MEMBER: "2"}))
    await cluster.until_bound("serve", 2)
    async with chart_account.lacking(cluster.api, ["list", "watch"], "deployments", "apps"):
        assert scheduler.proxy.cut(DEPLOYMENTS) == 1
        await eventually(lambda: bool(scheduler.logged(FORBIDDEN)))
        await cluster.patch("Deployment", "serve", {"spec": {"replicas": 3}})
        await cluster.until_bound("serve", 3)
        await assert_schedules(cluster, scheduler, "lone")
    assert len(scheduler.logged(FORBIDDEN)) == 1


async def test_a_server_that_refuses_everything_for_a_moment_takes_no_kind_away(scheduler):
    await eventually(lambda: scheduler.proxy.watching(DEPLOYMENTS))
    with scheduler.proxy.refuse(" /apis/apps/", 403) as refusal:
        await eventually(lambda: refusal.hits > 6)
    await eventually(lambda: scheduler.proxy.watching(DEPLOYMENTS))
    assert scheduler.logged(FORBIDDEN) == []
    assert len(scheduler.proxy.seen(f"^GET .*{DEPLOYMENTS}")) == 1
