"""Finds the sleeping gangs of one priority level that could act in the best case. The others need no decision.

A decision looks at the room that is free now, that victims could free, or that will be free once pods have ended. This
module repeats none of that policy. It gets each room from the function that `decide` itself calls, asked about one gang
that stands for the whole level, in the most favourable circumstances.
"""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cache, partial

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.backfill import Stay
from gangsched.engine.capacity.free import free_later, quota_later, quota_now, room_now
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.capacity.start_windows import pods_cleared
from gangsched.engine.gangs.order import pool_with, seniority
from gangsched.engine.gangs.time_to_leave import TIME_TO_EVICT
from gangsched.engine.pending.prefilter import Prefilter, Supply
from gangsched.engine.pending.priority_level import PriorityLevel
from gangsched.engine.preemption import candidates, held_room, preemption
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.reservation import starvation
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.flavors import plain
from gangsched.model.groups import GangKey

_ROUNDING = 1e-3
"""The allowance for rounding in a gang's expected end, in seconds."""
_MOST_COUNTS_TO_RESERVE = 10_000
"""The prefilter's limit for future room. If so many nodes will have room, the first gang almost surely reserves."""
_BITS = 8
_FIRST_KEY = GangKey("", "")


class BestCase:
    """Checks some rows of a priority level against the most room and quota that any of them could get."""

    def __init__(self, state: State, level: PriorityLevel, rows: Ints, supplies: dict[Hashable, Supply]) -> None:
        self._state, self._level, self._resources = state, level, list(level.key.resources)
        self._table = level.table if len(rows) == len(level.classes) else level.table.take(rows)
        self._prefilter = Prefilter(state.ledger.nodes, level, self._table, supplies)
        self._gang = state.gangs[level.classes[rows[0]].turns[0].gang]
        self._obstacles = Obstacles(state, self._gang, as_borrower=True)
        self._active = [each for each in self._obstacles.booked if each.is_active]
        """The bookings that are closed to the whole level, however short its gangs are."""
        self._firm = [each for each in self._obstacles.in_the_way if each.is_firm]

    def may_act(self) -> Mask:
        """For each row, false only if its decision would be another wait."""
        state, gang = self._state, self._gang
        found, gone = self._fit_now(), candidates.could_leave(state, gang, [])
        if preemption.may_keep_room(state, gang, state.assigned.leavers(), as_borrower=True):
            room_name = self._level.key[:2] if gone is not state.assigned.leaving else "leaving"
            found |= self._fit_later(~found, room_name, gone, self._out_of_reach([], self._obstacles.in_the_way))

        # Within a guarantee, at best every starving gang yields, and no gang of another queue is covered.
        flavored = (name for name in state.queues.flavored_names if plain(name) in self._resources)
        sides, guaranteed = (
            guarantees.naming(state, gang, [*self._resources, *flavored]),
            np.zeros(len(found), np.bool_),
        )
        for queue in sides:
            guaranteed |= self._prefilter.within(limits.after(state, guarantees.as_caps(state, queue, gang), gone))
        if (among := guaranteed & ~found).any():
            reserved = self._out_of_reach(sides, self._firm)
            found |= self._fit_later(among, self._level.key, candidates.could_leave(state, gang, sides), reserved)

        if not gang.spec.scavenger and (among := ~found & (self._table["young_until"] <= state.now)).any():
            among &= guaranteed | self._in_turn(among)
            found |= self._fit_later(among, "ending", self._ending(), self._firm)
        return found

    def _ending(self) -> Mask:
        state = self._state
        ending = state.assigned.ends <= SOME_TIME
        if state.queues.scavengers:
            ending |= state.scavenging()
        return ending | pods_cleared(state, state.bookings.values()) if state.bookings else ending

    def _out_of_reach(self, sides: list[Queue], reserved: list[Reservation]) -> list[Reservation]:
        """The reservations that no gang of the level could take over."""
        exposed = {each.owner for each in held_room.exposed(self._state, self._gang, reserved, sides)}
        return [each for each in reserved if each.owner not in exposed]

    def _fit_now(self) -> Mask:
        """The rows that may fit in what is free now.

        The rows are bucketed by the reservations that they may enter.
        """
        state, table = self._state, self._table
        stays = self._level.stays(state.now - _ROUNDING, table)
        buckets = table["is_interruptible"].astype(np.int64)
        for number, reservation in enumerate(each for each in self._obstacles.spare if not each.is_firm):
            buckets = 2 * buckets + backfill.admits(state, reservation, stays)
            if number % _BITS == _BITS - 1:
                buckets = np.unique(buckets, return_inverse=True)[1]
        # They may likewise enter the bookings that start late enough.
        bookings = [each for each in state.bookings.values() if not each.admits(self._level.key.queue)]
        if bookings:
            gone_by = state.now + np.where(table["is_interruptible"], 0, table["runtime"]) + TIME_TO_EVICT - _ROUNDING
            buckets = buckets * (len(bookings) + 1) + np.searchsorted([each.since for each in bookings], gone_by)
        found, within = np.zeros((2, len(table)), np.bool_)
        for each in np.flatnonzero(np.bincount(buckets)).tolist():
            row = int((some := buckets == each).argmax())
            obstacles = Obstacles(state, self._gang, Stay(*(column.item(row) for column in stays)), as_borrower=True)
            if table["is_interruptible"][row]:
                obstacles = obstacles.without(obstacles.spare)
            obstacles.booked = bookings[: each % (len(bookings) + 1)]
            some &= self._prefilter.within(quota_now(state, self._gang, self._resources, obstacles))
            within |= some
            room = partial(room_now, state, self._gang, self._resources, obstacles)
            found |= self._prefilter.fitting(
                some, self._room_key(("now", len(obstacles.booked)), obstacles.in_the_way), room
            )
        # An autoscaler adds no node for a gang that is reported to wait for quota. So once quota admits such gangs, the
        # oldest is decided at once to correct its status.
        if len(rows := np.flatnonzero(within & table["over_quota"])):
            found[rows[table["queued_since"][rows].argmin()]] = True
        return found

    def _fit_later(self, among: Mask, room_name: Hashable, gone: Mask, reserved: list[Reservation]) -> Mask:
        """The rows in `among` that may fit once the pods in `gone` have left, beside the `reserved` room."""
        state, gang, resources = self._state, self._gang, self._resources
        if not among.any():
            return among
        among = among & self._prefilter.within(limits.after(state, quota_later(state, gang, resources, reserved), gone))
        # A reservation may be for after a booking for maintenance.
        booked = [each for each in self._active if each.queues or room_name != "ending"]
        most = {"most": _MOST_COUNTS_TO_RESERVE} if room_name == "ending" else {}
        return self._prefilter.fitting(
            among,
            self._room_key(room_name, reserved),
            lambda: free_later(state, gang, resources, reserved, booked).without(state, gone).room,
            **most,
        )

    def _in_turn(self, among: Mask) -> Mask:
        """The rows whose turn it may be to reserve.

        If it is a gang's turn, it is also that of any older gang, so a bisection finds the youngest that qualifies.
        """
        state, table, turn = self._state, self._table, seniority(self._gang)._replace(gang=_FIRST_KEY)
        rivals, ages = (
            [each for each in self._obstacles.spare if not each.is_firm],
            np.sort(table["queued_since"][among]),
        )

        @cache
        def youngest(pool: int) -> float:
            def is_too_young(since: float) -> bool:
                return not starvation.is_its_turn(
                    state, self._level.key.queue, turn._replace(queued_since=since), pool, rivals
                )

            if is_too_young(ages[0]):
                return -SOME_TIME
            return float(ages[bisect_left(ages, True, key=is_too_young) - 1] if is_too_young(ages[-1]) else ages[-1])

        by_scope = [youngest(pool_with(state.ledger.nodes, scope.filters)) for scope in self._level.scopes.values]
        in_turn: Mask = table["queued_since"] <= np.array(by_scope)[table["scope"]]
        return in_turn

    def _room_key(self, room_name: Hashable, reserved: list[Reservation]) -> Hashable:
        """A cache key that is equal for the levels that see the same room."""
        state, key = self._state, self._level.key
        return (
            room_name,
            key.priority if state.ledger.nominees else 0,
            key.queue if state.bookings else "",
            *map(id, reserved),
        )
