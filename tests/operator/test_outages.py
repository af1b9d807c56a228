"""The scheduler stops and starts, and so do its watches and the API server."""

import asyncio
import signal
from dataclasses import replace

import pytest

from tests.cluster.builders import gang, node, nodes, squatter
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


@pytest.mark.parametrize("late", ["nodes", "pods", "podgroups", "deployments"])
async def test_case_09_nothing_is_written_before_every_list_has_loaded(cluster, scheduler, late):
    await cluster.create(nodes(2, 4), gang("runs", 2, 3))
    await cluster.until_status("runs", running=2)
    await scheduler.crash()
    await cluster.create(gang("large", 2, 2), gang("small", 2, 1))
    before = scheduler.writes()

    with scheduler.proxy.hold(f"^GET .*/{late}$") as held:
        scheduler.launch()
        await eventually(lambda: held.hits > 0)
        await asyncio.sleep(2)
        assert scheduler.writes() == before
    await cluster.until_bound("small", 2)
    await cluster.until_waiting("large", "InsufficientCapacity")


async def throttled(proxy, deletions):
    with proxy.refuse("^WATCH", 429):
        await deletions
        await asyncio.sleep(3)


async def silent(proxy, deletions):
    with proxy.silence("^WATCH"):
        await deletions


async def expired(proxy, deletions):
    await silent(proxy, deletions)
    proxy.expire("^WATCH")


@pytest.mark.parametrize("gap", [throttled, silent, expired])
async def test_case_27_deletions_in_a_gap_are_noticed(cluster, scheduler, gap):
    await cluster.create(node("a", 4), squatter("full", "a"), gang("next", 2, 2), gang("orphan", 1, min_member=2))
    await cluster.until_waiting("next", "InsufficientCapacity")
    await cluster.until_waiting("orphan", "WaitingForMembers")
    await scheduler.settle(0.5)

    async def deletions():
        await cluster.delete("Pod", "full", force=True)
        await cluster.delete("PodGroup", "orphan")

    await gap(scheduler.proxy, deletions())
    await cluster.until_bound("next", 2)
    await cluster.until_waiting("orphan", "PodGroupNotFound")


async def test_nothing_is_bound_while_the_pods_watch_is_stale(cluster, scheduler):
    await cluster.create(gang("train", 2, 2))
    await cluster.until_waiting("train", "ExceedsCluster")
    with scheduler.proxy.refuse("^(WATCH|GET) /api/v1/pods$", 500) as refusal:
        await eventually(lambda: refusal.hits > 0)
        await cluster.create(node("a", 4, unschedulable=True), squatter("unseen", "a"))
        await cluster.patch("Node", "a", {"spec": {"unschedulable": False}})
        await asyncio.sleep(2)
    await cluster.until_waiting("train", "InsufficientCapacity")
    assert scheduler.binds() == []


async def test_it_outlives_a_restart_of_the_api_server(cluster, stopped_scheduler):
    plane = cluster.plane
    await stopped_scheduler.start(endpoint=replace(stopped_scheduler.proxy.endpoint, url=plane.endpoint.url))
    await cluster.create(node("a", 4), gang("runs", 2, 2, timeout=1))
    await cluster.until_status("runs", running=2)
    await cluster.create(gang("waits", 2, 2))
    queued = await cluster.until_status("waits", reason="InsufficientCapacity")

    plane.stop("kube-controller-manager")  # Its back-off would slow the tests that follow.
    await plane.restart_api_server()
    plane.start_controllers()
    await cluster.create(node("b", 5), gang("new", 1))
    await cluster.until_bound("waits", 2, seconds=60)
    await cluster.until_bound("new", 1)
    await cluster.until_status("waits", running=2, queuedSince=queued["queuedSince"])
    assert len(await cluster.placement("runs")) == 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
async def test_a_signal_stops_it_cleanly(cluster, scheduler, how):
    await cluster.create(node("a"), gang("train", 2))
    await cluster.until_bound("train", 2)
    assert await scheduler.stop(how) == 0
    assert len(await cluster.placement("train")) == 2


async def test_sigterm_in_mid_bind_leaves_what_the_next_run_finishes(cluster, scheduler):
    with scheduler.proxy.hold(BIND, after=2):
        await cluster.create(node("a"), gang("train", 4))
        await cluster.until_bound("train", 2)
        assert await scheduler.stop() == 0
    await scheduler.start()
    await cluster.until_bound("train", 4)
    assert scheduler.evictions() == []


async def test_sigterm_stops_it_before_it_is_ready(stopped_scheduler):
    with stopped_scheduler.proxy.hold("^GET /api/v1/pods$") as held:
        stopped_scheduler.launch()
        await eventually(lambda: held.hits > 0)
        assert await stopped_scheduler.stop() == 0


async def test_age_and_deleted_successes_survive_a_crash(cluster, scheduler):
    await cluster.create(node("a", 2), gang("train", 2))
    await cluster.until_bound("train", 2)
    await cluster.finish("train-0")
    await cluster.until_status("train", succeeded=1)
    await cluster.delete("Pod", "train-0")
    await scheduler.settle(0.5)
    before = await cluster.until_status("train", succeeded=1, running=1)

    await scheduler.restart()
    await scheduler.settle()
    await cluster.until_status("train", succeeded=1, queuedSince=before["queuedSince"])
    await cluster.finish("train-1")
    await cluster.until_status("train", phase="Finished", succeeded=2)
