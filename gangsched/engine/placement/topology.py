"""Chooses which topology domains a gang should try, and in what order.

Count the pods that fit on each node, sum that by domain, and take the finest level at which the whole gang fits in one
domain. Among such domains, take the one that needs the fewest domains on the levels below, and then the tightest.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gangsched.engine.placement.scoring import PER_LEVEL
from gangsched.engine.placement.topology_lookahead import with_fewer_inside
from gangsched.engine.state.arrays import Floats, Ints, Mask, per_domain
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.nodes import Column, Nodes

_MOST_COMPARED = 64


class Area(NamedTuple):
    """A set of nodes in which to search, with an extra cost per node that keeps the gang in few domains."""

    mask: Mask
    cost: Floats | None
    last_resort: bool
    """Whether a hard constraint bounds it, so that no wider area will be tried in its place."""

    def cost_with(self, extra: Floats | None) -> Floats | None:
        return self.cost if extra is None else extra if self.cost is None else self.cost + extra


class Topology:
    """The topology levels of one demand. `levels[0]` has the hard keys, and each later level adds a preferred key."""

    def __init__(self, nodes: Nodes, demand: Demand, common_keys: tuple[str, ...] = ()) -> None:
        self._nodes, self._demand = nodes, demand
        self.hard = (*filter(None, [demand.required]), *common_keys)
        known = [key for key in demand.preferred if nodes.column(key).values]
        self.levels = [nodes.domains((*self.hard, *known[:depth])) for depth in range(len(known) + 1)]
        self._anchors = [nodes.index[name] for name in demand.anchors if name in nodes.index]

    def home(self) -> int | None:
        """The code of the required domain in which most placed members are."""
        if not self._demand.required:
            return None
        codes = self._nodes.column(self._demand.required).codes[self._anchors]
        return int(np.bincount(codes[codes >= 0]).argmax()) if (codes >= 0).any() else None

    def reach(self) -> Mask:
        """The nodes that the hard constraints leave."""
        mask = self.levels[0].codes >= 0
        if self._demand.required and (home := self.home()) is not None:
            mask &= self._nodes.column(self._demand.required).codes == home
        return mask

    def areas(
        self, may_fit: Callable[[Column], Mask], slots: Ints, need: int, have: int, node_costs: Floats
    ) -> Iterator[Area]:
        """Yield the areas to search, the best first.

        `may_fit` rules out domains, taking all pod sets into account. `slots` counts only the main pod set, of which
        `need` pods must be placed and `have` are waiting.
        """
        if not self.hard and len(self.levels) == 1:
            yield Area(self._nodes.present(), None, True)
            return
        # Rounding drops the tie-breaks, and leaves the taints, preferences and idle devices.
        cheapest_slots = slots * (np.rint(node_costs) <= np.rint(node_costs[slots > 0].min(initial=np.inf)))
        widest = per_domain(self.levels[0].codes, slots, len(self.levels[0].values))
        for depth in reversed(range(len(self.levels))):
            codes, values = level = self.levels[depth]
            candidates = np.flatnonzero(may_fit(level))
            if depth and self._anchors:
                anchored = np.unique(codes[self._anchors])
                candidates = np.intersect1d(candidates, anchored) if len(anchored) == 1 else candidates[:0]
            capacity = per_domain(codes, slots, len(values))[candidates]
            parent = np.zeros(len(values) + 1, np.int64)
            parent[codes] = self.levels[0].codes
            needs_costlier = per_domain(codes, cheapest_slots, len(values))[candidates] < need
            around = widest[parent[candidates]]
            # Surplus members cannot leave the required domain, so the tightest for the minimum would strand them.
            stranded, outside = np.maximum(have - around, 0), np.maximum(have - capacity, 0)
            order = np.lexsort((capacity, around, needs_costlier, outside, stranded, capacity < need))
            if depth and len(order) and stranded[order[0]] > max(have - widest.max(), 0):
                continue
            ranked = candidates[order].tolist()

            below = self.levels[depth + 1 :]
            equals = np.count_nonzero(stranded == stranded[order[:1]]) if below else 0
            compared = ranked[: min(equals, _MOST_COMPARED)]
            narrowed = {code: self._narrow(codes == code, below, slots, need) for code in compared}
            ranked[: len(compared)] = sorted(compared, key=lambda code: narrowed[code][0])
            for code in ranked:
                mask = codes == code
                yield Area(mask, (narrowed.get(code) or self._narrow(mask, below, slots, need))[1], not depth)

    def roomiest(self, may_fit: Callable[[Column], Mask], slots: Ints, need: int) -> Area:
        """The last-resort area that has the most slots."""
        codes, values = self.levels[0]
        mask = codes == np.where(may_fit(self.levels[0]), per_domain(codes, slots, len(values)), -1).argmax()
        return Area(mask, self._narrow(mask, self.levels[1:], slots, need)[1], True)

    def _narrow(self, mask: Mask, levels: list[Column], slots: Ints, need: int) -> tuple[list[int], Floats | None]:
        """Narrow the nodes to few domains, level by level.

        Returns the number of domains chosen on each level, and a cost for the nodes outside them.
        """
        counts, cost = [], np.zeros(len(mask))
        for depth, (codes, values) in enumerate(levels):
            capacity = per_domain(codes, slots * mask, len(values))
            chosen = np.zeros(len(values) + 1, np.bool_)
            chosen[codes[self._anchors]] = True
            chosen[-1] = False
            left = need - capacity[chosen[:-1]].sum()
            unused = np.where(chosen[:-1], 0, capacity)
            while left > 0 and unused.any():
                best = np.where(unused >= left, unused, np.inf).argmin() if unused.max() >= left else unused.argmax()
                chosen[best], left, unused[best] = True, left - unused[best], 0
            if left <= 0 and depth + 1 < len(levels) and not self._anchors:
                inner = levels[depth + 1]
                parent = np.zeros(len(inner.values) + 1, np.int64)
                parent[inner.codes] = codes
                inner_capacity = per_domain(inner.codes, slots * mask, len(inner.values))
                better = with_fewer_inside(parent, inner_capacity, need, np.flatnonzero(chosen))
                chosen[:] = False
                chosen[better] = True
            # Pods that do not fit on labelled nodes go to unlabelled ones, and each counts as a domain of its own.
            counts.append(int(chosen.sum() + max(left, 0)))
            mask = mask & chosen[codes]
            cost += PER_LEVEL * ~mask
        return counts, cost if levels else None
