"""The table of the devices that can be allocated, and of the claims that hold them. Each device has a slot."""

from collections import Counter
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

import numpy as np

from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.codes import Codes
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.memo import Memo
from gangsched.engine.state.nodes import Nodes
from gangsched.model.devices import AllocatedDevice, Device, DeviceClaim, DeviceClaimKey, DeviceId, ResourceSlice
from gangsched.model.selectors import Selector

PoolKey = tuple[str, str]
"""A driver and the name of its pool."""
Place = str | Selector
"""Where a device can be used: a node's name, or a selector of nodes."""

_NO_DEVICE = Device("")
_NO_ID = DeviceId("", "", "")

COLUMNS = np.dtype(
    [
        ("is_present", np.bool_),
        ("is_taken", np.bool_),
        ("is_shareable", np.bool_),
        ("has_counters", np.bool_),
        ("has_taints", np.bool_),
        ("is_slow", np.bool_),  # It has binding conditions.
        ("is_contested", np.bool_),  # Taking it changes what other nodes can have.
        ("model", np.int64),  # Devices with one code agree on their driver, capacities, counters and taints.
        ("pool", np.int64),
    ],
    align=True,
)


class Pool(NamedTuple):
    slots: list[int]
    counters: dict[tuple[str, str], int]


class Layout(NamedTuple):
    """The slots of the devices that are local to a node which exists, node by node, and each one's node."""

    slots: Ints
    rows: Ints


