"""A node whose kubelet has rejected a pod is avoided for pods like it, for ever longer, while another node will do."""

import numpy as np

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import Rejection, State
from gangsched.model.pods import Pod

_FIRST, _LONGEST = 900, 6 * 3600
"""The first outlasts a Job's longest back-off, or the replacement would come too late to profit."""


def note(state: State, pod: Pod) -> None:
    rejections, key = state.rejections, (pod.shape.requests, pod.node or "")
    for stale in [each for each, old in rejections.items() if old.until + _LONGEST < state.now]:
        del rejections[stale]
    last = rejections.get(key)
    # Members that are rejected side by side are one failure of the node.
    count = 1 if last is None else last.times + (pod.created > last.at)
    rejections[key] = Rejection(state.now, state.now + min(_FIRST * 2 ** min(count - 1, 10), _LONGEST), count)


def avoided(state: State, demand: Demand) -> Mask | None:
    if not state.rejections:
        return None
    nodes, shapes = state.ledger.nodes, {each.shape.requests for each in demand.pod_sets}
    rows = [
        nodes.index[node]
        for (requests, node), rejection in state.rejections.items()
        if requests in shapes and node in nodes.index and state.now < rejection.until
    ]
    return np.isin(np.arange(len(nodes.rows)), rows) if rows else None
