"""Holds on gangs and queues, and drains."""

from math import inf

import pytest
from msgspec.structs import replace

from gangsched.model.queues import StopPolicy
from tests.engine.builders import group, node, pod, queue
from tests.engine.workloads.operators import Operated, jobs
from tests.engine.world import World

HOLD, DRAIN, OPEN = StopPolicy.HOLD, StopPolicy.HOLD_AND_DRAIN, StopPolicy.NONE


def hold(world, name, value=True):
    return world.change(world.group(name), settings=replace(world.group(name).settings, hold=value)).run()


def stop(world, name, policy, seconds=0.01):
    return world.change(queue(name), stop_policy=policy).run(seconds)


def test_a_held_gang_gives_up_its_reservation_and_keeps_its_place():
    world = World(node("n", 4)).submit("runs", 1, cpu=2).run().submit("old", 1, cpu=4).run(400)
    since = world.report("old").queued_since
    assert world.reservation("old")
    hold(world, "old").submit("passes", 1, cpu=2).run().submit("young", 1, cpu=4).run()
    assert (world.reservation("old"), world.bound("passes"), world.pod("old-0").unscheduled.reason) == (None, 1, "Held")
    world.restart()
    assert (world.run().reason("old"), world.report("old").queued_since) == ("Held", since)
    hold(world, "old", None).finish("runs").finish("passes").run()
    assert (world.bound("old"), world.bound("young")) == (1, 0)


def test_a_gang_that_is_created_held_has_an_age_once_it_is_complete():
    world = World(node("n"), group("g", 2), pod("g-0", "g", hold=True)).run(10)
    assert (world.reason("g"), world.report("g").queued_since) == ("Held", None)
    assert world.put(pod("g-1", "g")).run().report("g").queued_since == pytest.approx(world.now, abs=1)
    assert world.is_quiet()
    assert world.binds == []


def test_a_held_gang_is_owed_nothing_and_evicts_nobody():
    world = World(node("n", 4), queue("a", guaranteed=4)).submit("borrower", 1, cpu=4).run()
    assert world.submit("owner", 1, cpu=4, group={"queue": "a", "hold": True}).run(900).evicted == []
    assert hold(world, "owner", None).run(1).bound("owner") == 1


def test_a_hold_lets_members_run_on_but_keeps_no_room_for_a_lost_one():
    world = hold(World(node("n", 2)).submit_job("g", 2).run(), "g")
    world.remove("g-0").put(pod("g-2", "g"), pod("other")).run()
    assert (world.bound("g"), world.reason("g"), world.bound("other"), world.evicted) == (1, "Held", 1, [])


def test_a_start_that_has_begun_is_finished():
    world = World(node("n"), queue("a"))
    world.refuse = {"g-1"}
    assert stop(world.submit("g", 2, group={"queue": "a"}).run(), "a", HOLD).bound("g") == 1
    world.refuse = set()
    assert world.run(30).bound("g") == 2


def test_a_stop_policy_covers_the_queues_below():
    world = World(node("n"), queue("top"), queue("a", "top"), queue("b")).submit("runs", 1, group={"queue": "a"}).run()
    stop(world, "top", HOLD).submit("a", 1, group={"queue": "a"}).submit("b", 1, group={"queue": "b"}).run(5)
    assert [world.bound(each) for each in ("runs", "a", "b")] == [1, 0, 1]
    assert "queue top, above its queue a, has the stopPolicy Hold" in world.report("a").message
    assert (world.queues["a"].reason, world.queues["a"].usable) == ("Held", False)
    assert stop(world, "top", OPEN).bound("a") == 1


def test_a_drain_suspends_workloads_which_come_back_with_their_age():
    world = Operated(2, queue("default")).job_set("a", jobs("w", 2, grace=20)).run(50)
    since = world.report("JobSet/a").queued_since
    stop(world, "default", DRAIN, 21)
    assert (world.bound("a"), len(world.pods("a")), world.reason("JobSet/a"), world.failed) == (0, 2, "Held", set())
    assert "Drained" in [event.reason for _, event in world.events]
    world.run(9000).restart()
    assert (stop(world, "default", OPEN).bound("a"), world.report("JobSet/a").queued_since) == (2, since)


@pytest.mark.parametrize(("lasts", "evicted"), [(50, []), (inf, ["g-0"])])
def test_a_budget_delays_a_drain_by_the_longest_grace_period(lasts, evicted):
    world = World(node("n"), queue("default", times=(("max_grace", 100),))).submit("g", 1, labels={"app": "g"}).run()
    assert stop(world.protect("g", 1, app="g"), "default", DRAIN, min(lasts, 99)).evicted == []
    assert stop(world, "default", DRAIN if lasts == inf else OPEN, 200).evicted == evicted


def test_a_drain_spares_system_pods():
    world = World(node("n"), queue("default"), pod("dns", namespace="kube-system", system=True), pod("p", system=True))
    assert stop(world.run(), "default", DRAIN, 10).evicted == ["p"]
    assert world.is_quiet()
