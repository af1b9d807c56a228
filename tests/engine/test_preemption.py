"""Priority within a queue: a full plan first, and no needless victim."""

from tests.engine.builders import node, on_nodes, pod
from tests.engine.world import World


def test_case_14_a_victim_gang_goes_whole():
    world = World(node("n", 5)).submit("low", 3, priority=1).run().submit("high", 3, priority=100).run()
    assert (sorted(world.evicted), world.bound("high")) == (["low-0", "low-1", "low-2"], 3)
    assert "default/high" in world.condition("low", "Preempted").message


def test_case_15_nobody_goes_until_that_helps_and_then_the_room_is_kept():
    world = World(*(node(f"n{n}", 1, labels={"pool": "ab"[n % 2]}) for n in range(4)))
    world.put(*(pod(f"low{n}", grace=120) for n in range(4))).run()
    world.submit("high", 3, priority=100, nodes=on_nodes(pool="a")).run(600)
    assert (world.evicted, world.reason("high")) == ([], "ExceedsCluster")
    world.change(world.group("high"), settings=type(world.group("high").settings)(2)).run()
    world.remove(world.evicted[0]).put(pod("sneak")).run(119)
    assert (len(world.evicted), world.reason("high"), world.bound("sneak")) == (2, "Preempting", 0)
    assert (world.run(2).nodes_of("high"), len(world.evicted)) == (["n0", "n2"], 2)


def test_case_17_a_free_node_is_kept_while_the_victim_leaves():
    world = World(node("a", 1), node("b", 1), pod("low", priority=1, grace=30)).run()
    world.submit("high", 2, priority=100).run().put(pod("sneak", priority=1)).run(29)
    assert (world.evicted, world.reason("sneak")) == (["low"], "BehindReservation")
    assert world.run(2).bound("high") == 2
