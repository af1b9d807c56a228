"""A priority level is a table of the equivalence classes of one queue and priority that wait only for room.

Each class is a row, so that requeue hints and the prefilter work on all of them at once. A row becomes *hinted* when a
change matches its requeue hints, and stays so until its first gang is decided. A hinted row is *active*, and may be
woken, unless the prefilter has ruled it out since room was last gained.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from math import inf
from operator import or_
from typing import NamedTuple

import numpy as np
from sortedcontainers import SortedList

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.backfill import Stay
from gangsched.engine.capacity.reservation_access import may_own_room
from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import Turn, pool_with
from gangsched.engine.pending.payer_table import PayerTable
from gangsched.engine.pending.requeue_hints import WakeScope, hints_of
from gangsched.engine.state.arrays import Floats, Ints, Mask, Table
from gangsched.engine.state.causes import OverUserLimit, TooYoungToReserve, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.codes import Codes
from gangsched.engine.state.demand import TO_COME, Demand, PodSet, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze
from gangsched.model.reasons import Reason
from gangsched.model.shapes import NodeFilter
from gangsched.model.usage import Payer

_WAITS_FOR_ROOM = (Reason.INSUFFICIENT_CAPACITY, Reason.BEHIND_RESERVATION, Reason.QUOTA_EXCEEDED)
_ROOM = frozenset({Change.FIT, Change.ROOM, Change.ENDS})
"""Counting is cheap, so a row that has one of these hints gets them all."""


@dataclass(slots=True, eq=False)
class EquivalenceClass:
    """Sleeping gangs that ask for the same thing. If the oldest cannot act, no other can."""

    signature: Hashable
    wait: Wait
    """Why the first gang of the class waits."""
    group: int
    """Its number in its queue's `PayerTable`."""
    payer: Payer
    """That of the gang that opened the class. All others are in the same queue."""
    guessed_from: tuple[str, ...]
    payers: int = 0
    is_last_try: bool = False
    """Whether its oldest gang is awake because the gang whose turn it was has had to wait."""
    turns: SortedList[Turn] = field(default_factory=SortedList)
    level: "PriorityLevel | None" = None
    row: int = -1
    wake_scope: WakeScope = WakeScope()


class LevelKey(NamedTuple):
    """What the classes of one level have in common. The resource names fix the columns of its table."""

    queue: str
    priority: int
    preempts: bool
    resources: tuple[str, ...]
    requested: tuple[str, ...]
    """The resources that the main pod set requests. That is the one of which the most pods must be placed."""


class NodeScope(NamedTuple):
    """Where a demand may go: all its node filters, that of its main pod set, and its required topology key."""

    filters: frozenset[NodeFilter]
    main: NodeFilter
    required: str | None


def level_key(state: State, gang: Gang, demand: Demand, wait: Wait) -> LevelKey | None:
    """The key of the gang's level, or None if it needs a check of its own.

    A gang is in a level only if it waits for room for its minimum and has no placed members or reservation, which would
    make the room look different to it than to the others.
    """
    if wait.reason not in _WAITS_FOR_ROOM or wait.contends or demand.tier is not Tier.MINIMUM:
        return None
    if isinstance(wait.main, OverUserLimit):
        return None
    if gang.placed or may_own_room(state, gang) or demand.rest or TO_COME in demand.roles:
        return None
    requested = tuple(name for name, _ in _main(demand).shape.requests)
    return LevelKey(gang.spec.queue, gang.spec.priority, gang.spec.preempts, tuple(demand.resources), requested)


