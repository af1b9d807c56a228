"""Past and present use, by queue, namespace and user."""

import pytest
from msgspec.structs import replace

from gangsched.engine.state import usage
from tests.engine.builders import GPU, node, pod, queue
from tests.engine.world import World

HOUR = 3600


def average(world, use):
    return use.average(world.now).get(GPU, 0)


def test_use_grows_and_decays_by_the_half_life():
    world = World(node("n", gpu=8), usage_half_life=HOUR).submit("a", 2, gpu=4, group={"user": "ann"}).run(HOUR)
    sums = world.state.usage
    uses = sums.of_queue("default"), sums.of_namespace("default", "default"), sums.of_user("default", "default", "ann")
    assert [(each.present[GPU], average(world, each)) for each in uses] == [(8, pytest.approx(4))] * 3
    world.finish("a").run(2 * HOUR)
    assert [(each.present, average(world, each)) for each in uses] == [({}, pytest.approx(1))] * 3
    assert world.is_quiet()


def test_without_a_half_life_only_present_use_counts():
    world = World(node("n", gpu=8), usage_half_life=0).submit("a", 2, gpu=4).run(1)
    use = world.state.usage.of_user("default", "default", "")
    assert average(world, use) == 8
    assert average(world.finish("a").run(), use) == 0


def test_an_inner_queue_sums_those_that_are_below_it_now():
    world = World(node("n", gpu=8), queue("top"), queue("a", "top"), queue("b"), usage_half_life=HOUR)

    def of_top():
        return average(world, world.state.usage.under(world.state.queues.by_name["top"]))

    assert world.put(pod("a", gpu=2, queue="a"), pod("b", gpu=4, queue="b")).run(HOUR) and of_top() == pytest.approx(1)
    assert world.finish("a").run(HOUR) and of_top() == pytest.approx(0.5)
    assert world.put(queue("b", "top")).run(0) and of_top() == pytest.approx(3.5)


def test_an_edit_moves_no_charge_even_across_a_restart():
    world = World(node("n", gpu=8), usage_half_life=HOUR).submit("a", 2, gpu=4, group={"user": "ann"}).run(HOUR)
    world.change(world.group("a"), settings=replace(world.group("a").settings, user="bob")).run(0).restart()
    sums = world.run(0).state.usage
    assert average(world, sums.of_user("default", "default", "ann")) == pytest.approx(4)
    assert not sums.of_user("default", "default", "bob").present


def test_members_may_disagree_on_their_user():
    world = World(node("n")).put(*(pod(name, "a", min_member=2, user=name) for name in ("bob", "ann"))).run()
    assert [each.binding_record.user for each in world.pods("a")] == ["ann", "ann"]


def test_made_up_users_displace_neither_a_large_user_nor_their_namespaces_past(monkeypatch):
    monkeypatch.setattr(usage, "MOST_IDLE", 5)
    world = World(node("n", gpu=8)).put(pod("large", gpu=8, user="ann")).run(HOUR).remove("large")
    for number in range(40):
        world.put(pod("small", gpu=1, user=f"u{number}")).run(10).remove("small")
    sums = world.run().state.usage
    assert len(sums._of_users) <= 12
    of_ann = average(world, sums.of_user("default", "default", "ann"))
    assert average(world, sums.of_namespace("default", "default")) == pytest.approx(of_ann * (1 + 400 / 8 / HOUR), 1e-3)
