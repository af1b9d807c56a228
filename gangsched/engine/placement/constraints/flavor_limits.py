"""Keeps a gang that spans flavors within its queues' limits on each of them."""

from collections.abc import Container

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.placement.flavor_options import has_flavor
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.flavors import is_flavored, plain
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally


class FlavorLimits(Constraint):
    only_narrows = True
    follows_from_shapes = True

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        spans = state.queues.has_flavor_limits and not demand.flavors
        return spans and any(has_flavor(state, each.shape) for each in demand.pod_sets)

    def reset(self, gone: Container[str]) -> None:
        self._left: Tally = {}

    def limit(self, allowance: Tally) -> None:
        self._left = {name: most for name, most in allowance.items() if is_flavored(name)}

    def add(self, pod: Pod, row: int, sign: int) -> None:
        flavor = self.nodes.flavor_of(self.nodes.name(row))
        for name, amount in pod.shape.requests if self._left else ():
            if (key := f"{name}:{flavor}") in self._left:
                self._left[key] -= sign * amount

    def allowed(self, pod: Pod) -> Mask | None:
        requests = dict(pod.shape.requests)
        full = [name for name, left in self._left.items() if requests.get(plain(name), 0) > max(left, 0)]
        return ~np.any([self.nodes.of_flavor(name.partition(":")[2]) for name in full], axis=0) if full else None

    def serial(self, pod: Pod) -> bool:
        return bool(self._left)
