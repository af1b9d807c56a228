"""Evictions end and nobody starves with flavors, fair order, user limits, holds, run times, bookings and scavengers."""

import os
from math import inf

import pytest

from gangsched.model.queues import GangQueue
from gangsched.model.shapes import NodeFilter
from tests.engine.builders import GPU
from tests.engine.fleet import LAST_BOOKING_ENDS, MOST_RUNTIME, PER_NODE, Fleet

SEEDS = range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 4)))
_MOST_EVICTED = 300
"""Far more than so few pods need, unless they loop."""


@pytest.mark.parametrize(
    ("seed", "scavenger"), [*((n, None) for n in sorted({*SEEDS, 48, 76})), *((n, "dcb"[n % 3]) for n in SEEDS)]
)
def test_evictions_end_and_then_every_gang_gets_to_run(seed, scavenger):
    world = Fleet(seed, guarantees=True, scavenger=scavenger)
    rng = world.rng
    for _ in range(12):
        queue = rng.choice("abcd")
        # An interruptible gang that never ends is evicted at its queue's maximum for ever, as it should be.
        has_maximum = any("max_runtime" in dict(each.times) for each in world.path(queue))
        may_go, length = not has_maximum and rng.random() < 0.2, rng.choice([inf, inf, 30])
        if has_maximum and any(each.scavenger for each in world.path(queue)):
            length = 30
        world.offer(length, queue=queue, priority=rng.choice([0, 0, 5, 9]), interruptible=may_go)
        world.meddle()
        world.pass_time(rng.choice([0.01, 2, 20, 60]))

    before = None
    while before != (len(world.binds), len(world.evicted)) or world.now < LAST_BOOKING_ENDS:
        before = len(world.binds), len(world.evicted)
        assert before[1] <= _MOST_EVICTED, "evictions do not end"
        world.pass_time(2 * MOST_RUNTIME).pass_time(31)
    world.put(GangQueue("unused")).pass_time(1)
    assert (len(world.binds), len(world.evicted)) == before, "a gang slept through its chance"

    world.lengths = dict.fromkeys(world.lengths, 0)
    for _ in range(40):
        world.release_all()
        usable = (name for name in world.pass_time(25).lengths if world.reason(name) != "QueueUnavailable")
        if not (left := list(filter(world.could_run, usable))):
            return
    pytest.fail(f"{left} never ran")


def keep_busy(world, spared, **fields):
    while sum(name not in world.started for name in world.lengths) < 6 or world.rng.random() < 0.2:
        if not world.could_run(name := world.offer(world.rng.randint(8, 40), world.rng.randint(1, 2), **fields)):
            world.end(name)
    world.meddle(spared)
    world.pass_time(10)


@pytest.mark.parametrize("is_guaranteed", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_heavy_users_largest_gang_starts_under_an_endless_stream(seed, is_guaranteed):
    """A borrower may wait for ever behind others' guarantees, so only its own queue has one, if any."""
    world = Fleet(seed, guarantees=False)
    nodes, home = sum(world.counts.values()), world.rng.choice("abcd")
    path = world.path(home)
    if seed % 2:
        world.change(GangQueue("c" if home == "d" else "d"), scavenger=True)
    for each in path if is_guaranteed else ():
        world.change(each, guaranteed=((GPU, min(nodes * PER_NODE, dict(each.limit).get(GPU, inf), 6)),))
    heavy = {"queue": home, "namespace": "default", "user": "ann", "gpu": PER_NODE, "nodes": NodeFilter()}
    spared = [each.name for each in path]
    for _ in range(8):
        world.offer(30, 1, **heavy)
        keep_busy(world, spared)
    for size in range(nodes, 0, -1):
        if world.could_run(big := world.offer(10, size, **heavy)):
            break
        world.end(big)
    for _ in range(200):
        keep_busy(world, [big, *spared])
        if big in world.started:
            return
    pytest.fail(f"it starved: {world.report(big).message}")
