"""Evictions cost a workload nothing, whatever is refused and wherever the scheduler dies."""

import asyncio
import json
import os
import random
import uuid
from contextlib import suppress

import msgspec
import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from gangsched.client.api import Api
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.model.commands import EvictPods
from gangsched.model.groups import GangKey
from gangsched.operator.eviction.record import EvictionRecord, RecordName
from gangsched.operator.write_guard import STARTING, WriteGuard
from gangsched.operator.writer import Writer
from tests.cluster.account import RECORD
from tests.cluster.builders import (
    MIN_MEMBER,
    budget,
    deployment,
    gang,
    job,
    manifest,
    node,
    pod,
    pod_group,
    priority_class,
)
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.scheduler import BIND, EVICT
from tests.cluster.victims import (
    HIGH,
    JOB_PATCH,
    POD_PATCH,
    RECORD_WRITE,
    SUSPENDED_MARK,
    assert_unharmed,
    recorded,
    until_record_is_empty,
    until_untracked,
)
from tests.cluster.waiting import eventually
from tests.cluster.workloads import JOB_SET, create_job_set, job_set_crd

FRAGILE = {"backoffLimit": 0}


@pytest.fixture(autouse=True)
async def four_cpus(cluster):
    await cluster.create(node("a", 4), priority_class("high", 100))


async def run_elastic_job(cluster):
    """An urgent pod of 2 CPUs takes two of its four pods, and only one of 3 or more takes it whole."""
    await cluster.create(pod_group("train", 2), job("train", 4, spec=FRAGILE))
    await cluster.until_status("train", running=4)
    return await cluster.placement("train")


async def assert_completes(cluster):
    await cluster.finish(*await cluster.until_bound("train", 4))
    await cluster.until_status("train", "Job", succeeded=4)
    await assert_unharmed(cluster, "train")


async def test_one_write_records_a_plan_and_all_its_pods_are_untracked_before_any_goes(cluster, scheduler):
    await cluster.create(job("train", 4, group=None, spec=FRAGILE))
    await cluster.until_status("train", "Job", ready=4)
    uids = {each["metadata"]["name"]: each["metadata"]["uid"] for each in await cluster.pods("train")}
    with scheduler.proxy.hold(POD_PATCH, after=2):
        await cluster.create(pod("urgent", 3, **HIGH))
        await until_untracked(cluster, "train", 2)
        await scheduler.settle(0.5)
        assert scheduler.evictions() == []
        entries = await recorded(cluster)

    await cluster.until_bound("urgent", 1)
    await until_record_is_empty(cluster)
    assert {uid for entry in entries for uid in entry["pods"]} == {uids[name] for name in scheduler.evictions()}
    assert all(entry["reason"] == "priority" and "urgent" in entry["cause"] for entry in entries)
    await scheduler.settle()
    writes = scheduler.writes(f"{RECORD_WRITE}|{POD_PATCH}|{EVICT}")
    assert [line == RECORD_WRITE for line in writes] == [True, *[False] * 6, True]


async def test_nothing_is_evicted_while_the_record_cannot_be_written_yet(cluster, scheduler):
    await cluster.create(pod("low", 4))
    await cluster.until_bound("low", 1)
    with scheduler.proxy.refuse(RECORD_WRITE, 500) as failure:
        await cluster.create(pod("urgent", **HIGH))
        await eventually(lambda: failure.hits > 2)
        assert scheduler.evictions() == []
    await cluster.until_bound("urgent", 1)


@pytest.mark.parametrize(
    "victim", [gang("low", 4), deployment("low", 4, annotations={MIN_MEMBER: "4"})], ids=["bare", "deployment"]
)
async def test_a_crash_between_two_evictions_leaves_no_part_of_a_gang_running(cluster, scheduler, victim):
    await cluster.create(victim)
    before = await cluster.until_bound("low", 4)
    with scheduler.proxy.hold(EVICT, after=1):
        await cluster.create(pod("urgent", **HIGH))
        await cluster.until_bound("urgent", 1)
        await scheduler.crash()
    assert len(before.keys() & (await cluster.placement("low")).keys()) == 3

    await scheduler.start()

    await cluster.until_bound("low", 0)
    await until_record_is_empty(cluster)


