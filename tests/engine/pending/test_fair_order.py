"""Queues, namespaces and users take turns by what they have had, and nobody is passed over for ever."""

import os
import random

import pytest

from gangsched.model.pods import Pod
from tests.engine.builders import node, pod, queue
from tests.engine.stream import Stream
from tests.engine.world import START, World

SEEDS = range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 4)))
HOUR = 3600


def submit(world, *names, **fields):
    """Each pod is a gang, and the first letter of its name is its user."""
    for name in names:
        world.put(pod(name, **{"user": name[0]} | fields)).run(1)
    return world


def drain(world, seconds=60):
    """End the oldest running pod again and again, and return the order of all starts."""
    while running := [name for name, _ in world.binds if any(each.name == name for each in world.all(Pod))]:
        world.run(seconds).remove(running[0]).run(0)
    return [name for name, _ in world.binds]


@pytest.mark.parametrize("sizes", [(1, 1), (1, 0.9)], ids=["one class", "two classes"])
def test_users_take_turns(sizes):
    world = submit(World(node("n", 1), reserve_after=HOUR), "a0", "a1", "a2", "a3", cpu=sizes[0])
    submit(world, "b0", "b1", cpu=sizes[1])
    assert drain(world) == ["a0", "b0", "b1", "a1", "a2", "a3"]


def test_priority_comes_before_the_users_turn():
    world = submit(World(node("n", 1), preemption="disabled"), "a0", "b0")
    assert drain(submit(world, "a1", priority=1)) == ["a0", "a1", "b0"]


def test_made_up_users_gain_nothing_against_another_namespace():
    world = submit(World(node("n", 1), reserve_after=HOUR), "a0", "b0", "c0", namespace="one")
    assert drain(submit(world, "z0", namespace="two")) == ["a0", "z0", "b0", "c0"]


@pytest.mark.parametrize(("half_life", "first"), [(HOUR, "b0"), (0, "a1")])
def test_past_use_counts_unless_the_half_life_is_zero(half_life, first):
    world = submit(World(node("n", 1), usage_half_life=half_life), "a0", "a1", "b0")
    assert drain(world)[1] == first


def test_long_past_use_counts_less_than_recent_use():
    world = submit(World(node("n", 1), usage_half_life=HOUR), "a0").run(HOUR).remove("a0").run(10 * HOUR)
    submit(world, "b0").run(600).remove("b0")
    assert drain(submit(world, "c0", "b1", "a1"))[-2:] == ["a1", "b1"]


def test_usage_evicts_nobody_and_time_alone_changes_nothing():
    world = submit(World(node("n", 2)), "a0", "a1", "a2", "b0", runtime=10 * HOUR).run(HOUR)
    decisions = world.engine.decisions
    assert world.is_quiet(8 * HOUR) and world.engine.decisions == decisions and not world.evicted


def test_the_first_in_turn_reserves_though_a_lighter_user_is_too_young_to():
    world = submit(World(node("n", 2), reserve_after=100), "b0").run(5).remove("b0")
    submit(world, "a0", cpu=2)
    submit(world, "a1", "a2", "b1", cpu=2).run(200)
    submit(world, "c0", cpu=2).remove("a0").run(1)
    assert [key.name for key in world.state.starving] == ["Pod/b1"]


def test_positions_follow_the_turns_and_only_the_reserver_is_promised_a_start():
    world = submit(World(node("n", 1), reserve_after=0), "a0", "a1", "a2", "b0", runtime=HOUR).run(5)
    assert [key.name for key in world.engine.view().line(without=())] == ["Pod/a1", "Pod/b0", "Pod/a2"]
    assert [world.report(name).estimated_start for name in ("a1", "b0", "a2")] == [START + HOUR, None, None]


def test_a_user_whose_own_runs_come_to_give_a_short_guess_is_let_into_reserved_room():
    world = submit(World(node("n", 3), reserve_after=0), "x0")
    for number in range(5):
        submit(world, f"c{number}").run(HOUR).finish(f"c{number}").run(1)
    for number in range(4):
        submit(world, f"b{number}").run(10).finish(f"b{number}").run(1)
    submit(world.finish("x0"), "x1", "b4")
    submit(world, "y-big", cpu=3)
    submit(world, "a0", "b5").run(60)
    assert not world.bound("b5")
    assert world.finish("b4").run(60).bound("b5") and not world.bound("a0")


