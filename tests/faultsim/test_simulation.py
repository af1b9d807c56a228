"""The quick set of hack/simulate-faults. A seed that fails here is replayed with `--seed N --longest-storm 30`."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from hack.faultsim import story
from hack.faultsim.__main__ import main
from hack.faultsim.checker.verdict import CHECKS, judge
from hack.faultsim.planted import PLANTED
from hack.faultsim.simulation import simulate

COMMON_FAULTS = {
    *("late-event", "reordered-event", "relist", "crash", "pod-lost", "rival-bind", "forbidden-member"),
    *("refused-write", "throttled-write", "slow-write", "lost-request", "lost-reply"),
}


def test_no_violation_under_every_common_fault():
    struck = Counter()
    for seed in range(8):
        world = simulate(seed, longest_storm=30)
        struck += world.faults
        for violation in judge(world.history):
            pytest.fail("\n".join([*story.around(world.history, violation), f"seed {seed}: {violation}"]))
    assert struck.keys() >= COMMON_FAULTS


def test_a_seed_replays_exactly_whatever_the_hash_seed():
    def told(hash_seed):
        command = [sys.executable, "-m", "hack.faultsim", "--seed", "3", "--longest-storm", "25", "--history"]
        env, root = os.environ | {"PYTHONHASHSEED": hash_seed}, Path(__file__).parents[2]
        output = subprocess.run(command, env=env, cwd=root, capture_output=True, text=True, check=True).stdout
        return output.partition("faults took effect")[0]

    assert (first := told("1")) == told("2")
    assert "the engine binds" in first and "fault: " in first


def test_a_broken_engine_fails_the_command_and_its_seed_tells_the_story():
    arguments = ["--plant", "partial-start", "--longest-storm", "20"]
    found = CliRunner().invoke(main, arguments)
    assert found.exit_code == 1
    seed = next(line for line in found.output.splitlines() if ": partial-start: " in line).split()[1].strip(",")
    replayed = CliRunner().invoke(main, [*arguments, "--seed", seed]).output
    assert ": partial-start: " in replayed and "the engine binds" in replayed and "The cluster then:" in replayed


def test_every_check_has_a_planted_fault():
    assert PLANTED.keys() == {each.NAME for each in CHECKS}
