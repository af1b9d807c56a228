"""Compares the engine with a search through every placement.

BRUTE_FORCE_CASES sets the number of cases, and pytest's -s shows the figures.
"""

import os
from collections import Counter

from gangsched.model.commands import Bind
from tests.engine import naive
from tests.engine.builders import group
from tests.engine.small_cases import small_case
from tests.engine.world import World

CASES = int(os.environ.get("BRUTE_FORCE_CASES", "500"))


def bind_all(case):
    """The pairs of a pod and a node in each Bind: the minimum first, then any surplus."""
    made = group("g", case.minimum, roles=case.roles, required=case.required, preferred=case.preferred)
    world = World(*case.nodes, *case.residents, made, *case.members, placement=case.placement)
    world.manual = True
    steps = []
    while world.run().pending:
        command = world.pending.pop(0)
        assert isinstance(command, Bind)
        steps.append([(each.pod, world.node(each.node)) for each in command.bindings])
        world.carry_out(command)
    return steps


def check(seed):
    case = small_case(seed)
    by_name = {each.name: each for each in case.nodes}
    layout = [(each, by_name[each.node]) for each in case.residents]
    steps = bind_all(case)
    exists = naive.can_be_placed(case.members, case.minimum, case.roles, case.required, layout, case.nodes)
    if not steps:
        return case.is_plain, "missed" if exists else "impossible"

    assert exists, f"seed {seed}"
    assert naive.is_enough([pod for pod, _ in steps[0]], case.minimum, case.roles), f"seed {seed}"
    assert naive.in_one_domain([node for step in steps for _, node in step], case.required), f"seed {seed}"
    for step in steps:
        assert naive.has_valid_order(step, layout, case.nodes), f"seed {seed}"
        layout += step
    return case.is_plain, "placed"


def test_placements_are_valid_and_found_where_they_exist():
    outcomes = [check(seed) for seed in range(CASES)]
    missed = [seed for seed, (_, outcome) in enumerate(outcomes) if outcome == "missed"]
    plain, others = (
        Counter(outcome for is_plain, outcome in outcomes if is_plain is wanted) for wanted in (True, False)
    )
    print(f"\none shape, no constraints: {dict(plain)}\nothers: {dict(others)}\nmissed seeds: {missed}")
    assert plain["missed"] == 0
    assert others["missed"] <= 0.01 * (others["placed"] + others["missed"])
    assert all(each["placed"] > CASES / 50 and each["impossible"] > CASES / 50 for each in (plain, others))
