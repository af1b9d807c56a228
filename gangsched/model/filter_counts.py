"""What `Engine.filter_counts` returns: how many nodes each of a gang's constraints leaves."""

from collections.abc import Iterable

from msgspec import Struct

from gangsched.model.nodes import Node, Taint
from gangsched.model.shapes import NodeFilter, Shape


class FilterStep(Struct, frozen=True):
    constraint: str
    left: int
    """How many nodes pass this constraint and all those before it."""
    declared: bool
    """Whether the user wrote the constraint, as opposed to one that every pod has."""


class FilterCounts(Struct, frozen=True, kw_only=True):
    """The nodes that are left after each constraint, for one set of interchangeable members."""

    shape: Shape
    members: int
    example: str
    """The name of one of the members."""
    nodes: int
    """How many nodes the cluster has."""
    steps: tuple[FilterStep, ...]
    fit: int
    """How many such members fit on the nodes that pass every step."""


def untolerated_taints(nodes: Iterable[Node], wanted: NodeFilter) -> dict[Taint, list[str]]:
    """The taints that keep such pods off nodes, each with the names of its nodes. The commonest taint is first."""
    tainted: dict[Taint, list[str]] = {}
    for node in nodes:
        for taint in node.taints:
            tainted.setdefault(taint, []).append(node.name)
    hard = (taint for taint in tainted if taint.effect != "PreferNoSchedule")
    barring = (taint for taint in hard if not any(each.tolerates(taint) for each in wanted.tolerations))
    return {taint: tainted[taint] for taint in sorted(barring, key=lambda taint: (-len(tainted[taint]), taint.key))}