@pytest.mark.parametrize("limit", [None, (("cpu", 1000),)])
def test_an_ending_pod_costs_a_few_decisions_however_many_users_wait(limit):
    world = World(node("n", 4), queue("default", limit_per_user=limit), reserve_after=10)
    world.write_status = lambda: False
    world.put(*(pod(f"u{n}-{copy}", user=f"u{n}") for copy in range(2) for n in range(150))).run(20)
    before = world.engine.decisions
    for number in range(20):
        world.remove(world.binds[number][0]).run(1)
    assert len({name.partition("-")[0] for name, _ in world.binds}) >= len(world.binds) // 2 == 12
    assert world.engine.decisions - before <= 20 * 10


@pytest.mark.parametrize("rivals", ["users", "namespaces", "queues", "guaranteed queues", "users in a guarantee"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_heavy_users_gang_starts_under_an_endless_stream_from_light_ones(seed, rivals):
    world = Stream(seed, reserve_after=3)
    rng, names = world.rng, ["p", "q", "r"]
    guaranteed = {"cpu": 0.5} if rivals == "guaranteed queues" else None
    world.put(*(queue(name, guaranteed=guaranteed, weight=1000) for name in names))
    if rivals == "users in a guarantee":
        world.put(queue("default", guaranteed=1000))
    world.offer("past", sum(world.sizes), 1, runs=1000, declares=False, user="heavy").pass_time(999)

    def offer_light():
        name = f"s{len(world.runtimes)}"
        size, cpu = world.largest_gang() if rng.random() < 0.7 else (1, 1)
        whose = {"queue": rng.choice(names)} if "queues" in rivals else {"user": name}
        world.runtimes[name] = rng.randint(4, 9)
        namespace = name if rivals == "namespaces" else "default"
        declared = world.runtimes[name] if seed % 2 else None
        world.submit(
            name, size, cpu=cpu, runtime=declared, namespace=namespace, group={"namespace": namespace}, **whose
        )

    for _ in range(4):
        offer_light()
    world.run(0.5).offer("big", *world.largest_gang(), runs=5, declares=False, user="heavy")
    for _ in range(40):
        while len(world.waiting()) < 6:
            offer_light()
        if "big" in world.pass_time(4).starts:
            return
    pytest.fail("it starved")


@pytest.mark.parametrize("seed", SEEDS)
def test_no_gang_sleeps_through_its_chance_and_no_user_exceeds_the_limit(seed):
    """The world fails if a sleeping gang could have acted."""
    rng = random.Random(seed)
    limit = (("cpu", 4000),) if seed % 2 else None
    world = World(node("m", 4), node("n", 4), queue("default", limit_per_user=limit), reserve_after=5)
    for number in range(50):
        fields = {"priority": int(rng.random() < 0.15), "runtime": rng.choice([None, None, 30])}
        world.submit(f"g{number}", rng.choice([1, 2]), cpu=rng.choice([1, 2]), user=rng.choice("abc"), **fields)
        running = [each for each in world.all(Pod) if each.node]
        for name in sorted({each.traits.group for each in running}):
            if rng.random() < 0.3:
                world.remove(*world.pods(name), world.group(name))
        if rng.random() < 0.05:
            world.restart()
        world.run(rng.choice([0, 1, 3]))
        for user in "abc" if limit else "":
            pods = (each for each in world.all(Pod) if each.node and each.traits.settings.user == user)
            assert sum(dict(each.shape.requests)["cpu"] for each in pods) <= 4000
    assert len(world.binds) > 20


@pytest.mark.parametrize("late", [0.3, 5, -2], ids=["in their second", "late", "by a slow clock"])
def test_gangs_that_are_seen_together_keep_their_order_of_arrival(late):
    world = World(node("n", 1), reserve_after=HOUR).run(10.25)
    world.put(*(pod(name, created=(world.now - late) // 1) for name in "zmxa")).run(3)
    assert drain(world) == list("zmxa")
