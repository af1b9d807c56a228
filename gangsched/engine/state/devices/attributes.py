"""Columns of codes for the attributes that selectors and constraints read, so that devices are compared as arrays."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from gangsched.engine.state.arrays import Ints
from gangsched.engine.state.devices.table import DeviceTable

_UNREAD = -2


@dataclass(slots=True)
class _Column:
    by_slot: Ints
    codes: dict[Hashable, int]


class Attributes:
    def __init__(self, table: DeviceTable) -> None:
        self._table = table
        self._columns: LRUCache[str, _Column] = LRUCache(64)

    def forget(self, slots: list[int]) -> None:
        """These slots have new devices."""
        for each in self._columns.values():
            each.by_slot[[slot for slot in slots if slot < len(each.by_slot)]] = _UNREAD

    def codes(self, name: str) -> Ints:
        """A code for each device's value of the attribute, or -1 where it has none. Callers must not alter it."""
        devices, column = self._table.devices, self._columns.get(name)
        if column is None or len(column.codes) > 2 * len(devices):  # Most of its values are no device's any more.
            column = self._columns[name] = _Column(np.zeros(0, np.int64), {None: -1})
        if more := len(devices) - len(column.by_slot):
            column.by_slot = np.append(column.by_slot, np.full(more, _UNREAD))
        slots, codes = np.flatnonzero(column.by_slot == _UNREAD), column.codes
        column.by_slot[slots] = [
            codes.setdefault(devices[at].attributes.get(name), len(codes)) for at in slots.tolist()
        ]
        return column.by_slot

    def kinds(self, names: frozenset[str] | None, slots: Ints) -> tuple[Ints, Ints]:
        """Group the devices that agree on their model and on the attributes with these short names, or on all.

        Returns one slot of each kind, and each device's kind.
        """
        table = self._table
        keys: Ints = table.columns["model"][slots]
        read = [name for name in table.names if names is None or name.rpartition("/")[2] in names]
        if len(read) > self._columns.maxsize // 4:
            known: dict[Hashable, int] = {}
            values = (tuple(table.devices[slot].attributes.items()) for slot in slots.tolist())
            columns = [np.array([known.setdefault(each, len(known)) for each in values], np.int64)]
        else:
            columns = [self.codes(name)[slots] + 1 for name in read]
        for codes in columns:
            if keys.max() >= 2**31:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (codes.max() + 1) + codes
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return slots[firsts], kinds
