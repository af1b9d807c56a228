"""What each node offers to some requests.

Few nodes differ in that. So each gets a fingerprint, a 64-bit hash of its shelf that is computed for all nodes at once,
and one search serves all nodes with the same.
"""

from collections.abc import Container, Hashable, Iterable
from functools import reduce
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gangsched.engine.placement.devices.allocator import Offer, Shelf
from gangsched.engine.state.arrays import LARGEST, Ints, Mask
from gangsched.engine.state.devices.table import Place, place_of
from gangsched.engine.state.state import State
from gangsched.model.device_capacity import consumption
from gangsched.model.devices import AllocatedDevice, Capacities, DeviceRequest
from gangsched.model.quantities import add

Hashes = NDArray[np.uint64]

_DEVICES_PER_WORK = 25


class Shelves:
    """A request's index in `requests` is its number in offers, and an attribute's in `attributes` likewise."""

    def __init__(self, state: State, requests: list[DeviceRequest], attributes: list[str], extended: list[str]) -> None:
        self._state, self._table, self._requests = state, state.devices.table, requests
        matching, columns = state.devices.matching, self._table.columns
        state.work.add((1 + len(requests)) * len(columns) // _DEVICES_PER_WORK)
        self._serving = [matching.serving(each) for each in requests]
        self._barred = [matching.barred(each) for each in requests]
        self._values = [matching.attributes.codes(each) for each in attributes]
        nothing = np.zeros(len(columns), np.bool_)
        self.relevant: Mask = reduce(np.logical_or, self._serving, nothing)
        seeing = (
            mask for each, mask in zip(requests, self._serving, strict=True) if each.admin_access or not each.count
        )
        self._shown_if_taken: Mask = reduce(np.logical_or, seeing, self.relevant & columns["is_shareable"])
        self._traits = _mix(columns["model"] * 2 + columns["is_slow"])
        for serving, barred in zip(self._serving, self._barred, strict=True):
            self._traits = self._traits * np.uint64(0x100000001B3) + serving * (np.uint64(1) + barred)
        self._advertised = {name: advertising(state, name) for name in extended}
        self._incomplete = np.zeros(len(state.ledger.nodes.rows), np.bool_)
        for places in self._table.unusable.values() if any(each.count is None for each in requests) else ():
            for place in places:
                self._incomplete |= self._table.nodes_at(place)
        self._reaches = [reach for reach, slots in self._table.remote.items() if self.relevant[slots].any()]
        self.has_contested = bool((self.relevant & columns["is_contested"]).any())
        self.has_slow = bool((self.relevant & columns["is_slow"]).any())
        self.fingerprints: Hashes = np.zeros(0, np.uint64)

    def reset(
        self, gone: Container[str], reserved: Iterable[AllocatedDevice], last: Mask | None, is_for_few: bool
    ) -> None:
        """Suppose that these pods have left and these devices are taken. Devices in `last` are offered last.

        If only a few nodes will be looked at, it is cheaper to take all nodes to differ.
        """
        table, columns = self._table, self._table.columns
        self._state.work.add(len(columns) // (_DEVICES_PER_WORK * (10 if is_for_few else 1)))
        self._gone, self._taken = gone, self._state.devices.claims.taken(gone)
        self._planned: dict[int, list[Capacities | None]] = {}
        for each in reserved:
            if not each.admin_access and (slot := table.slot_of.get(each.device)) is not None:
                self._planned.setdefault(slot, []).append(each.share)
        self._in_use = self._taken.copy()
        self._in_use[list(self._planned)] = True
        self._lateness = columns["is_slow"] * 2 + (0 if last is None else last)
        self.fingerprints = _mix(np.arange(len(self._incomplete))) if is_for_few else self._fingerprints()

    def plan(self, slot: int, share: Capacities | None, sign: int) -> None:
        """Count a device as taken, or with -1 take the last such back. The nodes that see it get new fingerprints."""
        table = self._table
        planned = self._planned.setdefault(slot, [])
        planned.append(share) if sign > 0 else planned.pop()
        self._in_use[slot] = self._taken[slot] or bool(planned)
        affected = table.pools[table.ids[slot][:2]].slots if table.devices[slot].counters else [slot]
        mask = reduce(np.logical_or, map(table.nodes_at, {place_of(table.devices[each]) for each in affected}))
        self.fingerprints[mask] += np.uint64(sign * hash((slot, *(amount for _, amount in share or ()))) % 2**64)

    def free_count(self, number: int) -> int:
        """An upper bound on how often the request could get one device."""
        usable = self._serving[number] & ~self._barred[number]
        is_shared = (usable & self._table.columns["is_shareable"]).any()
        return LARGEST if is_shared else int(np.count_nonzero(usable & ~self._in_use))

    def places(self, numbers: list[int]) -> list[Place]:
        """Where the devices for these requests are. Any one node stands for all that have a local device."""
        table = self._table
        serving = reduce(np.logical_or, (self._serving[each] for each in numbers), self.relevant & False)
        remote = [reach for reach in self._reaches if serving[table.remote[reach]].any()]
        return [*remote, *([""] if serving[table.layout().slots].any() else [])]

    def slots(self, row: int) -> list[int]:
        """The devices on a node's shelf, in order."""
        nodes, table = self._state.ledger.nodes, self._table
        remote = (slot for reach in self._reaches if nodes.matching(reach)[row] for slot in table.remote[reach])
        is_shown, in_use = self._shown_if_taken.item, self._in_use.item
        slots = filter(self.relevant.item, chain(table.local.get(nodes.name(row), ()), remote))
        return sorted((slot for slot in slots if is_shown(slot) or not in_use(slot)), key=self._lateness.item)

    def shelf(self, row: int) -> Shelf:
        table, slots = self._table, self.slots(row)
        self._state.work.add(20 + len(slots) * (3 + len(self._requests)))
        counters: dict[Hashable, int] = {}
        for key in {table.ids[slot][:2] for slot in slots if table.devices[slot].counters}:
            pool = table.pools[key]
            counters |= {(pool.slots[0], *name): amount for name, amount in pool.counters.items()}
            for name, amount in (pair for slot in pool.slots if self._in_use[slot] for pair in self._draws(slot)):
                counters[name] -= amount
        advertised = frozenset(name for name, mask in self._advertised.items() if mask[row])
        return Shelf([self._offer(slot) for slot in slots], counters, advertised, not self._incomplete[row])

    def _offer(self, slot: int) -> Offer:
        device, driver = self._table.devices[slot], self._table.ids[slot].driver
        numbers = [number for number, mask in enumerate(self._serving) if mask[slot]]
        is_taken, shares, left = bool(self._in_use[slot]), None, {}
        if device.is_shareable:
            shares = tuple((each, consumption(self._requests[each], driver, device) or ()) for each in numbers)
            left, used = {name: each.value for name, each in device.capacity.items()}, self._shares(slot)
            is_taken = None in used
            for name, amount in (pair for share in used for pair in share or () if pair[0] in left):
                left[name] -= amount
        return Offer(
            sum(1 << each for each in numbers),
            sum(1 << each for each in numbers if self._barred[each][slot]),
            is_taken,
            tuple(codes.item(slot) for codes in self._values),
            () if self._in_use[slot] else self._draws(slot),
            shares,
            tuple(left.items()),
            bool(device.binding_conditions),
        )

    def _draws(self, slot: int) -> tuple[tuple[Hashable, int], ...]:
        pool = self._table.columns["pool"].item(slot)
        return tuple(((pool, group, name), amount) for group, name, amount in self._table.devices[slot].counters)

    def _shares(self, slot: int) -> list[Capacities | None]:
        holders = self._table.holders.get(self._table.ids[slot], {})
        staying = self._state.devices.claims.staying(slot, self._gone)
        return [*(each.share for key in staying for each in holders[key]), *self._planned.get(slot, ())]

    def _fingerprints(self) -> Hashes:
        table, nodes, columns = self._table, self._state.ledger.nodes, self._table.columns
        states = self._traits + _mix(np.arange(8)).take(self._lateness * 2 + self._in_use)
        for slot in np.flatnonzero(self._in_use & self.relevant & columns["is_shareable"]).tolist():
            self._state.work.add(5)
            used: dict[str, int] = {}
            for share in self._shares(slot):
                add(used, (("", 1),) if share is None else share)
            names = ("", *table.devices[slot].capacity)
            states[slot : slot + 1] += np.uint64(hash(tuple(used.get(name, 0) for name in names)) % 2**64)
        drawing = np.flatnonzero(self._in_use & columns["has_counters"])
        if len(drawing):
            drawn = np.zeros(len(columns), np.uint64)
            np.add.at(drawn, columns["pool"][drawing], _mix(columns["model"][drawing]))
            states += drawn[columns["pool"]] * columns["has_counters"]

        slots, rows = table.layout()
        shown = self.relevant[slots] & (self._shown_if_taken[slots] | ~self._in_use[slots])
        slots, rows = slots[shown], rows[shown]
        numbers = np.arange(len(slots))
        firsts = np.maximum.accumulate(numbers * (np.diff(rows, prepend=-1) != 0))
        places = numbers - firsts
        hashes = _mix(states[slots] + _mix(np.arange(places.max(initial=0) + 1)).take(places))
        pools = [np.where(columns["has_counters"], columns["pool"], -1)] if columns["has_counters"].any() else []
        for codes in (each[slots] for each in (*self._values, *pools)):
            # What matters is which of a node's devices agree, unless they must agree with remote ones too.
            hashes = _mix(hashes + _mix(codes if self._reaches else _first_equal(rows, codes) - firsts * (codes >= 0)))
        found = np.zeros(len(nodes.rows), np.uint64)
        np.add.at(found, rows, hashes + _mix(slots) * columns["is_contested"][slots] if self.has_contested else hashes)
        masks = (*map(nodes.matching, self._reaches), *self._advertised.values(), self._incomplete)
        for mask, salt in zip(masks, _mix(np.arange(len(masks))), strict=True):
            found += mask * salt
        return found


def advertising(state: State, resource: str) -> Mask:
    """The nodes whose kubelets advertise the resource, as they do for a device plugin."""

    def build() -> Mask:
        rows = state.ledger.nodes.rows
        from_devices = [node is not None and any(name == resource for name, _ in node.devices) for node in rows]
        return np.greater(state.ledger.allocatable(resource), 0) & ~np.array(from_devices, np.bool_)

    return state.ledger.nodes.derived(("advertising", resource), build)


def _first_equal(rows: Ints, codes: Ints) -> Ints:
    """For each device, the index of the first on its node with the same code. It is -1 where the code is."""
    _, firsts, inverse = np.unique(
        rows * (codes.max(initial=0) + 2) + codes + 1, return_index=True, return_inverse=True
    )
    return np.where(codes >= 0, firsts[inverse], -1)


def _mix(values: NDArray[np.int64] | Hashes) -> Hashes:
    """SplitMix64's finalizer."""
    mixed = values.astype(np.uint64)
    mixed += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
