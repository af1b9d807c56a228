"""The table of all pods that use room on a node. Only this module writes it.

Each pod has a slot, which is its index in the table's arrays. "Suppose that these pods are gone" is therefore a mask
over the slots, and the room that they would free is one sum.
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
from gangsched.model.usage import Load, Payer

SOME_TIME = inf
"""The end time of a pod that is expected to end, but has not declared when."""
NEVER = nan
"""The end time of a pod that is not expected to end. It is NaN, so that every comparison with it is false."""

VICTIM_COLUMNS = np.dtype(
    [
        ("rank", np.int64),  # The pod's position in its gang. The minimum comes before the surplus members.
        ("started", float),
        ("queued_since", float),
        ("is_minimum", np.bool_),
        ("stays", np.bool_),  # The pod may never be evicted.
        ("is_foreign", np.bool_),  # It is another scheduler's, so it stays whatever becomes of its gang.
        ("is_binding", np.bool_),  # Some of its gang's binds are in flight.
        ("grace", float),
        ("is_alike", np.bool_),  # The gang's members are interchangeable, so any of them can be the surplus.
        ("harms", np.bool_),  # Its eviction would cost its workload a retry, or fail it.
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
    """A pod that uses room on a node, whichever scheduler bound it, and even while it terminates.

    A pod of ours counts from the moment we decide to bind it, like kube-scheduler's assumed pods.
    """

    pod: Pod
    node: str
    since: float
    queues: tuple[str, ...] = ()
    """The queues that it is charged to: usually one, none for another scheduler's pod, and several if the records that
    were found at a restart disagree.
    """
    level: Level | None = None
    """This is set only while the pod is a placed member of one of our gangs."""
    user: str = ""
    """Whom it is charged to. Like its queues, no later edit changes that."""
    counted_from: float | None = None
    """Since when `Usage` has counted it as it is now. Only that writes this."""
    metered: Load | None = None
    metered_at: float = 0
    """As what `Meter` counts it, and when that last changed. Only that writes these two."""
    evicting: bool = False
    ends: float = NEVER
    force_at: float = inf
    """When its eviction will override disruption budgets."""
    cut_to: float | None = None
    """When its grace period ends, if we have shortened that."""
    slot: int = -1
    flavor: str = ""
    """Its node's. It stays if the node is deleted."""

    @property
    def payer(self) -> Payer | None:
        return Payer(self.queues[0], self.pod.namespace, self.user) if self.queues else None