async def crash_after_untracking(cluster, scheduler):
    with scheduler.proxy.hold(EVICT, after=2):  # The two dry runs pass.
        await cluster.create(pod("urgent", 2, **HIGH))
        await until_untracked(cluster, "train", 2)
        await scheduler.crash()
    assert len(await cluster.placement("train")) == 4


async def test_a_crash_between_untracking_and_evicting_is_finished(cluster, scheduler):
    await run_elastic_job(cluster)
    await crash_after_untracking(cluster, scheduler)

    await scheduler.start()

    await cluster.until_bound("urgent", 1)
    await until_untracked(cluster, "train", 0)
    await cluster.finish("urgent")
    await assert_completes(cluster)


@pytest.mark.parametrize("why", ["no record", "a budget"])
async def test_pods_that_stay_after_such_a_crash_are_tracked_again(cluster, scheduler, why):
    before = await run_elastic_job(cluster)
    await crash_after_untracking(cluster, scheduler)
    if why == "no record":
        await cluster.api.request("DELETE", RECORD)
        await cluster.delete("Pod", "urgent")
    else:
        await cluster.create(budget("train", minAvailable=4))

    await scheduler.start()

    await until_untracked(cluster, "train", 0)
    assert await cluster.placement("train") == before
    await assert_completes(cluster)


async def test_pods_stay_tracked_while_a_budget_refuses(cluster, scheduler):
    await run_elastic_job(cluster)
    with scheduler.proxy.hold(RECORD_WRITE) as held:
        await cluster.create(pod("urgent", 2, **HIGH))
        await eventually(lambda: held.hits > 0)
        await cluster.create(budget("train", minAvailable=4))
        await cluster.until_status("train", "PodDisruptionBudget", currentHealthy=4)
    await eventually(lambda: len(scheduler.logged("eviction refused")) >= 4)
    assert scheduler.writes(f"{POD_PATCH}|{EVICT}") == []

    await cluster.delete("PodDisruptionBudget", "train")

    await cluster.until_bound("urgent", 1)
    await cluster.finish("urgent")
    await assert_completes(cluster)


async def test_a_pod_whose_eviction_is_refused_after_its_dry_run_is_tracked_again(cluster, scheduler):
    """Both dry runs pass against a budget of one."""
    await run_elastic_job(cluster)
    with scheduler.proxy.hold(RECORD_WRITE) as held:
        await cluster.create(pod("urgent", 2, **HIGH))
        await eventually(lambda: held.hits > 0)
        await cluster.create(budget("train", minAvailable=3))
        await cluster.until_status("train", "PodDisruptionBudget", disruptionsAllowed=1)

    await cluster.until_bound("train", 3)
    await eventually(lambda: len(scheduler.logged("eviction refused")) >= 3)
    await until_untracked(cluster, "train", 0)
    assert len(scheduler.writes(POD_PATCH)) == 3
    await assert_unharmed(cluster, "train")


async def test_a_rank_that_dies_with_its_peer_is_not_counted(cluster, scheduler):
    await cluster.create(pod_group("train", 4), job("train", 4, spec=FRAGILE))
    await cluster.until_status("train", running=4)
    rank = min(await cluster.placement("train"))
    # Its dry run passes, and its eviction is refused only once it has died.
    with (
        scheduler.proxy.refuse(JOB_PATCH, 403),
        scheduler.proxy.hold(f"/{rank}/eviction", after=1) as held,
        scheduler.proxy.refuse(f"/{rank}/eviction", 403, after=1),
    ):
        await cluster.create(pod("urgent", 4, **HIGH))
        await eventually(lambda: held.hits > 0)
        await cluster.finish(rank, exit_code=1)
        await cluster.until_bound("urgent", 1)
    await scheduler.settle()
    await assert_unharmed(cluster, "train")


