"""Spares the decisions that can only end in another wait.

A decision starts a gang, evicts for it or reserves for it, and each of the three looks at one room: what is free, what
would be free without its victims, and what will be once all that is expected to end has ended. The gangs of a band
share these rooms, so counting rules out thousands at once. Every count errs on the side of hope.
"""

from functools import reduce
from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.core.judging import quota
from gangsched.core.judging.ordering import pool_of, pool_with, reserved_pools, seniority
from gangsched.core.judging.room import outranks, room_beside, room_for
from gangsched.core.placing.eligibility import eligible
from gangsched.core.preempting import candidates
from gangsched.core.records.arrays import Floats, Ints, Mask, Room, Table
from gangsched.core.records.assigned import SOME_TIME
from gangsched.core.records.demand import Demand
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.core.waiting.band import Band, Place
from gangsched.model.reasons import Purpose

_LEEWAY = 1 + 1e-9
"""Amounts are floats here."""
_MOST_COUNTS, _MOST_COUNTS_TO_RESERVE = 200_000, 10_000
"""Of shapes times nodes. Where so many nodes will have room, the first gang is all but sure to reserve."""


class _Supply(NamedTuple):
    amounts: Floats
    """By resource, then node."""
    total: Floats


class Futility:
    """Valid until the ledger changes."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.reserved_pools = reserved_pools(state)
        self.supplies: dict[object, _Supply] = {}
        self.caps: dict[object, list[quota.Cap]] = {}

    def judge(self, band: Band) -> None:
        """Leave hopeful only those whose decision may not be futile."""
        table, band.is_judged = band.table, True
        if not len(rows := np.flatnonzero(table["hopeful"])):
            return
        table["hopeful"][rows] = hopeful = _Judgement(self, band, rows).hopeful()
        rows = rows[hopeful]
        if len(rows):
            nodes = self.state.ledger.nodes
            behind = np.array([pool_with(nodes, each.filters) in self.reserved_pools for each in band.places.values])
            table["length"][rows] = np.where(behind[table["place"][rows]], table["runtime"][rows], 0)


class _Judgement:
    def __init__(self, shared: Futility, band: Band, rows: Ints) -> None:
        self._shared, self._state, self._band = shared, shared.state, band
        state = shared.state
        self._table: Table = band.table if len(rows) == len(band.cohorts) else band.table.take(rows)
        self._gang = gang = state.gangs[band.cohorts[rows[0]].turns[0].gang]
        """It stands for all, in what they have in common."""
        self._obstacles = [
            each
            for key, each in state.ledger.reservations.items()
            if not (each.purpose is Purpose.STARVING and outranks(gang, state.gangs[key]))
        ]
        self._holds = [each for each in self._obstacles if each.purpose is not Purpose.STARVING]
        path = state.queues.path(band.key.queue)
        self._sides = [queue for queue in path if not queue.guaranteed.keys().isdisjoint(band.key.resources)]
        self._preempts = band.key.preempts and state.policy.preemption != "disabled"
        self._has_victims = self._preempts and candidates.has_lower_priorities(state, gang)
        self._gone = state.assigned.leaving
        if self._has_victims:
            self._gone = self._gone | candidates.reach(state, gang, [])

    def hopeful(self) -> Mask:
        claims = self._may_claim()
        found = self._may_start()
        found |= self._may_evict(~found)
        found |= self._may_reclaim(claims & ~found)
        return found | self._may_reserve(~found, claims)

    def _may_claim(self) -> Mask:
        """Those that are within a guarantee, or would be without the lower priorities in their queue."""
        state, found = self._state, np.zeros(len(self._table), np.bool_)
        for queue in self._sides:
            found |= self._within(quota.after(state, quota.guarantee(state, queue, self._gang), self._gone))
        return found

    def _may_reclaim(self, among: Mask) -> Mask:
        """At best, every starving gang yields to them, and no gang of another queue is covered."""
        if not among.any():
            return among
        gone = self._gone | candidates.reach(self._state, self._gang, self._sides) if self._preempts else self._gone
        return self._fit_without(among, self._band.key, gone, self._holds, _MOST_COUNTS)

    def _may_start(self) -> Mask:
        state, table = self._state, self._table
        found, within = np.zeros((2, len(table)), np.bool_)
        starts = sorted({each.start for each in self._obstacles if each.start})
        # A gang may backfill into the reservations from this one on.
        first_open = np.searchsorted(starts, state.now + table["runtime"] + table["grace"])
        for number, start in enumerate([*starts, inf]):
            if not (some := first_open == number).any():
                continue
            obstacles = [each for each in self._obstacles if not (each.start and each.start >= start)]
            some &= self._within(self._limits(obstacles, spare=True))
            within |= some
            if (key := self._view("now", obstacles)) not in self._shared.supplies:
                self._note(key, room_for(state, self._gang, list(self._band.key.resources), obstacles))
            found |= self._fit(some, self._shared.supplies[key], _MOST_COUNTS)
        # No node is bought for a gang that says that it waits for quota, so the oldest learns at once if it does not.
        if len(rows := np.flatnonzero(within & table["over_quota"])):
            found[rows[table["queued_since"][rows].argmin()]] = True
        return found

    def _may_evict(self, among: Mask) -> Mask:
        departures, band = self._state.assigned, self._band.key
        has_a_claim = (
            self._preempts
            and departures.some_leave
            and any(e.queues and e.pod.traits.priority < band.priority for e in departures.where(departures.leaving))
        )
        if not (self._has_victims or has_a_claim):
            return among & False
        whose = (band.queue, band.priority) if self._has_victims else "leaving"
        return self._fit_without(among, whose, self._gone, self._obstacles, _MOST_COUNTS)

    def _may_reserve(self, among: Mask, claims: Mask) -> Mask:
        state, table = self._state, self._table
        among = among & (table["young_until"] <= state.now)
        if among.any() and (state.starving or state.contenders):
            rivals = {pool_of(state, state.gangs[e.gang]) for e in self._obstacles if e.purpose is Purpose.STARVING}
            youngest = np.array([self._youngest_in_turn(place, rivals) for place in self._band.places.values])
            among &= claims | (table["queued_since"] <= youngest[table["place"]])
        if not among.any():
            return among
        return self._fit_without(
            among, "ending", state.assigned.ends <= SOME_TIME, self._holds, _MOST_COUNTS_TO_RESERVE
        )

    def _youngest_in_turn(self, place: Place, rivals: set[int]) -> float:
        """The latest `queued_since` with which it can be a gang's turn to reserve."""
        state, pool = self._state, pool_with(self._state.ledger.nodes, place.filters)
        if pool in rivals:
            return -inf
        youngest, ours = inf, seniority(self._gang)
        for other in (state.gangs[key] for key in state.contenders):
            if pool_of(state, other) & pool:
                theirs = seniority(other)
                lowness = theirs.lowness if other.spec.queue == self._band.key.queue else ours.lowness
                if (theirs.tier, lowness) < ours[:2]:
                    return -inf
                if (theirs.tier, lowness) == ours[:2]:
                    youngest = min(youngest, theirs.queued_since)
        return youngest

    def _fit_without(self, among: Mask, whose: object, gone: Mask, obstacles: list[Reservation], most: int) -> Mask:
        state, resources = self._state, list(self._band.key.resources)
        among = among & self._within(quota.after(state, self._limits(obstacles, spare=False), gone))
        if not among.any():
            return among
        if (key := self._view(whose, obstacles)) not in self._shared.supplies:
            now, freed = room_beside(state, self._gang, resources, obstacles), state.assigned.freed(gone, resources)
            self._note(key, {name: now[name] + freed[name] for name in resources})
        return self._fit(among, self._shared.supplies[key], most)

    def _view(self, name: object, obstacles: list[Reservation]) -> object:
        """Equal for the bands that see the same room."""
        band = self._band.key
        return name, band.resources, band.priority if self._state.ledger.nominees else 0, *map(id, obstacles)

    def _note(self, view: object, room: Room) -> None:
        amounts = np.maximum(np.array(list(room.values()), float), 0) * _LEEWAY
        self._shared.supplies[view] = _Supply(amounts, amounts.sum(axis=1))

    def _limits(self, obstacles: list[Reservation], spare: bool) -> list[quota.Cap]:
        state, demand = self._state, self._gang.demand
        if not state.queues.has_limits or not isinstance(demand, Demand):
            return []
        if (key := self._view((self._band.key.queue, spare), obstacles)) not in self._shared.caps:
            self._shared.caps[key] = quota.limits(state, self._gang, demand, obstacles, spare)
        return self._shared.caps[key]

    def _within(self, caps: list[quota.Cap]) -> Mask:
        resources, least = self._band.key.resources, self._table["least"]
        within = np.ones(len(least), np.bool_)
        for cap in caps:
            needs = least[:, resources.index(cap.resource)] if cap.resource in resources else 0.0
            within &= needs <= float(cap.left)
        return within

    def _fit(self, among: Mask, supply: _Supply, most: int) -> Mask:
        """Those for whose main kind some domain has enough places."""
        table, band, nodes = self._table, self._band, self._state.ledger.nodes
        among = among.copy()
        for least, total in zip(table["least"].T, supply.total, strict=True):
            among &= least <= total
        if not len(rows := np.flatnonzero(among)):
            return among
        _, firsts, shape_of = np.unique(table["shape"][rows], return_index=True, return_inverse=True)
        requests, places = table["requests"][rows[firsts]], table["place"][rows[firsts]]
        amounts = supply.amounts[[band.key.resources.index(name) for name in band.key.requested]]
        roomy = np.flatnonzero((amounts >= requests.min(axis=0)[:, None]).all(axis=0))
        if len(roomy) * len(requests) > most:
            return among

        by_resource = (room[roomy] / asked[:, None] for room, asked in zip(amounts, requests.T, strict=True))
        counts = np.floor(reduce(np.minimum, by_resource, np.full((len(requests), len(roomy)), inf)))
        fit = np.zeros(len(requests))
        for code in set(places[counts.any(axis=1)].tolist()):
            place, shapes = band.places.values[code], places == code
            usable = eligible(nodes, place.main)[roomy]
            domains = nodes.column(place.required).codes[roomy] if place.required else None
            fit[shapes] = _most_in_one_domain(counts[shapes], usable, domains)
        among[rows] = fit[shape_of] >= table["must"][rows]
        return among


def _most_in_one_domain(counts: Floats, usable: Mask, domains: Ints | None) -> Floats:
    """`counts` is by shape, then node."""
    if domains is None:
        return np.asarray(counts[:, usable].sum(axis=1))
    order = np.flatnonzero(usable & (domains >= 0))
    order = order[domains[order].argsort()]
    borders = np.flatnonzero(np.diff(domains[order], prepend=-1))
    return np.asarray(np.add.reduceat(counts[:, order], borders, axis=1).max(axis=1, initial=0))
