"""The prefilter skips only decisions that would be waits, and a long line costs no more decisions than a short one."""

import random

import pytest

from gangsched.engine.decide import decide
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.demand import Demand
from tests.engine.builders import node, on_nodes, pod, queue
from tests.engine.world import World

ZONE = "zone"


class Crowd(World):
    """A cluster with several times more gangs than fit, all different, and a tree of queues for odd seeds."""

    def __init__(self, seed):
        self.rng, self.serial = random.Random(seed), 0
        nodes = [node(f"n{n}", 8, 4, labels={ZONE: "xyz"[n % 3], "model": "ab"[n % 2]}) for n in range(6)]
        tree = [queue("top", None, {"gpu": 16}, {"gpu": 22}), queue("a", "top", {"gpu": 8}, 40), queue("b", "top")]
        self.names = ["default", "a", "b"] if seed % 2 else ["default"]
        super().__init__(*nodes, *tree * (seed % 2), reserve_after=self.rng.choice([0, 30, 1e6]))

    def arrive(self):
        rng, self.serial = self.rng, self.serial + 1
        name, size = f"g{self.serial}", rng.randint(1, 4)
        group = {
            "queue": rng.choice(self.names),
            "runtime": rng.choice([None, rng.uniform(10, 500), rng.uniform(10, 500)]),
            "required": rng.choice([None, None, ZONE]),
        }
        traits = {"priority": rng.choice([0, 0, 0, 5]), "finite": rng.random() < 0.8, "grace": rng.choice([0, 20])}
        where = rng.choice([on_nodes(), on_nodes(), on_nodes(model="a")])
        launcher = rng.random() < 0.2
        self.submit(
            name, size, size + launcher, group, cpu=rng.randint(1, 6), gpu=rng.randint(0, 4), nodes=where, **traits
        )
        self.put(*[pod(f"{name}-launcher", name, **traits)] * launcher)

    def end_one(self):
        if running := sorted({gang.key.name for gang in self.state.gangs.values() if gang.placed}):
            self.remove(*self.pods(name := self.rng.choice(running)), self.group(name))


@pytest.mark.parametrize("seed", [*range(8), 27, 129, 265])
def test_nobody_sleeps_through_a_chance_to_start_evict_or_reserve(seed):
    world = Crowd(seed)
    state = world.state
    for turn in range(50):
        world.arrive() if turn < 20 or world.rng.random() < 0.5 else world.end_one()
        world.run(world.rng.choice([0.01, 5]))
        for gang in state.gangs.values():
            if isinstance(gang.demand, Demand) and gang.key not in state.reservations:
                assert isinstance(decide(state, gang, gang.demand), Wait), (turn, gang.key, gang.wait)


def distinct_gangs(world, count, **traits):
    for number in range(count):
        world.submit(f"g{number:03}", 2, cpu=2 + number / 1000, runtime=5000 + number, **traits)
    return world


def decisions_when(world, change):
    before = world.engine.decisions
    change().run(0)
    return world.engine.decisions - before


def test_room_for_one_member_costs_a_line_of_distinct_gangs_no_decision():
    world = (
        World(node("a", 3), node("b", 3), node("c", 1.9), reserve_after=1e6).put(pod("p", cpu=3), pod("q", cpu=3)).run()
    )
    distinct_gangs(world, 100).run(1)
    assert decisions_when(world, lambda: world.remove("p")) == 0
    # One gang starts, and one more is decided in vain before the level is prefiltered again.
    assert decisions_when(world, lambda: world.remove("q")) == 2
    assert world.bound("g000") == 2


def test_when_a_reserver_starts_only_its_successor_is_decided():
    world = World(node("a", 3), node("b", 3), reserve_after=0).submit("first", 2, cpu=3, runtime=100).run()
    distinct_gangs(world, 100).run(1)
    assert decisions_when(world, lambda: world.finish("first")) == 2
    assert (world.bound("g000"), bool(world.reservation("g001"))) == (2, True)


def test_gangs_that_cannot_reserve_are_not_asked_again_until_that_changes():
    services = [pod(name, cpu=cpu, finite=False) for name, cpu in (("p", 3), ("q", 1.5), ("r", 1.5))]
    world = distinct_gangs(World(node("a", 3), node("b", 3), *services, reserve_after=0).run(), 100).run(1)
    assert decisions_when(world, lambda: world.remove("q")) == 0
    assert world.remove("p", "r").run().bound("g000") == 2


def test_a_node_or_a_weight_that_helps_nobody_costs_a_long_line_no_decision():
    world = World(node("a", 6), queue("default"), pod("p", cpu=6), reserve_after=1e6).run()
    distinct_gangs(world, 100).run(1)
    assert decisions_when(world, lambda: world.put(node("small", 1), queue("default", weight=2))) == 0
    assert world.put(node("large", 5)).run(0).bound("g000") == 2
