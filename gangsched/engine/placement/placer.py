"""Finds nodes for a demand in a given room. Starting, reserving and preempting all use this one function."""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.bounds import Bounds, Shortfall, crowds_of, within_caps
from gangsched.engine.placement.constraints import RULES, VOLUME_RULES
from gangsched.engine.placement.constraints.constraint import Rule
from gangsched.engine.placement.eligibility import eligible, open_nodes
from gangsched.engine.placement.scoring import PER_LEVEL, dislike
from gangsched.engine.placement.search import BUDGET, Search
from gangsched.engine.placement.topology import Area, Topology
from gangsched.engine.placement.trial import Trial
from gangsched.engine.state.arrays import Floats, Ints, Mask, Room, per_domain, slots
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import TO_COME, Demand, Kind
from gangsched.engine.state.nodes import Column
from gangsched.engine.state.state import State
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.quantities import Amounts, Tally

_MOST_PREFERRED_TRIES = 32
_MOST_WORK = 8 * BUDGET


class Everyone:
    """As `gone`: the cluster is empty."""

    def __contains__(self, uid: object) -> bool:
        return True


class Problem:
    def __init__(self, state: State, demand: Demand, *extra: Rule) -> None:
        self._state, self.demand, self._extra = state, demand, list(extra)
        self._nodes = state.ledger.nodes
        self.masks = [self.eligible(kind) for kind in demand.kinds]
        self._required: Column | None = None
        if demand.required:
            topology = Topology(self._nodes, demand)
            self._required, reach = topology.levels[0], topology.reach()
            self.masks = [mask & reach for mask in self.masks]
        self._crowds = crowds_of(demand, self.masks) if len(demand.kinds) > 1 else []
        self._work = 0

    @property
    def is_worn_out(self) -> bool:
        """Whether its searches have cost so much that a placement at hand should not be improved on."""
        return self._work > _MOST_WORK

    @cached_property
    def rules(self) -> list[Rule]:
        if self.demand.is_plain and not self._state.census.carrying and not self._state.ledger.nominees:
            return self._extra
        known = RULES + VOLUME_RULES if self.demand.mounting else RULES
        return [
            rule(self._state, self.demand) for rule in known if rule.applies(self._state, self.demand)
        ] + self._extra

    @cached_property
    def pool(self) -> Mask:
        """The nodes that some member may use."""
        return self.masks[0] if len(self.masks) == 1 else np.any(self.masks, axis=0)

    def eligible(self, kind: Kind) -> Mask:
        ledger, mask = self._state.ledger, eligible(self._nodes, kind.shape.nodes)
        if kind.role == TO_COME:
            # A stand-in borrows its leader's constraints, but workers that need other nodes must have others.
            whole = {name: ledger.allocatable(name) for name, _ in kind.shape.requests}
            if not slots(whole, kind.shape.requests, mask).any():
                return mask | open_nodes(self._nodes)
        return mask

    def too_small(self, room: Room) -> Shortfall | None:
        """A proof by resources alone, which spares counting other pods for the rules."""
        return Bounds(self.demand, room, self.masks, self._crowds, []).shortfall(self._required)

    def main_need(self, gone: Container[str]) -> tuple[Amounts, int, Ints]:
        """Of the kind of which the most must be placed: its requests, how many, and how many each node takes at most.

        No node takes more once some of the tenants in `gone` are back.
        """
        for rule in self.rules:
            rule.reset(gone)
        demand = self._split if self.rules else self.demand
        kind = demand.kinds[demand.musts.index(must := max(demand.musts))]
        return kind.shape.requests, must, within_caps(kind, self.eligible(kind) * np.int64(MAX_MEMBERS), self.rules)

    def solve(
        self,
        room: Room,
        gone: Container[str] = (),
        bias: Floats | None = None,
        allowance: Tally | None = None,
        for_proof: bool = False,
    ) -> Placement | Shortfall:
        """`room` is as if the tenants in `gone` had left. `bias` is added to each node's cost.

        With `for_proof`, it gives up at once on a search that could not prove that there is no placement.
        """
        demand, masks = self.demand, self.masks
        bounds = Bounds(demand, room, masks, self._crowds, [])
        if shortfall := bounds.shortfall(self._required):
            return shortfall

        rules = [rule for rule in self.rules if rule.on_empty_cluster or not isinstance(gone, Everyone)]
        for rule in rules:
            rule.reset(gone)
        topology = Topology(self._nodes, demand, tuple(key for rule in rules for key in rule.together()))
        blame = " and ".join(rule.name for rule in rules if rule.name) or None
        if rules:
            demand, reach = self._split, topology.reach()
            masks = [self._possible(kind, rules, reach) for kind in demand.kinds]
            bounds = Bounds(demand, room, masks, crowds_of(demand, masks), rules)
            if shortfall := bounds.shortfall(topology.levels[0] if topology.hard else None):
                return replace(shortfall, rule=blame, domain=shortfall.domain if demand.required else None)

        trial = Trial(self._state.ledger, demand, room, masks, rules, allowance or {})
        search = Search(trial, spread=self._state.policy.placement == "spread")
        if for_proof and not search.can_prove:
            return Shortfall(demand.total, rule=blame, gave_up=True)
        placement = self._search(search, topology, bounds, rules, bias)
        self._work += BUDGET - search.budget
        return placement or Shortfall(demand.total, rule=blame, gave_up=search.gave_up)

    def _search(
        self, search: Search, topology: Topology, bounds: Bounds, rules: list[Rule], bias: Floats | None
    ) -> Placement | None:
        main, need = bounds.demand.kinds[bounds.main], bounds.demand.first_choice[bounds.main]
        disliked = dislike(self._state.ledger, main.shape)
        last_resorts: list[Area] = []
        preferred_tries = _MOST_PREFERRED_TRIES
        for area in topology.areas(bounds.may_hold, bounds.main_slots, need, len(main.pods), disliked):
            area = area._replace(cost=area.cost_with(bias))
            if area.last_resort:
                if last_resorts and search.budget <= 0:
                    # The tightest come first, so the budget may be gone before the likeliest has had a try.
                    search.gave_up, last = True, topology.roomiest(bounds.may_hold, bounds.main_slots, need)
                    if any(np.array_equal(last.mask, tried.mask) for tried in last_resorts):
                        return None
                    return search.greedy(last.mask, last.cost_with(bias))
                last_resorts.append(area)
            elif (preferred_tries := preferred_tries - 1) < 0 or search.budget <= 0:
                continue
            if placement := search.greedy(area.mask, area.cost, settle=area.last_resort):
                return placement
        if search.is_exact:
            return None
        for area in last_resorts:
            for pull in self._pulls(rules, bounds, area.mask):
                if search.budget <= 0:
                    break
                if placement := search.greedy(area.mask, area.cost_with(pull)):
                    return placement
        return next(filter(None, (search.exhaustive(area.mask) for area in last_resorts)), None)

    def _pulls(self, rules: list[Rule], bounds: Bounds, area: Mask) -> Iterator[Floats]:
        """Costs that draw the gang to one domain after another, the roomiest first."""
        for key in (key for rule in rules for key in rule.hints()):
            codes, values = self._nodes.column(key)
            capacity = per_domain(codes, bounds.main_slots * area, len(values))
            for code in np.argsort(-capacity, kind="stable")[: np.count_nonzero(capacity)]:
                yield 16 * PER_LEVEL * (codes != code)

    @cached_property
    def _split(self) -> Demand:
        return self.demand.split(lambda pod: tuple(rule.classify(pod) for rule in self.rules))

    def _possible(self, kind: Kind, rules: list[Rule], reach: Mask) -> Mask:
        mask = self.eligible(kind) & reach
        for rule in rules:
            if (possible := rule.possible(kind.pods[0])) is not None:
                mask &= possible
        return mask
