"""What `explain` says of holds, run times and flavors. Each suggestion is followed, and must start the gang."""

import os
import random

import pytest

from gangsched.manifests.queues import read_queue
from gangsched.model.queues import StopPolicy
from tests.engine.builders import GPU, node, queue
from tests.engine.quota.test_flavors import A100, H100, fleet, submit, team
from tests.engine.world import World
from tests.explain.worlds import explain, follow, kinds


def test_a_held_gang_in_a_held_queue_needs_two_releases():
    world = World(node("n"), queue("top", stop_policy=StopPolicy.HOLD), queue("a", "top"))
    answer = explain(world.submit("g", 1, group={"queue": "a", "hold": True}).run(), "g")
    assert kinds(answer) == ["Release+ReleaseQueue"]
    assert follow(world, "g", answer.suggestions[0]).bound("g") == 1


def test_a_run_time_above_the_maximum_is_lowered():
    world = World(node("n"), queue("default", times=(("max_runtime", 60),)))
    [suggestion] = explain(world.submit("g", 1, group={"runtime": 90}).run(), "g").suggestions
    assert (suggestion.changes[0].runtime_seconds, follow(world, "g", suggestion).bound("g")) == (60, 1)


def test_each_flavor_has_its_own_reason_and_its_own_cure():
    def waiting():
        return submit(submit(fleet(team("a", limit={H100: 0}), H100=2, A100=2), "other", 2, model="A100"), "g", 2, "a")

    answer = explain(waiting(), "g")
    assert {(*each.flavors, each.reason) for each in answer.by_flavor} == {
        ("H100", "QuotaExceeded"),
        ("A100", "InsufficientCapacity"),
    }
    assert explain(waiting(), "other").gang.flavors == ["A100"]
    assert explain(waiting().run(400), "g").gang.flavors == ["A100"]
    assert {"RaiseLimit", "AddNodes"} <= set(kinds(answer))
    assert answer.suggestions[0].changes[0].limits == {"a": {H100: "16"}}
    assert [follow(waiting(), "g", each).bound("g") for each in answer.suggestions] == [2] * len(answer.suggestions)


def test_a_message_says_once_what_is_needed_and_names_a_flavor_that_the_gang_is_kept_to():
    world = submit(submit(fleet(team("a", {H100: 8}), H100=2, A100=2), "first", 2, model="A100"), "second", 1)
    assert submit(world, "any", 2).report("any").message.count("needs") == 1
    assert "2 x (8 nvidia.com/gpu, 1 cpu) on H100" in submit(world, "named", 2, model="H100").report("named").message


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 15))))
def test_suggestions_are_true_with_any_limits_on_flavors(seed):
    def build():
        rng = random.Random(seed)
        limits = ({name: 8 * rng.randint(0, 3) for name in (GPU, H100, A100) if rng.random() < 0.5} for _ in "ab")
        world = fleet(*map(team, "ab", [(), ()], limits), H100=rng.randint(1, 3), A100=rng.randint(1, 3))
        for name in ("f", "e", "g"):
            submit(world, name, rng.randint(1, 3), rng.choice("ab"), rng.choice([None, None, "H100", "A100"]))
        return world

    answer = explain(build(), "g")
    assert answer.suggestions or not answer.gang.reason
    for suggestion in answer.suggestions:
        assert follow(build(), "g", suggestion).run(1).bound("g"), suggestion.text


@pytest.mark.parametrize(
    ("spec", "flaw"),
    [
        ({"guaranteed": {H100: 8, A100: 8}, "limit": {GPU: 12}}, "add up to more than its limit"),
        ({"guaranteed": {H100: 8}, "limit": {H100: 4}}, "is above its limit"),
        *(({"limit": {key: 1}}, "is not RESOURCE:FLAVOR") for key in (":H100", f"{GPU}: H100", f"{H100}:80GB")),
        ({"stopPolicy": "Drain"}, "stopPolicy"),
        ({"guaranteed": {GPU: 16, A100: 8}, "limit": {H100: 0, f"{GPU}:": 0}}, None),
    ],
)
def test_a_queue_says_what_is_wrong_with_its_spec(spec, flaw):
    invalid = read_queue({"metadata": {"name": "q"}, "spec": spec}).invalid
    assert flaw in invalid if flaw else invalid is None
