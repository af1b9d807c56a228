"""Binding is not atomic: what happens when it stops half-way."""

import asyncio

from tests.cluster.builders import gang, members, node, nodes, pod, pod_group, priority_class, squatter
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


async def test_a_refused_bind_is_rolled_back_at_the_timeout(cluster, scheduler):
    with scheduler.proxy.refuse("POST .*/train-2/binding", 403):
        await cluster.create(node("a", 3), gang("train", 3, timeout=2))
        await cluster.until_bound("train", 2)
        await cluster.create(pod("next", 3))
        await cluster.until_bound("next", 1)
        assert set(scheduler.evictions()) == {"train-0", "train-1"}
        await cluster.until_event("train", "BindFailed")
        await cluster.until_status("train", phase="Pending")

        # The next try is a dry run, so members are not bound and evicted over and over.
        await cluster.finish("next")
        await cluster.create(members("train", 2, first=3))
        await eventually(lambda: any("dryRun" in each.query for each in scheduler.proxy.seen("train-[34]/binding")))
        await cluster.until_waiting("train", "BindFailed")
        assert not {"train-3", "train-4"} & set(scheduler.binds())
    await cluster.until_bound("train", 3, seconds=60)


async def test_a_bind_that_fails_once_is_tried_again(cluster, scheduler):
    failure = scheduler.proxy.refuse(BIND, 500, after=1, times=1)
    await cluster.create(node("a"), gang("train", 3))
    await cluster.until_bound("train", 3)
    assert failure.hits == 1
    assert scheduler.evictions() == []


async def test_a_bind_whose_reply_is_lost_stays_charged(cluster, scheduler):
    lost = scheduler.proxy.lose_reply(BIND, times=2)
    await cluster.create(gang("train", 2, timeout=1))
    await cluster.until_waiting("train", "ExceedsCluster")
    await cluster.create(pod("rival", 1))
    await cluster.until_waiting("rival", "ExceedsCluster")

    # Past the timeout, neither a reply nor the watch tells the scheduler that the binds took effect.
    with scheduler.proxy.hold("WATCH /api/v1/pods"):
        await cluster.create(node("a", 2))
        await cluster.until_bound("train", 2)
        await asyncio.sleep(2)
    await cluster.until_status("train", phase="Running", running=2)
    assert lost.hits == 2
    assert scheduler.evictions() == []
    assert "rival" not in scheduler.binds()


async def test_case_30_throttling_does_not_count_against_the_timeout(cluster, scheduler):
    with scheduler.proxy.refuse(BIND, 429, after=20):
        await cluster.create(nodes(5, 8), gang("big", 40, timeout=2))
        await cluster.until_bound("big", 20)
        await asyncio.sleep(5)
    await cluster.until_bound("big", 40)
    assert scheduler.evictions() == []


async def test_a_throttled_bind_is_not_sent_to_a_node_that_has_filled_meanwhile(cluster, scheduler):
    with scheduler.proxy.refuse(BIND, 429) as throttle:
        await cluster.create(node("a", 2), gang("train", 2))
        await eventually(lambda: throttle.hits > 0)
        await cluster.create(squatter("quicker", "a", 2), node("b", 2))
        # Each bind is tried twice more, with a pause in which the watches catch up.
        before = throttle.hits
        await eventually(lambda: throttle.hits >= before + 4)
    assert set((await cluster.until_bound("train", 2)).values()) == {"b"}


async def test_after_a_crash_an_unfinished_gang_goes_before_all_others(cluster, scheduler):
    with scheduler.proxy.hold(BIND, after=3):
        await cluster.create(priority_class("high", 100, preemptionPolicy="Never"), nodes(2, 3), gang("train", 6))
        await cluster.until_bound("train", 3)
        await scheduler.crash()
    await cluster.create(gang("urgent", 3, priorityClassName="high"))
    assert len(await cluster.placement("train")) == 3

    await scheduler.start()
    await cluster.until_bound("train", 6)
    await cluster.until_waiting("urgent", CAPACITY_REASONS)
    assert scheduler.evictions() == []


async def test_after_a_crash_a_gang_that_cannot_finish_is_rolled_back(cluster, scheduler):
    with scheduler.proxy.hold(BIND, after=2):
        await cluster.create(node("a", 4), gang("train", 4, timeout=2))
        bound = await cluster.until_bound("train", 2)
        await scheduler.crash()
    await cluster.create(squatter("quicker", "a", 2))

    await scheduler.start()
    await cluster.until_bound("train", 0)
    assert set(scheduler.evictions()) == set(bound)


async def test_the_timeout_stands_still_while_the_server_is_away(cluster, scheduler):
    with scheduler.proxy.hold(BIND, after=2):
        await cluster.create(node("a", 4), gang("train", 4, timeout=8))
        await cluster.until_bound("train", 2)
        await scheduler.crash()
    await cluster.create(squatter("quicker", "a", 2))
    await scheduler.start()
    await cluster.until_waiting("train", CAPACITY_REASONS, bound=2)

    with scheduler.proxy.refuse("^(WATCH|GET) /api/v1/nodes$", 500):
        await asyncio.sleep(9)
        await cluster.create(node("b", 2))
    await cluster.until_bound("train", 4)
    assert scheduler.evictions() == []


async def test_a_gang_adopted_from_another_scheduler_is_not_rolled_back(cluster, stopped_scheduler):
    await cluster.create(node("a", 2), pod_group("train", 3, timeout=1), members("train", 2, nodeName="a"))
    await cluster.create(pod("train-2", group="train"))
    await stopped_scheduler.start()
    await cluster.until_waiting("train", CAPACITY_REASONS, bound=2)
    await stopped_scheduler.settle(2)
    assert stopped_scheduler.evictions() == []
