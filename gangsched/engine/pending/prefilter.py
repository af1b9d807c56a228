"""Counts thousands of sleeping gangs against one room at once, to find those that certainly do not fit in it.

It knows no policy: `best_case.py` says which rooms to count against. Every count errs on the side of a fit.
"""

from collections.abc import Callable, Hashable
from functools import reduce
from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.engine.pending.priority_level import PriorityLevel
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.quota.limits import Cap
from gangsched.engine.state.arrays import Floats, Ints, Mask, Room, Table
from gangsched.engine.state.nodes import Nodes

_LEEWAY = 1 + 1e-9
"""Amounts are floats here."""
_MOST_COUNTS = 200_000
"""Of shapes times nodes. Where so many nodes have room, counting costs more than the decision that it might spare."""


class Supply(NamedTuple):
    amounts: Floats
    """By resource, then node."""
    total: Floats


class Prefilter:
    """For some rows of one priority level. Several levels may share `supplies` while the cluster stays the same."""

    def __init__(self, nodes: Nodes, level: PriorityLevel, table: Table, supplies: dict[Hashable, Supply]) -> None:
        self._nodes, self._level, self._table, self._supplies = nodes, level, table, supplies

    def within(self, caps: list[Cap]) -> Mask:
        """The rows that this quota admits."""
        resources, least = self._level.key.resources, self._table["least"]
        within = np.ones(len(least), np.bool_)
        for cap in caps:
            needs = least[:, resources.index(cap.resource)] if cap.resource in resources else 0.0
            within &= needs <= float(cap.left)
        return within

    def fitting(self, among: Mask, name: Hashable, room: Callable[[], Room], most: int = _MOST_COUNTS) -> Mask:
        """Those of these rows for whose main pod set some domain has enough places. Rooms of one `name` are equal."""
        if not among.any():
            return among
        table, key, supply = self._table, self._level.key, self._supply(name, room)
        among = among.copy()
        for least, total in zip(table["least"].T, supply.total, strict=True):
            among &= least <= total
        if not len(rows := np.flatnonzero(among)):
            return among
        _, firsts, shape_of = np.unique(table["shape"][rows], return_index=True, return_inverse=True)
        requests, places = table["requests"][rows[firsts]], table["place"][rows[firsts]]
        amounts = supply.amounts[[key.resources.index(name) for name in key.requested]]
        roomy = np.flatnonzero((amounts >= requests.min(axis=0)[:, None]).all(axis=0))
        if len(roomy) * len(requests) > most:
            return among

        by_resource = (have[roomy] / asked[:, None] for have, asked in zip(amounts, requests.T, strict=True))
        counts = np.floor(reduce(np.minimum, by_resource, np.full((len(requests), len(roomy)), inf)))
        fit = np.zeros(len(requests))
        for code in set(places[counts.any(axis=1)].tolist()):
            place, shapes = self._level.places.values[code], places == code
            usable = eligible(self._nodes, place.main)[roomy]
            domains = self._nodes.column(place.required).codes[roomy] if place.required else None
            fit[shapes] = _most_in_one_domain(counts[shapes], usable, domains)
        among[rows] = fit[shape_of] >= table["must"][rows]
        return among

    def _supply(self, name: Hashable, room: Callable[[], Room]) -> Supply:
        if (key := (name, self._level.key.resources)) not in self._supplies:
            amounts = np.maximum(np.array(list(room().values()), float), 0) * _LEEWAY
            self._supplies[key] = Supply(amounts, amounts.sum(axis=1))
        return self._supplies[key]


def _most_in_one_domain(counts: Floats, usable: Mask, domains: Ints | None) -> Floats:
    """`counts` is by shape, then node."""
    if domains is None:
        return np.asarray(counts[:, usable].sum(axis=1))
    order = np.flatnonzero(usable & (domains >= 0))
    order = order[domains[order].argsort()]
    borders = np.flatnonzero(np.diff(domains[order], prepend=-1))
    return np.asarray(np.add.reduceat(counts[:, order], borders, axis=1).max(axis=1, initial=0))
