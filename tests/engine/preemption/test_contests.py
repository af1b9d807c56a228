"""Seeded properties of queues, preemption and reclaim. `Contest` checks each plan and each bind as it happens."""

import os

import pytest

from tests.engine.builders import queue
from tests.engine.contest import Contest

COUNT = int(os.environ.get("GANGSCHED_TEST_SEEDS", 100))
BATCH = 50


def check(seed):
    world = Contest(seed).play()
    judge = world.judge()
    assert not world.preemptors, "evictions were not followed by their preemptor's start"
    judge.check_minimums()
    if world.sound and "budgets" not in world.features:
        # A starving gang's reservation does not yield to gangs under the same top-level queue, or it might never be
        # served. So those gangs are exempt from this check.
        sides = {judge.path(world.pods(gang)[0])[0] for gang in world.reservers()}
        judge.check_guarantees(
            {name for name in world.minimums for pod in world.pods(name) if judge.path(pod)[0] in sides}
        )

    # Any change to the tree has every gang decided again.
    before = len(world.binds), len(world.evicted)
    world.put(queue("unused")).run()
    assert (len(world.binds), len(world.evicted)) == before, "a gang slept through its chance"
    return world.plans


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_evictions_are_needed_lead_to_a_start_and_end(first):
    for seed in range(first, min(first + BATCH, COUNT)):
        try:
            check(seed)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
