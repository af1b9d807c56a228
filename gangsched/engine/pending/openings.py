"""Wakes the gangs that time alone lets into a reservation with an unknown start."""

from collections.abc import Iterable
from math import inf

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.pending.priority_level import PriorityLevel
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

_MOMENT = 0.001


class Openings:
    def __init__(self, state: State) -> None:
        self._state = state
        self._noted_until = 0.0
        self._next: float | None = None
        """None if it must be worked out again."""

    def outdate(self) -> None:
        self._next = None

    def next(self, levels: Iterable[PriorityLevel], others: Iterable[Gang]) -> float:
        """The first moment at which a sleeping gang's stay comes within a gap. The `others` are in no level."""
        if self._next is None:
            gaps = [each.gap for each in self._state.starving.values() if each.gap]
            stays = [each.stays(0) for each in levels] if gaps else []
            gangs = list(others) if gaps else []
            if some := [backfill.stay_of(self._state, each) for each in gangs if not each.placed]:
                stays.append(backfill.Stay(*np.array(some).T))
            times = [backfill.opens_at(gap, stay) for gap in gaps for stay in stays]
            # Members that join a running gang end with it, so their stay shrinks as fast as the gap grows.
            ends = np.array(
                [each.run.started + each.spec.declared for each in gangs if each.placed and each.spec.declared]
            )
            times += [(gap.first_start + ends) / 2 + _MOMENT for gap in gaps]
            self._next = min((float(each[each > self._noted_until].min(initial=inf)) for each in times), default=inf)
        return self._next

    def note_due(self, levels: Iterable[PriorityLevel], others: Iterable[Gang]) -> None:
        state = self._state
        if state.now > self._noted_until:
            if self.next(levels, others) <= state.now:
                state.changes.note_reserved(
                    node for each in state.starving.values() if each.gap for node in each.amounts
                )
                self._next = None
            self._noted_until = state.now
