"""The one table of pods that use room.

Each pod has a slot, and most of what is known about it is kept in arrays by slot. So "suppose that these pods are
gone" is a mask over the slots, and the room that this frees is one sum. Only this module writes the table.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf, isnan, nan
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from sortedcontainers import SortedList

from gangsched.engine.state.arrays import LARGEST, Floats, Ints, Mask, Room, Table, summable
from gangsched.engine.state.codes import Codes
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.memo import Memo
from gangsched.engine.state.nodes import Nodes
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod

SOME_TIME = inf
"""The end of a pod that is expected to end, but has not said when."""
NEVER = nan
"""The end of a pod that is not expected to end. No comparison selects it."""

VICTIM_COLUMNS = np.dtype(
    [
        ("rank", np.int64),  # Its place in its gang, whose minimum comes before the surplus members.
        ("started", float),
        ("queued_since", float),
        ("is_minimum", np.bool_),
        ("stays", np.bool_),  # It is never a victim.
        ("is_alike", np.bool_),  # Any member of its gang could be the surplus.
    ],
    align=True,
)


class Level(NamedTuple):
    """The queue and priority at which a gang of ours runs."""

    queue: str
    priority: int


Account = tuple[tuple[str, ...], Level | None]
"""A pod's `queues` and `level`. Few distinct pairs exist, so the table holds a code for each."""
Freed = list[tuple[tuple[str, ...], int]]
"""Amounts of one resource, each with the queues that it is charged to."""


@dataclass(slots=True, eq=False)
class AssignedPod:
    """A pod that uses room: any scheduler's, terminating or not, and ours from the moment we decide to bind it."""

    pod: Pod
    node: str
    since: float
    queues: tuple[str, ...] = ()
    """Where it is charged: one queue, none for another scheduler's pod, and several where the records disagree."""
    level: Level | None = None
    """Set while it is a placed member of a gang of ours."""
    evicting: bool = False
    ends: float = NEVER
    slot: int = -1