async def test_a_rank_that_dies_while_it_is_being_tracked_again_is_not_counted(cluster, scheduler):
    await cluster.create(pod_group("train", 4), job("train", 4, spec=FRAGILE))
    await cluster.until_status("train", running=4)
    rank = min(await cluster.placement("train"))
    with scheduler.proxy.refuse(JOB_PATCH, 403), scheduler.proxy.refuse(f"/{rank}/eviction", 403, after=1):
        with scheduler.proxy.hold(f"^PATCH .*/{rank}$", after=1) as held:
            await cluster.create(pod("urgent", 4, **HIGH))
            await eventually(lambda: held.hits > 0)
            await cluster.finish(rank, exit_code=1)
        await cluster.until_bound("urgent", 1)
        await scheduler.settle()
    await assert_unharmed(cluster, "train")


async def test_a_workload_whose_crd_drops_the_field_is_evicted_unharmed(cluster, stopped_scheduler):
    await cluster.create(job_set_crd(knows_suspend=False))
    await stopped_scheduler.start()
    await create_job_set(cluster, "train", 4)
    await cluster.until_status("train-workers-0", "Job", ready=4)

    await cluster.create(pod("urgent", **HIGH))

    await cluster.until_bound("urgent", 1)
    assert "dropped the field" in stopped_scheduler.logged("suspension refused")[0]["cause"]
    await cluster.until_waiting("train", CAPACITY_REASONS)
    await assert_unharmed(cluster, "train-workers-0")

    async def is_unmarked():
        return SUSPENDED_MARK not in (await cluster.get(JOB_SET, "train"))["metadata"].get("annotations", {})

    await eventually(is_unmarked)


async def test_a_suspension_never_takes_over_one_that_its_user_made_first(cluster, scheduler):
    await run_elastic_job(cluster)
    with scheduler.proxy.hold(JOB_PATCH) as held:
        await cluster.create(pod("urgent", 4, **HIGH))
        await eventually(lambda: held.hits > 0)
        await cluster.patch("Job", "train", {"spec": {"suspend": True}})
    await cluster.until_bound("urgent", 1)
    await scheduler.settle()
    assert (await cluster.get("Job", "train"))["spec"]["suspend"]
    assert {each.status for each in scheduler.proxy.seen(JOB_PATCH)} == {409}


async def suspend_as_the_released_version_did(cluster):
    created = await cluster.create(pod_group("train", 4), job("train", 4, spec={"suspend": True}))
    await cluster.patch("Job", "train", {"metadata": {"annotations": {SUSPENDED_MARK: created["metadata"]["uid"]}}})


async def test_a_job_that_the_released_version_suspended_is_resumed(cluster, stopped_scheduler):
    await suspend_as_the_released_version_did(cluster)
    await stopped_scheduler.start()
    await assert_completes(cluster)
    managers = (await cluster.get("Job", "train"))["metadata"]["managedFields"]
    assert [each["manager"] for each in managers if "f:suspend" in each["fieldsV1"].get("f:spec", ())] == ["gangsched"]


@pytest.mark.parametrize("keeps_mark", [True, False])
async def test_a_refused_resumption_is_reported_and_retried_while_the_mark_is_there(
    cluster, stopped_scheduler, keeps_mark
):
    await suspend_as_the_released_version_did(cluster)
    with stopped_scheduler.proxy.refuse(JOB_PATCH, 403):
        await stopped_scheduler.start()
        event = await cluster.until_event("train", "ResumeFailed")
        if not keeps_mark:
            await cluster.patch("Job", "train", {"metadata": {"annotations": {SUSPENDED_MARK: None}}})
    assert event["regarding"]["kind"] == "Job" and "refused by the fault proxy" in event["note"]
    assert stopped_scheduler.logged("cannot resume")
    if keeps_mark:
        await cluster.until_bound("train", 4)
    else:
        await stopped_scheduler.settle(2.5)
        assert (await cluster.get("Job", "train"))["spec"]["suspend"]


