"""Proves by counting alone that a demand cannot fit, so that most waiting gangs never need a search.

A slot is room for one pod on one node. A topology domain is ruled out if it has too few slots for a pod set, for a
role, or for several pod sets merged, or if it has too little of a resource in total. Every count is optimistic, so a
domain that passes may still fail in the search.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.state.arrays import Floats, Ints, Mask, Room, holds_one, per_domain, slots
from gangsched.engine.state.demand import Demand, PodSet
from gangsched.engine.state.nodes import Column
from gangsched.model.quantities import Amounts

_MOST_POD_SETS_COMPARED = 16
_MOST_DOMAINS_CHECKED = 256


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Why no placement was found."""

    need: int
    pod_set: PodSet | None = None
    """The pod set of which too few pods fit. None if each pod set fits by itself, but not all together."""
    fit: int = 0
    domain: str | None = None
    """The required topology domain in which the most pods fit."""
    constraint: str | None = None
    """The names of the constraints, if the resources alone would have sufficed."""
    gave_up: bool = False


class MergedPodSets(NamedTuple):
    """Several pod sets counted as one: `size` pods must go on the nodes in `mask`, each taking at least `requests`."""

    requests: Amounts
    mask: Mask
    size: int


def merge_pod_sets(demand: Demand, masks: list[Mask]) -> list[MergedPodSets]:
    """Merge each pod set with those whose requests are at least as large, since they compete for the same slots.

    If there are too many pod sets to compare in pairs, merge those that request the same resource names.
    """
    pod_sets = demand.pod_sets
    if len(pod_sets) <= _MOST_POD_SETS_COMPARED:
        groups = [[n for n, other in enumerate(pod_sets) if _is_at_least(other, pod_set)] for pod_set in pod_sets]
    else:
        by_names: dict[tuple[str, ...], list[int]] = {}
        for number, pod_set in enumerate(pod_sets):
            if demand.musts[number]:
                by_names.setdefault(tuple(name for name, _ in pod_set.shape.requests), []).append(number)
        groups = list(by_names.values())
    return [
        MergedPodSets(
            _smallest_requests([pod_sets[n] for n in group]),
            np.any([masks[n] for n in group], axis=0),
            sum(demand.musts[n] for n in group),
        )
        for group in dict.fromkeys(map(tuple, groups))
        if len(group) > 1
    ]


