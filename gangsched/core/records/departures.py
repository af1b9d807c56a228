"""When each tenant is expected to leave, as arrays, so that the room at any time is one sum."""

from collections.abc import Callable
from math import inf, isnan, nan

import numpy as np

from gangsched.core.records.arrays import LARGEST, Floats, Ints, Mask, Room, summable
from gangsched.core.records.codes import Codes
from gangsched.core.records.ledger import Ledger, Tenant
from gangsched.core.records.memo import Memo

SOME_TIME = inf
"""It is expected to end, but has not said when."""
NEVER = nan
"""No comparison selects it."""

_MOST_DERIVED = 256

Account = tuple[tuple[str, ...], tuple[str, int] | None]
"""A tenant's `queues` and `listed`."""
Freed = list[tuple[tuple[str, ...], int]]
"""Amounts of one resource, each with the queues that it is charged to."""


class Departures:
    """Each tenant has a slot. A mask over the slots says who is supposed gone."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.tenants: dict[int, Tenant] = {}
        self.rows: Ints = np.zeros(0, np.int64)
        self.ends: Floats = np.zeros(0)
        self.leaving: Mask = np.zeros(0, np.bool_)
        """Those that terminate, or that we are evicting."""
        self.leavers: dict[str, int] = {}
        """The priorities of those among them that are charged to a queue, by UID."""
        self.doomed: set[str] = set()
        self._accounts: Ints = np.zeros(0, np.int64)
        self._account_codes: Codes[Account] = Codes()
        self._asks: dict[str, Ints] = {}
        self._vacant: list[int] = []
        self.derived = Memo(_MOST_DERIVED)
        """What depends on the tenants alone."""

    def add(self, tenant: Tenant) -> None:
        if not self._vacant:
            self._grow()
        slot = tenant.slot = self._vacant.pop()
        self.tenants[slot] = tenant
        self.rows[slot] = self._ledger.nodes.index.get(tenant.node, -1)
        self.file(tenant)
        for name, amount in tenant.pod.shape.requests:
            if name not in self._asks:
                self._follow(name)
            self._asks[name][slot] = amount if amount < LARGEST else LARGEST
        if not isnan(tenant.ends):
            self.expect(tenant, tenant.ends)

    def remove(self, tenant: Tenant) -> None:
        self.rows[tenant.slot], self.ends[tenant.slot], self.leaving[tenant.slot] = -1, NEVER, False
        self.leavers.pop(tenant.pod.uid, None)
        self.doomed.discard(tenant.pod.uid)
        for name, _ in tenant.pod.shape.requests:
            self._asks[name][tenant.slot] = 0
        del self.tenants[tenant.slot]
        self._vacant.append(tenant.slot)
        self.derived.clear()

    def file(self, tenant: Tenant) -> None:
        """Its account may have changed."""
        self._accounts[tenant.slot] = self._account_codes.of((tenant.queues, tenant.listed), self._accounts)
        if (tenant.doomed or tenant.pod.deleted) and tenant.queues and self.leaving[tenant.slot]:
            self.leavers[tenant.pod.uid] = tenant.pod.traits.priority
        self.derived.clear()

    def expect(self, tenant: Tenant, ends: float) -> None:
        tenant.ends, pod = ends, tenant.pod
        present = tenant.node in self._ledger.nodes.index
        self.ends[tenant.slot] = ends if present else NEVER
        self.leaving[tenant.slot] = leaves = present and (tenant.doomed or pod.deleted is not None)
        if leaves and tenant.queues:
            self.leavers[pod.uid] = pod.traits.priority
        else:
            self.leavers.pop(pod.uid, None)
        (self.doomed.add if tenant.doomed else self.doomed.discard)(pod.uid)
        self.derived.clear()

    def asks(self, resource: str) -> Ints:
        return self._asks[resource] if resource in self._asks else np.zeros(len(self.rows), np.int64)

    def accounts_where(self, holds: Callable[[Account], bool]) -> Mask:
        """The tenants on nodes that exist whose accounts pass a test."""
        passing = np.array([*map(holds, self._account_codes.values), False], np.bool_)
        found: Mask = passing.take(self._accounts) & (self.rows >= 0)
        return found

    def by_queues(self, gone: Mask, resource: str) -> Freed:
        if not len(slots := gone.nonzero()[0]):
            return []
        asks, accounts = summable(self.asks(resource).take(slots)), self._account_codes.values
        sums = np.zeros(len(accounts), asks.dtype)
        np.add.at(sums, self._accounts.take(slots), asks)
        return [(account[0], amount) for account, amount in zip(accounts, sums.tolist(), strict=True) if amount]

    def freed(self, gone: Mask, resources: list[str]) -> Room:
        slots = gone.nonzero()[0]
        rows = self.rows.take(slots)
        room = {name: np.zeros(len(self._ledger.nodes.rows), np.int64) for name in resources}
        for name, array in room.items():
            np.add.at(array, rows, self.asks(name).take(slots))
        return room

    def between(self, after: float, until: float) -> Mask:
        return self.derived(("between", after, until), lambda: (self.ends > after) & (self.ends <= until))

    def freed_between(self, after: float, until: float, resource: str) -> Ints:
        key = (after, until, resource, len(self._ledger.nodes.rows))
        return self.derived(key, lambda: self.freed(self.between(after, until), [resource])[resource])

    def _follow(self, resource: str) -> None:
        """In place of the resources that nobody asks for any more."""
        self._asks = {name: asks for name, asks in self._asks.items() if asks.any()}
        self._asks[resource] = np.zeros(len(self.rows), np.int64)

    def _grow(self) -> None:
        size, more = len(self.rows), len(self.rows) // 2 + 16
        self.rows, self._accounts = np.pad(self.rows, (0, more), constant_values=-1), np.pad(self._accounts, (0, more))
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
