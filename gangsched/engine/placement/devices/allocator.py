"""Finds devices for some claims on one node, by first fit with backtracking.

Requests are taken in order, and each one's alternatives by preference. Of devices that no request can tell apart only
the first is tried, so a node of like devices never needs backtracking.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gangsched.model.devices import MOST_DEVICES, Capacities
from gangsched.model.quantities import Tally

_DEEPEST = 600
"""The most requests and devices in one search, each of which takes a stack frame."""


class Option(NamedTuple):
    """One way to meet a request."""

    number: int
    """Stands for the request in an `Offer`."""
    name: str
    size: int | None
    """How many devices it takes. None is all."""
    resource: str
    admin_access: bool = False
    rules: tuple[tuple[int, int, bool], ...] = ()
    """The constraints on it: each one's index in its claim, its attribute's index in `Offer.values`, and whether the
    values must be distinct.
    """
    is_extended: bool = False


Wanted = tuple[tuple[Option, ...], ...]
"""A claim: the alternatives of each of its requests."""


class Offer(NamedTuple):
    """A device as some requests see it. Devices with equal offers are interchangeable."""

    serves: int
    """One bit for each request that selects it."""
    barred: int
    """One bit for each request that does not tolerate its taints."""
    is_taken: bool
    values: tuple[int, ...]
    """A code for its value of each attribute that a constraint names, or -1."""
    draws: tuple[tuple[Hashable, int], ...]
    """The counters that it has yet to draw."""
    shares: tuple[tuple[int, Capacities], ...] | None
    """For a shareable device, what each request would consume."""
    left: Capacities
    is_slow: bool


class Shelf(NamedTuple):
    """What one node offers."""

    offers: list[Offer]
    counters: dict[Hashable, int]
    advertised: frozenset[str]
    """The extended resources that the node has without any device."""
    is_complete: bool
    """False if one of its pools is unusable, so that nobody can tell what all of its devices are."""


class Pick(NamedTuple):
    claim: int
    option: Option
    position: int
    """The device's index on the shelf."""
    rank: int
    """Which alternative was taken."""


