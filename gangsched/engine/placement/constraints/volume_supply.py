"""Tracks, for one search, where unbound claims can get a volume: an existing one, or else one from a provisioner."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from gangsched.engine.placement.volume_reach import mask_of, rows_of
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.storage import Storage
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.storage import Reach, Want

Wants = tuple[Want, ...]
"""What one pod's unbound claims ask for. The smallest comes first, and they choose volumes in that order."""

_HUGE = 2**62


class AvailableVolumes:
    """The existing volumes that no claim has taken.

    Nodes that reach the same volumes form a cell, and the counts are computed once for each cell.
    """

    def __init__(self, storage: Storage, nodes: Nodes, wants: Iterable[Want]) -> None:
        promised = {each.choice.volume.name for each in storage.assumed.values() if each.choice.volume}
        by_class: defaultdict[str, list[Want]] = defaultdict(list)
        for want in dict.fromkeys(wants):
            by_class[want.storage_class].append(want)
        unclaimed = (each for name in by_class for each in storage.unclaimed.get(name, {}).values())
        self.volumes = sorted((v for v in unclaimed if v.name not in promised), key=lambda v: (v.size, v.name))
        """A volume's number is its index here, so the lowest suitable number is the smallest volume that fits."""
        self._free: dict[Want, dict[int, list[int]]] = {want: {} for some in by_class.values() for want in some}
        self._reach_and_wants: list[tuple[int, list[Want]]] = []
        self.reaches: dict[Reach, int] = {}
        for number, volume in enumerate(self.volumes):
            suited = [want for want in by_class[volume.storage_class] if volume.suits(want)]
            reach = self.reaches.setdefault(volume.reach, len(self.reaches)) if suited else -1
            self._reach_and_wants.append((reach, suited))
            for want in suited:
                self._free[want].setdefault(reach, []).append(number)

        reached: defaultdict[int, list[int]] = defaultdict(list)
        self.spans_nodes = False
        """Whether some volume is within reach of several nodes, so that a pod on one can take it from the others."""
        for each, reach in self.reaches.items():
            rows = rows_of(nodes, each).tolist()
            self.spans_nodes |= len(rows) > 1
            for row in rows:
                reached[row].append(reach)
        cells: dict[tuple[int, ...], int] = {(): 0}
        self._cell_of = np.zeros(len(nodes.rows), np.int64)
        self._cell_of[list(reached)] = [cells.setdefault(tuple(some), len(cells)) for some in reached.values()]
        self._cells = list(cells)
        self._cells_of: defaultdict[int, list[int]] = defaultdict(list)
        for some, cell in cells.items():
            for reach in some:
                self._cells_of[reach].append(cell)
        self._served: dict[Wants, tuple[Ints, set[int]]] = {}
        """A cache for `served`: the counts by cell and claim, and the cells whose counts are out of date."""

    def left(self, want: Want) -> int:
        """How many suitable volumes are still free and within reach of some node."""
        return sum(len(free) for reach, free in self._free[want].items() if reach in self._cells_of)

    def served(self, wants: Wants) -> Ints:
        """For each node and claim, how many successive pods with these claims would find a volume for that claim."""
        if wants not in self._served:
            self._served[wants] = np.zeros((len(self._cells), len(wants)), np.int64), set(range(1, len(self._cells)))
        counts, stale = self._served[wants]
        for cell in stale:
            counts[cell] = self._serve(wants, self._cells[cell])
        stale.clear()
        return counts[self._cell_of]

    def smallest(self, want: Want, row: int) -> int | None:
        free = self._free[want]
        return min((free[reach][0] for reach in self._cells[self._cell_of[row]] if free.get(reach)), default=None)

    def take(self, number: int, sign: int) -> None:
        """Mark a volume as taken if `sign` is 1, or as free again if it is -1."""
        reach, suited = self._reach_and_wants[number]
        for want in suited:
            free = self._free[want][reach]
            if sign > 0:
                del free[bisect.bisect_left(free, number)]
            else:
                bisect.insort(free, number)
        for _, stale in self._served.values():
            stale.update(self._cells_of[reach])

    def _serve(self, wants: Wants, reaches: Sequence[int]) -> list[int]:
        if len(set(wants)) == 1:
            count = sum(len(self._free[wants[0]].get(reach, ())) for reach in reaches)
            return [(count + later) // len(wants) for later in reversed(range(len(wants)))]
        queues = [iter(sorted(n for reach in reaches for n in self._free[want].get(reach, ()))) for want in wants]
        served, taken, before = [0] * len(wants), set[int](), -1
        while len(taken) != before:
            before = len(taken)
            for place, queue in enumerate(queues):
                if (number := next((each for each in queue if each not in taken), None)) is not None:
                    taken.add(number)
                    served[place] += 1
        return served


class Provisioner:
    """Where one storage class can provision volumes, and how much of its capacity the planned members have used."""

    def __init__(self, storage: Storage, nodes: Nodes, name: str) -> None:
        self._nodes = nodes
        storage_class = storage.classes.get(name)
        self.allowed = np.zeros(len(nodes.rows), np.bool_)
        self._limited = False
        if storage_class and storage_class.provisioner:
            self.allowed = mask_of(nodes, storage_class.reach)
            driver = storage.drivers.get(storage_class.provisioner)
            self._limited = driver is not None and driver.publishes_capacity
        published = storage.capacities.get(name, {}).values() if self._limited else ()
        self._pools = sorted(published, key=lambda each: (_HUGE if each.total is None else each.total, each.uid))
        # The last entry stands for no pool, which nodes with the number -1 read.
        totals = [_HUGE if each.total is None else min(each.total, _HUGE) for each in self._pools]
        self._totals = np.array([*totals, 0], np.int64)
        self._used = [0] * len(self._totals)
        self._left = self._totals.copy()
        self._pool_of: dict[int, Ints] = {}
        self.spans_nodes = any(len(rows_of(nodes, each.reach)) > 1 for each in self._pools)

    def possible(self, size: int) -> Mask:
        return self.allowed & (self._pool(size) >= 0) if self._limited else self.allowed

    def served(self, size: int, per_pod: int) -> Ints:
        """For how many more pods each node can get a volume of this size, if each pod uses `per_pod` of capacity.

        An unused pool always serves one pod, since a driver's maximum volume size overrides its total capacity.
        """
        if not self._limited:
            return self.allowed * np.int64(MAX_MEMBERS)
        by_pool = np.clip(self._left // min(max(per_pod, 1), _HUGE), self._left == self._totals, MAX_MEMBERS)
        return np.asarray(by_pool[self._pool(size)] * self.possible(size), np.int64)

    def most(self, size: int, per_pod: int, among: Mask) -> int:
        """Like `served`, but for the nodes in `among` together, counting each pool once."""
        served = self.served(size, per_pod) * among
        if not self._limited:
            return int(served.max(initial=0))
        by_pool = np.zeros(len(self._totals), np.int64)
        np.maximum.at(by_pool, self._pool(size), served)
        return int(by_pool.sum())

    def take(self, size: int, row: int, sign: int) -> None:
        if self._limited and (pool := int(self._pool(size)[row])) >= 0:
            self._used[pool] += sign * size
            self._left[pool] = max(-1, int(self._totals[pool]) - self._used[pool])

    def _pool(self, size: int) -> Ints:
        """Each node's largest pool that can make such a volume."""
        if size not in self._pool_of:
            pools = self._pool_of[size] = np.full(len(self._nodes.rows), -1, np.int64)
            for number, each in enumerate(self._pools):
                if each.largest is not None and each.largest >= size:
                    pools[rows_of(self._nodes, each.reach)] = number
        return self._pool_of[size]
