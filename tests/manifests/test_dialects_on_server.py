"""Other schedulers' words, under the real API server and controllers."""

import json

from tests.cluster import builders as b
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.waiting import eventually
from tests.manifests.test_dialects import KOORDINATOR, KUEUE, YUNIKORN, task_groups


def annotated(workload, annotations):
    return workload | {"metadata": workload["metadata"] | {"annotations": annotations}}


def pair(name, labels=None, annotations=None):
    labels = {b.TAG: name, **(labels or {})}
    return [b.pod(f"{name}-{index}", 3, labels=labels, annotations=annotations) for index in range(2)]


async def until_it_has(cluster, name, count):
    async def check():
        assert len(await cluster.pods(name)) == count

    await eventually(check)


async def test_case_65_a_gang_in_another_schedulers_words_starts_whole_or_not_at_all(cluster, scheduler):
    kai = {"pod-group-name": "kai-pods", "kai.scheduler/batch-min-member": "2"}
    gangs = {
        "volcano": annotated(b.deployment("volcano", 2, 3), {"scheduling.volcano.sh/group-min-member": "2"}),
        "kai": annotated(b.job("kai", 2, 3, group=None), {"kai.scheduler/batch-min-member": "2"}),
        "kai-pods": pair("kai-pods", annotations=kai),
        "koord": pair("koord", annotations={f"{KOORDINATOR}name": "koord", f"{KOORDINATOR}min-available": "2"}),
        "yunikorn": pair("yunikorn", {"applicationId": "yunikorn"}, task_groups(2)),
        "kueue": pair("kueue", {f"{KUEUE}pod-group-name": "kueue"}, {f"{KUEUE}pod-group-total-count": "2"}),
        "all": b.job("all", 2, 3, group=None, annotations={b.MIN_MEMBER: "All"}),
    }
    await cluster.create(b.node("first"), *gangs.values())
    await cluster.create(pair("unsized", annotations={"pod-group-name": "unsized"}))
    await cluster.create(pair("tasks", {f"{YUNIKORN}app-id": "tasks"}, task_groups(1, 2)))
    for name in gangs:
        await until_it_has(cluster, name, 2)
        await cluster.until_waiting(name, "ExceedsCluster")
    await cluster.until_waiting("unsized", "PodGroupNotFound")
    assert "gangsched.io/min-member" in json.dumps(await cluster.until_waiting("tasks", "Unsupported"))

    await cluster.create(b.node("large", 48))

    for name in gangs:
        await cluster.until_bound(name, 2)


async def test_case_66_another_schedulers_queue_counts_if_a_gang_queue_has_its_name(cluster, scheduler):
    with scheduler.proxy.hold("^WATCH .*/gangqueues$"):
        await cluster.create(b.node("a"), b.queue("lab", limit={"cpu": "1"}))
        await cluster.create(b.pod("limited", 2, annotations={"scheduling.volcano.sh/queue-name": "lab"}))
        await cluster.create(b.pod("local", labels={f"{KUEUE}queue-name": "user-queue"}))
        await cluster.create(b.pod("odd", annotations={"scheduling.volcano.sh/queue-name": ".."}))
        await eventually(lambda: "local" in scheduler.binds())

    await cluster.until_waiting("limited", "QuotaExceeded")
    await cluster.until_bound("local", 1)
    await cluster.until_bound("odd", 1)
    assert "user-queue" in (await cluster.until_event("local", "QueueMapped"))["note"]


async def test_case_66_kueues_required_topology_keeps_a_job_in_one_rack(cluster, scheduler):
    await cluster.create([b.node(name, labels={"rack": name[0]}) for name in ("a1", "b1")])
    await cluster.create(b.job("train", 2, 3, group=None, annotations={f"{KUEUE}podset-required-topology": "rack"}))
    await until_it_has(cluster, "train", 2)
    await cluster.until_waiting("train", CAPACITY_REASONS)

    await cluster.create(b.node("b2", labels={"rack": "b"}))

    assert set((await cluster.until_bound("train", 2)).values()) == {"b1", "b2"}


async def test_case_66_a_share_of_a_gpu_is_refused_with_what_to_write(cluster, scheduler):
    await cluster.create(b.node("no-gpu"), b.pod("half", annotations={"gpu-fraction": "0.5"}))
    assert "nvidia.com/gpu" in json.dumps(await cluster.until_waiting("half", "Unsupported"))


async def test_pods_that_kueue_has_admitted_and_placed_run_where_it_said(cluster, scheduler):
    await cluster.create([b.node(name, labels={"rack": name}) for name in "ab"])
    annotations = {
        f"{KUEUE}pod-group-total-count": "2",
        f"{KUEUE}podset-slice-required-topology": "rack",
        f"{KUEUE}workload": "train",
    }
    labels = {b.TAG: "train", f"{KUEUE}pod-group-name": "train", f"{KUEUE}queue-name": "user-queue"}
    await cluster.create(
        [b.pod(each, labels=labels, annotations=annotations, nodeSelector={"rack": each}) for each in "ab"]
    )

    assert await cluster.until_bound("train", 2) == {"a": "a", "b": "b"}
