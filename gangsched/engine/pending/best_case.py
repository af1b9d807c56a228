"""What could be free, at best, for the sleeping gangs of one priority level. Those that do not fit even that sleep on.

A decision looks at the room that is free now, that victims could free, or that will be free once pods have ended. No
rule about these is written here. Each room comes from the function that `decide` itself calls, asked about one gang
that stands for the whole level, in the most favourable circumstances.
"""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cache, partial

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.free import free_later, quota_later, quota_now, room_now
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.gangs.order import pool_with, seniority
from gangsched.engine.pending.prefilter import Prefilter, Supply
from gangsched.engine.pending.priority_level import PriorityLevel
from gangsched.engine.preemption import candidates, preemption
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.reservation import starvation
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey

_ROUNDING = 1e-3
"""Of an end, in seconds."""
_MOST_COUNTS_TO_RESERVE = 10_000
"""Where so many nodes will have room, the first gang is all but sure to reserve."""
_FIRST_KEY = GangKey("", "")


class BestCase:
    def __init__(self, state: State, level: PriorityLevel, rows: Ints, supplies: dict[Hashable, Supply]) -> None:
        self._state, self._level, self._resources = state, level, list(level.key.resources)
        self._table = level.table if len(rows) == len(level.classes) else level.table.take(rows)
        self._prefilter = Prefilter(state.ledger.nodes, level, self._table, supplies)
        self._gang = state.gangs[level.classes[rows[0]].turns[0].gang]
        self._obstacles = Obstacles(state, self._gang, as_borrower=True)
        self._firm = [each for each in self._obstacles.in_the_way if each.is_firm]

    def may_act(self) -> Mask:
        """For each row, false only if its decision would be another wait."""
        state, gang = self._state, self._gang
        found, gone = self._fit_now(), candidates.could_leave(state, gang, [])
        if preemption.may_keep_room(state, gang, state.assigned.leavers(), as_borrower=True):
            whose = self._level.key[:2] if gone is not state.assigned.leaving else "leaving"
            found |= self._fit_later(~found, whose, gone, self._obstacles.in_the_way)

        # Within a guarantee, at best every starving gang yields, and no gang of another queue is covered.
        sides, guaranteed = guarantees.naming(state, gang, self._resources), np.zeros(len(found), np.bool_)
        for queue in sides:
            guaranteed |= self._prefilter.within(limits.after(state, guarantees.as_caps(state, queue, gang), gone))
        if (among := guaranteed & ~found).any():
            found |= self._fit_later(among, self._level.key, candidates.could_leave(state, gang, sides), self._firm)

        if (among := ~found & (self._table["young_until"] <= state.now)).any():
            among &= guaranteed | self._in_turn(among)
            found |= self._fit_later(among, "ending", state.assigned.ends <= SOME_TIME, self._firm)
        return found

    def _fit_now(self) -> Mask:
        """The rows fall into a few classes, by how many reservations they end in time for."""
        state, table = self._state, self._table
        gone_by = state.now + table["duration"] - _ROUNDING
        moments = sorted(map(backfill.last_moment, self._obstacles.spare))
        classes = np.searchsorted(moments, gone_by)
        found, within = np.zeros((2, len(table)), np.bool_)
        for each in np.flatnonzero(np.bincount(classes)).tolist():
            some = classes == each
            obstacles = Obstacles(state, self._gang, gone_by[some.argmax()], as_borrower=True)
            some &= self._prefilter.within(quota_now(state, self._gang, self._resources, obstacles))
            within |= some
            room = partial(room_now, state, self._gang, self._resources, obstacles)
            found |= self._prefilter.fitting(some, self._name("now", obstacles.in_the_way), room)
        # No node is bought for a gang that says that it waits for quota, so the oldest learns at once if it does not.
        if len(rows := np.flatnonzero(within & table["over_quota"])):
            found[rows[table["queued_since"][rows].argmin()]] = True
        return found

    def _fit_later(self, among: Mask, whose: Hashable, gone: Mask, reserved: list[Reservation]) -> Mask:
        state, gang, resources = self._state, self._gang, self._resources
        if not among.any():
            return among
        among = among & self._prefilter.within(limits.after(state, quota_later(state, gang, resources, reserved), gone))
        most = {"most": _MOST_COUNTS_TO_RESERVE} if whose == "ending" else {}
        return self._prefilter.fitting(
            among,
            self._name(whose, reserved),
            lambda: free_later(state, gang, resources, reserved).without(state, gone).room,
            **most,
        )

    def _in_turn(self, among: Mask) -> Mask:
        """An older gang never has less of a turn to reserve, so a bisection finds the youngest that has one."""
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

        by_place = [youngest(pool_with(state.ledger.nodes, place.filters)) for place in self._level.places.values]
        in_turn: Mask = table["queued_since"] <= np.array(by_place)[table["place"]]
        return in_turn

    def _name(self, whose: Hashable, reserved: list[Reservation]) -> Hashable:
        """Equal for the levels that see the same room."""
        return whose, self._level.key.priority if self._state.ledger.nominees else 0, *map(id, reserved)
