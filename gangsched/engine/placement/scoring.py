"""Scores nodes for a pod's shape. The node with the lowest cost is taken first, and these costs add up:

1,000,000  for each preferred topology level by which the node lies outside the chosen domains
    2,000  for each PreferNoSchedule taint that is not tolerated
       10  for each point of weight of a preference that the node does not meet
        2  for each kind of device that the node has and the pod does not use
   0 to 1  for how empty the node is (pack), or how full (spread)
"""

import numpy as np

from gangsched.engine.placement.eligibility import count_taints
from gangsched.engine.state.arrays import Floats, Room
from gangsched.engine.state.ledger import Ledger
from gangsched.model.quantities import is_device
from gangsched.model.shapes import Shape

PER_LEVEL = 1e6
PER_WEIGHT = 10.0
_PER_TAINT = 2000.0
_PER_DEVICE = 2.0
_MOST_ROWS_UPDATED = 8


def node_costs(ledger: Ledger, shape: Shape) -> Floats:
    """The part of each node's cost that does not depend on what runs there, and so can be cached."""
    nodes = ledger.nodes
    devices = frozenset(name for name, _ in shape.requests if is_device(name))

    def build() -> Floats:
        cost = nodes.tie_break() + _PER_TAINT * count_taints(nodes, shape.nodes.tolerations, ("PreferNoSchedule",))
        for weight, selector in shape.preferred_nodes:
            cost += PER_WEIGHT * weight * ~nodes.matching(selector)
        for name in ledger.resources():
            if is_device(name) and name not in devices:
                cost += _PER_DEVICE * (ledger.allocatable(name) > 0)
        # Of two empty nodes, keep the larger whole.
        for name in devices or ("cpu",):
            cost += 1e-4 * ledger.allocatable(name) / max(1, int(ledger.allocatable(name).max(initial=0)))
        return cost

    return nodes.derived(("node costs", shape.nodes.tolerations, shape.preferred_nodes, devices), build)


class FreeShare:
    """The share of each node that is free, in the resources that a shape requests.

    A gang may have many shapes, and placing one changes only a few nodes, so only those rows are computed again.
    """

    def __init__(self, ledger: Ledger, room: Room) -> None:
        self._ledger, self._room = ledger, room
        self._names: tuple[str, ...] | None = None
        self._share = np.zeros(0)
        self.stale: set[int] = set()
        """The rows that are out of date. Code that changes the room must add them here."""

    def of(self, shape: Shape) -> Floats:
        """Callers must not alter the result."""
        scales = _scales(self._ledger, shape)
        if tuple(scales) != self._names or len(self.stale) > _MOST_ROWS_UPDATED:
            self._names, self._share = tuple(scales), np.zeros(len(self._ledger.nodes.rows))
            for name, scale in scales.items():
                self._share += self._room[name] * scale
        else:
            for row in self.stale:
                self._share[row] = sum(self._room[name].item(row) * scale[row] for name, scale in scales.items())
        self.stale.clear()
        return self._share


def share_of_one(ledger: Ledger, shape: Shape) -> Floats:
    """By how much one more pod lowers each node's free share."""
    scales = _scales(ledger, shape)
    return sum((scales[name] * float(amount) for name, amount in shape.requests), np.zeros(len(ledger.nodes.rows)))


def _scales(ledger: Ledger, shape: Shape) -> dict[str, Floats]:
    names = tuple(name for name, _ in shape.requests)

    def build() -> dict[str, Floats]:
        weights = {name: 8.0 if is_device(name) else 1.0 for name in names}
        whole = sum(weights.values())
        return {name: weight / whole / np.maximum(ledger.allocatable(name), 1) for name, weight in weights.items()}

    return ledger.nodes.derived(("scales", names), build)
