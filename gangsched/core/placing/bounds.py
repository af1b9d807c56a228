"""Quick proofs that a demand cannot fit, by counting alone. Most waiting gangs never need a search."""

from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gangsched.core.placing.constraints.rule import Rule
from gangsched.core.records.arrays import Floats, Ints, Mask, Room, holds_one, per_domain, slots
from gangsched.core.records.demand import Demand, Kind
from gangsched.core.records.nodes import Column

_MOST_KINDS_COMPARED = 16
_MOST_DOMAINS_JUDGED = 256


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Why no placement was found."""

    need: int
    kind: Kind | None = None
    """The kind of which too few fit. None where each fits, but not all together."""
    fit: int = 0
    domain: str | None = None
    """The required domain in which the most fit."""
    rule: str | None = None
    """Names the rules between pods, if there was room but for them."""
    gave_up: bool = False


class Bounds:
    def __init__(self, demand: Demand, room: Room, masks: list[Mask], rules: list[Rule]) -> None:
        self.demand, self._room, self._masks, self._rules = demand, room, masks, rules

    def slots(self, number: int) -> Ints:
        if number == self.main:
            return self.main_slots
        return usable_slots(self.demand.kinds[number], self._room, self._masks[number], self._rules)

    @cached_property
    def main(self) -> int:
        """The kind of which most are wanted."""
        choice = self.demand.first_choice
        return choice.index(max(choice))

    @cached_property
    def main_slots(self) -> Ints:
        return capped_slots(self.demand.kinds[self.main], self._room, self._masks[self.main], self._rules)

    def shortfall(self, domains: Column | None) -> Shortfall | None:
        """None unless it is certain that no domain holds the demand."""
        demand = self.demand
        if len(demand.kinds) == 1 and not demand.rest and domains is None:
            kind, need = demand.kinds[0], 1 if demand.partial else demand.total
            fit = self._ceiling(self.main_slots)
            return Shortfall(need, kind, fit) if fit < need else None

        if (holds := self.may_hold(domains)).any():
            return self._despite_room(domains, holds) if domains and self._rules else None
        for number, must in enumerate([1] * len(demand.kinds) if demand.partial else demand.musts):
            fits = _summed(self.slots(number), domains)
            if (fit := int(fits.max(initial=0))) < must:
                best = domains.values[int(fits.argmax())] if domains and fit else None
                return Shortfall(must, demand.kinds[number], fit, best)
        return Shortfall(demand.total)

    def may_hold(self, domains: Column | None) -> Mask:
        """False for each domain that certainly does not hold the demand. None makes one domain of all nodes."""
        demand = self.demand
        holds = np.ones(len(domains.values) if domains else 1, np.bool_)
        if len(demand.kinds) > _MOST_KINDS_COMPARED:
            self._rule_out_by_sums(holds, domains, True)  # This can spare a count of each kind.
        by_role: dict[str, Floats] = {}
        usable = np.zeros(len(self._masks[0]), np.bool_)
        for number, (kind, must) in enumerate(zip(demand.kinds, demand.musts, strict=True)):
            if not np.count_nonzero(holds):
                return holds
            count = self.slots(number)
            usable |= count > 0
            fit = np.minimum(_summed(count, domains), len(kind.pods))
            holds &= fit >= must
            by_role[kind.role] = by_role.get(kind.role, 0) + fit
        holds &= sum(by_role.values()) >= (1 if demand.partial else demand.total)
        for role, need in demand.roles.items():
            holds &= by_role.get(role, 0) >= need

        if not holds.any():
            return holds
        if len(demand.kinds) > 1 or demand.rest:
            self._rule_out_by_sums(holds, domains, usable | bool(demand.rest))
        if 1 < len(demand.kinds) <= _MOST_KINDS_COMPARED:
            for kind in demand.kinds:
                larger = [n for n, other in enumerate(demand.kinds) if _covers(other, kind)]
                anywhere = np.any([self._masks[number] for number in larger], axis=0)
                fit = _summed(slots(self._room, kind.shape.requests, anywhere), domains)
                holds &= fit >= sum(demand.musts[number] for number in larger)
        return holds

    def _rule_out_by_sums(self, holds: Mask, domains: Column | None, usable: Mask | bool) -> None:
        for name, least in self.demand.least.items():
            have = _summed(np.maximum(self._room[name], 0) * usable, domains)
            holds &= have * (1 + 1e-9) >= least  # These sums are floats, so they must err on the side of yes.

    def _despite_room(self, domains: Column, holds: Mask) -> Shortfall | None:
        """None unless the rules keep too many pods of the only kind out of each domain that has room for them."""
        demand = self.demand
        if len(demand.kinds) > 1 or demand.partial or np.count_nonzero(holds) > _MOST_DOMAINS_JUDGED:
            return None
        most, best = 0, None
        for code in np.flatnonzero(holds).tolist():
            if (fit := self._ceiling(self.main_slots * (domains.codes == code))) >= demand.total:
                return None
            if fit > most:
                most, best = fit, domains.values[code]
        return Shortfall(demand.total, demand.kinds[0], most, best)

    def _ceiling(self, count: Ints) -> int:
        """At most how many pods of the only kind fit in these slots."""
        fit = int(np.add.reduce(count))
        for rule in self._rules:
            if (ceiling := rule.ceiling(self.demand.kinds[0].pods[0], count)) is not None:
                fit = min(fit, ceiling)
        return fit


def capped_slots(kind: Kind, room: Room, mask: Mask, rules: list[Rule]) -> Ints:
    return _within_caps(kind, slots(room, kind.shape.requests, mask), rules)


def usable_slots(kind: Kind, room: Room, mask: Mask, rules: list[Rule]) -> Ints:
    """It may leave out those for which the kind has no pod."""
    return _within_caps(kind, (slots if len(kind.pods) > 1 else holds_one)(room, kind.shape.requests, mask), rules)


def _within_caps(kind: Kind, count: Ints, rules: list[Rule]) -> Ints:
    for rule in rules:
        if (cap := rule.cap(kind.pods[0])) is not None:
            np.minimum(count, cap, out=count)
    return count


def _summed(values: Ints, domains: Column | None) -> Floats:
    if domains:
        return per_domain(domains.codes, values, len(domains.values))
    return np.add.reduce(values, dtype=np.float64, keepdims=True)


def _covers(larger: Kind, smaller: Kind) -> bool:
    """Whether each pod of one kind takes up a slot of the other."""
    requests = dict(larger.shape.requests)
    return all(requests.get(name, 0) >= amount for name, amount in smaller.shape.requests)
