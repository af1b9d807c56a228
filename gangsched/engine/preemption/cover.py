"""Whom each guarantee covers, computed from what runs now.

A queue's guarantee covers running gangs: all that its children cover, then the others by priority and age, skipping
any of those that does not fit or asks for nothing that it names. Surplus members come last. Cover is inherited even
where it does not fit, or a reclaim could take a victim of a higher rank. docs/preemption.md has the argument.
"""

from typing import NamedTuple

import numpy as np

from gangsched.engine.preemption.units import Units, running_units
from gangsched.engine.state.arrays import LARGEST, Ints, Mask, summable
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze
from gangsched.model.reasons import Purpose

_NONE: Ints = np.zeros(0, np.int64)


class Claim(NamedTuple):
    """A minimum that does not run yet."""

    gang: Gang
    amounts: Amounts


def preemptors(state: State) -> list[Claim]:
    """One counts as running from the moment that room is its own."""
    held = (each for each in state.reservations if each.purpose is Purpose.VICTIMS)
    return [Claim(state.gangs[each.owner], freeze(each.total)) for each in held]


def present_cover(state: State) -> "Cover":
    units, claims = running_units(state), preemptors(state)
    key = tuple((*each, each.gang.spec, each.gang.queued_since) for each in claims)
    return state.assigned.derived_from_gangs(key, lambda: Cover(state, units, claims, np.zeros(len(units), np.bool_)))


class Cover:
    """Its arrays have an entry for each unit, and then for each claim."""

    def __init__(self, state: State, units: Units, claims: list[Claim], gone: Mask) -> None:
        self._state, self._units, self._claims = state, units, claims
        table, gangs = units.table, [each.gang for each in claims]
        self._queue = np.append(np.where(gone, 0, units.queue), np.zeros(len(claims), np.int64))
        self._is_minimum = np.append(table["is_minimum"], np.ones(len(claims), np.bool_))
        self._priority = np.append(units.priority, [gang.spec.priority for gang in gangs])
        self._since = np.append(table["queued_since"], [gang.queued_since or 0 for gang in gangs])
        self._by_key = np.append(units.gang, [self._place_of(gang) for gang in gangs])
        """Equal within a gang."""
        self._amounts: dict[str, Ints] = {}
        self._members: dict[Queue, Ints] = {}
        self._covered: dict[Queue, Ints] = {}
        self._depth = np.zeros(len(self._queue), np.int64)

    def by(self, queue: Queue) -> Mask:
        """The units that it covers."""
        found = np.zeros(len(self._queue), np.bool_)
        found[self._shelter(queue)] = True
        return found[: len(self._units)]

    def depths(self, queues: list[str]) -> Ints:
        """Of the deepest queue that covers each, or 0. It is right for those that run in these queues."""
        for name in queues:
            for top in self._state.queues.path(name)[:1]:
                self._shelter(top)
        return self._depth

    def taken(self, queue: Queue, priority: int, resource: str) -> int:
        """By the minimums of at least this priority at or below a queue."""
        members = self._below(queue)
        members = members[self._is_minimum[members] & (self._priority[members] >= priority)]
        return int(self._of(resource)[members].sum())

    def occupied(self) -> set[str]:
        """The queues in which anything runs."""
        codes = set(np.unique(self._queue).tolist())
        running = {name for name, code in self._units.queue_codes.items() if code in codes}
        return running | {each.gang.spec.queue for each in self._claims}

    def _shelter(self, queue: Queue) -> Ints:
        if queue not in self._covered:
            below = np.concatenate([_NONE, *map(self._shelter, queue.children)])
            inherited = below[self._is_minimum[below]]
            own = self._select(queue, inherited) if queue.guaranteed else _NONE
            self._depth[own] = np.maximum(self._depth[own], len(queue.path))
            self._covered[queue] = np.append(inherited, own)
        return self._covered[queue]

    def _select(self, queue: Queue, inherited: Ints) -> Ints:
        amounts, members = np.array([self._of(name) for name in queue.guaranteed]), self._below(queue)
        left = np.array([min(most, LARGEST) for most in queue.guaranteed.values()]) - amounts[:, inherited].sum(axis=1)
        left, members = np.maximum(left, 0), members[amounts[:, members].any(axis=0)]
        precedence = self._by_key[members], self._since[members], -self._priority[members], -self._depth[members]
        members = members[np.lexsort(precedence)]

        minimums = members[self._is_minimum[members] & (self._depth[members] == 0)]
        fits = _while_they_fit(amounts[:, minimums], left)
        surplus = members[~self._is_minimum[members]]
        surplus = surplus[~np.isin(self._by_key[surplus], self._by_key[minimums[~fits]])]
        left = left - amounts[:, minimums[fits]].sum(axis=1)
        return np.append(minimums[fits], surplus[_while_they_fit(amounts[:, surplus], left)])

    def _below(self, queue: Queue) -> Ints:
        """All that run at or below it."""
        if queue not in self._members:
            running = np.flatnonzero(self._queue == self._units.queue_codes.get(queue.name, -1))
            claims = enumerate(self._claims, len(self._units))
            coming = np.array([number for number, each in claims if each.gang.spec.queue == queue.name], np.int64)
            self._members[queue] = np.concatenate([running, coming, *map(self._below, queue.children)])
        return self._members[queue]

    def _of(self, resource: str) -> Ints:
        if resource not in self._amounts:
            claimed = np.array([min(dict(each.amounts).get(resource, 0), LARGEST) for each in self._claims], np.int64)
            self._amounts[resource] = summable(np.append(self._units.amounts(resource), claimed))
        return self._amounts[resource]

    def _place_of(self, gang: Gang) -> float:
        """Among equals, a claim has the place that its gang will have once it runs."""
        at = self._state.assigned.place_of(gang.key)
        if self._state.assigned.level_of(gang.key):
            return at
        return at - 1 / (2 + sum(each.gang.key < gang.key for each in self._claims))


def _while_they_fit(amounts: Ints, left: Ints) -> Mask:
    """Take each in turn, skipping those that do not fit. `amounts` is by resource, then by unit."""
    taken, rest = np.zeros(amounts.shape[1], np.bool_), np.arange(amounts.shape[1])
    while len(rest := rest[(amounts[:, rest] <= left[:, None]).all(axis=0)]):
        sums = amounts[:, rest].cumsum(axis=1)
        count = int((sums <= left[:, None]).all(axis=0).sum())
        taken[rest[:count]], left, rest = True, left - sums[:, count - 1], rest[count:]
    return taken
