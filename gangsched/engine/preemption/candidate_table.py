"""The candidates for eviction, in the order in which to take them.

There may be thousands, so they are kept as arrays, and only those that are asked for become objects.
"""

from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gangsched.engine.preemption.units import Unit, Units
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason


class VictimOrder(NamedTuple):
    """The sort key of a candidate, lowest first: overruns and stalled gangs, surplus members, then whole gangs."""

    is_in_good_standing: int
    is_minimum: int
    depth: int
    priority: int
    harms: int
    """Among equals, those go last whose workloads an eviction would harm."""
    is_slow: int
    """And before them, those that take long to leave."""


class Justification(NamedTuple):
    """Why the preemptor may evict a unit."""

    reason: EvictionReason
    side: Queue | None = None
    """For a reclaim, the queue whose guarantee is taken back."""


class Candidate(NamedTuple):
    unit: Unit
    reason: EvictionReason
    side: Queue | None
    victim_order: VictimOrder
    number: int
    """The unit's index in `Units`."""


class UnitData(NamedTuple):
    """What one search knows about all running units, whether or not they are candidates."""

    units: Units
    slots: Ints
    """The slots of the units' pods in the table of assigned pods, unit by unit."""
    victim_orders: Ints
    """A matrix with a row for each field of `VictimOrder` and a column for each unit."""
    justification_of: Ints
    """For each unit, an index into `justifications`, or -1 if there is no reason to evict it."""
    justifications: list[Justification]


class CandidateTable:
    """The units that one gang may evict. `numbers` has their indexes in `Units`, the first to be taken in front."""

    def __init__(self, state: State, unit_data: UnitData, numbers: Ints) -> None:
        self._state, self._unit_data, self.numbers = state, unit_data, numbers
        self.victim_orders: Ints = unit_data.victim_orders.take(numbers, axis=1)
        self.gangs: Ints = unit_data.units.gang.take(numbers)
        self.is_minimum: Mask = unit_data.units.table["is_minimum"][numbers]
        position = np.full(len(unit_data.units), -1)
        position[numbers] = np.arange(len(numbers))
        owners = position.take(unit_data.units.of_pod)
        self.slots: Ints = unit_data.slots[owners >= 0]
        self.owners: Ints = owners[owners >= 0]
        """For each entry of `slots`, the position of the candidate that the pod belongs to."""

    def __len__(self) -> int:
        return len(self.numbers)

    def candidates(self, chosen: Mask) -> list[Candidate]:
        """Build the objects for the candidates that the mask selects."""
        unit_data, assigned_pods, numbers = self._unit_data, self._state.assigned.by_slot, self.numbers[chosen]
        columns = (
            numbers,
            *np.searchsorted(unit_data.units.of_pod, (numbers, numbers + 1)),
            unit_data.units.gang[numbers],
        )
        rows = np.transpose([*columns, unit_data.justification_of[numbers], *self.victim_orders[:, chosen]]).tolist()
        found = []
        for number, start, stop, gang, justification, *fields in rows:
            pods, victim_order = (
                [assigned_pods[slot].pod for slot in unit_data.slots[start:stop].tolist()],
                VictimOrder(*fields),
            )
            unit = Unit(self._state.gangs[unit_data.units.gangs[gang]], pods, bool(victim_order.is_minimum))
            reason, side = unit_data.justifications[justification]
            found.append(Candidate(unit, reason, side, victim_order, number))
        return found

    def with_any(self, pods: Mask) -> Mask:
        """The candidates that have one of these pods, which is a mask over `slots`."""
        return np.bincount(self.owners[pods], minlength=len(self)) > 0

    def in_gangs_of(self, some: Mask) -> Mask:
        return np.isin(self.gangs, self.gangs[some])

    def with_reason(self, reason: EvictionReason) -> Mask:
        justifications = np.array([each.reason is reason for each in self._unit_data.justifications])
        return justifications.take(self._unit_data.justification_of[self.numbers])

    def without(self, forbidden: Mask) -> "CandidateTable":
        """Drop these candidates and their gangs' minimums, since a minimum cannot be evicted while a member stays."""
        spared = forbidden | (self.is_minimum & self.in_gangs_of(forbidden))
        return CandidateTable(self._state, self._unit_data, self.numbers[~spared])

    @cached_property
    def grades(self) -> Ints:
        """For each candidate, how many distinct victim orders come before its own."""
        return np.diff(self.victim_orders, prepend=self.victim_orders[:, :1]).any(axis=0).cumsum()