class DeviceTable:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.slices: dict[str, ResourceSlice] = {}
        self._slices_of: dict[PoolKey, dict[str, ResourceSlice]] = {}
        self.pools: dict[PoolKey, Pool] = {}
        self.unusable: dict[PoolKey, frozenset[Place]] = {}
        """Where the devices of each pool that is incomplete or invalid would be."""
        self.ids: list[DeviceId] = []
        self.devices: list[Device] = []
        self.slot_of: dict[DeviceId, int] = {}
        self._vacant: list[int] = []
        self.local: dict[str, list[int]] = {}
        """By node, in the order in which to try them."""
        self.remote: dict[Selector, list[int]] = {}
        self.columns = np.zeros(0, COLUMNS)
        self.models: Codes[Hashable] = Codes()
        self.names: Counter[str] = Counter()
        """The names of all attributes and capacities."""
        self.holders: dict[DeviceId, dict[DeviceClaimKey, list[AllocatedDevice]]] = {}
        """The claims that hold each device, which need not be in a slice."""
        self.doubled: set[DeviceId] = set()
        """The devices that several claims hold."""
        self.touched: set[int] = set()
        """The slots whose holders may have changed. `claims.py` empties it."""
        self.derived = Memo(512)
        """Caches results that depend only on slices, classes and taint rules."""

    def put_slice(self, name: str, new: ResourceSlice | None) -> list[int] | None:
        """Returns the slots that now have a new device, or None if nothing has changed."""
        old = self.slices.pop(name, None)
        if new:
            self.slices[name] = new
        if old == new:
            return None
        if old:
            discard(self._slices_of, (old.driver, old.pool), name)
        if new:
            self._slices_of.setdefault((new.driver, new.pool), {})[name] = new
        self.note_change()
        return [
            slot for key in {(each.driver, each.pool): 0 for each in (old, new) if each} for slot in self._fill(key)
        ]

    def note_change(self) -> None:
        """What a node can run depends on its devices, so results that are cached by node are dropped too."""
        self.derived.clear()
        self._nodes.forget_derived()

    def hold(self, claim: DeviceClaim, holds: bool) -> None:
        """Count the claim's devices as taken, or give them back."""
        key, is_taken = claim.key, self.columns["is_taken"]
        for each in claim.allocation.devices if claim.allocation else ():
            if each.admin_access:
                continue
            holders = self.holders.setdefault(device := each.device, {})
            if holds:
                holders.setdefault(key, []).append(each)
                if len(holders) > 1:
                    self.doubled.add(device)
            else:
                holders.pop(key, None)
                if len(holders) == 1:
                    self.doubled.discard(device)
                elif not holders:
                    del self.holders[device]
            if (slot := self.slot_of.get(device)) is not None:
                is_taken[slot] = bool(holders)
                self.touched.add(slot)

    def slots_of(self, claim: DeviceClaim) -> list[int]:
        devices = claim.allocation.devices if claim.allocation else ()
        return [slot for each in devices if (slot := self.slot_of.get(each.device)) is not None]

    def layout(self) -> Layout:
        def build() -> Layout:
            index = self._nodes.index
            present = [name for name in self.local if name in index]
            lists = [self.local[name] for name in present]
            rows = np.repeat(np.array([index[name] for name in present], np.int64), list(map(len, lists)))
            return Layout(np.fromiter(chain.from_iterable(lists), np.int64), rows)

        return self._nodes.derived("device layout", build)

    def per_node(self, values: Ints | Mask) -> Ints:
        """For each node, the sum of the values of the devices that it reaches."""
        slots, rows = self.layout()
        sums = np.bincount(rows, values[slots], len(self._nodes.rows)).astype(np.int64)
        for reach, some in self.remote.items():
            if amount := int(values[some].sum()):
                sums += amount * self._nodes.matching(reach)
        return sums

    def nodes_at(self, place: Place) -> Mask:
        if not isinstance(place, str):
            return self._nodes.matching(place)
        mask = np.zeros(len(self._nodes.rows), np.bool_)
        if place in self._nodes.index:
            mask[self._nodes.index[place]] = True
        return mask

    def slices_of(self, key: PoolKey) -> list[ResourceSlice]:
        """Those of the pool's newest generation."""
        known = self._slices_of.get(key, {})
        newest = max((each.generation for each in known.values()), default=0)
        return [each for _, each in sorted(known.items()) if each.generation == newest]

    def _fill(self, key: PoolKey) -> list[int]:
        """Replace the pool's devices with those of its newest generation."""
        if old := self.pools.pop(key, None):
            self._empty(old.slots)
        self.unusable.pop(key, None)
        if not (slices := self.slices_of(key)):
            return []
        devices = [device for each in slices for device in each.devices]
        places = frozenset(map(place_of, devices))
        counters = {(group, name): amount for each in slices for group, name, amount in each.counters}
        is_valid = len({each.name for each in devices}) == len(devices) and all(
            (group, name) in counters for each in devices for group, name, _ in each.counters
        )
        if len(slices) != slices[0].slice_count or not is_valid:
            self.unusable[key] = places
            return []
        slots = [self._take_slot() for _ in devices]
        self.pools[key], supply = Pool(slots, counters), tuple(counters.items())
        for slot, device in zip(slots, devices, strict=True):
            self.ids[slot], self.devices[slot] = (identity := DeviceId(*key, device.name)), device
            self.slot_of[identity] = slot
            self.names.update(chain(device.attributes, device.capacity))
            self._list_at(place_of(device)).append(slot)
            draws = device.counters and (device.counters, supply)
            model = key[0], tuple(device.capacity.items()), draws, device.taints, device.is_shareable
            self.columns[slot] = (
                True,
                identity in self.holders,
                device.is_shareable,
                bool(device.counters),
                bool(device.taints),
                bool(device.binding_conditions),
                device.node is None or (bool(device.counters) and len(places) > 1),
                self.models.of(model, self.columns["model"]),
                slots[0],
            )
        for place in places:
            self._list_at(place).sort(key=lambda slot: self.ids[slot][:2])
        self.touched.update(slots)
        return slots

    def _list_at(self, place: Place) -> list[int]:
        return self.local.setdefault(place, []) if isinstance(place, str) else self.remote.setdefault(place, [])

    def _empty(self, slots: list[int]) -> None:
        self.columns[slots] = np.zeros(1, COLUMNS)
        for place in {place_of(self.devices[slot]) for slot in slots}:
            left = self._list_at(place)
            left[:] = [slot for slot in left if self.columns["is_present"][slot]]
            if not left:
                self.local.pop(place) if isinstance(place, str) else self.remote.pop(place)
        for slot in slots:
            self.names.subtract(chain(self.devices[slot].attributes, self.devices[slot].capacity))
            del self.slot_of[self.ids[slot]]
            self.ids[slot], self.devices[slot] = _NO_ID, _NO_DEVICE
        self.names = +self.names
        self._vacant += reversed(slots)

    def _take_slot(self) -> int:
        if not self._vacant:
            size, more = len(self.ids), len(self.ids) // 4 + 16
            self.ids += [_NO_ID] * more
            self.devices += [_NO_DEVICE] * more
            self.columns = np.concatenate([self.columns, np.zeros(more, COLUMNS)])
            self._vacant = list(reversed(range(size, size + more)))
        return self._vacant.pop()


def place_of(device: Device) -> Place:
    return device.reach if device.node is None else device.node