class AssignedPods(dict[str, AssignedPod]):
    """By UID."""

    def __init__(self, nodes: Nodes) -> None:
        super().__init__()
        self._nodes = nodes
        self.on_node: dict[str, dict[str, AssignedPod]] = {}
        """By node name, since pods can outlive their node or be seen before it."""
        self.by_slot: dict[int, AssignedPod] = {}
        self._vacant: list[int] = []

        self.rows: Ints = np.zeros(0, np.int64)
        """Each pod's row in the node table, or -1."""
        self.ends: Floats = np.zeros(0)
        self.leaving: Mask = np.zeros(0, np.bool_)
        """Those that terminate, or that we are evicting."""
        self._accounts: Ints = np.zeros(0, np.int64)
        self._account_codes: Codes[Account] = Codes()
        self._asks: dict[str, Ints] = {}
        self.derived = Memo(256)
        """What depends on these columns alone."""

        self.levels: dict[str, dict[int, int]] = {}
        """How many of our gangs run, by queue and priority."""
        self._level_of: dict[GangKey, Level] = {}
        self.undescribed: dict[GangKey, None] = {}
        """Running gangs whose `VICTIM_COLUMNS` are out of date. They are filled in when somebody looks for victims."""
        self._victim_columns: Table = np.zeros(0, VICTIM_COLUMNS)
        self._first: Ints = np.zeros(0, np.int64)
        """The slot of the first pod of each pod's gang, or -1."""
        self._gangs: SortedList[tuple[GangKey, int]] = SortedList()
        """The gangs that are described, each with the slot of its first pod."""
        self.derived_from_gangs = Memo(8)
        """What depends on the running gangs and the queues alone."""

    def add(self, assigned: AssignedPod) -> None:
        if not self._vacant:
            self._grow()
        assigned.slot = self._vacant.pop()
        self[assigned.pod.uid] = self.by_slot[assigned.slot] = assigned
        self._write_account(assigned)
        self._write(assigned)

    def remove(self, assigned: AssignedPod) -> None:
        self._erase(assigned)
        self._first[assigned.slot] = -1
        del self[assigned.pod.uid], self.by_slot[assigned.slot]
        self._vacant.append(assigned.slot)

    def move(self, assigned: AssignedPod, pod: Pod, node: str) -> None:
        """Its requests, its node or that node's row have changed."""
        self._erase(assigned)
        assigned.pod, assigned.node = pod, node
        self._write(assigned)

    def set_pod(self, assigned: AssignedPod, pod: Pod) -> None:
        """A newer version that asks for the same."""
        assigned.pod = pod

    def set_end(self, assigned: AssignedPod, ends: float, evicting: bool) -> None:
        assigned.ends, assigned.evicting = ends, evicting
        present = assigned.node in self._nodes.index
        self.ends[assigned.slot] = ends if present else NEVER
        self.leaving[assigned.slot] = present and (evicting or assigned.pod.deleted is not None)
        self.derived.clear()

    def set_queues(self, assigned: AssignedPod, queues: tuple[str, ...]) -> None:
        assigned.queues = queues
        self._write_account(assigned)

    def set_level(self, assigned: AssignedPod, level: Level | None) -> None:
        if level != assigned.level:
            assigned.level, self._first[assigned.slot] = level, -1
            self._write_account(assigned)

    def level_of(self, gang: GangKey) -> Level | None:
        return self._level_of.get(gang)

    def set_gang(self, gang: GangKey, level: Level | None, placed: Iterable[str]) -> None:
        """A gang that runs, or ran until now, has changed."""
        if old := self._level_of.pop(gang, None):
            self.levels[old.queue][old.priority] -= 1
            if not self.levels[old.queue][old.priority]:
                discard(self.levels, old.queue, old.priority)
            if gang in self.undescribed:
                del self.undescribed[gang]
            else:
                del self._gangs[self.place_of(gang)]
        if level:
            self._level_of[gang], self.undescribed[gang] = level, None
            counts = self.levels.setdefault(level.queue, {})
            counts[level.priority] = counts.get(level.priority, 0) + 1
        for uid in placed:
            self.set_level(self[uid], level)
        self.derived_from_gangs.clear()

    def describe(self, gang: GangKey, slots: list[int], columns: Iterable[tuple[float, ...]]) -> None:
        """Fill in the `VICTIM_COLUMNS` of a gang's placed members."""
        del self.undescribed[gang]
        self._gangs.add((gang, slots[0]))
        for slot, row in zip(slots, columns, strict=True):
            self._first[slot], self._victim_columns[slot] = slots[0], row

    def by_gang(self) -> tuple[list[GangKey], Ints, Table]:
        """The running gangs in the order of their keys, and the slots and `VICTIM_COLUMNS` of their pods in turn."""
        place = np.zeros(len(self.rows), np.int64)
        place[np.fromiter(map(itemgetter(1), self._gangs), np.int64)] = np.arange(len(self._gangs))
        members = np.flatnonzero(self._first >= 0)
        gang = place.take(self._first.take(members))
        sizes = np.bincount(gang)
        slots = np.zeros(len(members), np.int64)
        slots[(sizes.cumsum() - sizes).take(gang) + self._victim_columns["rank"][members]] = members
        return list(map(itemgetter(0), self._gangs)), slots, self._victim_columns.take(slots)

    def place_of(self, gang: GangKey) -> int:
        """Where among the gangs of `by_gang` it is, or would be."""
        return self._gangs.bisect_left((gang, -1))

    def by_level(self, value: Callable[[Level], int], slots: Ints) -> Ints:
        """A number for each of these pods that depends on its level alone."""
        values = [value(level) if level else 0 for _, level in self._account_codes.values]
        return np.array(values, np.int64).take(self._accounts.take(slots))

    @property
    def some_leave(self) -> bool:
        return self.derived("some leave", lambda: bool(self.leaving.any()))

    def asks(self, resource: str) -> Ints:
        return self._asks[resource] if resource in self._asks else np.zeros(len(self.rows), np.int64)

    def where(self, chosen: Mask) -> list[AssignedPod]:
        return [self.by_slot[slot] for slot in chosen.nonzero()[0].tolist()]

    def leavers(self) -> list[AssignedPod]:
        return self.derived("leavers", lambda: self.where(self.leaving))

    def mask_of(self, uids: Iterable[str]) -> Mask:
        """Those of these pods whose nodes exist."""
        found = np.zeros(len(self.rows), np.bool_)
        found[[self[uid].slot for uid in uids]] = True
        return found & (self.rows >= 0)

    def accounts_where(self, holds: Callable[[Account], bool]) -> Mask:
        """The pods on nodes that exist whose accounts pass a test."""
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
        room = {name: np.zeros(len(self._nodes.rows), np.int64) for name in resources}
        for name, array in room.items():
            np.add.at(array, rows, self.asks(name).take(slots))
        return room

    def between(self, after: float, until: float) -> Mask:
        return self.derived(("between", after, until), lambda: (self.ends > after) & (self.ends <= until))

    def freed_between(self, after: float, until: float, resource: str) -> Ints:
        key = (after, until, resource, len(self._nodes.rows))
        return self.derived(key, lambda: self.freed(self.between(after, until), [resource])[resource])

    def _write(self, assigned: AssignedPod) -> None:
        self.on_node.setdefault(assigned.node, {})[assigned.pod.uid] = assigned
        self.rows[assigned.slot] = self._nodes.index.get(assigned.node, -1)
        for name, amount in assigned.pod.shape.requests:
            if name not in self._asks:
                self._add_column(name)
            self._asks[name][assigned.slot] = amount if amount < LARGEST else LARGEST
        if not isnan(assigned.ends):
            self.set_end(assigned, assigned.ends, assigned.evicting)

    def _erase(self, assigned: AssignedPod) -> None:
        discard(self.on_node, assigned.node, assigned.pod.uid)
        self.rows[assigned.slot], self.ends[assigned.slot], self.leaving[assigned.slot] = -1, NEVER, False
        for name, _ in assigned.pod.shape.requests:
            self._asks[name][assigned.slot] = 0
        self.derived.clear()

    def _write_account(self, assigned: AssignedPod) -> None:
        self._accounts[assigned.slot] = self._account_codes.of((assigned.queues, assigned.level), self._accounts)
        self.derived.clear()

    def _add_column(self, resource: str) -> None:
        """The columns of resources that nobody asks for any more are dropped at the same time."""
        self._asks = {name: asks for name, asks in self._asks.items() if asks.any()}
        self._asks[resource] = np.zeros(len(self.rows), np.int64)

    def _grow(self) -> None:
        size, more = len(self.rows), len(self.rows) // 2 + 16
        self.rows, self._first = (np.pad(each, (0, more), constant_values=-1) for each in (self.rows, self._first))
        self._accounts, self.leaving = np.pad(self._accounts, (0, more)), np.pad(self.leaving, (0, more))
        self.ends = np.pad(self.ends, (0, more), constant_values=NEVER)
        self._victim_columns = np.resize(self._victim_columns, size + more)
        self._asks = {name: np.pad(asks, (0, more)) for name, asks in self._asks.items()}
        self._vacant = list(reversed(range(size, size + more)))


class Gone:
    """A mask over the slots, as the set of UIDs that constraints ask about."""

    def __init__(self, table: AssignedPods, mask: Mask) -> None:
        self._table, self._mask = table, mask

    def __contains__(self, uid: object) -> bool:
        assigned = self._table.get(str(uid))
        return assigned is not None and bool(self._mask[assigned.slot])