class Allocator:
    """One search. `beside` are earlier picks that stay as they are, and `limits` bound what the claims may take."""

    def __init__(
        self,
        shelf: Shelf,
        claims: Sequence[Wanted],
        budget: int,
        beside: Sequence[Pick] = (),
        limits: Tally | None = None,
    ) -> None:
        self._shelf, self._offers, self._budget = shelf, shelf.offers, budget
        self._requests = [
            (number, alternatives)
            for number, claim in enumerate(claims)
            for alternatives in claim
            if not (alternatives[0].is_extended and alternatives[0].resource in shelf.advertised)
        ]
        self._uses = [0] * len(shelf.offers)
        self._counters = dict(shelf.counters)
        self._left = {at: dict(each.left) for at, each in enumerate(shelf.offers) if each.shares is not None}
        for pick in beside:
            self._use(pick.option, pick.position, 1)
        self._limits = dict(limits or {})
        self._held: list[list[int]] = [[] for _ in claims]
        self._values: dict[tuple[int, int], list[int]] = {}
        self._picks: list[Pick] = []
        self.steps = 0

    def solve(self) -> list[Pick] | None:
        """None if the claims do not fit, or if the budget of steps has not sufficed to find out."""
        return self._picks if self._are_enough() and self._meet(0) else None

    def _are_enough(self) -> bool:
        """Count whole devices, which rules out most failures without a search."""
        needs: Counter[int] = Counter()
        for _, alternatives in self._requests:
            if not any(each.admin_access for each in alternatives):
                bits = sum({1 << each.number for each in alternatives})
                needs[bits] += min(each.size or 1 for each in alternatives)
        if len(needs) > 1:
            everything = 0
            for bits in needs:
                everything |= bits
            needs[everything] = needs.total()
        free = [
            each
            for at, each in enumerate(self._offers)
            if each.shares is not None or not (each.is_taken or self._uses[at])
        ]
        return all(
            sum(1 if each.shares is None else need for each in free if each.serves & ~each.barred & bits) >= need
            for bits, need in needs.items()
        )

    def _meet(self, at: int) -> bool:
        if at == len(self._requests):
            return True
        claim, alternatives = self._requests[at]
        for rank, option in enumerate(alternatives):
            bit = 1 << option.number
            positions = [position for position, each in enumerate(self._offers) if each.serves & bit]
            count = len(positions) if option.size is None else option.size
            charged = 0 if option.admin_access or option.is_extended else count
            is_impossible = option.size is None and not (count and self._shelf.is_complete)
            if is_impossible or len(self._held[claim]) + count > MOST_DEVICES:
                continue
            if charged and option.resource in self._limits:
                if charged > self._limits[option.resource]:
                    continue
            else:
                charged = 0
            usable = [position for position in positions if self._is_free(claim, option, position)]
            self._charge(option.resource, charged)
            if self._take(at, Pick(claim, option, -1, rank), usable, 0, count):
                return True
            self._charge(option.resource, -charged)
        return False

    def _take(self, at: int, pick: Pick, positions: list[int], first: int, count: int) -> bool:
        """Take `count` more of these devices, from the `first` on, and then meet the later requests."""
        if not count:
            return self._meet(at + 1)
        claim, option, tried = pick.claim, pick.option, set()
        for index in range(first, len(positions) - count + 1):
            position = positions[index]
            offer, self.steps = self._offers[position], self.steps + 1
            if self.steps > self._budget or at + len(self._picks) > _DEEPEST:
                return False
            is_used = self._uses[position] or position in self._held[claim]
            if (kind := position if is_used else offer) in tried:
                continue
            tried.add(kind)
            if not (self._is_free(claim, option, position) and self._agrees(claim, option, offer)):
                continue
            self._put(Pick(claim, option, position, pick.rank))
            if self._take(at, pick, positions, index + 1, count - 1):
                return True
            self._put_back()
        return False

    def _is_free(self, claim: int, option: Option, position: int) -> bool:
        offer, uses = self._offers[position], self._uses[position]
        if offer.barred >> option.number & 1 or (offer.shares is None and position in self._held[claim]):
            return False
        if option.admin_access:
            return True
        if not uses and any(self._counters[name] < amount for name, amount in offer.draws):
            return False
        if offer.shares is None:
            return not (uses or offer.is_taken)
        left = self._left[position]
        return not offer.is_taken and all(left[name] >= amount for name, amount in share_of(offer, option))

    def _agrees(self, claim: int, option: Option, offer: Offer) -> bool:
        for rule, attribute, is_distinct in option.rules:
            value, seen = offer.values[attribute], self._values.get((claim, rule))
            if value < 0 or (seen and (value in seen) == is_distinct):
                return False
        return True

    def _put(self, pick: Pick) -> None:
        self._picks.append(pick)
        self._held[pick.claim].append(pick.position)
        for rule, attribute, _ in pick.option.rules:
            self._values.setdefault((pick.claim, rule), []).append(self._offers[pick.position].values[attribute])
        self._use(pick.option, pick.position, 1)

    def _put_back(self) -> None:
        pick = self._picks.pop()
        self._held[pick.claim].pop()
        for rule, _, _ in pick.option.rules:
            self._values[pick.claim, rule].pop()
        self._use(pick.option, pick.position, -1)

    def _use(self, option: Option, position: int, sign: int) -> None:
        if option.admin_access:
            return
        offer = self._offers[position]
        self._uses[position] += sign
        if self._uses[position] == (sign > 0):  # A device draws its counters once, however many share it.
            for counter, amount in offer.draws:
                self._counters[counter] -= sign * amount
        for name, amount in share_of(offer, option):
            self._left[position][name] -= sign * amount

    def _charge(self, resource: str, count: int) -> None:
        if count:
            self._limits[resource] -= count


def share_of(offer: Offer, option: Option) -> Capacities:
    return next(share for number, share in offer.shares if number == option.number) if offer.shares else ()
