"""Seeded properties of reservation and backfill."""

import os

import pytest

from tests.engine.builders import node, on_nodes, queue
from tests.engine.stream import Stream
from tests.engine.world import World

SEEDS = range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 10)))


def keep_busy(world, declares):
    while len(world.waiting()) < 4:
        world.offer_small(world.rng.random() < declares)
    world.pass_time(5)


@pytest.mark.parametrize("declares", [0, 0.5, 1])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_gang_that_fits_the_empty_cluster_starts_under_an_endless_stream(seed, declares):
    world = Stream(seed, reserve_after=20)
    for _ in range(6):
        keep_busy(world, declares)
    world.offer("big", *world.largest_gang(), runs=5, declares=False)
    for _ in range(80):
        keep_busy(world, declares)
        if "big" in world.starts:
            return
    pytest.fail("it starved")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gang_that_can_never_fit_changes_nobodys_start(seed):
    def starts(with_hopeless):
        world = Stream(seed, reserve_after=10)
        if with_hopeless:
            world.submit("hopeless", sum(world.sizes) + 1, priority=5)
        for _ in range(20):
            keep_busy(world, 0.5)
        return world.starts

    assert starts(with_hopeless=True) == starts(with_hopeless=False) != {}


@pytest.mark.parametrize("seed", SEEDS)
def test_with_true_run_times_a_reserved_gang_starts_no_later_than_first_promised(seed):
    world, promised = Stream(seed, reserve_after=3), {}
    for number in range(40):
        if number % 8 == 3:
            world.offer(f"big{number}", *world.largest_gang(), runs=world.rng.randint(5, 30), declares=True)
        keep_busy(world, 1)
        for key, reservation in world.state.starving.items():
            promised.setdefault(key.name, reservation.start)
    world.pass_time(1000)
    assert promised
    assert {name: world.starts[name] - at for name, at in promised.items() if world.starts[name] > at} == {}


@pytest.mark.parametrize("seed", SEEDS)
def test_restarts_lose_no_gangs_place_in_line(seed):
    def starts(restarts):
        world = Stream(seed, reserve_after=10)
        for number in range(8):
            # Gangs that take the whole cluster start strictly in the order of the line.
            name = f"g{world.rng.random():.6f}"
            world.offer(name, sum(world.sizes), 1, runs=20, declares=number % 2).pass_time(world.rng.choice([0.1, 7]))
            if restarts:
                world.restart()
            world.run(0)
        return list(world.runtimes), list(world.pass_time(200).starts)

    submitted, started = starts(restarts=True)
    assert started == submitted == starts(restarts=False)[1]


def test_a_reservation_is_taken_over_once_a_guarantee_stops_covering_its_owner():
    team, here = {"queue": "team"}, on_nodes(pool="here")
    nodes = [node(name, labels={"pool": "here"}) for name in "ab"]
    world = World(queue("team", guaranteed=24), *nodes, node("c"), reserve_after=0, preemption="disabled")
    world.submit("busy", 2, cpu=8, nodes=here, group=team).run(1).submit("low", 1, cpu=8, nodes=here, group=team).run(1)
    world.submit("high", 2, cpu=8, priority=1, nodes=here, group=team).run(5)
    assert world.reservation("low") and not world.reservation("high")
    world.submit("elsewhere", 1, cpu=8, priority=2, group=team).run(5)
    assert world.reservation("high")
