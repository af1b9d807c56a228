"""Required and preferred topology."""

import itertools
import random

import pytest

from tests.engine.builders import node, pod, term
from tests.engine.world import World


def fleet(**cores):
    """A name such as a12 puts the node in zone a, block 1 and rack 2."""
    return [
        node(name, cpu, labels=dict(zip(("zone", "block", "rack"), name, strict=False))) for name, cpu in cores.items()
    ]


def domains(world, gang, depth):
    return {name[:depth] for name in world.nodes_of(gang)}


@pytest.mark.parametrize("placement", ["pack", "spread"])
@pytest.mark.parametrize(("size", "zone"), [(3, "b"), (4, "c"), (6, "c"), (7, "a")])
def test_required_takes_the_tightest_domain_that_fits_the_gang(size, zone, placement):
    world = World(*fleet(a1=4, a2=4, b1=3, c1=2, c2=4), node("unlabelled", 64), placement=placement)
    world.submit("g", size, group={"required": "zone"}).run()
    assert (world.bound("g"), domains(world, "g", 1)) == (size, {zone})
    assert world.is_quiet()


def test_required_waits_rather_than_span_two_domains():
    world = World(*fleet(a1=4, b1=3), pod("other", cpu=2, node="a1"))
    world.submit("g", 4, group={"required": "zone"}).run()
    assert (world.bound("g"), world.reason("g")) == (0, "InsufficientCapacity")
    assert "b fits 3" in world.report("g").message
    assert world.remove("other").run().nodes_of("g") == ["a1"] * 4


def test_required_goes_on_to_a_wider_domain_where_a_constraint_excludes_the_tightest():
    world = World(*fleet(a11=1, a12=1, b11=4, b21=4))
    apart = {"labels": {"app": "g"}, "anti_affinity": (term("block", app="g"),)}
    assert world.submit("g", 2, group={"required": "zone"}, **apart).run().nodes_of("g") == ["b11", "b21"]


def test_a_large_gang_that_a_constraint_keeps_out_of_every_domain_is_told_how_many_fit():
    racks = (
        node(f"{zone}{n}", labels={"zone": zone, "rack": f"{zone}{n // 2}"})
        for zone, count in (("a", 80), ("b", 100))
        for n in range(count)
    )
    apart = {"labels": {"app": "g"}, "anti_affinity": (term("rack", app="g"),)}
    world = World(*racks).submit("g", 60, group={"required": "zone"}, **apart).run()
    assert world.reason("g") == "ExceedsCluster"
    assert "b fits 50 even on an empty cluster, limited by pod anti-affinity" in world.report("g").message


def test_a_required_key_that_no_node_has_is_named():
    world = World(*fleet(a1=8)).submit("g", 2, group={"required": "example.com/row"}).run()
    assert world.reason("g") == "ExceedsCluster"
    assert "no node has the label example.com/row" in world.report("g").message
    assert world.put(node("new", labels={"example.com/row": "1"})).run().nodes_of("g") == ["new", "new"]


def test_preferred_never_keeps_a_gang_waiting():
    world = World(*fleet(a11=1, b11=1), node("unlabelled", 1))
    assert world.submit("g", 3, group={"preferred": ("zone", "example.com/row", "rack")}).run().bound("g") == 3


def test_preferred_takes_the_tightest_of_the_finest_domains():
    world = World(*fleet(a11=3, a12=3, a21=8, a22=5))
    assert world.submit("g", 4, group={"preferred": ("block", "rack")}).run().nodes_of("g") == ["a22"] * 4


def test_preferred_takes_smaller_blocks_if_their_racks_are_larger():
    world = World(*fleet(a11=2, a12=2, a13=2, a21=5, a31=5))
    assert domains(world.submit("g", 10, group={"preferred": ("block", "rack")}).run(), "g", 3) == {"a21", "a31"}


@pytest.mark.parametrize("required", [None, "zone"])
def test_preferred_uses_as_few_domains_as_any_choice_of_racks(required):
    def spent(racks):
        return len({name[:2] for name in racks}), len({name[:3] for name in racks})

    for seed in range(150):
        dice = random.Random(seed)
        names = [f"{zone}{block}{rack}" for zone in ("ab" if required else "a") for block in "1234" for rack in "123"]
        racks = {name: dice.randint(1, 8) for name in dice.sample(names, 10)}
        size = dice.randint(1, max(sum(racks[name] for name in racks if name[0] == zone) for zone in "ab"))
        choices = (each for count in range(1, 11) for each in itertools.combinations(racks, count))
        fewest = min(
            spent(each) for each in choices if sum(map(racks.get, each)) >= size and len({n[0] for n in each}) == 1
        )
        halves = {f"{name}{half}": (cores + half) // 2 for name, cores in racks.items() for half in (0, 1)}
        world = World(*fleet(**halves), placement=dice.choice(["pack", "spread"]))
        world.submit("g", size, group={"required": required, "preferred": ("block", "rack")}).run()
        assert (world.bound("g"), spent(world.nodes_of("g"))) == (size, fewest), f"seed {seed}"


@pytest.mark.parametrize("topology", [{"required": "zone"}, {"preferred": ("zone",)}])
def test_replacements_and_late_members_join_the_domain_of_the_gang(topology):
    world = World(*fleet(a1=2, a2=2)).submit("g", 2, group=topology).run()
    world.put(*fleet(b1=1, c1=1)).run()
    world.remove("g-0").put(pod("g-again", "g")).run()
    world.put(pod("g-late", "g")).run()
    assert (world.bound("g"), domains(world, "g", 1)) == (3, {"a"})


@pytest.mark.parametrize(("topology", "bound"), [({"required": "zone"}, 2), ({"preferred": ("zone",)}, 3)])
def test_a_late_member_leaves_a_full_domain_only_if_that_is_preferred(topology, bound):
    world = World(*fleet(a1=2, b1=8)).submit("g", 2, group=topology).run()
    assert world.put(pod("g-late", "g")).run().bound("g") == bound


def test_a_late_member_goes_to_the_nearest_rack_when_its_own_is_full():
    world = World(*fleet(a11=2, a12=8, a21=1)).submit("g", 2, group={"preferred": ("block", "rack")}).run()
    assert world.put(pod("g-late", "g")).run().nodes_of("g") == ["a11", "a11", "a12"]


def test_a_restart_keeps_the_domain():
    world = World(*fleet(a1=3)).submit("g", 2, group={"required": "zone"}).run().put(*fleet(b1=1))
    world.restart()
    assert world.put(pod("g-late", "g")).run().nodes_of("g") == ["a1"] * 3


@pytest.mark.parametrize("preferred", [(), ("block",)])
@pytest.mark.parametrize(("size", "bound", "zone"), [(3, 3, "b"), (4, 4, "c"), (9, 4, "c")])
def test_an_elastic_gang_starts_where_most_of_it_fits(size, bound, zone, preferred):
    world = World(*fleet(a1=2, b1=3, c1=1, c2=1, c3=1, c4=1))
    world.submit("g", size, minimum=2, group={"required": "zone", "preferred": preferred}).run()
    assert (world.bound("g"), domains(world, "g", 1)) == (bound, {zone})
