"""Works out which running gangs each queue's guarantee covers. A gang that no guarantee covers is borrowing.

A guarantee first covers the gangs that its children cover. It then takes the other gangs by priority and age, skipping
any that does not fit or that requests none of the guaranteed resources. Surplus members come last.

Cover is inherited even where it does not fit, since otherwise a reclaim could take a victim of a higher rank.
docs/how-it-works/why-evictions-end.md has the argument.
"""

from typing import NamedTuple

import numpy as np

from gangsched.engine.preemption.units import Units, running_units
from gangsched.engine.quota import flavor_rights
from gangsched.engine.state.arrays import LARGEST, Ints, Mask, summable
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze, total
from gangsched.model.reasons import Purpose

_NONE: Ints = np.zeros(0, np.int64)


class Preemptor(NamedTuple):
    """A gang whose minimum does not run yet, but counts as running with these amounts."""

    gang: Gang
    amounts: Amounts


def preemptors(state: State) -> list[Preemptor]:
    """The gangs whose reserved room is theirs already, as when they wait for victims. It counts as running."""
    reservations = (each for each in state.reservations if each.is_firm)
    return [Preemptor(state.gangs[each.owner], _amounts(state, each)) for each in reservations]


def _amounts(state: State, reservation: Reservation) -> Amounts:
    lost = reservation.blockers if reservation.purpose is Purpose.LOST_MEMBER else ()
    reserved = state.charges(reservation.amounts) if state.queues.flavored else reservation.total
    return freeze(total([reserved.items(), state.charges_of(uid for uid in lost if uid in state.assigned).items()]))


def present_cover(state: State, waiting: Gang) -> "Cover":
    """The cover of what runs now, for a gang that waits. It is cached until a running gang or a preemptor changes."""
    units, incoming = running_units(state), [each for each in preemptors(state) if each.gang.key != waiting.key]
    key = tuple((*each, each.gang.spec, each.gang.queued_since) for each in incoming)
    return state.assigned.derived_from_gangs(key, lambda: Cover(state, units, incoming, np.zeros(len(units), np.bool_)))


