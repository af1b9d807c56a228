"""The placed members of our gangs as one table, so that a search for victims visits only those that it takes.

Each gang's rows are kept as bytes, in the order of the gangs' keys. Joining them is far cheaper than asking every gang.
"""

from operator import itemgetter
from typing import Any

import numpy as np
from sortedcontainers import SortedList

from gangsched.core.records.arrays import Table
from gangsched.core.records.gang import Gang
from gangsched.core.records.memo import Memo
from gangsched.model.groups import GangKey

COLUMNS = np.dtype(
    [
        ("slot", np.int64),
        ("queue", np.int64),
        ("priority", np.int64),
        ("started", float),
        ("queued_since", float),
        ("is_first", np.bool_),  # Of its gang, whose rows are its minimum and then its surplus members.
        ("is_minimum", np.bool_),
        ("stays", np.bool_),  # It is never a victim.
        ("is_alike", np.bool_),  # Any member of its gang could be the surplus.
    ],
    align=True,
)
_MOST_DERIVED = 8


class Roster:
    def __init__(self) -> None:
        self._entries: SortedList[tuple[Any, ...]] = SortedList()
        """The key, the rows and the gang."""
        self.missing: dict[GangKey, Gang] = {}
        """Those that run and have changed. They are entered only when somebody looks for victims."""
        self.queues: dict[str, int] = {}
        """The code of each queue in which a gang runs."""
        self._codes = 0
        self.derived = Memo(_MOST_DERIVED)
        """What depends on the running gangs and the queues alone."""

    def note_change(self, gang: Gang, runs: bool) -> None:
        if self.missing.pop(gang.key, None) is None:
            at = self.place_of(gang.key)
            if at < len(self._entries) and self._entries[at][2] is gang:
                del self._entries[at]
        if runs:
            self.missing[gang.key] = gang
        self.derived.clear()

    def enter(self, gang: Gang, rows: Table) -> None:
        """One that has been taken from `missing`."""
        self._entries.add((gang.key, rows.tobytes(), gang))

    def place_of(self, key: GangKey) -> int:
        """Where among `gangs` it is, or would be."""
        return self._entries.bisect_left((key,))

    def gangs(self) -> list[Gang]:
        return list(map(itemgetter(2), self._entries))

    def code_of(self, queue: str) -> int:
        if queue not in self.queues:
            self.queues[queue] = self._codes = self._codes + 1
        return self.queues[queue]

    def table(self) -> Table:
        return np.frombuffer(b"".join(map(itemgetter(1), self._entries)), COLUMNS)
