"""Two replicas, one Lease."""

import asyncio
import signal

import pytest

from tests.cluster.builders import gang, nodes
from tests.cluster.probes import metric, probe
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually

TAKEOVER = 60


@pytest.fixture
async def pair(cluster, new_scheduler):
    """A leader and its standby. The Lease has a name of its own, so that no test waits out another's."""
    flags = ["--leader-elect=true", f"--scheduler-name={cluster.namespace}", "--scheduler-name=gangsched"]
    leader, standby = await new_scheduler(), await new_scheduler()
    await leader.start(*flags)
    await eventually(lambda: bool(leader.logged("leading")))
    await standby.start(*flags)
    await eventually(lambda: bool(standby.logged("standing by")))
    return leader, standby


async def test_the_standby_writes_nothing_and_takes_over_a_released_lease(cluster, pair):
    leader, standby = pair
    await cluster.create(nodes(2, 4), gang("first", 2, 4), gang("second", 2, 4))
    await cluster.until_bound("first", 2)
    assert standby.writes() == []
    assert [await probe(each, "/readyz") for each in pair] == [200, 200]
    assert [await metric(each, "gangsched_leader") for each in pair] == [1, 0]

    assert await leader.stop() == 0
    released = [each for each in leader.proxy.seen("/leases/") if each.is_write][-1]
    assert released.line.startswith("PUT")
    await cluster.finish("first-0", "first-1")
    await cluster.until_bound("second", 2, seconds=12)  # Less than it would take to wait the Lease out.
    assert sorted(standby.binds()) == ["second-0", "second-1"]


async def test_case_28_the_standby_of_a_killed_leader_acts_on_current_objects(cluster, pair):
    leader, standby = pair
    await cluster.create(nodes(4, 4))
    with leader.proxy.hold(BIND, after=2):
        await cluster.create(gang("half", 4, 2, timeout=2))
        await cluster.until_bound("half", 2)
        await leader.crash()
    await cluster.create(gang("withdrawn", 1, 4), gang("late", 2, 4))
    await cluster.delete("Pod", "withdrawn-0", force=True)

    await cluster.until_bound("late", 2, seconds=TAKEOVER)
    await cluster.until_bound("half", 4)
    assert (len(standby.binds()), standby.evictions()) == (4, [])


async def test_case_28_a_frozen_leader_begins_no_write_when_it_wakes(cluster, pair):
    leader, standby = pair
    await cluster.create(nodes(4, 4))
    # Throttled binds leave the leader with retries to make the moment that it wakes.
    with leader.proxy.refuse(BIND, 429, after=2) as throttling:
        await cluster.create(gang("half", 4, 4))
        await eventually(lambda: throttling.hits > 0)
        leader.process.popen.send_signal(signal.SIGSTOP)
        await asyncio.sleep(0.5)
    try:
        await cluster.until_bound("half", 4, seconds=TAKEOVER)
        before = leader.writes()
    finally:
        leader.process.popen.send_signal(signal.SIGCONT)
    await eventually(lambda: bool(leader.logged("standing by")))
    assert (leader.writes(), await metric(leader, "gangsched_leader")) == (before, 0)

    await standby.stop()
    await cluster.create(gang("next", 1, 4))
    await cluster.finish("half-0")
    await cluster.until_bound("next", 1)
    assert leader.binds()[-1] == "next-0"


async def test_a_leader_that_cannot_renew_stops_writing_and_then_goes_on(cluster, stopped_scheduler):
    scheduler = stopped_scheduler
    await scheduler.start("--leader-elect=true", f"--scheduler-name={cluster.namespace}", "--scheduler-name=gangsched")
    await eventually(lambda: bool(scheduler.logged("leading")))
    with scheduler.proxy.refuse("/leases/", 500):

        async def has_stopped():
            assert await metric(scheduler, "gangsched_leader") == 0

        await eventually(has_stopped, TAKEOVER)
        await cluster.create(nodes(1, 4), gang("train", 1, 1))
        await asyncio.sleep(1)
        assert scheduler.writes() == []
    await cluster.until_bound("train", 1)
    assert len(scheduler.logged("leading")) == 1