class PriorityLevel:
    def __init__(self, key: LevelKey) -> None:
        self.key = key
        self.classes: list[EquivalenceClass] = []
        """The class in each row of the table."""
        self.is_prefiltered = True
        """Whether the active rows have been prefiltered, or it is not yet worth doing that again."""
        self._has_lost_room = False
        self.has_lower_priorities = False
        """Whether a lower priority ran in the level's queue at the last requeue."""
        self.scopes: Codes[NodeScope] = Codes()
        self._shapes: Codes[Hashable] = Codes()
        self._amounts: Codes[Amounts] = Codes()
        self._users: Codes[tuple[str, ...]] = Codes()
        columns = [
            ("hints", np.int64),  # The requeue hints, with one bit for each `Change`.
            ("hinted", np.bool_),  # A change has matched the hints since the last decision.
            ("active", np.bool_),  # The row is hinted, and the prefilter has not ruled it out.
            ("length", float),  # This is `Turn.length`, and is valid only while the row is active.
            ("queued_since", float),
            ("young_until", float),  # The gang cannot reserve before this time, and an alarm wakes it by then.
            ("runtime", float),  # Declared or guessed.
            ("stay", float),  # This and the next are the fields of `Stay`.
            ("endless_since", float),
            ("is_interruptible", np.bool_),
            ("amounts", np.int64),  # What it asks for in total, on which its guess depends.
            ("guessed_from", np.int64),
            ("duration", float),  # This is how long backfill may assume that the gang uses its room.
            ("over_quota", np.bool_),
            ("group", np.int64),
            ("scope", np.int64),
            ("shape", np.int64),  # Rows with the same code have the same scope and requests.
            ("must", float),
            ("requests", float, (len(key.requested),)),
            ("least", float, (len(key.resources),)),
        ]
        self._table: Table = np.zeros(4, np.dtype(columns, align=True))

    @property
    def table(self) -> Table:
        return self._table[: len(self.classes)]

    def put(self, state: State, equivalence_class: EquivalenceClass, first: Gang, demand: Demand) -> None:
        """Add or rewrite the row of a class whose first gang has just been decided."""
        if equivalence_class.level is not self:
            equivalence_class.level, equivalence_class.row = self, len(self.classes)
            self.classes.append(equivalence_class)
            if len(self.classes) > len(self._table):
                self._table = np.resize(self._table, 2 * equivalence_class.row)
        self.is_prefiltered, self._has_lost_room = self.is_prefiltered and not self._has_lost_room, False
        wait, main, since = equivalence_class.wait, _main(demand).shape, first.queued_since or 0
        hints, too_young = hints_of(wait), wait.find(TooYoungToReserve)
        scope = NodeScope(demand.filters, main.nodes, demand.required)
        self._table[equivalence_class.row] = (
            _bits(hints if hints.isdisjoint(_ROOM) else hints | _ROOM),
            False,
            False,
            0,
            since,
            too_young.until if too_young else 0,
            guesses.runtime_of(state, first),
            *backfill.stay_of(state, first)[1:],
            first.spec.interruptible,
            self._amounts.of(freeze(demand.least), self._table["amounts"]),
            self._users.of(guesses.guessed_from(state, first), self._table["guessed_from"]),
            backfill.duration(first),
            wait.reason is Reason.QUOTA_EXCEEDED,
            equivalence_class.group,
            self.scopes.of(scope, self._table["scope"]),
            self._shapes.of((scope, main.requests), self._table["shape"]),
            max(demand.musts),
            [float(amount) for _, amount in main.requests],
            [float(demand.least.get(name, 0)) for name in self.key.resources],
        )

    def guess_again(self, state: State, changed: Iterable[Amounts]) -> bool:
        """Update the rows whose guess may have changed, and return whether any did."""
        table, codes = self.table, [self._amounts.find(each) for each in changed]
        users = [self._users.find(each) for each in {(), *state.changes.guessed_users}]
        is_changed = np.isin(table["amounts"], [each for each in codes if each is not None])
        is_changed &= np.isin(table["guessed_from"], [each for each in users if each is not None])
        rows = np.flatnonzero(is_changed).tolist()
        before = table["runtime"][rows]
        for row in rows:
            first = state.gangs[self.classes[row].turns[0].gang]
            table["guessed_from"][row] = self._users.of(guesses.guessed_from(state, first), table["guessed_from"])
            table["runtime"][row], table["stay"][row] = (
                guesses.runtime_of(state, first),
                backfill.stay_of(state, first).length,
            )
        return bool((table["runtime"][rows] != before).any())

    def stays(self, now: float, table: Table | None = None) -> Stay[Floats]:
        """Those of all rows, or of this part of the table, for a start at this time."""
        table = self.table if table is None else table
        return Stay(now + table["duration"], table["stay"], table["endless_since"])

    def remove(self, equivalence_class: EquivalenceClass) -> None:
        last = self.classes.pop()
        if last is not equivalence_class:
            self._table[equivalence_class.row] = self._table[last.row]
            self.classes[equivalence_class.row], last.row = last, equivalence_class.row
        equivalence_class.level = None

    def clear_hints(self, equivalence_class: EquivalenceClass) -> None:
        """Deactivate the row of a class whose first gang is about to be decided. `put` gives it hints again."""
        for column in ("hints", "hinted", "active"):
            self._table[column][equivalence_class.row] = 0

    def requeue(self, changes: Iterable[Change], may_gain_room: bool) -> bool:
        """Activate the rows whose hints match these changes, and return whether any row is active.

        A row that the prefilter has ruled out becomes active again only with `may_gain_room`.
        """
        table = self.table
        hinted, active, matched = table["hinted"], table["active"], table["hints"] & _bits(changes) != 0
        gains = hinted | matched if may_gain_room else matched & ~hinted
        active |= gains
        hinted |= matched
        # While gangs only take room, the next prefilter can be put off until a decision ends in another wait.
        self.is_prefiltered, self._has_lost_room = self.is_prefiltered and not gains.any(), True
        return bool(active.any())

    def pool(self, nodes: Nodes) -> int:
        """A bit set of nodes that includes every node that any gang of the level is eligible for."""
        return reduce(or_, (pool_with(nodes, filters) for filters in {each.filters for each in self.scopes.values}))

    def earliest_turn(self) -> Turn:
        """A lower bound on the turns of the level's gangs."""
        return Turn(Tier.MINIMUM, -self.key.priority, -inf, -inf, self.classes[0].turns[0].gang)

    def apply_prefilter(self, nodes: Nodes, rows: Ints, active: Mask, reserved: frozenset[int]) -> None:
        """Record which of these rows stay active.

        `reserved` are the pools that have a reservation, behind which the shortest gang goes first.
        """
        table = self.table
        table["active"][rows] = active
        if len(rows := rows[active]):
            behind = np.array([pool_with(nodes, each.filters) in reserved for each in self.scopes.values])
            table["length"][rows] = np.where(behind[table["scope"][rows]], table["runtime"][rows], 0)

    def first_active(self, payers: PayerTable | None) -> Turn | None:
        """`payers` has the queue's sleeping gangs. Without it, shares do not count."""
        table = self.table
        rows = np.flatnonzero(table["active"])
        if payers and len(rows):
            by_group = np.full(payers.groups.max() + 1, np.nan)
            by_group[table["group"][rows]] = table["length"][rows]
            lengths = by_group.take(payers.groups)
            return payers.first(~np.isnan(lengths), lengths)
        for column in ("length", "queued_since"):
            if len(rows) > 1:
                values = table[column][rows]
                rows = rows[values == values.min()]
        return min((self.classes[row].turns[0] for row in rows.tolist()), default=None)


def _main(demand: Demand) -> PodSet:
    return demand.pod_sets[demand.musts.index(max(demand.musts))]


def _bits(changes: Iterable[Change]) -> int:
    return sum(1 << change for change in changes)
