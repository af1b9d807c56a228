"""A scavenger gets only what no other gang wants."""

import random

import pytest

from gangsched.model.flavors import FLAVOR_LABEL
from tests.engine.builders import node, pod, queue
from tests.engine.world import START, World


def cluster(count, *queues, **fields):
    nodes = (node(f"n{n}", 1) for n in range(count))
    return World(*nodes, queue("spare", scavenger=True, **fields), queue("team"), *queues, reserve_after=0)


def test_any_gang_evicts_a_scavenger_whatever_their_priorities():
    world = cluster(2).submit("crumbs", 2, queue="spare", priority=1000).run(5)
    world.submit("work", 1, queue="team").run(60)
    assert (world.bound("work"), world.bound("crumbs")) == (1, 0)
    assert "a scavenger yields" in world.condition("crumbs", "Preempted").message
    assert world.run(700).is_quiet()


def test_a_scavenger_goes_before_a_lower_priority_of_the_preemptors_own_queue():
    world = cluster(2).submit("crumbs", 1, queue="spare", priority=5).submit("low", 1, queue="team").run(5)
    world.submit("high", 1, queue="team", priority=1).run(60)
    assert [world.bound(each) for each in ("high", "low", "crumbs")] == [1, 1, 0]


def test_a_scavenger_never_reserves_and_starts_last():
    world = cluster(2).submit("first", 1, queue="team").run(5).submit("crumbs", 2, queue="spare").run(9000)
    assert not world.reservation("crumbs")
    assert "as a scavenger" in world.report("crumbs").message
    world.submit("work", 2, queue="team").run(5).finish("first").run(60)
    assert (world.bound("work"), world.evicted) == (2, [])
    assert world.finish("work").run(5).bound("crumbs") == 2


def test_a_guarantee_neither_covers_a_scavenger_nor_lets_it_reclaim():
    world = cluster(1, queue("lab", guaranteed={"cpu": 1}), parent="lab").submit("crumbs", 1, queue="spare").run(5)
    world.submit("borrower", 1, queue="team").run(60).submit("more", 1, queue="spare").run(60)
    assert (world.bound("borrower"), len(world.evicted)) == (1, 1)
    assert world.run(700).is_quiet()


def test_a_gang_reserves_nodes_on_which_a_scavenger_never_ends():
    world = cluster(2).submit("crumbs", 1, queue="spare", finite=False).submit("first", 1, runtime=600).run(5)
    world.submit("big", 2, queue="team").run(5)
    assert (world.reservation("big").start, world.evicted) == (pytest.approx(START + 600, abs=1), [])
    assert world.run(500).finish("first").run(60).bound("big") == 2


def test_a_scavenger_has_its_queues_least_run_time():
    world = (
        cluster(1, times=(("min_runtime", 300),)).submit("crumbs", 1, queue="spare").run(5).submit("work", 1).run(280)
    )
    assert (len(world.evicted), world.run(80).bound("work")) == (0, 1)


def test_a_budget_keeps_a_scavenger_only_for_its_queues_grace_period():
    world = cluster(1, times=(("max_grace", 100),))
    world.submit("crumbs", 1, queue="spare", labels={"app": "x"}).run(5).protect("keep", 1, app="x").submit(
        "work", 1
    ).run(90)
    assert (len(world.evicted), world.run(120).bound("work")) == (0, 1)


def test_a_budget_does_not_keep_a_gang_that_entered_as_interruptible():
    world = cluster(2).put(pod("first")).run(5).submit("big", 2).run(5)
    world.submit("guest", 1, interruptible=True, finite=False, labels={"app": "x"}).run(5)
    assert world.protect("keep", 1, app="x").bound("guest") == 1
    assert world.finish("first").run(60).bound("big") == 2


def test_a_queue_that_becomes_a_scavenger_gives_up_its_room():
    world = cluster(2).submit("runs", 1, queue="team").run(5).submit("waits", 2, queue="team").run(5)
    assert world.reservation("waits")
    world.submit("other", 2).run(5).put(queue("team", scavenger=True)).run(60)
    assert (world.bound("other"), world.reservation("waits")) == (2, None)


@pytest.mark.parametrize("seed", range(6))
def test_no_scavenger_runs_where_another_gang_could_start_and_none_evicts_one(seed):
    dice, sizes = random.Random(seed), {}
    world = cluster(5, queue("lab", guaranteed={"cpu": 2}), parent=dice.choice(["lab", None]))
    for number in range(25):
        if (running := [each for each in sizes if world.bound(each)]) and dice.random() < 0.35:
            world.finish(name := dice.choice(running))
            del sizes[name]
        else:
            home = dice.choice(["spare", "spare", "team", "lab"])
            sizes[name := f"{home}{number}"] = dice.randint(1, 3)
            world.submit(name, sizes[name], queue=home, priority=dice.randint(0, 1))
        world.run(100)
        ours = {name: size for name, size in sizes.items() if not name.startswith("spare")}
        left = 5 - sum(world.bound(name) for name in ours)
        assert not any(world.reservation(name) for name in sizes.keys() - ours.keys())
        assert all(size > left for name, size in ours.items() if world.reservation(name))
        for name in ours:
            assert "spare" not in getattr(world.condition(name, "Preempted"), "message", "")
    assert world.run(4000).is_quiet()


def test_a_promised_start_allows_for_the_scavengers_grace_period():
    world = cluster(2).submit("first", 1, queue="team", runtime=100).submit("crumbs", 1, queue="spare", grace=60).run()
    promised = world.submit("work", 2, queue="team").run(5).report("work").estimated_start
    world.run(START + 100 - world.now).finish("first")
    assert (world.run(promised - world.now - 1).bound("work"), world.run(2).bound("work")) == (0, 2)


def test_a_gang_that_spans_flavors_neither_counts_on_evicting_scavengers_nor_lets_more_in():
    nodes = (node(name, gpu=1, labels={FLAVOR_LABEL: name}) for name in ("a100", "h100"))
    world = World(*nodes, queue("spare", scavenger=True), reserve_after=0)
    world.put(pod("crumb", gpu=1, queue="spare", runtime=100)).run().submit("wide", 2, gpu=1).run(5)
    assert world.report("wide").estimated_start == START + 100
    assert world.put(pod("more", gpu=1, queue="spare")).run(95).bound("more") == 0
    assert world.finish("crumb").run().bound("wide") == 2


def test_a_stalled_scavenger_whose_budget_is_overridden_is_evicted_as_a_scavenger():
    world = cluster(2, times=(("max_grace", 10),)).submit_job("crumbs", 2, queue="spare", labels={"app": "a"}).run()
    world.remove("crumbs-1").protect("keep", 1, app="a").run(600)
    assert world.state.stalled
    world.manual = True
    world.submit("work", 2, queue="team").run(15)
    assert [each.reason for each in world.pending] == ["scavenger"]
