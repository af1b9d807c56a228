"""When each tenant is expected to leave, as arrays, so that the room at any time is one sum."""

from collections.abc import Callable, Hashable
from math import inf, nan

import numpy as np

from gangsched.core.arrays import LARGEST, Floats, Ints, Mask, Room
from gangsched.core.ledger import Ledger, Tenant

SOME_TIME = inf
"""It is expected to end, but has not said when."""
NEVER = nan
"""No comparison selects it."""


class Departures:
    """Each tenant has a slot. A mask over the slots says who is supposed gone."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.rows: Ints = np.zeros(0, np.int64)
        self.ends: Floats = np.zeros(0)
        self.leaving: Mask = np.zeros(0, np.bool_)
        """Those that terminate, or that we are evicting."""
        self.doomed: set[str] = set()
        self._accounts: Ints = np.zeros(0, np.int64)
        self._account_of: dict[tuple[str, ...], int] = {}
        self._asks: dict[str, Ints] = {}
        self._vacant: list[int] = []
        self._freed_by: dict[Hashable, Ints] = {}

    def add(self, tenant: Tenant) -> None:
        if not self._vacant:
            self._grow()
        slot = tenant.slot = self._vacant.pop()
        self.rows[slot] = self._ledger.nodes.index.get(tenant.node, -1)
        self._accounts[slot] = self._account_of.setdefault(tenant.queues, len(self._account_of))
        for name, amount in tenant.pod.shape.requests:
            if name not in self._asks:
                self._asks[name] = np.zeros(len(self.rows), np.int64)
            self._asks[name][slot] = amount if amount < LARGEST else LARGEST
        self.expect(tenant, tenant.ends)

    def remove(self, tenant: Tenant) -> None:
        self.ends[tenant.slot], self.leaving[tenant.slot] = NEVER, False
        self.doomed.discard(tenant.pod.uid)
        for name, _ in tenant.pod.shape.requests:
            self._asks[name][tenant.slot] = 0
        self._vacant.append(tenant.slot)
        self._freed_by.clear()

    def expect(self, tenant: Tenant, ends: float) -> None:
        tenant.ends = ends
        present = tenant.node in self._ledger.nodes.index
        self.ends[tenant.slot] = ends if present else NEVER
        self.leaving[tenant.slot] = present and (tenant.doomed or tenant.pod.deleted is not None)
        (self.doomed.add if tenant.doomed else self.doomed.discard)(tenant.pod.uid)
        self._freed_by.clear()

    def asks(self, resource: str) -> Ints:
        return self._asks[resource] if resource in self._asks else np.zeros(len(self.rows), np.int64)

    def accounts_where(self, holds: Callable[[tuple[str, ...]], bool]) -> Mask:
        """The slots whose tenants' queues pass a test."""
        return np.array([*map(holds, self._account_of), False], np.bool_)[self._accounts]

    def freed(self, gone: Mask, resources: list[str]) -> Room:
        slots = gone.nonzero()[0]
        rows = self.rows[slots]
        room = {name: np.zeros(len(self._ledger.nodes.rows), np.int64) for name in resources}
        for name, array in room.items():
            np.add.at(array, rows, self.asks(name)[slots])
        return room

    def between(self, after: float, until: float) -> Mask:
        return (self.ends > after) & (self.ends <= until)

    def freed_between(self, after: float, until: float, resource: str) -> Ints:
        key = (after, until, resource, len(self._ledger.nodes.rows))
        if key not in self._freed_by:
            self._freed_by[key] = self.freed(self.between(after, until), [resource])[resource]
        return self._freed_by[key]

    def _grow(self) -> None:
        size, more = len(self.rows), len(self.rows) // 2 + 16
        self.rows, self._accounts = np.pad(self.rows, (0, more)), np.pad(self._accounts, (0, more))
        self.leaving = np.pad(self.leaving, (0, more))
        self.ends = np.pad(self.ends, (0, more), constant_values=NEVER)
        self._asks = {name: np.pad(asks, (0, more)) for name, asks in self._asks.items()}
        self._vacant = list(reversed(range(size, size + more)))


class Gone:
    """A mask over the slots, as the set of UIDs that rules ask about."""

    def __init__(self, ledger: Ledger, mask: Mask) -> None:
        self._tenants, self._mask = ledger.tenants, mask

    def __contains__(self, uid: object) -> bool:
        tenant = self._tenants.get(str(uid))
        return tenant is not None and bool(self._mask[tenant.slot])
