"""Random claims on random devices, against a judge that tries every allocation."""

import os

import pytest

from tests.engine.device_contest import DeviceContest

SEEDS = range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 20)))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_allocation_is_valid_and_a_gang_that_fits_starts(seed):
    world = DeviceContest(seed, is_contested=False)
    for _ in range(5):
        world.arrive()
        assert world.run(3).passed_over() == []
    while world.end_one():
        assert world.run(3).passed_over() == []
    assert world.held() == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_contest_for_devices_evicts_only_what_it_must_and_comes_to_rest(seed):
    world = DeviceContest(seed, is_contested=True)
    for _ in range(7):
        world.arrive()
        world.run(world.rng.choice([0.01, 2, 12, 50]))
        if "restarts" in world.has and world.rng.random() < 0.4:
            world.restart()
        if "losses" in world.has and world.rng.random() < 0.3:
            world.run().lose_member(world.rng.choice([1, 20]))
        if world.rng.random() < 0.2:
            world.run().end_one()
    while True:
        world.run(100)
        assert list(world.state.reservations) or world.passed_over() == []
        if not world.end_one():
            break
    assert (world.held(), world.passed_over()) == ([], [])
    assert world.is_quiet()
