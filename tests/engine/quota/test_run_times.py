"""A queue's default and maximum run times, and the ways in which a tenant might outstay the maximum."""

import os
import random

import pytest
from msgspec.structs import replace

from gangsched.model.pods import Pod
from gangsched.model.queues import StopPolicy
from tests.engine.builders import group, node, pod, queue
from tests.engine.quota.test_holds import hold
from tests.engine.workloads.operators import Operated, jobs
from tests.engine.world import START, World

TIMES = (("max_runtime", 1000), ("max_grace", 10))


def limited(kind=World, cpu=8):
    world = kind(node("n", cpu), queue("default", times=TIMES), queue("free"))
    world.recreates = "when gone"
    return world


def reasons(world):
    return [event.reason for _, event in world.events]


@pytest.mark.parametrize(
    ("times", "fields", "expected"),
    [
        ({"default_runtime": 100}, {}, 100),
        ({"default_runtime": 100}, {"runtime": 300}, 300),
        ({"default_runtime": 100}, {"deadline": 200}, 200),
        ({"default_runtime": 900, "max_runtime": 500}, {}, 500),
        ({"max_runtime": 500}, {}, 500),
        ({"max_runtime": 500}, {"finite": False}, 500),
        ({"default_runtime": 100, "max_runtime": 500}, {"deadline": 9000}, 500),
    ],
)
def test_the_next_gang_counts_on_the_run_time_that_the_queue_gives(times, fields, expected):
    world = World(node("n", 1), queue("top", times=tuple(times.items())), queue("a", "top"))
    world.submit("g", 1, group={"queue": "a"}, **fields).run().submit("next", 1, group={"queue": "a"}).run(10)
    assert world.report("next").estimated_start == pytest.approx(START + expected, abs=1)


def test_a_default_is_not_enforced_and_a_child_may_lift_the_maximum():
    times = (("default_runtime", 10), ("max_runtime", 0))
    world = limited().put(queue("a", "default", times=times)).submit("g", 1, group={"queue": "a"})
    assert world.run(5000).evicted == []


def test_declaring_more_than_the_maximum_is_invalid():
    world = limited().submit("long", 1, runtime=1001).submit("fits", 1, runtime=1000).run()
    assert (world.reason("long"), world.bound("fits")) == ("InvalidSpec", 1)
    assert "queue default allows at most 16m40s" in world.report("long").message


def test_a_gang_is_warned_evicted_and_held_until_it_is_released():
    world = limited().submit("g", 2).run(999)
    assert (reasons(world).count("MaxRuntimeNear"), world.evicted) == (1, [])
    assert (world.run(2).bound("g"), world.reason("g"), reasons(world)[-1]) == (0, "Held", "MaxRuntimeExceeded")
    world.restart()
    assert "the maxRuntimeSeconds of queue default" in world.run(5000).report("g").message
    assert world.is_quiet()
    assert hold(world, "g", None).run(999).bound("g") == 2


def test_an_interruptible_gang_queues_as_new():
    world = limited(cpu=1).submit("g", 1, interruptible=True).run(900).submit("next", 1).run(101)
    assert (world.bound("next"), world.reason("g")) == (1, "InsufficientCapacity")
    assert world.finish("next").run().bound("g") == 1


@pytest.mark.parametrize("deadline", [None, 9000])
def test_a_workload_is_suspended_and_then_held_by_its_annotation(deadline):
    world = Operated(2, queue("default", times=TIMES)).job_set("a", jobs("w", 2, grace=900, deadline=deadline))
    world.run(1011).restart()
    assert (world.run(100).reason("JobSet/a"), world.failed) == ("Held", set())
    assert not world.state.assigned
    assert "ran past its queue's maxRuntimeSeconds" in world.report("JobSet/a").message
    world.change(world.workload("a"), settings=replace(world.workload("a").settings, hold=None, held_for_overrun=None))
    assert world.run(1).bound("a") == 2


class Refusing(World):
    def hold(self, command):
        """The scheduler lacks the right, or the tenant removes the hold at once."""


def test_a_gang_that_cannot_be_held_is_evicted_all_the_same():
    assert limited(Refusing).submit("g", 1).run(1006).evicted == ["g-0"]


def test_a_crash_before_the_eviction_loses_neither_it_nor_the_hold():
    world = limited().submit("g", 2).run(999)
    world.manual = True
    world.run(1.5).carry_out(world.pending.pop())
    world.restart()
    world.manual = False
    assert (world.run(1).bound("g"), world.reason("g")) == (0, "Held")


def _edits(world):
    world.change(world.group("g"), settings=replace(world.group("g").settings, queue="free", runtime=10**6))


def _joins_a_younger_gang(world):
    world.submit("young", 1, group={"queue": "free"}).run()
    world.change("g-0", traits=replace(world.pod("g-0").traits, group="young"))


def _is_preempted_under_a_budget(world):
    world.manual = True
    world.submit("urgent", 1, cpu=8, priority=9).run().protect("g", 1, app="g").pending.clear()
    world.manual = False


@pytest.mark.parametrize(
    "dodge",
    [
        _edits,
        _joins_a_younger_gang,
        _is_preempted_under_a_budget,
        lambda world: world.remove(world.group("g")),
        lambda world: world.protect("g", 1, app="g"),
        lambda world: world.change("g-0", deleted=world.now + 10**6),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_nothing_that_a_tenant_does_keeps_a_pod_past_the_maximum(dodge, restarts):
    world = limited().submit("g", 1, grace=10**6, labels={"app": "g"}).run(990)
    first = world.pod("g-0")
    dodge(world)
    world.run(1)
    if restarts:
        world.restart()
    assert world.run(20).get(first) is None


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 12))))
def test_no_pod_outstays_its_queue_and_evictions_end(seed):
    rng = random.Random(seed)
    queues = [queue(name, guaranteed=rng.randint(0, 4), times=TIMES) for name in "abc"]
    world = World(node("m", 4), node("n", 4), *queues, reserve_after=50)
    world.recreates = rng.choice(["at once", "when gone"])
    for number in range(10):
        name, fields = f"g{number}", {"priority": rng.choice([0, 5]), "grace": rng.choice([0, 5000])}
        world.put(group(name, size := rng.randint(1, 3), queue=rng.choice("abc")))
        world.put(*(pod(f"{name}-{n}", name, labels={"app": name}, **fields) for n in range(size + rng.randint(0, 1))))
        rng.choice([world.restart, lambda name=name: world.protect(name, 9, app=name), world.run])()
        world.change(rng.choice(queues), stop_policy=rng.choice(list(StopPolicy))).run(rng.choice([1, 300]))
        assert all(world.now - each.bound_at <= 1020 for each in world.all(Pod) if each.node)
    world.put(*queues).run(12_000)
    assert {world.reason(f"g{number}") for number in range(10)} == {"Held"}
    assert world.is_quiet()


def test_a_plan_that_waits_for_a_least_run_time_keeps_its_right_to_an_interruptible_gang():
    world = World(node("n", 3), queue("default", times=(("min_runtime", 100),)), reserve_after=0)
    world.put(pod("peer", priority=1), pod("low")).run().submit("big", 3, priority=1).run(1)
    assert world.put(pod("filler", priority=1, interruptible=True)).run(1).bound("filler")
    world.finish("peer").run(1).put(queue("unused")).run(0)
    assert (world.reservation("big").purpose, world.evicted) == ("Victims", [])
    assert (world.run(100).bound("big"), sorted(world.evicted)) == (3, ["filler", "low"])
