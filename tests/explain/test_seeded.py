"""On seeded clusters, a scheduler that has run all along does what was said of it from one look at the API."""

from collections import Counter

import pytest

from gangsched.explain.plan import make_plan
from gangsched.model.times import format_time
from tests.engine.builders import group
from tests.engine.small_cases import small_case
from tests.engine.world import World
from tests.explain.clusters import Seeded, facts, inventory
from tests.explain.worlds import explain, explainer_of, follow, kinds, observe


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_plan_predicts_what_the_scheduler_does(first, monkeypatch):
    monkeypatch.setattr("gangsched.explain.plan.suggest", lambda *_: [])  # Tested below, and the slower part.
    verdicts = Counter()
    for seed in range(first, first + 100):
        seeded = Seeded(seed)
        world, manifests = seeded.play(), [each for gang in seeded.planned.values() for each in gang]
        predicted = make_plan(observe(world), world.policy, inventory(manifests))
        binds, evicted = len(world.binds), len(world.evicted)
        was_preempting = "Preempting" in map(world.reason, world.reports)
        for gang in seeded.planned.values():
            world.put(*facts(gang)).run(0.001)
        world.run(2.5)

        for outcome in predicted.gangs:
            name, report = outcome.gang.name, world.report(outcome.gang.name)
            verdicts[outcome.verdict] += 1
            assert (outcome.verdict == "Starts") == (world.bound(name) > 0), seed
            if outcome.verdict == "Starts":
                assert outcome.placement == {pod: node for pod, node in world.binds[binds:] if name in pod}, seed
                continue
            assert outcome.gang.reason == report.reason, seed
            # Which nodes a preemptor holds is not stored, and can bear on when the room after it is free.
            if not was_preempting:
                expected = report.estimated_start and format_time(report.estimated_start)
                assert outcome.gang.expected_start == expected, seed
            if outcome.verdict == "Preempts" and len(predicted.gangs) == 1:
                assert {pod for each in outcome.evictions for pod in each.pods} == set(world.evicted[evicted:]), seed
        assert predicted.starts_now == all(map(world.bound, seeded.planned)), seed
    assert min(verdicts[each] for each in ("Starts", "Waits", "Preempts")) >= 3


def test_status_agrees_with_the_scheduler_on_every_gang():
    waiting = 0
    for seed in range(150):
        world = Seeded(seed).play()
        status = explainer_of(world).status(running=True)
        assert {each.name: each.reason for each in status.gangs} == {n: r.reason for n, r in world.reports.items()}, (
            seed
        )
        assert status.notes == []
        waiting += sum(bool(each.reason) for each in status.gangs)
    assert waiting > 100


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_every_gang_that_waits_has_suggestions_and_each_starts_it(first):
    seen = set()
    for seed in range(first, first + 20):
        world = Seeded(seed).play()
        for name in [
            name for name in world.reports if world.reason(name) not in ("", "Preempting") and world.pods(name)
        ]:
            explanation, before = explain(world, name), world.bound(name)
            assert explanation.suggestions, (seed, name)
            seen.update(kinds(explanation))
            for suggestion in explanation.suggestions:
                followed = follow(Seeded(seed).play(), name, suggestion)
                # Victims, and pods that were leaving already, take their grace period.
                followed.run(31 if suggestion.evicts or followed.reason(name) == "Preempting" else 0)
                assert followed.bound(name) > before, (seed, name, suggestion.text)
    assert len(seen) >= 6


def _tight(seed):
    case = small_case(seed)
    gang = group("g", case.minimum, roles=case.roles, required=case.required, preferred=case.preferred)
    return World(*case.nodes, *case.residents, gang, *case.members, placement=case.placement).run(3)


def test_a_gang_that_several_constraints_hold_back_has_suggestions_and_each_starts_it():
    longest = 0
    for seed in range(120):
        if (world := _tight(seed)).reason("g"):
            suggestions = explain(world, "g").suggestions
            assert suggestions, seed
            for suggestion in suggestions:
                assert follow(_tight(seed), "g", suggestion).bound("g") > world.bound("g"), (seed, suggestion.text)
                longest = max(longest, len(suggestion.changes))
    assert longest >= 3
