"""Members count for each other's constraints, and the search has a budget."""

import pytest

from gangsched.engine.placement.placer import BUDGET, Placer
from gangsched.model.nodes import CORDON
from gangsched.model.shapes import Spread
from tests.engine.builders import group, node, pod, term
from tests.engine.world import World

APP = {"app": "g"}


@pytest.fixture
def searches(monkeypatch):
    """The work of each search."""
    spent, search = [], Placer._search

    def counted(placer, *arguments):
        before = placer._state.work.done
        try:
            return search(placer, *arguments)
        finally:
            spent.append(placer._state.work.done - before)

    monkeypatch.setattr(Placer, "_search", counted)
    return spent


def mixed(*cores):
    return group("g", len(cores)), *(pod(f"g-{number}", "g", cpu=cpu) for number, cpu in enumerate(cores))


def test_case_10_members_that_repel_each_other_wait_for_a_second_node():
    world = World(node("a"), node("b", taints=[CORDON]))
    world.submit("g", 2, labels=APP, anti_affinity=(term(**APP),)).run(60)
    assert world.binds == []
    assert "anti-affinity" in world.report("g").message
    assert world.change(world.node("b"), taints=()).run().nodes_of("g") == ["a", "b"]
    assert world.is_quiet()


def test_members_that_attract_each_other_pass_over_a_domain_that_only_the_first_would_fit():
    world = World(node("a", 2, labels={"zone": "a"}), *(node(f"b{n}", 2, labels={"zone": "b"}) for n in range(2)))
    world.submit("g", 4, labels=APP, affinity=(term("zone", **APP),))
    assert world.run().nodes_of("g") == ["b0", "b0", "b1", "b1"]


def test_each_of_several_groups_that_attract_their_own_begins_where_it_has_room():
    world = World(*(node(f"{size}-{n}", size) for size in (3, 4) for n in range(20)), group("g", 80))
    world.put(*(pod(f"g-{n}", "g", labels={"job": str(n // 4)}, affinity=(term(job=str(n // 4)),)) for n in range(80)))
    assert world.run().bound("g") == 80
    assert all(world.pod(f"g-{n}").node == world.pod(f"g-{n - n % 4}").node for n in range(80))


def test_tight_domains_that_use_up_the_budget_do_not_hide_a_roomy_one():
    # No node fits both a 6 and a 5, which counting does not show.
    tight = (node(f"n{n}", 10, labels={"rack": str(n // 2)}) for n in range(600))
    _, *members = mixed(6, 6, 5)
    world = World(*tight, node("roomy", 32, labels={"rack": "roomy"}), group("g", 3, required="rack"), *members)
    assert world.run().nodes_of("g") == ["roomy"] * 3


def test_a_large_gang_keeps_its_skew():
    world = World(*(node(f"{zone}{n}", labels={"zone": zone}) for zone in "abc" for n in range(10)))
    world.submit("g", 200, labels=APP, spread=(Spread(term("zone", **APP)),)).run()
    assert sorted(sum(name[0] == zone for name in world.nodes_of("g")) for zone in "abc") == [66, 67, 67]


def test_a_packing_that_no_greedy_order_finds():
    assert World(node("a", 17), node("b", 17), *mixed(8, 7, 6, 5, 4, 4)).run().bound("g") == 6


@pytest.mark.parametrize("nodes", [20, 40])
def test_a_gang_beyond_the_budget_says_so_and_delays_no_other(nodes, searches):
    # No node fits both a 6 and a 5, which counting does not show, and no two nodes are alike.
    world = World(*(node(f"n{n}", 10 + n / 100) for n in range(nodes)), *mixed(*[6] * nodes, *[5] * (nodes // 2)))
    world.run().put(pod("other")).run()
    assert (world.bound("g"), world.reason("g"), world.bound("other")) == (0, "NoPlacementFound", 1)
    assert world.pod("g-0").unscheduled.reason == "Unschedulable"
    assert max(searches) < 0.6 * BUDGET

    # The search is not repeated for each change while the cluster keeps changing.
    searches.clear()
    for number in range(10):
        world.put(pod(f"brief-{number}")).run().finish(f"brief-{number}").run()
    assert sum(searches) < 0.1 * BUDGET

    assert world.put(*(node(f"new-{n}", 10) for n in range(nodes))).run(10).bound("g") == nodes * 3 // 2


def test_counting_spares_the_searches_of_a_gang_whose_members_all_differ(searches):
    world = World(*(node(f"n{n}", 8) for n in range(60)), *(pod(f"low-{n}", cpu=6, node=f"n{n}") for n in range(60)))
    world.run().put(group("g", 61), pod("launcher", "g", cpu=0, priority=1))
    world.put(*(pod(f"g-{n}", "g", cpu=3 + n / 1000, priority=1) for n in range(60))).run(1)
    assert (world.bound("g"), len(world.evicted)) == (61, 30)
    assert len(searches) < 10


def test_a_gang_of_many_shapes_names_the_taint_that_keeps_it_out():
    world = World(node("a", 1000, taints=[CORDON]), *mixed(*range(1, 21)))
    assert world.run().reason("g") == "ExceedsCluster"
    assert "cordoned" in world.report("g").message


def test_no_search_on_an_empty_cluster_where_it_could_prove_nothing(searches):
    world = World(*(node(f"n{n}", 8) for n in range(60)))
    world.put(*(pod(f"other-{n}", cpu=8, node=f"n{n}", scheduler="other", finite=False) for n in range(60)))
    assert world.put(*mixed(*[2, 3] * 30)).run().reason("g") == "InsufficientCapacity"
    assert searches == []


def test_a_gang_beyond_the_budget_is_not_searched_for_again_while_nothing_changes(searches):
    world = World(*(node(f"n{n}", 10 + n / 100) for n in range(20)), *mixed(*[6] * 20, *[5] * 10)).run(10)
    searches.clear()
    assert world.is_quiet(60)
    assert (world.reason("g"), searches) == ("NoPlacementFound", [])
    assert world.put(*(node(f"new-{n}", 10) for n in range(20))).run().bound("g") == 30


def test_with_its_budget_spent_a_gang_still_reserves_the_nodes_that_are_free_first(monkeypatch):
    monkeypatch.setattr("gangsched.engine.placement.placer.BUDGET", 0)
    world = World(*(node(f"n{n}") for n in range(20)), reserve_after=0)
    for number in range(20):
        world.submit(f"running-{number}", 1, cpu=8, node=f"n{number}", group={"runtime": 1000 * (20 - number)})
    # Counting alone would put two members on each node.
    world.run().submit("g", 4, cpu=4, labels=APP, anti_affinity=(term(**APP),)).run()
    assert set(world.reservation("g").amounts) <= {f"n{number}" for number in range(15, 20)}
    assert world.reservation("g").start < world.now + 5500
