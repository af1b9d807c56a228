"""Candidates in the order in which to take them. They are arrays, and only those that are asked for become objects."""

from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gangsched.engine.preemption.units import Unit, Units
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason


class Worth(NamedTuple):
    """The lowest goes first: overruns, then surplus members, then whole gangs, each by rank."""

    on_time: int
    is_minimum: int
    depth: int
    priority: int


class Target(NamedTuple):
    reason: EvictionReason
    side: Queue | None = None
    """For a reclaim, the queue whose guarantee is taken back."""


class Candidate(NamedTuple):
    unit: Unit
    reason: EvictionReason
    side: Queue | None
    worth: Worth
    number: int
    """Among all running units."""


class Survey(NamedTuple):
    """What a search knows of all running units, whether they are on offer or not."""

    units: Units
    slots: Ints
    """Of their pods, unit by unit."""
    worths: Ints
    """By the fields of `Worth`, then by unit."""
    target_of: Ints
    targets: list[Target]


class Offer:
    def __init__(self, state: State, survey: Survey, numbers: Ints) -> None:
        self._state, self._survey, self.numbers = state, survey, numbers
        self.worths: Ints = survey.worths.take(numbers, axis=1)
        self.gangs: Ints = survey.units.gang.take(numbers)
        self.is_minimum: Mask = survey.units.table["is_minimum"][numbers]
        place = np.full(len(survey.units), -1)
        place[numbers] = np.arange(len(numbers))
        owners = place.take(survey.units.of_pod)
        self.slots: Ints = survey.slots[owners >= 0]
        self.owners: Ints = owners[owners >= 0]
        """The candidate that each of those slots belongs to."""

    def __len__(self) -> int:
        return len(self.numbers)

    def candidates(self, chosen: Mask) -> list[Candidate]:
        survey, assigned_pods, numbers = self._survey, self._state.assigned.by_slot, self.numbers[chosen]
        columns = (numbers, *np.searchsorted(survey.units.of_pod, (numbers, numbers + 1)), survey.units.gang[numbers])
        rows = np.transpose([*columns, survey.target_of[numbers], *self.worths[:, chosen]]).tolist()
        found = []
        for number, start, stop, gang, target, *fields in rows:
            pods, worth = [assigned_pods[slot].pod for slot in survey.slots[start:stop].tolist()], Worth(*fields)
            unit = Unit(self._state.gangs[survey.units.gangs[gang]], pods, bool(worth.is_minimum))
            reason, side = survey.targets[target]
            found.append(Candidate(unit, reason, side, worth, number))
        return found

    def with_any(self, pods: Mask) -> Mask:
        """The candidates that have one of these pods, which is a mask over `slots`."""
        return np.bincount(self.owners[pods], minlength=len(self)) > 0

    def in_gangs_of(self, some: Mask) -> Mask:
        return np.isin(self.gangs, self.gangs[some])

    def with_reason(self, reason: EvictionReason) -> Mask:
        targets = np.array([each.reason is reason for each in self._survey.targets])
        return targets.take(self._survey.target_of[self.numbers])

    def without(self, forbidden: Mask) -> "Offer":
        """A gang goes whole or keeps its minimum, so that is spared with any of its members."""
        spared = forbidden | (self.is_minimum & self.in_gangs_of(forbidden))
        return Offer(self._state, self._survey, self.numbers[~spared])

    @cached_property
    def grades(self) -> Ints:
        """It rises by one with each new worth."""
        return np.diff(self.worths, prepend=self.worths[:, :1]).any(axis=0).cumsum()
