"""Kubernetes' own PodGroup, on a server that only passes for one which has it."""

import json
from dataclasses import replace

import pytest

from tests.cluster.builders import foreign_crd, node, pod, priority_class
from tests.cluster.cluster import condition
from tests.cluster.commands import command
from tests.cluster.newer_server import imitate, members, permissions, pod_group, stored_as
from tests.cluster.waiting import eventually

THEIRS = {"type": "Theirs", "status": "True", "reason": "Because"}


@pytest.fixture
async def scheduler(cluster, stopped_scheduler, chart_account):
    await cluster.create(*permissions(chart_account.user))
    imitate(stopped_scheduler.proxy)
    return stopped_scheduler


async def until_condition(cluster, version, kind, status):
    async def check():
        found = condition(await cluster.get(stored_as(version).kind, "train"), kind)
        assert found.get("status") == status
        return found

    return await eventually(check)


@pytest.mark.parametrize(
    ("version", "scheduled", "whole", "after_eviction"),
    [
        ("v1beta1", "PodGroupInitiallyScheduled", {"all": {}}, "True"),
        ("v1alpha2", "PodGroupScheduled", "PodGroup", "False"),
    ],
)
async def test_a_gang_waits_starts_in_one_rack_and_is_preempted_whole(
    cluster, scheduler, tmp_path, version, scheduled, whole, after_eviction
):
    kind, in_a_rack = stored_as(version).kind, {"topology": [{"key": "rack"}]}
    await cluster.create(foreign_crd(stored_as(version)), priority_class("urgent", 100))
    await cluster.create([node(rack, 1, labels={"rack": rack}) for rack in "ab"])
    await cluster.create(pod_group(version, "train", 2, schedulingConstraints=in_a_rack, disruptionMode=whole))
    await cluster.patch(kind, "train/status", {"status": {"conditions": [THEIRS], "resourceClaimStatuses": []}})
    foreign = pod_group(version, "foreign", 1)
    foreign["metadata"]["annotations"] = {"gangsched.io/queue": "default"}
    await cluster.create(foreign, members("foreign", 1, schedulerName="default-scheduler"), members("train", 3))
    await scheduler.start()
    waiting = await until_condition(cluster, version, scheduled, "False")
    assert (waiting["reason"], waiting["message"].partition(":")[0]) == ("Unschedulable", "ExceedsCluster")
    assert (await cluster.until_event("train", "ExceedsCluster"))["regarding"]["apiVersion"].endswith(version)

    endpoint = replace(cluster.plane.endpoint, url=scheduler.proxy.endpoint.url)
    kubeconfig, saved = endpoint.write_kubeconfig(tmp_path / "kubeconfig"), tmp_path / "snapshot.json"
    saved.write_text((await command(kubeconfig, "snapshot")).stdout)
    assert f'"scheduling.k8s.io/{version}"' in saved.read_text()
    answer = await command(
        kubeconfig, "explain", "train", "-n", cluster.namespace, "--snapshot", str(saved), "-o", "json"
    )
    assert json.loads(answer.stdout)["gang"]["reason"] == "ExceedsCluster"

    await cluster.create(
        node(
            "c",
            6,
            labels={"rack": "c"},
        )
    )
    assert set((await cluster.until_bound("train", 3)).values()) == {"c"}
    await until_condition(cluster, version, scheduled, "True")

    await cluster.create(pod("urgent", 4, priorityClassName="urgent"))
    assert (await until_condition(cluster, version, "DisruptionTarget", "True"))["reason"] == "PreemptionByScheduler"
    await cluster.until_gone("train")
    await cluster.until_bound("urgent", 1)
    await cluster.create(members("train", 2, 2))
    await cluster.until_waiting("train", "InsufficientCapacity")
    await until_condition(cluster, version, scheduled, after_eviction)

    await cluster.delete("Pod", "urgent", force=True)
    await until_condition(cluster, version, "DisruptionTarget", "False")
    status = (await cluster.get(kind, "train"))["status"]
    assert (status["conditions"][0], status["resourceClaimStatuses"]) == (THEIRS, [])
    assert scheduler.writes("/podgroups/foreign") == []


async def test_the_api_is_found_once_it_is_turned_on_and_a_late_write_undoes_nobodys(cluster, scheduler):
    version = "v1beta1"
    await scheduler.start()
    await cluster.create(
        foreign_crd(stored_as(version)), node("a"), pod_group(version, "train", 2, schedulingPolicy={"basic": {}})
    )
    with scheduler.proxy.hold("^PATCH .*/podgroups/") as held:
        await cluster.create(members("train", 2))
        await cluster.until_bound("train", 2)
        await eventually(lambda: held.hits > 0)
        await cluster.patch(stored_as(version).kind, "train/status", {"status": {"conditions": [THEIRS]}})

    await until_condition(cluster, version, "PodGroupInitiallyScheduled", "True")
    assert condition(await cluster.get(stored_as(version).kind, "train"), "Theirs") == THEIRS
    await cluster.until_event("train-0", "Scheduled")