class Bounds:
    """Upper bounds on how much of one demand fits in one room. `masks` has the usable nodes of each pod set."""

    def __init__(
        self, demand: Demand, room: Room, masks: list[Mask], merged: list[MergedPodSets], constraints: list[Constraint]
    ) -> None:
        self.demand, self._room, self._masks, self._merged, self._constraints = demand, room, masks, merged, constraints
        self._counted: tuple[Column | None, Mask] | None = None
        self.has_many_pod_sets = len(demand.pod_sets) > _MOST_POD_SETS_COMPARED
        self.passes = 0
        """How many passes over the nodes it has made beside that for the main pod set."""

    def slots(self, number: int) -> Ints:
        if number == self.main:
            return self.main_slots
        self.passes += 2 if self._constraints else 1
        return usable_slots(self.demand.pod_sets[number], self._room, self._masks[number], self._constraints)

    @cached_property
    def main(self) -> int:
        """The index of the pod set of which the most pods are wanted."""
        choice = self.demand.first_choice
        return choice.index(max(choice))

    @cached_property
    def main_slots(self) -> Ints:
        return capped_slots(self.demand.pod_sets[self.main], self._room, self._masks[self.main], self._constraints)

    def shortfall(self, domains: Column | None) -> Shortfall | None:
        """Return why the demand fits in no domain, or None if counting cannot prove that."""
        demand = self.demand
        if len(demand.pod_sets) == 1 and not demand.rest and domains is None:
            pod_set, need = demand.pod_sets[0], 1 if demand.partial else demand.total
            fit = self._ceiling(self.main_slots)
            return Shortfall(need, pod_set, fit) if fit < need else None

        feasible = self.may_fit_in_total(domains)
        # A search for victims fails here hundreds of times, so it must not count a thousand pod sets just to name the
        # one that is short.
        brief = self.has_many_pod_sets and not feasible.any()
        if (feasible := self._may_fit_each_pod_set(domains, feasible)).any():
            self._counted = domains, feasible
            return self._constraint_shortfall(domains, feasible) if domains and self._constraints else None
        for number in [self.main] if brief else range(len(demand.pod_sets)):
            must = 1 if demand.partial else demand.musts[number]
            fits = _summed(self.slots(number), domains)
            if (fit := int(fits.max(initial=0))) < must:
                best = domains.values[int(fits.argmax())] if domains and fit else None
                return Shortfall(must, demand.pod_sets[number], fit, best)
        return Shortfall(demand.total)

    def may_fit(self, domains: Column | None) -> Mask:
        """False for each domain in which the demand certainly does not fit. With None, all nodes form one domain."""
        if self._counted and self._counted[0] is domains:
            return self._counted[1]
        return self._may_fit_each_pod_set(domains, self.may_fit_in_total(domains))

    def may_fit_in_total(self, domains: Column | None) -> Mask:
        """Run the checks whose cost does not grow with the number of pod sets."""
        feasible = np.ones(len(domains.values) if domains else 1, np.bool_)
        self.passes += 2 * len(self._merged)
        for group in self._merged:
            feasible &= _summed(slots(self._room, group.requests, group.mask), domains) >= group.size
        if self.has_many_pod_sets:
            self._rule_out_by_amounts(feasible, domains, True)
        return feasible

    def _may_fit_each_pod_set(self, domains: Column | None, feasible: Mask) -> Mask:
        demand = self.demand
        by_role: dict[str, Floats] = {}
        usable = np.zeros(len(self._masks[0]), np.bool_)
        for number, (pod_set, must) in enumerate(zip(demand.pod_sets, demand.musts, strict=True)):
            if not np.count_nonzero(feasible):
                return feasible
            count = self.slots(number)
            usable |= count > 0
            fit = np.minimum(_summed(count, domains), len(pod_set.pods))
            feasible &= fit >= must
            by_role[pod_set.role] = by_role.get(pod_set.role, 0) + fit
        feasible &= sum(by_role.values()) >= (1 if demand.partial else demand.total)
        for role, need in demand.roles.items():
            feasible &= by_role.get(role, 0) >= need

        if feasible.any() and (len(demand.pod_sets) > 1 or demand.rest):
            self._rule_out_by_amounts(feasible, domains, usable | bool(demand.rest))
        return feasible

    def _rule_out_by_amounts(self, feasible: Mask, domains: Column | None, usable: Mask | bool) -> None:
        for name, least in self.demand.least.items():
            have = _summed(np.maximum(self._room[name], 0) * usable, domains)
            feasible &= have * (1 + 1e-9) >= least  # These sums are floats, so they must err on the side of yes.

    def _constraint_shortfall(self, domains: Column, feasible: Mask) -> Shortfall | None:
        """Return a shortfall if the demand has one pod set, and constraints rule out every domain that has room."""
        demand = self.demand
        if len(demand.pod_sets) > 1 or demand.partial or np.count_nonzero(feasible) > _MOST_DOMAINS_CHECKED:
            return None
        most, best = 0, None
        for code in np.flatnonzero(feasible).tolist():
            if (fit := self._ceiling(self.main_slots * (domains.codes == code))) >= demand.total:
                return None
            if fit > most:
                most, best = fit, domains.values[code]
        return Shortfall(demand.total, demand.pod_sets[0], most, best)

    def _ceiling(self, count: Ints) -> int:
        """An upper bound on how many pods fit in these slots, for a demand with one pod set."""
        fit = int(np.add.reduce(count))
        for constraint in self._constraints:
            if (ceiling := constraint.ceiling(self.demand.pod_sets[0].pods[0], count)) is not None:
                fit = min(fit, ceiling)
        return fit


def capped_slots(pod_set: PodSet, room: Room, mask: Mask, constraints: list[Constraint]) -> Ints:
    """How many pods of the pod set fit on each node, within the constraints' caps per node."""
    return within_caps(pod_set, slots(room, pod_set.shape.requests, mask), constraints)


def usable_slots(pod_set: PodSet, room: Room, mask: Mask, constraints: list[Constraint]) -> Ints:
    """Like `capped_slots`, but a pod set of one pod gets at most one slot per node, which is cheaper to count."""
    return within_caps(
        pod_set, (slots if len(pod_set.pods) > 1 else holds_one)(room, pod_set.shape.requests, mask), constraints
    )


def within_caps(pod_set: PodSet, count: Ints, constraints: list[Constraint]) -> Ints:
    """Lower `count` in place to each constraint's cap per node, and return it."""
    for constraint in constraints:
        if (cap := constraint.cap(pod_set.pods[0])) is not None:
            np.minimum(count, cap, out=count)
    return count


def _summed(values: Ints, domains: Column | None) -> Floats:
    if domains:
        return per_domain(domains.codes, values, len(domains.values))
    return np.add.reduce(values, dtype=np.float64, keepdims=True)


def _smallest_requests(pod_sets: list[PodSet]) -> Amounts:
    requests = [dict(pod_set.shape.requests) for pod_set in pod_sets]
    least = ((name, min(each.get(name, 0) for each in requests)) for name in requests[0])
    return tuple((name, amount) for name, amount in least if amount)


def _is_at_least(larger: PodSet, smaller: PodSet) -> bool:
    """Whether `larger` requests at least as much of every resource as `smaller`."""
    requests = dict(larger.shape.requests)
    return all(requests.get(name, 0) >= amount for name, amount in smaller.shape.requests)