class AssignedPods(dict[str, AssignedPod]):
    """The assigned pods by UID, with their columns as arrays that are indexed by slot."""

    def __init__(self, nodes: Nodes) -> None:
        super().__init__()
        self._nodes = nodes
        self.on_node: dict[str, dict[str, AssignedPod]] = {}
        """The key is the node's name and not its row, since a pod can outlive its node or be seen before it."""
        self.by_slot: dict[int, AssignedPod] = {}
        self._vacant: list[int] = []

        self.rows: Ints = np.zeros(0, np.int64)
        """Each pod's row in the node table, or -1."""
        self.starts: Floats = np.zeros(0)
        self.ends: Floats = np.zeros(0)
        self.usual: Floats = np.zeros(0)
        """How long gangs like each pod's had usually run when it started, or 0. Only guessed starts read it."""
        self.leaving: Mask = np.zeros(0, np.bool_)
        """Which pods are terminating, or are being evicted by us."""
        self._accounts: Ints = np.zeros(0, np.int64)
        self._account_codes: Codes[Account] = Codes()
        self._payers: Ints = np.zeros(0, np.int64)
        self._payer_codes: Codes[Payer | None] = Codes()
        self._asks: dict[str, Ints] = {}
        self.derived = Memo(256)
        """Caches results that depend only on the columns above."""

        self.levels: dict[str, dict[int, int]] = {}
        """How many of our gangs run, by queue and priority."""
        self._level_of: dict[GangKey, Level] = {}
        self.undescribed: dict[GangKey, None] = {}
        """The running gangs whose `VICTIM_COLUMNS` are out of date. A search for victims fills them in first."""
        self._victim_columns: Table = np.zeros(0, VICTIM_COLUMNS)
        self._first: Ints = np.zeros(0, np.int64)
        """The slot of the first pod of each pod's gang, or -1."""
        self._gangs: SortedList[tuple[GangKey, int]] = SortedList()
        """The gangs whose `VICTIM_COLUMNS` are up to date, each with the slot of its first pod."""
        self.derived_from_gangs = Memo(8)
        """Caches results that depend only on the running gangs and the queues."""

    def add(self, assigned: AssignedPod) -> None:
        if not self._vacant:
            self._grow()
        assigned.slot = self._vacant.pop()
        self[assigned.pod.uid] = self.by_slot[assigned.slot] = assigned
        self.starts[assigned.slot], self.usual[assigned.slot] = assigned.since, 0
        self.set_queues(assigned, assigned.queues)
        self._write(assigned)

    def remove(self, assigned: AssignedPod) -> None:
        self._erase(assigned)
        self._first[assigned.slot] = -1
        del self[assigned.pod.uid], self.by_slot[assigned.slot]
        self._vacant.append(assigned.slot)

    def move(self, assigned: AssignedPod, pod: Pod, node: str) -> None:
        """Rewrite a pod's columns after its requests, its node or that node's row have changed."""
        self._erase(assigned)
        assigned.pod, assigned.node = pod, node
        self._write(assigned)

    def set_pod(self, assigned: AssignedPod, pod: Pod) -> None:
        """Store a newer version of the pod. It must have the same requests."""
        assigned.pod = pod

    def set_end(self, assigned: AssignedPod, ends: float, evicting: bool) -> None:
        assigned.ends, assigned.evicting = ends, evicting
        present = assigned.node in self._nodes.index
        self.ends[assigned.slot] = ends if present else NEVER
        self.leaving[assigned.slot] = present and (evicting or assigned.pod.deleted is not None)
        self.derived.clear()

    def set_usual(self, assigned: AssignedPod, seconds: float) -> None:
        self.usual[assigned.slot] = seconds

    def set_departure(self, assigned: AssignedPod, force_at: float = inf, cut_to: float | None = None) -> None:
        assigned.force_at, assigned.cut_to = force_at, cut_to

    def set_queues(self, assigned: AssignedPod, queues: tuple[str, ...], user: str | None = None) -> None:
        assigned.queues, assigned.user = queues, assigned.user if user is None else user
        self._payers[assigned.slot] = self._payer_codes.of(assigned.payer, self._payers)
        self._write_account(assigned)

    def set_level(self, assigned: AssignedPod, level: Level | None) -> None:
        if level != assigned.level:
            assigned.level, self._first[assigned.slot] = level, -1
            self._write_account(assigned)

    def count_started_with(self, assigned: AssignedPod, within: float) -> int:
        """It counts the pod itself too."""
        return int(np.count_nonzero((np.abs(self.starts - assigned.since) <= within) & (self.rows >= 0)))

    def level_of(self, gang: GangKey) -> Level | None:
        return self._level_of.get(gang)

    def set_gang(self, gang: GangKey, level: Level | None, placed: Iterable[str]) -> None:
        """Record a change to a running gang. `level` is None if the gang has stopped running."""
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
        """The running gangs in the order of their keys, then their pods' slots and `VICTIM_COLUMNS`, gang by gang."""
        place = np.zeros(len(self.rows), np.int64)
        place[np.fromiter(map(itemgetter(1), self._gangs), np.int64)] = np.arange(len(self._gangs))
        members = np.flatnonzero(self._first >= 0)
        gang = place.take(self._first.take(members))
        sizes = np.bincount(gang)
        slots = np.zeros(len(members), np.int64)
        slots[(sizes.cumsum() - sizes).take(gang) + self._victim_columns["rank"][members]] = members
        return list(map(itemgetter(0), self._gangs)), slots, self._victim_columns.take(slots)

    def place_of(self, gang: GangKey) -> int:
        """The index that the gang has, or would have, in the list that `by_gang` returns."""
        return self._gangs.bisect_left((gang, -1))

    def by_level(self, value: Callable[[Level], int], slots: Ints) -> Ints:
        """Apply `value` to the level of the pod in each of these slots. A pod without a level gets 0."""
        values = [value(level) if level else 0 for _, level in self._account_codes.values]
        return np.array(values, np.int64).take(self._accounts.take(slots))

    @property
    def some_leave(self) -> bool:
        return self.derived("some leave", lambda: bool(self.leaving.any()))

    def asks(self, resource: str) -> Ints:
        """How much of the resource, or of one flavor of it, the pod in each slot is charged."""
        name, colon, flavor = resource.partition(":")
        if colon:
            return np.where(np.append(self._nodes.of_flavor(flavor), False).take(self.rows), self.asks(name), 0)
        return self._asks[resource] if resource in self._asks else np.zeros(len(self.rows), np.int64)

    def where(self, chosen: Mask) -> list[AssignedPod]:
        return [self.by_slot[slot] for slot in chosen.nonzero()[0].tolist()]

    def leavers(self) -> list[AssignedPod]:
        return self.derived("leavers", lambda: self.where(self.leaving))

    def has_all(self, uids: frozenset[str]) -> bool:
        return self.derived(uids, lambda: all(uid in self for uid in uids))

    def mask_of(self, uids: Iterable[str]) -> Mask:
        """A mask of these pods, leaving out those whose node does not exist."""
        found = np.zeros(len(self.rows), np.bool_)
        found[[self[uid].slot for uid in uids]] = True
        return found & (self.rows >= 0)

    def accounts_where(self, test: Callable[[Account], bool]) -> Mask:
        """A mask of the pods whose account passes the test, leaving out those whose node does not exist."""
        passing = np.array([*map(test, self._account_codes.values), False], np.bool_)
        found: Mask = passing.take(self._accounts) & (self.rows >= 0)
        return found

    def paid_by(self, payer: Payer) -> Mask:
        """A mask of the pods that are charged to this user, leaving out those whose node does not exist."""
        found: Mask = (self._payers == self._payer_codes.find(payer)) & (self.rows >= 0)
        return found

    def requested(self, chosen: Mask, resource: str) -> int:
        return int(summable(self.asks(resource)[chosen]).sum())

    def by_queues(self, gone: Mask, resource: str) -> Freed:
        """How much of the resource the pods in `gone` request, summed by the queues that they are charged to."""
        if not len(slots := gone.nonzero()[0]):
            return []
        asks, accounts = summable(self.asks(resource).take(slots)), self._account_codes.values
        sums = np.zeros(len(accounts), asks.dtype)
        np.add.at(sums, self._accounts.take(slots), asks)
        return [(account[0], amount) for account, amount in zip(accounts, sums.tolist(), strict=True) if amount]

    def freed(self, gone: Mask, resources: list[str]) -> Room:
        """The room that each node gains if the pods in `gone` leave."""
        slots = gone.nonzero()[0]
        rows = self.rows.take(slots)
        room = {name: np.zeros(len(self._nodes.rows), np.int64) for name in resources}
        for name, array in room.items():
            np.add.at(array, rows, self.asks(name).take(slots))
        return room

    def between(self, after: float, until: float) -> Mask:
        """A mask of the pods that are expected to end after `after` and no later than `until`."""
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
        """Add a column for a resource, and drop those of resources that no pod requests any more."""
        self._asks = {name: asks for name, asks in self._asks.items() if asks.any()}
        self._asks[resource] = np.zeros(len(self.rows), np.int64)

    def _grow(self) -> None:
        size, more = len(self.rows), len(self.rows) // 2 + 16
        self.rows, self._first = (np.pad(each, (0, more), constant_values=-1) for each in (self.rows, self._first))
        self._accounts, self.leaving = np.pad(self._accounts, (0, more)), np.pad(self.leaving, (0, more))
        self.starts, self.usual = np.pad(self.starts, (0, more)), np.pad(self.usual, (0, more))
        self._payers = np.pad(self._payers, (0, more))
        self.ends = np.pad(self.ends, (0, more), constant_values=NEVER)
        self._victim_columns = np.resize(self._victim_columns, size + more)
        self._asks = {name: np.pad(asks, (0, more)) for name, asks in self._asks.items()}
        self._vacant = list(reversed(range(size, size + more)))


class Gone:
    """Presents a mask over the slots as a set of pod UIDs, which is the form that constraints take."""

    def __init__(self, table: AssignedPods, mask: Mask) -> None:
        self._table, self.mask = table, mask

    def __contains__(self, uid: object) -> bool:
        assigned = self._table.get(str(uid))
        return assigned is not None and bool(self.mask[assigned.slot])
