"""Seeded clusters and gangs, small enough to try every placement and tight enough that most placements fail."""

import random
from collections import Counter
from typing import NamedTuple

from gangsched.model.nodes import Taint
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm, Port, Spread
from gangsched.model.tolerations import Toleration
from tests.engine.builders import HOST, node, pod, selector
from tests.engine.world import START

_APPS = ("a", "b", "c")
_KEYS = (HOST, "zone", "rack")


class Case(NamedTuple):
    nodes: list
    residents: list
    members: list
    minimum: int
    roles: tuple
    required: str | None
    preferred: tuple
    placement: str

    @property
    def is_plain(self):
        """Whether the gang has one shape, and no constraint between its pods."""
        shape, *others = {each.shape for each in self.members}
        return not (others or shape.affinity or shape.anti_affinity or any(each.hard for each in shape.spread))


def small_case(seed):
    dice = random.Random(seed)
    nodes = [_node(dice, f"n{number}") for number in range(dice.randint(2, 6))]
    residents = [resident(dice, f"r{number}", dice.choice(nodes)) for number in range(dice.randint(0, 4))]
    templates = dice.choice([1, 1, 2, 2, 3])
    with_constraints = dice.random() < 0.6
    members = []
    for _ in range(templates):
        app = dice.choice(_APPS)
        shape = _shape(dice) | (_constraints(dice, app) if with_constraints else {})
        for _ in range(dice.randint(1, 6 // templates)):
            labels = {"app": app if dice.random() < 0.9 else dice.choice(_APPS)}
            role = dice.choice([app, app, app, "x"])
            members.append(pod(f"g-{len(members)}", "g", labels=labels, role=role, **shape))
    minimum = len(members) if dice.random() < 0.6 else dice.randint(1, len(members))
    named = dice.sample(members, dice.randint(1, minimum)) if dice.random() < 0.3 else []
    roles = tuple(sorted(Counter(each.traits.role for each in named).items()))
    required = dice.choice([None, None, None, "zone", "rack"])
    preferred = dice.choice([(), (), ("rack",), ("zone", "rack")])
    return Case(nodes, residents, members, minimum, roles, required, preferred, dice.choice(["pack", "spread"]))


def _node(dice, name):
    labels = {"zone": dice.choice("yz"), "rack": dice.choice("123"), "disk": dice.choice(["ssd", "hdd"])}
    return node(
        name,
        cpu=dice.randint(3, 10),
        gpu=dice.choice([0, 2, 4]),
        pods=dice.choice([2, 3, 110, 110]),
        labels={key: value for key, value in labels.items() if dice.random() < 0.92},
        taints=[Taint("t", dice.choice(["NoSchedule", "PreferNoSchedule"]))] if dice.random() < 0.2 else [],
    )


def resident(dice, name, host):
    return pod(
        name,
        cpu=dice.randint(0, 3),
        node=host.name,
        scheduler="other",
        namespace=dice.choice(["default", "default", "default", "elsewhere"]),
        labels={"app": dice.choice(_APPS)},
        ports=_ports(dice),
        anti_affinity=(_term(dice),) if dice.random() < 0.1 else (),
        deleted=START + 1000 if dice.random() < 0.1 else None,
    )


def _shape(dice):
    wanted = NodeFilter(
        selector(disk="ssd") if dice.random() < 0.12 else (),
        (selector(zone="y"), (Requirement("rack", "NotIn", ("1",)),)) if dice.random() < 0.15 else ((),),
        (Toleration("t", "Exists"),) if dice.random() < 0.4 else (),
    )
    preferred = ((dice.choice([-50, 50]), _term(dice)),) if dice.random() < 0.15 else ()
    sizes = {"cpu": dice.randint(1, 5), "gpu": dice.choice([0, 0, 0, 1, 2])}
    return {**sizes, "nodes": wanted, "ports": _ports(dice), "preferred_pods": preferred}


def _ports(dice):
    if dice.random() < 0.8:
        return ()
    return (Port(80, dice.choice(["TCP", "TCP", "UDP"]), dice.choice(["0.0.0.0", "10.0.0.1", "10.0.0.2"])),)


def _constraints(dice, app):
    def some(chance):
        return [_term(dice, app) for _ in range(dice.choice([1, 1, 1, 2]) if dice.random() < chance else 0)]

    def spread(term):
        hard, honor_affinity, honor_taints = (dice.random() < chance for chance in (0.85, 0.7, 0.3))
        return Spread(term, dice.choice([1, 1, 2]), hard, dice.choice([1, 1, 1, 3]), honor_affinity, honor_taints)

    return {"affinity": tuple(some(0.3)), "anti_affinity": tuple(some(0.35)), "spread": tuple(map(spread, some(0.35)))}


def _term(dice, own=None):
    apps = {own if own and dice.random() < 0.55 else dice.choice(_APPS) for _ in range(dice.choice([1, 1, 2]))}
    requirement = Requirement("app", "In" if dice.random() < 0.9 else "NotIn", tuple(sorted(apps)))
    return PodTerm((requirement,), dice.choice(_KEYS), frozenset(["default"]))