@pytest.mark.parametrize(
    "data",
    [{}, {"format": "2", "evictions": "[]"}, {"format": "1", "evictions": json.dumps([{"pods": 7}])}],
    ids=["empty", "newer", "malformed"],
)
async def test_an_unreadable_record_is_replaced(cluster, stopped_scheduler, data):
    collection, _, name = RECORD.rpartition("/")
    await cluster.api.request("POST", collection, manifest("v1", "ConfigMap", name, data=data))
    await stopped_scheduler.start()
    await cluster.create(pod("low", 4))
    await cluster.until_bound("low", 1)
    await cluster.create(pod("urgent", **HIGH))
    await cluster.until_bound("urgent", 1)
    await until_record_is_empty(cluster)
    assert len(stopped_scheduler.logged("cannot read the record of evictions")) == 1


async def test_a_step_too_large_to_record_goes_unrecorded_and_spares_the_others(cluster, stopped_scheduler):
    """No cluster of a test's size has so many victims, so the record is driven by itself."""
    stored = read_pod(msgspec.convert(await cluster.create(pod("victim")), PodManifest))

    def step(size):
        pods = tuple(replace(stored, uid=str(uuid.uuid4())) for _ in range(size))
        return [EvictPods(GangKey(cluster.namespace, "low"), pods, "a cause with \x85 and \N{ROCKET}")]

    async with Api(str(cluster.plane.kubeconfig), None) as api:
        guard, name = WriteGuard(), RecordName("default", "gangsched-evictions")
        guard.block(STARTING)
        guard.unblock(STARTING)
        record, successor = (EvictionRecord(api, Writer(api, guard), name, lambda _: True) for _ in range(2))
        with capture_logs() as logs:
            for size in (25_000, 1000, 1000, 1):
                await record.add(step(size))
        await successor.load()
    assert [len(each.pods) for each in successor.recovered] == [25_000, 1]
    assert successor.recovered[0].cause == step(0)[0].cause
    assert [each["event"] for each in logs] == ["evicting without a record, which would be too large"]


async def test_it_evicts_without_the_rights_that_an_older_chart_lacks(cluster, stopped_scheduler, chart_account):
    scheduler = stopped_scheduler
    async with (
        chart_account.lacking(cluster.api, ["get", "create", "patch"], "configmaps"),
        chart_account.lacking(cluster.api, ["patch"], "pods"),
    ):
        await scheduler.start()
        await cluster.create(job("sweep", 4, group=None))
        await cluster.until_status("sweep", "Job", ready=4)
        for name in ("first", "second"):
            await cluster.create(pod(name, **HIGH))
            await cluster.until_bound(name, 1)
        await scheduler.settle()
    missing = [each["missing"][0] for each in scheduler.logged("permissions are missing")]
    assert missing == ["patch pods", "get configmaps in namespace default"]
    assert len(scheduler.logged("evicting without a record, which was refused")) == 1
    assert len(scheduler.logged("cannot untrack pods, so their Jobs count evictions as failures")) == 1


async def test_a_job_that_tolerates_no_failure_outlives_preemptions_and_crashes(cluster, scheduler):
    """The rounds take it whole and in part by turns. Each kills the scheduler at a random write, or a random time."""
    seed = int(os.environ.get("PREEMPTION_SEED") or random.randrange(10**6))
    print(f"PREEMPTION_SEED={seed}")
    dice, writes = random.Random(seed), "|".join((RECORD_WRITE, JOB_PATCH, POD_PATCH, EVICT, BIND))
    await run_elastic_job(cluster)
    for number in range(int(os.environ.get("PREEMPTION_ROUNDS", "3"))):
        is_whole, urgent = number % 2, f"urgent-{number}"
        with scheduler.proxy.hold(writes, after=dice.randrange(5 if is_whole else 9)) as held:
            await cluster.create(pod(urgent, 4 if is_whole else 2, **HIGH))
            with suppress(TimeoutError):
                async with asyncio.timeout(dice.choice([1, 1, dice.uniform(0, 0.1)])):
                    await eventually(lambda held=held: held.hits > 0)
            await scheduler.crash()
        await scheduler.start()
        await cluster.until_bound(urgent, 1)
        await cluster.delete("Pod", urgent, force=True)
        await cluster.until_bound("train", 4)
        await cluster.until_status("train", "Job", ready=4, failed=None)
    await until_untracked(cluster, "train", 0)
    await assert_completes(cluster)