class Cover:
    """Which guarantees cover the running units that are not `gone`, and the `incoming` preemptors.

    Its arrays have an entry for each unit, followed by one for each preemptor.
    """

    def __init__(self, state: State, units: Units, incoming: list[Preemptor], gone: Mask) -> None:
        self._state, self._units, self._incoming = state, units, incoming
        table, gangs = units.table, [each.gang for each in incoming]
        self._queue = np.append(np.where(gone, 0, units.queue), np.zeros(len(incoming), np.int64))
        self._by_queue = self._queue.argsort(kind="stable")
        self._ends = np.bincount(self._queue, minlength=len(units.queue_codes) + 1).cumsum()
        """Where the entries with each queue code end in `_by_queue`."""
        self._is_minimum = np.append(table["is_minimum"], np.ones(len(incoming), np.bool_))
        self._priority = np.append(units.priority, [gang.spec.priority for gang in gangs])
        self._since = np.append(table["queued_since"], [gang.queued_since or 0 for gang in gangs])
        self._by_key = np.append(units.gang, [self._position_of(gang) for gang in gangs])
        """The position of each entry's gang in the order of keys. It breaks ties, and tells the gangs apart."""
        self._amounts: dict[str, Ints] = {}
        self._members: dict[Queue, Ints] = {}
        self._covered: dict[Queue, Ints] = {}
        self._depth = np.zeros(len(self._queue), np.int64)
        self._covering = np.zeros(len(self._queue), np.int64)
        """For each entry, a bit for the depth of each queue that covers it."""
        self._is_complete = False

    def at_depth(self, depth: int) -> Mask:
        """A mask of the units that are covered by the queue at this depth above them."""
        self.all_depths()
        found: Mask = self._covering[: len(self._units)] >> depth & 1 > 0
        return found

    def all_depths(self) -> Ints:
        """Like `depths`, but valid for every entry."""
        if not self._is_complete:
            self.depths([*self._units.queue_codes, *(each.gang.spec.queue for each in self._incoming)])
            self._is_complete = True
        return self._depth

    def depths(self, queues: list[str]) -> Ints:
        """For each entry, the depth of the deepest queue that covers it, or 0 if none does.

        Cover is computed on demand, so the result is valid only for the entries in these queues.
        """
        for name in queues:
            for top in self._state.queues.path(name)[:1]:
                self._covered_by(top)
        return self._depth

    def depth_of(self, preemptor: Gang) -> int:
        number = next(at for at, each in enumerate(self._incoming, len(self._units)) if each.gang is preemptor)
        return int(self.depths([preemptor.spec.queue])[number])

    def taken(self, queue: Queue, priority: int, resource: str) -> int:
        """How much of a resource the minimums of at least this priority use, in this queue and those below it."""
        members = self._below(queue)
        members = members[self._is_minimum[members] & (self._priority[members] >= priority)]
        return int(self._amounts_of(resource)[members].sum())

    def occupied(self) -> set[str]:
        """The queues in which anything runs."""
        codes = set(np.unique(self._queue).tolist())
        running = {name for name, code in self._units.queue_codes.items() if code in codes}
        return running | {each.gang.spec.queue for each in self._incoming}

    def _covered_by(self, queue: Queue) -> Ints:
        if queue not in self._covered:
            below = np.concatenate([_NONE, *map(self._covered_by, queue.children)])
            inherited = below[self._is_minimum[below]]
            own = self._select(queue, inherited) if queue.guaranteed else _NONE
            self._depth[own] = np.maximum(self._depth[own], len(queue.path))
            self._covered[queue] = np.append(inherited, own)
            # A queue that has no place in the tree may be anybody's rival, at any depth.
            has_no_place = self._state.queues.has_no_place(queue.name)
            self._covering[self._covered[queue]] |= -1 if has_no_place else 1 << len(queue.path)
        return self._covered[queue]

    def _select(self, queue: Queue, inherited: Ints) -> Ints:
        """The entries that the queue's guarantee covers with what the inherited ones leave of it."""
        if not len(members := self._below(queue)):
            return _NONE

        bounds = flavor_rights.bounds(self._state, queue)

        def amounts(entries: Ints) -> Ints:
            return np.array([self._amounts_of(name).take(entries) for name in bounds])

        left = np.array([min(most, LARGEST) for most in bounds.values()]) - amounts(inherited).sum(axis=1)
        left, members = np.maximum(left, 0), members[amounts(members)[: len(queue.guaranteed)].any(axis=0)]
        precedence = self._by_key[members], self._since[members], -self._priority[members], -self._depth[members]
        members = members[np.lexsort(precedence)]

        minimums = members[self._is_minimum[members] & (self._depth[members] == 0)]
        fits = _while_they_fit(amounts(minimums), left)
        surplus = members[~self._is_minimum[members]]
        surplus = surplus[~np.isin(self._by_key[surplus], self._by_key[minimums[~fits]])]
        left = left - amounts(minimums[fits]).sum(axis=1)
        return np.append(minimums[fits], surplus[_while_they_fit(amounts(surplus), left)])

    def _below(self, queue: Queue) -> Ints:
        """The entries in this queue and in the queues below it, except scavengers, which nothing covers."""
        if queue not in self._members:
            code = self._units.queue_codes.get(queue.name)
            running = self._by_queue[self._ends[code - 1] : self._ends[code]] if code else _NONE
            numbered = enumerate(self._incoming, len(self._units))
            coming = np.array([number for number, each in numbered if each.gang.spec.queue == queue.name], np.int64)
            own = () if queue.is_scavenger else (running, coming)
            self._members[queue] = np.concatenate([_NONE, *own, *map(self._below, queue.children)])
        return self._members[queue]

    def _amounts_of(self, resource: str) -> Ints:
        if resource not in self._amounts:
            incoming_amounts = np.array(
                [min(dict(each.amounts).get(resource, 0), LARGEST) for each in self._incoming], np.int64
            )
            self._amounts[resource] = summable(np.append(self._units.amounts(resource), incoming_amounts))
        return self._amounts[resource]

    def _position_of(self, gang: Gang) -> float:
        """A preemptor's position in the order of keys, such that ties break as they will once its gang runs."""
        at = self._state.assigned.place_of(gang.key)
        if self._state.assigned.level_of(gang.key):
            return at
        return at - 1 / (2 + sum(each.gang.key < gang.key for each in self._incoming))


def _while_they_fit(amounts: Ints, left: Ints) -> Mask:
    """Take each unit in turn, skipping those that do not fit in what is left. `amounts` has a row per resource."""
    taken, rest = np.zeros(amounts.shape[1], np.bool_), np.arange(amounts.shape[1])
    while len(rest := rest[(amounts[:, rest] <= left[:, None]).all(axis=0)]):
        sums = amounts[:, rest].cumsum(axis=1)
        count = int((sums <= left[:, None]).all(axis=0).sum())
        taken[rest[:count]], left, rest = True, left - sums[:, count - 1], rest[count:]
    return taken
