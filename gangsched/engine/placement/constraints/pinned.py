"""Keeps each member on the node that was planned for it. No pod spec asks for this, so it is not in `CONSTRAINTS`."""

from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod


class Pinned(Constraint):
    def __init__(self, state: State, demand: Demand, members: list[tuple[Pod, str]]) -> None:
        super().__init__(state, demand)
        self._node_of = {pod.uid: node for pod, node in members}

    def classify(self, pod: Pod) -> str | None:
        return self._node_of.get(pod.uid)

    def allowed(self, pod: Pod) -> Mask | None:
        if pod.traits.role == TO_COME:
            return None
        mask = self.nodes.present() & False
        if (row := self.nodes.index.get(self._node_of.get(pod.uid, ""))) is not None:
            mask[row] = True
        return mask
