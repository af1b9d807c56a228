"""Preemptors with constraints between pods get plans that are valid and minimal, and that cost few searches."""

import os
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from gangsched.engine.decide import decide
from gangsched.engine.placement import placer
from gangsched.engine.state.decisions import Evict
from gangsched.model.groups import GangKey
from gangsched.model.shapes import Port, Spread
from tests.engine import naive
from tests.engine.builders import group, node, pod, term
from tests.engine.placement.test_brute_force import bind_all
from tests.engine.small_cases import resident, small_case
from tests.engine.world import World

CASES = int(os.environ.get("BRUTE_FORCE_CASES", "120"))
APP = {"app": "g"}


def check(seed):
    case, dice = small_case(seed), random.Random(-seed)
    low = [resident(dice, f"low{n}", dice.choice(case.nodes)) for n in range(dice.randint(4, 12))]
    low = [replace(each, deleted=None, traits=pod("", priority=-1).traits) for each in low]
    world = World(*case.nodes, *low, placement=case.placement).run()
    world.put(group("g", case.minimum, roles=case.roles, required=case.required), *case.members)
    state = world.state
    while state.dirty:
        world.engine.step()
    gang = state.gangs[GangKey("default", "g")]
    decision = decide(state, gang, gang.demand)
    if not isinstance(decision, Evict):
        return "no eviction"

    def layout(without):
        return [(each, world.node(each.node)) for each in low if each.uid not in without]

    def fits(without):
        """Ask the engine's own search, which misses a few of the placements that exist."""
        others = [replace(each, traits=pod("", scheduler="other").traits) for each, _ in layout(without)]
        return bind_all(case._replace(residents=others, preferred=()))

    going = {each.uid for victim in decision.victims for each in victim.pods}
    planned = [(member, world.node(name)) for member, name in decision.reservation.members]
    assert naive.has_valid_order(planned, layout(going), case.nodes), f"seed {seed}"
    assert not any(fits(going - {uid}) for uid in going), f"seed {seed}"
    return "evicts"


def test_plans_are_valid_and_take_no_needless_victim():
    assert Counter(map(check, range(CASES)))["evicts"] > CASES / 10


def crowded():
    """Each of 20 members needs three of the eight pods on a node to go."""
    world = World(*(node(f"n{n}") for n in range(20)))
    return world.put(*(pod(f"low{n}", node=f"n{n % 20}") for n in range(160))).run()


@pytest.mark.parametrize(
    "constraint",
    [{"anti_affinity": (term(**APP),)}, {"ports": (Port(80),)}, {"spread": (Spread(term(**APP), hard=False),)}],
)
def test_a_constraint_does_not_cost_a_search_for_each_candidate(constraint, monkeypatch):
    searches, search = [], placer.Placer._search
    monkeypatch.setattr(placer.Placer, "_search", lambda *given: searches.append(1) or search(*given))
    world = crowded().submit("g", 20, cpu=3, priority=9, labels=APP, **constraint).run()
    assert (world.bound("g"), len(world.evicted)) == (20, 60)
    assert len(searches) < 40


def test_once_its_searches_have_cost_too_much_a_gang_preempts_with_the_placement_it_has(monkeypatch):
    monkeypatch.setattr(placer, "BUDGET", 0)
    world = crowded().submit("g", 20, cpu=3, priority=9, labels=APP, anti_affinity=(term(**APP),)).run()
    assert (world.bound("g"), len(world.evicted)) == (20, 60)
