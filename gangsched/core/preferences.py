"""What a node costs a shape. The cheapest is taken first, and these costs add up:

1,000,000  for each preferred topology level by which the node lies outside the chosen domains
    2,000  for each PreferNoSchedule taint that is not tolerated
       10  for each point of weight of a preference that the node does not meet
        2  for each kind of device that the node has and the pod does not use
   0 to 1  for how empty the node is (pack), or how full (spread)
"""

import numpy as np

from gangsched.core.arrays import Floats, Room
from gangsched.core.eligibility import count_taints
from gangsched.core.ledger import Ledger
from gangsched.model.quantities import is_device
from gangsched.model.shapes import Shape

PER_LEVEL = 1e6
PER_WEIGHT = 10.0
_PER_TAINT = 2000.0
_PER_DEVICE = 2.0


def dislike(ledger: Ledger, shape: Shape) -> Floats:
    """The part that depends on the nodes alone."""
    nodes = ledger.nodes
    devices = frozenset(name for name, _ in shape.requests if is_device(name))

    def build() -> Floats:
        cost = nodes.tie_break() + _PER_TAINT * count_taints(nodes, shape.nodes.tolerations, ("PreferNoSchedule",))
        for weight, selector in shape.liked_nodes:
            cost += PER_WEIGHT * weight * ~nodes.matching(selector)
        for name in ledger.resources():
            if is_device(name) and name not in devices:
                cost += _PER_DEVICE * (ledger.allocatable(name) > 0)
        # Of two empty nodes, keep the larger whole.
        for name in devices or ("cpu",):
            cost += 1e-4 * ledger.allocatable(name) / max(1, int(ledger.allocatable(name).max(initial=0)))
        return cost

    return nodes.derived(("dislike", shape.nodes.tolerations, shape.liked_nodes, devices), build)


def emptiness(ledger: Ledger, shape: Shape, room: Room) -> tuple[Floats, Floats]:
    """The free share of each node in what the shape asks for, and by how much one more pod lowers it."""

    def build() -> tuple[dict[str, Floats], Floats]:
        weights = {name: 8.0 if is_device(name) else 1.0 for name, _ in shape.requests}
        whole = sum(weights.values())
        scales = {name: weight / whole / np.maximum(ledger.allocatable(name), 1) for name, weight in weights.items()}
        return scales, np.sum([scales[name] * float(amount) for name, amount in shape.requests], axis=0)

    scales, step = ledger.nodes.derived(("scales", shape.requests), build)
    share = np.zeros(len(step))
    for name, scale in scales.items():
        share += room[name] * scale
    return share, step
