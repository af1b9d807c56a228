"""Finds the gang whose namespace and user have had least, among many that wait in one queue.

Shares change with every start and with time, so no sorted order would last. Instead the table has one row for each
payer in each group of gangs, and all rows are compared at once.
"""

from bisect import bisect_left, insort
from math import inf

import numpy as np

from gangsched.engine.gangs.order import Turn
from gangsched.engine.quota.user_share import Shares
from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.indexes import discard
from gangsched.model.usage import Payer

_GROUP, _NAMESPACE, _USER = range(3)


class PayerTable:
    """The turns of one queue's gangs. The caller numbers the groups, and compares only gangs of one priority."""

    def __init__(self, shares: Shares) -> None:
        self._shares = shares
        self._rows: dict[tuple[int, Payer], int] = {}
        self._entries: list[tuple[tuple[int, Payer], list[Turn]]] = []
        """Each row's group and payer, and its turns in order."""
        self._codes: Ints = np.zeros((3, 1), np.int64)
        self._firsts: Floats = np.zeros((2, 1))
        """The length and the age of each row's first turn."""
        self._groups_of: dict[Payer, dict[int, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._rows)

    @property
    def is_shared(self) -> bool:
        return len(self._groups_of) > 1

    @property
    def groups(self) -> Ints:
        return self._codes[_GROUP, : len(self._rows)]

    def turns_of(self, payer: Payer) -> list[list[Turn]]:
        """The payer's turns in each group."""
        return [self._entries[self._rows[group, payer]][1] for group in self._groups_of.get(payer, ())]

    def has_other_than(self, payer: Payer) -> bool:
        return len(self._groups_of) > (payer in self._groups_of)

    def oldest_but(self, payer: Payer) -> float:
        """Since when the oldest of the rows' first gangs has waited. It is infinite if all are this payer's."""
        return float(self._firsts[1, : len(self._rows)].min()) if self.has_other_than(payer) else inf

    def add(self, group: int, payer: Payer, turn: Turn) -> bool:
        """Returns whether the payer is new to the group."""
        if is_new := (group, payer) not in self._rows:
            row = self._rows[group, payer] = len(self._entries)
            self._entries.append(((group, payer), []))
            if row == self._codes.shape[1]:
                self._codes, self._firsts = np.tile(self._codes, 2), np.tile(self._firsts, 2)
            self._codes[:, row] = group, *self._shares.enter(payer)
            self._groups_of.setdefault(payer, {})[group] = None
        row = self._rows[group, payer]
        insort(turns := self._entries[row][1], turn)
        self._firsts[0, row], self._firsts[1, row] = turns[0].length, turns[0].queued_since
        return is_new

    def remove(self, group: int, payer: Payer, turn: Turn) -> bool:
        """Returns whether that was the payer's last turn in the group."""
        turns = self._entries[row := self._rows[group, payer]][1]
        del turns[bisect_left(turns, turn)]
        if turns:
            self._firsts[0, row], self._firsts[1, row] = turns[0].length, turns[0].queued_since
            return False
        del self._rows[group, payer]
        self._shares.leave(payer)
        discard(self._groups_of, payer, group)
        moved = self._entries.pop()
        if row < (last := len(self._entries)):
            self._entries[row], self._rows[moved[0]] = moved, row
            self._codes[:, row], self._firsts[:, row] = self._codes[:, last], self._firsts[:, last]
        return True

    def first(self, among: Mask, lengths: Floats | None = None) -> Turn:
        """The first turn in these rows. `lengths` has a value for each row, and replaces the turns' own."""
        rows = np.flatnonzero(among)
        for table, column in ((self._shares.namespaces, _NAMESPACE), (self._shares.users, _USER)):
            if len(rows) > 1:
                rows = _least(rows, table.shares().take(self._codes[column].take(rows)))
        for values in (self._firsts[0] if lengths is None else lengths, self._firsts[1]):
            if len(rows) > 1:
                rows = _least(rows, values.take(rows))
        return min(self._entries[row][1][0] for row in rows.tolist())


def _least(rows: Ints, values: Floats) -> Ints:
    found: Ints = rows[values == values.min()]
    return found
