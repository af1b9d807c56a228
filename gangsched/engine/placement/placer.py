"""Finds nodes for a demand in a given room. Starting, reserving and preempting all use `Placer.solve`.

1. Count slots by resources alone, and stop if there are too few (`bounds.py`).
2. Set up the constraints that depend on other pods (`constraints/`), and count again with them.
3. Try a greedy search (`search.py`) in each area of nodes that `topology.py` proposes, the best first.
4. If that fails without proving anything, check the last placement that was found in another room. Then try again with
   the gang drawn to one domain after another.
5. Last, search exhaustively if the gang is small.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.bounds import Bounds, Shortfall, merge_pod_sets, within_caps
from gangsched.engine.placement.constraints import CONSTRAINTS, VOLUME_CONSTRAINTS
from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.placement.eligibility import eligible, open_nodes
from gangsched.engine.placement.scoring import PER_LEVEL, node_costs
from gangsched.engine.placement.search import PASSES_TO_FILL, Search, scan_cost
from gangsched.engine.placement.topology import Area, Topology
from gangsched.engine.placement.trial import Step, Trial
from gangsched.engine.state.arrays import Floats, Ints, Mask, Room, per_domain, slots
from gangsched.engine.state.causes import Cause, DevicesForbid, OtherPodsForbid
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import TO_COME, Demand, PodSet
from gangsched.engine.state.nodes import Column
from gangsched.engine.state.state import State
from gangsched.engine.state.work import Work
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.quantities import Amounts, Tally

_MOST_PREFERRED_TRIES = 32
BUDGET = 60_000
"""The work after which one decision settles for the placement at hand. A unit takes about a microsecond."""
_LEAST_BUDGET = 1000
"""The first search may spend half of the budget, each later one a quarter of what is left, and any at least this."""


class AllPods:
    """Contains every UID. Pass it as `gone` to place a demand on an empty cluster."""

    def __contains__(self, uid: object) -> bool:
        return True


class Placer:
    """Places one demand. One decision may call `solve` many times, each time with a different room."""

    def __init__(self, state: State, demand: Demand, *extra: Constraint) -> None:
        self._state, self.demand, self._extra = state, demand, list(extra)
        self._nodes = state.ledger.nodes
        self.masks = [self.eligible(pod_set) for pod_set in demand.pod_sets]
        self._required: Column | None = None
        if demand.required:
            topology = Topology(self._nodes, demand)
            self._required, reach = topology.levels[0], topology.reach()
            self.masks = [mask & reach for mask in self.masks]
        self._merged = merge_pod_sets(demand, self.masks) if len(demand.pod_sets) > 1 else []
        self._spent = Work()
        self._greedy_work = 0
        """What the first greedy try of its last search cost. That try is made whatever the budget."""
        self._at_hand: list[Step] = []
        """How the last placement was made."""

    def for_other(self, demand: Demand) -> "Placer":
        """A placer for a variant of the demand, which draws on the same budget."""
        other = Placer(self._state, demand)
        other._spent = self._spent
        return other

    @property
    def work(self) -> int:
        """What its searches have cost so far."""
        return self._spent.done

    @property
    def is_over_budget(self) -> bool:
        """Whether callers should settle for the placement at hand, since a better one would exceed the budget."""
        return self.work + 2 * self._greedy_work > BUDGET

    @cached_property
    def constraints(self) -> list[Constraint]:
        state = self._state
        if self.demand.is_plain and not (
            state.pod_index.carrying or state.ledger.nominees or state.queues.has_flavor_limits
        ):
            return self._extra
        known = CONSTRAINTS + VOLUME_CONSTRAINTS if self.demand.mounting else CONSTRAINTS
        return [
            constraint(self._state, self.demand) for constraint in known if constraint.applies(self._state, self.demand)
        ] + self._extra

    @property
    def follows_from_shapes(self) -> bool:
        """Whether any demand with the same signature gets the same answers."""
        return all(each.follows_from_shapes for each in self.constraints)

    def forbidding(self) -> Cause:
        """The cause of a wait if its constraints rule out the room that there is."""
        return DevicesForbid() if self.follows_from_shapes else OtherPodsForbid()

    @cached_property
    def pool(self) -> Mask:
        """The nodes that some member may use."""
        return self.masks[0] if len(self.masks) == 1 else np.any(self.masks, axis=0)

    def eligible(self, pod_set: PodSet) -> Mask:
        ledger, mask = self._state.ledger, eligible(self._nodes, pod_set.shape.nodes)
        if (flavor := self.demand.flavor_of(pod_set.shape)) is not None:
            return mask & self._nodes.of_flavor(flavor)
        if pod_set.role == TO_COME and not pod_set.pods[0].name:
            # A stand-in with no template borrows its leader's node filter. That is wrong if it fits no such node.
            whole = {name: ledger.allocatable(name) for name, _ in pod_set.shape.requests}
            if not slots(whole, pod_set.shape.requests, mask).any():
                return mask | open_nodes(self._nodes)
        return mask

    def too_small(self, room: Room) -> bool:
        """True only if the resources alone are too few. This counts neither other pods nor each of many pod sets."""
        bounds = Bounds(self.demand, room, self.masks, self._merged, [])
        if bounds.has_many_pod_sets:
            return not bounds.may_fit_in_total(self._required).any()
        return self._count(bounds, self._required) is not None

    def main_need(self, gone: Container[str]) -> tuple[Amounts, int, Ints]:
        """Describe the pod set of which the most pods must be placed: its requests, that count, and a cap per node.

        The caps remain upper bounds when some of the pods in `gone` are put back.
        """
        for constraint in self.constraints:
            constraint.reset(gone)
        demand = self._split if self.constraints else self.demand
        pod_set = demand.pod_sets[demand.musts.index(must := max(demand.musts))]
        return (
            pod_set.shape.requests,
            must,
            within_caps(pod_set, self.eligible(pod_set) * np.int64(MAX_MEMBERS), self.constraints),
        )

    def solve(
        self,
        room: Room,
        gone: Container[str] = (),
        bias: Floats | None = None,
        allowance: Tally | None = None,
        for_proof: bool = False,
    ) -> Placement | Shortfall:
        """Return a placement in `room`, or why none was found.

        `room` must already include what the pods in `gone` would free. `bias` is added to each node's cost, and
        `allowance` is what quota leaves. With `for_proof`, give up at once if a failed search would prove nothing.
        Over the budget and without a bias, the last placement is returned again if it is still valid.
        """
        before = self._state.work.done
        self._state.work.expect(len(self.masks) * (1 + PASSES_TO_FILL) * scan_cost(self._nodes))
        found = self._solve(room, gone, bias, allowance or {}, for_proof)
        for constraint in self.constraints if isinstance(found, Shortfall) and found.constraint else ():
            if constraint.can_fall_back():
                constraint.falls_back = True
                again = self._solve(room, gone, bias, allowance or {}, for_proof)
                constraint.falls_back, found = False, again if isinstance(again, Placement) else found
        self._spent.add(self._state.work.done - before)
        return found

    def _solve(
        self, room: Room, gone: Container[str], bias: Floats | None, allowance: Tally, for_proof: bool
    ) -> Placement | Shortfall:
        demand, masks = self.demand, self.masks
        if isinstance(gone, AllPods):
            self._at_hand = []  # Fewer constraints count on an empty cluster, so its pod sets may be others.
        if (
            self._at_hand
            and bias is None
            and self.is_over_budget
            and (placement := self._retrace(room, gone, allowance))
        ):
            return placement
        bounds = Bounds(demand, room, masks, self._merged, [])
        # Many pod sets are counted one by one only once, with their constraints, unless that finds them too few.
        counts_later = bounds.has_many_pod_sets and not self.too_small(room) and bool(self._constraints_for(gone))
        if not counts_later and (shortfall := self._count(bounds, self._required)):
            return shortfall

        constraints = self._constraints_without(gone)
        topology = Topology(
            self._nodes, demand, tuple(key for constraint in constraints for key in constraint.common_keys())
        )
        limited_by = " and ".join(constraint.name for constraint in constraints if constraint.name) or None
        if constraints:
            demand, reach = self._split, topology.reach()
            masks = [self._possible(pod_set, constraints, reach) for pod_set in demand.pod_sets]
            plain, bounds = bounds, Bounds(demand, room, masks, merge_pod_sets(demand, masks), constraints)
            if shortfall := self._count(bounds, topology.levels[0] if topology.hard else None):
                if counts_later and (of_room := self._count(plain, self._required)):
                    return of_room
                return replace(shortfall, constraint=limited_by, domain=shortfall.domain if demand.required else None)

        trial = Trial(self._state.ledger, demand, room, masks, constraints, allowance)
        budget = max((BUDGET - self.work) // (4 if self._greedy_work else 2), _LEAST_BUDGET)
        search = Search(trial, self._state.policy.placement == "spread", self._state.work, budget)
        if for_proof and not search.can_prove:
            return Shortfall(demand.total, constraint=limited_by, gave_up=True)
        placement, self._greedy_work = self._search(search, topology, bounds, constraints, bias), search.first_try
        if placement:
            self._at_hand = [] if isinstance(gone, AllPods) or demand.rest else trial.steps
        return placement or Shortfall(demand.total, constraint=limited_by, gave_up=search.gave_up)

    def _count(self, bounds: Bounds, domains: Column | None) -> Shortfall | None:
        shortfall = bounds.shortfall(domains)
        self._state.work.add(bounds.passes * scan_cost(self._nodes))
        return shortfall

    def _constraints_for(self, gone: Container[str]) -> list[Constraint]:
        return [each for each in self.constraints if each.on_empty_cluster or not isinstance(gone, AllPods)]

    def _constraints_without(self, gone: Container[str]) -> list[Constraint]:
        constraints = self._constraints_for(gone)
        for constraint in constraints:
            constraint.reset(gone)
        return constraints

    def _retrace(self, room: Room, gone: Container[str], allowance: Tally) -> Placement | None:
        """The last placement, if it is valid in this room too. Checking it costs far less than a search."""
        constraints = self._constraints_without(gone)
        demand = self._split if constraints else self.demand
        masks = [self.eligible(pod_set) for pod_set in demand.pod_sets]
        trial = Trial(self._state.ledger, demand, room, masks, constraints, allowance)
        return Search(trial, False, self._state.work, 0).retrace(self._at_hand)

    def _search(
        self, search: Search, topology: Topology, bounds: Bounds, constraints: list[Constraint], bias: Floats | None
    ) -> Placement | None:
        main, need = bounds.demand.pod_sets[bounds.main], bounds.demand.first_choice[bounds.main]
        costs = node_costs(self._state.ledger, main.shape)
        last_resorts: list[Area] = []
        preferred_tries = _MOST_PREFERRED_TRIES
        for area in topology.areas(bounds.may_fit, bounds.main_slots, need, len(main.pods), costs):
            area = area._replace(cost=area.cost_with(bias))
            if area.last_resort:
                if last_resorts and search.is_spent:
                    # The tightest domains come first, so the budget may run out before the roomiest is tried.
                    search.gave_up, last = True, topology.roomiest(bounds.may_fit, bounds.main_slots, need)
                    if any(np.array_equal(last.mask, tried.mask) for tried in last_resorts):
                        return search.retrace(self._at_hand)
                    return search.greedy(last.mask, last.cost_with(bias)) or search.retrace(self._at_hand)
                last_resorts.append(area)
            elif (preferred_tries := preferred_tries - 1) < 0 or search.is_spent:
                continue
            if placement := search.greedy(area.mask, area.cost, settle=area.last_resort):
                return placement
        if search.is_exact:
            return None
        if placement := search.retrace(self._at_hand):
            return placement
        for area in last_resorts:
            for domain_bias in self._domain_biases(constraints, bounds, area.mask):
                if search.is_spent:
                    break
                if placement := search.greedy(area.mask, area.cost_with(domain_bias)):
                    return placement
        return next(filter(None, (search.exhaustive(area.mask) for area in last_resorts)), None)

    def _domain_biases(self, constraints: list[Constraint], bounds: Bounds, area: Mask) -> Iterator[Floats]:
        """Yield node costs that draw the gang to one domain after another, the roomiest first."""
        for key in (key for constraint in constraints for key in constraint.keys_to_try()):
            codes, values = self._nodes.column(key)
            capacity = per_domain(codes, bounds.main_slots * area, len(values))
            for code in np.argsort(-capacity, kind="stable")[: np.count_nonzero(capacity)]:
                yield 16 * PER_LEVEL * (codes != code)

    @cached_property
    def _split(self) -> Demand:
        return self.demand.split(lambda pod: tuple(constraint.classify(pod) for constraint in self.constraints))

    def _possible(self, pod_set: PodSet, constraints: list[Constraint], reach: Mask) -> Mask:
        mask = self.eligible(pod_set) & reach
        for constraint in constraints:
            if (possible := constraint.possible(pod_set.pods[0])) is not None:
                mask &= possible
        return mask
