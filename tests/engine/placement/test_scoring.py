"""Which of the feasible nodes are chosen, and how other schedulers' nominated pods are respected."""

import itertools

import pytest

from gangsched.model.nodes import Taint
from gangsched.model.shapes import NodeFilter, Port, Spread
from gangsched.model.tolerations import Toleration
from tests.engine.builders import node, pod, selector, term
from tests.engine.world import World

SOFT_TAINT = Taint("spot", "PreferNoSchedule")
WEB = {"app": "web"}


def zoned(*names, **fields):
    return [node(name, labels={"zone": name[0]}, **fields) for name in names]


def where(world, **fields):
    return world.put(pod("p", **fields)).run().pod("p").node


def test_pack_keeps_whole_nodes_free_for_a_large_gang():
    world = World(*(node(f"n{number}", 64, gpu=8) for number in range(4)))
    for number in range(8):
        world.put(pod(f"small-{number}", gpu=1)).run()
    assert world.submit("large", 3, gpu=8).run().bound("large") == 3


def test_pack_measures_fullness_by_the_device_first():
    world = World(node("a", gpu=8), node("b", gpu=8), pod("x", cpu=6, node="a"), pod("y", gpu=4, node="b"))
    assert where(world, gpu=1) == "b"


def test_pack_keeps_the_larger_of_two_empty_nodes_whole():
    assert where(World(node("a", gpu=8), node("b", gpu=2)), gpu=1) == "b"


@pytest.mark.parametrize("placement", ["pack", "spread"])
def test_pods_without_gpus_stay_off_gpu_nodes_while_they_can(placement):
    nodes = node("a-gpu", gpu=8), node("b-gpu", gpu=8), node("plain", 4)
    world = World(*nodes, pod("x", cpu=6, gpu=1, node="a-gpu"), placement=placement)
    assert world.submit("g", 4).run().nodes_of("g") == ["plain"] * 4
    assert where(world).endswith("gpu")


def test_a_gang_without_gpus_passes_over_a_tighter_zone_that_has_some():
    world = World(*zoned("a1", cpu=2, gpu=8), *zoned("b1"))
    assert world.submit("g", 2, group={"required": "zone"}).run().nodes_of("g") == ["b1", "b1"]


def test_spread_levels_the_nodes():
    world = World(node("a"), node("b"), node("c"), pod("x", cpu=2, node="a"), placement="spread")
    assert world.submit("g", 7).run().nodes_of("g") == ["a", "b", "b", "b", "c", "c", "c"]


@pytest.mark.parametrize("placement", ["pack", "spread"])
def test_the_choice_does_not_depend_on_the_order_in_which_nodes_arrived(placement):
    orders = itertools.permutations(zoned("a1", "a2", "b1", "b2"))
    worlds = (World(*nodes, placement=placement).submit("g", 3, group={"preferred": ("zone",)}) for nodes in orders)
    assert len({tuple(world.run().binds) for world in worlds}) == 1


def test_preferred_node_affinity_goes_by_weight_and_outweighs_packing():
    world = World(*zoned("a1", "b1", "c1", cpu=2), pod("x", node="a1"))
    preferred = ((1, selector(zone="b")), (2, selector(zone="c")))
    assert world.submit("g", 3, preferred_nodes=preferred).run().nodes_of("g") == ["b1", "c1", "c1"]


def test_a_prefer_no_schedule_taint_outweighs_a_preference_but_never_blocks():
    world = World(*zoned("a1", taints=[SOFT_TAINT]), *zoned("b1", cpu=2))
    preferred = ((100, selector(zone="a")),)
    assert world.submit("g", 3, preferred_nodes=preferred).run().nodes_of("g") == ["a1", "b1", "b1"]


def test_a_tolerated_prefer_no_schedule_taint_costs_nothing():
    world = World(node("a", taints=[SOFT_TAINT]), node("b"), pod("x", node="a"))
    assert where(world, nodes=NodeFilter(tolerations=(Toleration("spot", "Exists"),))) == "a"


def test_preferred_pod_affinity_draws_a_pod_to_the_domain_of_its_peer():
    world = World(*zoned("a1", "b1", "b2"), pod("x", node="a1"), pod("web", cpu=8, node="b1", labels=WEB))
    assert where(world, preferred_pods=((1, term("zone", **WEB)),)) == "b2"


def test_preferred_pod_anti_affinity_counts_planned_members_and_never_blocks():
    world = World(node("a"), node("b")).submit("g", 4, labels=WEB, preferred_pods=((-1, term(**WEB)),))
    assert world.run().nodes_of("g") == ["a", "a", "b", "b"]


def test_soft_spread_evens_out_domains_and_never_blocks():
    soft = {"labels": WEB, "spread": (Spread(term("zone", **WEB), hard=False),)}
    world = World(*zoned("a1", "b1", cpu=3), node("unlabelled"), pod("web", node="a1", labels=WEB))
    assert world.submit("g", 3, **soft).run().nodes_of("g") == ["a1", "b1", "b1"]
    assert world.submit("more", 4, **soft).run().nodes_of("more") == ["a1", "b1", "unlabelled", "unlabelled"]


def test_preferred_topology_outweighs_the_preferences_of_pods():
    world = World(*zoned("a1", cpu=1), *zoned("b1", taints=[SOFT_TAINT]))
    world.submit("g", 2, group={"preferred": ("zone",)}, preferred_nodes=((100, selector(zone="a")),))
    assert world.run().nodes_of("g") == ["b1", "b1"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"cpu": 8}, {}),
        ({"ports": (Port(80),)}, {"ports": (Port(80),)}),
        ({"labels": WEB}, {"anti_affinity": (term(**WEB),)}),
        ({"anti_affinity": (term(**WEB),)}, {"labels": WEB}),
        ({"labels": WEB}, {"labels": WEB, "spread": (Spread(term(**WEB), min_domains=2),)}),
    ],
)
def test_a_nominated_pod_of_another_scheduler_keeps_its_node_against_all_but_higher_priorities(theirs, ours):
    nominee = pod("nominee", scheduler="default-scheduler", nominated="n", priority=5, **theirs)
    assert where(World(node("n"), nominee), priority=6, **ours) == "n"
    world = World(node("n"), nominee)
    assert where(world, priority=5, **ours) is None
    assert world.change(nominee, nominated=None).run().pod("p").node == "n"
