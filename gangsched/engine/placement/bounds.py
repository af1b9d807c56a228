"""Quick proofs that a demand cannot fit, by counting alone. Most waiting gangs never need a search."""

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
_MOST_DOMAINS_JUDGED = 256


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Why no placement was found."""

    need: int
    pod_set: PodSet | None = None
    """The kind of which too few fit. None where each fits, but not all together."""
    fit: int = 0
    domain: str | None = None
    """The required domain in which the most fit."""
    constraint: str | None = None
    """Names the rules between pods, if there was room but for them."""
    gave_up: bool = False


class Crowd(NamedTuple):
    """So many pods of several kinds must be placed on these nodes, and each takes at least these requests."""

    requests: Amounts
    mask: Mask
    size: int


def crowds_of(demand: Demand, masks: list[Mask]) -> list[Crowd]:
    """Each kind with those that are larger. Where that is too many pairs, those that ask for the same resources."""
    pod_sets = demand.pod_sets
    if len(pod_sets) <= _MOST_POD_SETS_COMPARED:
        groups = [[n for n, other in enumerate(pod_sets) if _covers(other, pod_set)] for pod_set in pod_sets]
    else:
        by_names: dict[tuple[str, ...], list[int]] = {}
        for number, pod_set in enumerate(pod_sets):
            if demand.musts[number]:
                by_names.setdefault(tuple(name for name, _ in pod_set.shape.requests), []).append(number)
        groups = list(by_names.values())
    return [
        Crowd(
            _least_of([pod_sets[n] for n in group]),
            np.any([masks[n] for n in group], axis=0),
            sum(demand.musts[n] for n in group),
        )
        for group in groups
        if len(group) > 1
    ]


class Bounds:
    def __init__(
        self, demand: Demand, room: Room, masks: list[Mask], crowds: list[Crowd], constraints: list[Constraint]
    ) -> None:
        self.demand, self._room, self._masks, self._crowds, self._constraints = demand, room, masks, crowds, constraints

    def slots(self, number: int) -> Ints:
        if number == self.main:
            return self.main_slots
        return usable_slots(self.demand.pod_sets[number], self._room, self._masks[number], self._constraints)

    @cached_property
    def main(self) -> int:
        """The kind of which most are wanted."""
        choice = self.demand.first_choice
        return choice.index(max(choice))

    @cached_property
    def main_slots(self) -> Ints:
        return capped_slots(self.demand.pod_sets[self.main], self._room, self._masks[self.main], self._constraints)

    def shortfall(self, domains: Column | None) -> Shortfall | None:
        """None unless it is certain that no domain holds the demand."""
        demand = self.demand
        if len(demand.pod_sets) == 1 and not demand.rest and domains is None:
            pod_set, need = demand.pod_sets[0], 1 if demand.partial else demand.total
            fit = self._ceiling(self.main_slots)
            return Shortfall(need, pod_set, fit) if fit < need else None

        holds = self._may_hold_in_sum(domains)
        # A search for victims fails here hundreds of times, and must not count a thousand kinds to name one.
        brief = len(demand.pod_sets) > _MOST_POD_SETS_COMPARED and not holds.any()
        if (holds := self._may_hold_each(domains, holds)).any():
            return self._despite_room(domains, holds) if domains and self._constraints else None
        for number in [self.main] if brief else range(len(demand.pod_sets)):
            must = 1 if demand.partial else demand.musts[number]
            fits = _summed(self.slots(number), domains)
            if (fit := int(fits.max(initial=0))) < must:
                best = domains.values[int(fits.argmax())] if domains and fit else None
                return Shortfall(must, demand.pod_sets[number], fit, best)
        return Shortfall(demand.total)

    def may_hold(self, domains: Column | None) -> Mask:
        """False for each domain that certainly does not hold the demand. None makes one domain of all nodes."""
        return self._may_hold_each(domains, self._may_hold_in_sum(domains))

    def _may_hold_in_sum(self, domains: Column | None) -> Mask:
        """Costs the same however many kinds there are."""
        holds = np.ones(len(domains.values) if domains else 1, np.bool_)
        for crowd in self._crowds:
            holds &= _summed(slots(self._room, crowd.requests, crowd.mask), domains) >= crowd.size
        if len(self.demand.pod_sets) > _MOST_POD_SETS_COMPARED:
            self._rule_out_by_amounts(holds, domains, True)
        return holds

    def _may_hold_each(self, domains: Column | None, holds: Mask) -> Mask:
        demand = self.demand
        by_role: dict[str, Floats] = {}
        usable = np.zeros(len(self._masks[0]), np.bool_)
        for number, (pod_set, must) in enumerate(zip(demand.pod_sets, demand.musts, strict=True)):
            if not np.count_nonzero(holds):
                return holds
            count = self.slots(number)
            usable |= count > 0
            fit = np.minimum(_summed(count, domains), len(pod_set.pods))
            holds &= fit >= must
            by_role[pod_set.role] = by_role.get(pod_set.role, 0) + fit
        holds &= sum(by_role.values()) >= (1 if demand.partial else demand.total)
        for role, need in demand.roles.items():
            holds &= by_role.get(role, 0) >= need

        if holds.any() and (len(demand.pod_sets) > 1 or demand.rest):
            self._rule_out_by_amounts(holds, domains, usable | bool(demand.rest))
        return holds

    def _rule_out_by_amounts(self, holds: Mask, domains: Column | None, usable: Mask | bool) -> None:
        for name, least in self.demand.least.items():
            have = _summed(np.maximum(self._room[name], 0) * usable, domains)
            holds &= have * (1 + 1e-9) >= least  # These sums are floats, so they must err on the side of yes.

    def _despite_room(self, domains: Column, holds: Mask) -> Shortfall | None:
        """None unless the rules keep too many pods of the only kind out of each domain that has room for them."""
        demand = self.demand
        if len(demand.pod_sets) > 1 or demand.partial or np.count_nonzero(holds) > _MOST_DOMAINS_JUDGED:
            return None
        most, best = 0, None
        for code in np.flatnonzero(holds).tolist():
            if (fit := self._ceiling(self.main_slots * (domains.codes == code))) >= demand.total:
                return None
            if fit > most:
                most, best = fit, domains.values[code]
        return Shortfall(demand.total, demand.pod_sets[0], most, best)

    def _ceiling(self, count: Ints) -> int:
        """At most how many pods of the only kind fit in these slots."""
        fit = int(np.add.reduce(count))
        for constraint in self._constraints:
            if (ceiling := constraint.ceiling(self.demand.pod_sets[0].pods[0], count)) is not None:
                fit = min(fit, ceiling)
        return fit


def capped_slots(pod_set: PodSet, room: Room, mask: Mask, constraints: list[Constraint]) -> Ints:
    return within_caps(pod_set, slots(room, pod_set.shape.requests, mask), constraints)


def usable_slots(pod_set: PodSet, room: Room, mask: Mask, constraints: list[Constraint]) -> Ints:
    """It may leave out those for which the kind has no pod."""
    return within_caps(
        pod_set, (slots if len(pod_set.pods) > 1 else holds_one)(room, pod_set.shape.requests, mask), constraints
    )


def within_caps(pod_set: PodSet, count: Ints, constraints: list[Constraint]) -> Ints:
    for constraint in constraints:
        if (cap := constraint.cap(pod_set.pods[0])) is not None:
            np.minimum(count, cap, out=count)
    return count


def _summed(values: Ints, domains: Column | None) -> Floats:
    if domains:
        return per_domain(domains.codes, values, len(domains.values))
    return np.add.reduce(values, dtype=np.float64, keepdims=True)


def _least_of(pod_sets: list[PodSet]) -> Amounts:
    requests = [dict(pod_set.shape.requests) for pod_set in pod_sets]
    least = ((name, min(each.get(name, 0) for each in requests)) for name in requests[0])
    return tuple((name, amount) for name, amount in least if amount)


def _covers(larger: PodSet, smaller: PodSet) -> bool:
    """Whether each pod of one kind takes up a slot of the other."""
    requests = dict(larger.shape.requests)
    return all(requests.get(name, 0) >= amount for name, amount in smaller.shape.requests)
