"""All held room is this one value. Purposes differ only in the deadline and in who may use the room."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from gangsched.core.records.arrays import LARGEST, Ints
from gangsched.core.records.nodes import Nodes
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, Tally, add, total
from gangsched.model.reasons import Purpose

Held = dict[str, Tally]
"""Amounts by node name. A node may be away for a while, and its room is held when it returns."""

PLANNED = (Purpose.STARVING, Purpose.VICTIMS)
"""These come from decisions, and last while the gang has a whole demand. The others follow from its members."""


class Footprint:
    """Held amounts as arrays, for the nodes that are present."""

    def __init__(self, nodes: Nodes, held: Held) -> None:
        self.present = nodes.present()
        self.rows: Ints = np.array([nodes.index[name] for name in held if name in nodes.index], np.int64)
        self._held = [amounts for name, amounts in held.items() if name in nodes.index]
        self._amounts: dict[str, Ints] = {}

    def __getitem__(self, resource: str) -> Ints:
        if resource not in self._amounts:
            self._amounts[resource] = np.array([min(each.get(resource, 0), LARGEST) for each in self._held], np.int64)
        return self._amounts[resource]


@dataclass(slots=True)
class Reservation:
    """Never changed once made, but for its caches."""

    gang: GangKey
    purpose: Purpose
    held: Held
    deadline: float
    since: float = 0
    start: float | None = None
    """For a starving gang, when the room will be free, if that follows from declared run times."""
    overdue: float = field(default=0, compare=False)
    """Pods that should have ended by this time are not counted on to end by the start."""
    demand: Hashable = None
    """The signature of what it was planned for."""
    blockers: frozenset[str] = frozenset()
    """The UIDs of the pods whose end it waits for."""
    victims: dict[GangKey, list[str]] = field(default_factory=dict, compare=False)
    """The UIDs of those that were evicted for it, by gang."""
    members: list[tuple[Pod, str]] = field(default_factory=list, compare=False)
    """The planned members, whose ports and anti-affinity are reserved with their room."""
    excludes: bool = field(default=False, init=False, compare=False)
    """Whether some planned member has anti-affinity, which bars even pods that have no rules themselves."""
    _footprint: Footprint | None = field(default=None, init=False, compare=False)
    _total: Tally | None = field(default=None, init=False, compare=False)

    def __post_init__(self) -> None:
        self.excludes = any(pod.shape.anti_affinity for pod, _ in self.members)

    def comes_after(self, own: "Reservation") -> bool:
        """Whether what `own` holds is served first. Of two preemptors, neither waits for the other's slower victims."""
        both_preempt = self.purpose is own.purpose is Purpose.VICTIMS
        return self.purpose is Purpose.STARVING or (
            both_preempt and (own.deadline, own.gang) < (self.deadline, self.gang)
        )

    def on(self, nodes: Nodes) -> Footprint:
        if self._footprint is None or self._footprint.present is not nodes.present():
            self._footprint = Footprint(nodes, self.held)
        return self._footprint

    @property
    def total(self) -> Tally:
        if self._total is None:
            self._total = total(amounts.items() for amounts in self.held.values())
        return self._total


def hold(parts: Iterable[tuple[str, Amounts]]) -> Held:
    held: Held = {}
    for node, amounts in parts:
        if node in held:
            add(held[node], amounts)
        else:
            held[node] = dict(amounts)
    return held
