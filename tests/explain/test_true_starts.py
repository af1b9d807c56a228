"""Start times and positions are true, or absent."""

import pytest

from tests.engine.builders import node, pod, queue
from tests.engine.world import START, World
from tests.explain.worlds import explain, explainer_of

HOUR = 3600


def test_a_gang_at_its_users_limit_is_told_how_far_to_raise_it():
    world = World(node("n"), queue("default", limit_per_user=(("cpu", 2000),)))
    world.submit("first", 2, user="ann").run(1).submit("second", 1, user="ann").run(1)
    changes = [change for each in explain(world, "second").suggestions for change in each.changes]
    assert [(each.kind, each.limits) for each in changes] == [("RaiseLimitPerUser", {"default": {"cpu": "3"}})]


def lending(reclaim_after=0):
    """Field case 79: a starts a small job every half hour within its guarantee, and b's gang needs every GPU."""
    lender = queue("a", guaranteed={"gpu": 8}, times=(("reclaim_after", reclaim_after),))
    world = World(*(node(f"n{n}", gpu=8) for n in range(4)), lender, queue("b"))
    return world.put(pod("a0", gpu=1, runtime=HOUR, queue="a")).run().submit("big", 4, gpu=8, queue="b")


def half_an_hour(world, number):
    world.run(START + number * HOUR / 2 - world.now)
    for name, _ in world.binds:
        if name.startswith("a") and world.pod(name).bound_at + HOUR <= world.now:
            world.finish(name)
    world.run().put(pod(f"a{number}", gpu=1, runtime=HOUR, queue="a")).run(5)


def test_a_borrower_is_promised_no_start_that_a_guarantee_may_push_back():
    world = lending()
    for _ in range(400):
        assert world.run(1).report("big").estimated_start is None
    for number in range(1, 6):
        half_an_hour(world, number)
        report = world.report("big")
        assert report.estimated_start is None
        assert "no start time is promised" in report.message and "queue a " in report.message
        assert not any("expected to start" in each.message for each in report.conditions)
    answer = explain(world, "big")
    assert answer.gang.expected_start is None
    assert any("queue a " in note and "reclaimAfterSeconds" in note for note in answer.notes)


def test_a_borrower_is_promised_a_start_that_comes_before_its_lender_may_reclaim():
    assert lending(3 * HOUR).run(400).report("big").estimated_start == START + HOUR
    assert lending(HOUR // 2).run(400).report("big").estimated_start is None


def test_with_three_hours_before_a_reclaim_the_borrower_starts_within_two():
    world = lending(3 * HOUR)
    for number in range(1, 4):
        half_an_hour(world, number)
    assert world.bound("big") == 4


@pytest.mark.parametrize(
    ("queues", "lender"),
    [
        ([queue("b", guaranteed=8), queue("a", guaranteed=8)], None),
        ([queue("b", guaranteed=1)], None),
        ([queue("b"), queue("top"), queue("a", "top", guaranteed=1)], "a"),
        ([queue("b"), queue("a", "b", guaranteed=1)], "a"),
        ([queue("top", guaranteed=8), queue("b", "top"), queue("a", guaranteed=1)], None),
        ([queue("top", guaranteed=8), queue("b", "top"), queue("a", "top", guaranteed=1)], "a"),
        ([queue("b"), queue("a", "missing", guaranteed=1)], None),
    ],
)
def test_only_a_guarantee_that_outranks_the_gang_takes_its_start_time(queues, lender):
    world = World(node("n"), *queues, reserve_after=0, preemption="disabled")
    world.put(pod("first", runtime=HOUR)).run().submit("big", 1, cpu=8, queue="b").run(5)
    assert world.report("big").estimated_start == (None if lender else START + HOUR)
    assert (f"queue {lender} " in world.report("big").message) == bool(lender)


@pytest.mark.parametrize("first_declares", [True, False])
def test_position_is_the_order_of_starts(first_declares):
    """Field case 80."""
    world = World(node("n"), queue("q", limit=1))
    world.put(pod("first", runtime=HOUR if first_declares else None, queue="q")).run()
    for number, runtime in enumerate([HOUR] * 5 + [600]):
        world.submit(f"job{number}", 1, runtime=runtime, queue="q").run(2)
    gangs = explainer_of(world.run(HOUR - 100)).status().gangs
    assert [gang.position for gang in gangs] == [1, 2, 3, 4, 5, 6]
    for _ in gangs:
        last = world.pod(world.binds[-1][0])
        world.run(last.bound_at + (last.traits.settings.runtime or HOUR) - world.now)
        world.change(last.name, phase="Succeeded").run()
    assert [f"{gang.name}-0" for gang in gangs] == [name for name, _ in world.binds[1:]]


def test_start_times_and_positions_know_that_the_shortest_backfills_first():
    world = World(node("a", 1), node("b", 1), reserve_after=0)
    world.put(pod("long", runtime=1000), pod("brief", runtime=100)).run().submit("big", 2, runtime=500).run(2)
    world.submit("older", 1, runtime=800).run(2).submit("shorter", 1, runtime=300).run(5)
    expected = {"shorter": START + 100, "big": START + 1000, "older": START + 1500}
    assert {name: world.report(name).estimated_start for name in expected} == expected
    assert [gang.name for gang in explainer_of(world).status().gangs] == list(expected)
    assert world.run(START + 100 - world.now).finish("brief").run().bound("shorter")
