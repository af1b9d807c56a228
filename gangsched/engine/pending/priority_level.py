"""A band is the cohorts of one queue and priority that wait for room alone, as a table that is judged all at once."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from math import inf
from operator import or_
from typing import NamedTuple

import numpy as np
from sortedcontainers import SortedList

from gangsched.engine.capacity import backfill
from gangsched.engine.gangs.order import Turn, pool_with
from gangsched.engine.pending.requeue_hints import hints_of
from gangsched.engine.state.arrays import Ints, Mask, Table
from gangsched.engine.state.causes import TooYoungToReserve, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.codes import Codes
from gangsched.engine.state.demand import TO_COME, Demand, PodSet, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason
from gangsched.model.shapes import NodeFilter

_WAITS_FOR_ROOM = (Reason.INSUFFICIENT_CAPACITY, Reason.BEHIND_RESERVATION, Reason.QUOTA_EXCEEDED)
_ROOM = frozenset({Change.FIT, Change.ROOM, Change.ENDS})
"""Counting is cheap, so a band looks at all room that is freed or about to be."""


@dataclass(slots=True, eq=False)
class EquivalenceClass:
    """Sleepers that ask for the same thing. If the first cannot start, no other can."""

    signature: Hashable
    wait: Wait
    """The first's."""
    turns: SortedList[Turn] = field(default_factory=SortedList)
    level: "PriorityLevel | None" = None
    row: int = -1


class LevelKey(NamedTuple):
    queue: str
    priority: int
    preempts: bool
    resources: tuple[str, ...]
    requested: tuple[str, ...]
    """By the main kind, of which the most must be placed."""


class Place(NamedTuple):
    filters: frozenset[NodeFilter]
    main: NodeFilter
    required: str | None


def level_key(state: State, gang: Gang, demand: Demand, wait: Wait) -> LevelKey | None:
    """None unless the gang waits for room for its minimum, and holds nothing that would give it a view of its own."""
    if wait.reason not in _WAITS_FOR_ROOM or wait.contends or demand.tier is not Tier.MINIMUM:
        return None
    if gang.placed or gang.key in state.reservations or demand.rest or TO_COME in demand.roles:
        return None
    requested = tuple(name for name, _ in _main(demand).shape.requests)
    return LevelKey(gang.spec.queue, gang.spec.priority, gang.spec.preempts, tuple(demand.resources), requested)


class PriorityLevel:
    def __init__(self, key: LevelKey) -> None:
        self.key = key
        self.classes: list[EquivalenceClass] = []
        """By row."""
        self.is_judged = True
        """Whether the hopeful have been counted against the room, or it is not yet worth counting them again."""
        self._has_lost_room = False
        self.has_lower_priorities = False
        """In its queue, when it was last stirred."""
        self.places: Codes[Place] = Codes()
        self._shapes: Codes[Hashable] = Codes()
        columns = [
            ("cures", np.int64),
            ("stirred", np.bool_),  # A cure has happened since its last decision.
            ("hopeful", np.bool_),  # It is stirred, and not known to be futile.
            ("length", float),  # As in `Turn`, while it is hopeful.
            ("queued_since", float),
            ("young_until", float),  # An alarm will wake it by then, and it cannot reserve before.
            ("runtime", float),
            ("duration", float),  # For how long it would use room, as far as backfill may rely on that.
            ("over_quota", np.bool_),
            ("place", np.int64),
            ("shape", np.int64),  # Equal codes have the same place and requests.
            ("must", float),
            ("requests", float, (len(key.requested),)),
            ("least", float, (len(key.resources),)),
        ]
        self._table: Table = np.zeros(4, np.dtype(columns, align=True))

    @property
    def table(self) -> Table:
        return self._table[: len(self.classes)]

    def put(self, equivalence_class: EquivalenceClass, first: Gang, demand: Demand) -> None:
        """Its first has just been decided."""
        if equivalence_class.level is not self:
            equivalence_class.level, equivalence_class.row = self, len(self.classes)
            self.classes.append(equivalence_class)
            if len(self.classes) > len(self._table):
                self._table = np.resize(self._table, 2 * equivalence_class.row)
        self.is_judged, self._has_lost_room = self.is_judged and not self._has_lost_room, False
        wait, main, since = equivalence_class.wait, _main(demand).shape, first.queued_since or 0
        hints, too_young = hints_of(wait), wait.find(TooYoungToReserve)
        place = Place(demand.filters, main.nodes, demand.required)
        self._table[equivalence_class.row] = (
            _bits(hints if hints.isdisjoint(_ROOM) else hints | _ROOM),
            False,
            False,
            0,
            since,
            too_young.until if too_young else 0,
            first.spec.runtime or inf,
            backfill.duration(first),
            wait.reason is Reason.QUOTA_EXCEEDED,
            self.places.of(place, self._table["place"]),
            self._shapes.of((place, main.requests), self._table["shape"]),
            max(demand.musts),
            [float(amount) for _, amount in main.requests],
            [float(demand.least.get(name, 0)) for name in self.key.resources],
        )

    def remove(self, equivalence_class: EquivalenceClass) -> None:
        last = self.classes.pop()
        if last is not equivalence_class:
            self._table[equivalence_class.row] = self._table[last.row]
            self.classes[equivalence_class.row], last.row = last, equivalence_class.row
        equivalence_class.level = None

    def mute(self, equivalence_class: EquivalenceClass) -> None:
        """Its first is about to be decided."""
        for column in ("cures", "stirred", "hopeful"):
            self._table[column][equivalence_class.row] = 0

    def requeue(self, changes: Iterable[Change], relieves: bool) -> bool:
        """Returns whether any is hopeful. Unless the changes can relieve somebody, what was futile still is."""
        table = self.table
        stirred, hopeful, cured = table["stirred"], table["hopeful"], table["cures"] & _bits(changes) != 0
        gains = stirred | cured if relieves else cured & ~stirred
        hopeful |= gains
        stirred |= cured
        # While gangs only take room, counting again can wait until a decision has been in vain.
        self.is_judged, self._has_lost_room = self.is_judged and not gains.any(), True
        return bool(hopeful.any())

    def pool(self, nodes: Nodes) -> int:
        """It includes the nodes that any of its gangs is eligible for."""
        return reduce(or_, (pool_with(nodes, filters) for filters in {each.filters for each in self.places.values}))

    def best_case(self) -> Turn:
        """None of its gangs goes before this."""
        return Turn(Tier.MINIMUM, -self.key.priority, -inf, -inf, self.classes[0].turns[0].gang)

    def keep_hopeful(self, nodes: Nodes, rows: Ints, hopeful: Mask, reserved: frozenset[int]) -> None:
        """`reserved` are the pools that have a reservation, behind which the shortest gang goes first."""
        table = self.table
        table["hopeful"][rows] = hopeful
        if len(rows := rows[hopeful]):
            behind = np.array([pool_with(nodes, each.filters) in reserved for each in self.places.values])
            table["length"][rows] = np.where(behind[table["place"][rows]], table["runtime"][rows], 0)

    def first_hopeful(self) -> Turn | None:
        table = self.table
        rows = np.flatnonzero(table["hopeful"])
        for column in ("length", "queued_since"):
            if len(rows) > 1:
                values = table[column][rows]
                rows = rows[values == values.min()]
        return min((self.classes[row].turns[0] for row in rows.tolist()), default=None)


def _main(demand: Demand) -> PodSet:
    return demand.pod_sets[demand.musts.index(max(demand.musts))]


def _bits(changes: Iterable[Change]) -> int:
    return sum(1 << change for change in changes)
