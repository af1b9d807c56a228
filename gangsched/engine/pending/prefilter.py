"""Counts thousands of sleeping gangs against one room at once, to find those that certainly do not fit in it.

A gang passes if the room has enough of each resource in total, and one domain has enough slots for its main pod set.
Every count errs on the side of a fit. No policy is here: `best_case.py` says which rooms to count against.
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
"""Amounts are floats here, so the room is scaled up slightly to keep rounding from ruling out a fit."""
_MOST_COUNTS = 200_000
"""The limit on shapes times nodes with room. Above it, counting costs more than the decision that it might save."""


class Supply(NamedTuple):
    """A room in the form that the prefilter counts against."""

    amounts: Floats
    """A matrix with a row for each resource and a column for each node."""
    total: Floats


class Prefilter:
    """Filters some rows of one priority level. Levels may share the `supplies` cache while the cluster is unchanged."""

    def __init__(self, nodes: Nodes, level: PriorityLevel, table: Table, supplies: dict[Hashable, Supply]) -> None:
        self._nodes, self._level, self._table, self._supplies = nodes, level, table, supplies

    def within(self, caps: list[Cap]) -> Mask:
        """The rows that this quota admits. The rows are of many users, so one user's limit rules none out."""
        resources, least = self._level.key.resources, self._table["least"]
        within = np.ones(len(least), np.bool_)
        for cap in (each for each in caps if not each.payer):
            needs = least[:, resources.index(cap.resource)] if cap.resource in resources else 0.0
            within &= (needs <= float(cap.left)) | (np.equal(needs, 0) & (not cap.is_broken_by(0)))
        return within

    def fitting(self, among: Mask, name: Hashable, room: Callable[[], Room], most: int = _MOST_COUNTS) -> Mask:
        """The rows in `among` that may fit in the room. `name` is its cache key, so one name must mean one room."""
        if not among.any():
            return among
        table, key, supply = self._table, self._level.key, self._supply(name, room)
        among = among.copy()
        for least, total in zip(table["least"].T, supply.total, strict=True):
            among &= least <= total
        if not len(rows := np.flatnonzero(among)):
            return among
        _, firsts, shape_of = np.unique(table["shape"][rows], return_index=True, return_inverse=True)
        requests, scopes = table["requests"][rows[firsts]], table["scope"][rows[firsts]]
        amounts = supply.amounts[[key.resources.index(name) for name in key.requested]]
        roomy = np.flatnonzero((amounts >= requests.min(axis=0)[:, None]).all(axis=0))
        if len(roomy) * len(requests) > most:
            return among

        by_resource = (have[roomy] / asked[:, None] for have, asked in zip(amounts, requests.T, strict=True))
        counts = np.floor(reduce(np.minimum, by_resource, np.full((len(requests), len(roomy)), inf)))
        fit = np.zeros(len(requests))
        for code in set(scopes[counts.any(axis=1)].tolist()):
            scope, shapes = self._level.scopes.values[code], scopes == code
            usable = eligible(self._nodes, scope.main)[roomy]
            domains = self._nodes.column(scope.required).codes[roomy] if scope.required else None
            fit[shapes] = _most_in_one_domain(counts[shapes], usable, domains)
        among[rows] = fit[shape_of] >= table["must"][rows]
        return among

    def _supply(self, name: Hashable, room: Callable[[], Room]) -> Supply:
        if (key := (name, self._level.key.resources)) not in self._supplies:
            amounts = np.maximum(np.array(list(room().values()), float), 0) * _LEEWAY
            self._supplies[key] = Supply(amounts, amounts.sum(axis=1))
        return self._supplies[key]


def _most_in_one_domain(counts: Floats, usable: Mask, domains: Ints | None) -> Floats:
    """For each shape, the most slots in any one domain. `counts` has a row per shape and a column per node."""
    if domains is None:
        return np.asarray(counts[:, usable].sum(axis=1))
    order = np.flatnonzero(usable & (domains >= 0))
    order = order[domains[order].argsort()]
    borders = np.flatnonzero(np.diff(domains[order], prepend=-1))
    return np.asarray(np.add.reduceat(counts[:, order], borders, axis=1).max(axis=1, initial=0))
