"""Reservations of room and quota. All have one type: their purposes differ in deadline and in who may use the room."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gangsched.engine.state.arrays import LARGEST, Ints, Mask
from gangsched.engine.state.changes import Change, Changes
from gangsched.engine.state.nodes import Nodes
from gangsched.model.devices import AllocatedDevice
from gangsched.model.flavors import is_flavored
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, Tally, add, total
from gangsched.model.reasons import Purpose
from gangsched.model.times import format_time

AmountsByNode = dict[str, Tally]
"""Amounts by node name. The key is not a row, so that a node which goes away and returns is still reserved."""
PREPARING = (Purpose.VOLUMES, Purpose.DEVICES)
"""The purposes of a gang that has a placement, and waits for its claims."""


class Footprint:
    """Amounts by node as arrays, for the nodes that are present."""

    def __init__(self, nodes: Nodes, amounts: AmountsByNode) -> None:
        self.present = nodes.present()
        self.rows: Ints = np.array([nodes.index[name] for name in amounts if name in nodes.index], np.int64)
        self._by_row = [each for name, each in amounts.items() if name in nodes.index]
        self._flavors = [nodes.flavor_of(name) for name in amounts if name in nodes.index]
        self._arrays: dict[str, Ints] = {}

    def __getitem__(self, resource: str) -> Ints:
        """The resource may have a flavor."""
        if resource not in self._arrays and is_flavored(resource):
            name, _, flavor = resource.partition(":")
            self._arrays[resource] = self[name] * (np.array(self._flavors, object) == flavor)
        elif resource not in self._arrays:
            self._arrays[resource] = np.array([min(each.get(resource, 0), LARGEST) for each in self._by_row], np.int64)
        return self._arrays[resource]


class Gap(NamedTuple):
    """How long the room of a reservation with an unknown start is guessed to stay idle."""

    first_start: float
    """When the oldest blocker with no declared end started. Late blockers do not count, here or in `last_end`."""
    last_end: float
    late_after: float
    calm_since: float
    """Since when no blocker has ended."""


@dataclass(slots=True)
class Reservation:
    """Room on nodes, and as much quota in its owner's queue, set aside for one gang.

    Once it is stored, only its caches change.
    """

    owner: GangKey
    purpose: Purpose
    amounts: AmountsByNode
    deadline: float
    since: float = 0
    is_for_resumption: bool = False
    """Whether it is for all the members of a suspended workload, which is being resumed."""
    evicts_at: float | None = None
    """For a preemptor that has evicted nobody yet, when it expects to."""
    backfillers: tuple[GangKey, ...] = ()
    """For a plan that is put off, the victims that it may evict because its owner was starving until it made it."""
    start: float | None = None
    """For a starving gang, when the room will be free, if that follows from declared run times."""
    gap: Gap | None = None
    """For a starving gang whose start is unknown."""
    spans: bool = False
    """For a starving gang, whether its members are to mix flavors."""
    overdue: float = field(default=0, compare=False)
    """A pod that should have ended by this time is overdue, and is not counted on to end by `start`."""
    demand: Hashable = None
    """The signature of the demand for which it was planned."""
    blockers: frozenset[str] = frozenset()
    """The UIDs of the pods whose end it waits for."""
    victims: dict[GangKey, list[str]] = field(default_factory=dict, compare=False)
    """The UIDs of the pods that were evicted for it, by gang."""
    members: list[tuple[Pod, str]] = field(default_factory=list, compare=False)
    """The planned members, whose ports and anti-affinity are reserved with their room."""
    stand_ins: list[tuple[Pod, str]] = field(default_factory=list, compare=False)
    """The planned members that do not exist yet, if they need devices."""
    devices: tuple[AllocatedDevice, ...] = ()
    """The devices that it keeps free. The amounts count them, but cannot tell one from another."""
    allocated: tuple[AllocatedDevice, ...] = ()
    """The devices that its waiting members' claims have already."""
    is_restored: bool = False
    """Whether it is as another process published it. It then moves only for a reason that that process lacked."""
    is_mirrored: bool = False
    """Whether, moreover, that process still holds it, and this is a dry run. It then does not move at all."""
    excludes: bool = field(default=False, init=False, compare=False)
    """Whether some planned member has anti-affinity, which bars even pods that have no constraints themselves."""
    reach: tuple[Mask, int] | None = field(default=None, init=False, compare=False)
    """A cache of `capacity/nearby.py`."""
    _footprint: Footprint | None = field(default=None, init=False, compare=False)
    _total: Tally | None = field(default=None, init=False, compare=False)

    def __post_init__(self) -> None:
        self.excludes = any(pod.shape.anti_affinity for pod, _ in self.members)

    @property
    def is_firm(self) -> bool:
        """Whether the room already belongs to the owner. A starving gang's does not, so others may backfill it."""
        return self.purpose is not Purpose.STARVING

    def on(self, nodes: Nodes) -> Footprint:
        """The reserved amounts as arrays over these nodes. They are cached until a node changes."""
        if self._footprint is None or self._footprint.present is not nodes.present():
            self._footprint = Footprint(nodes, self.amounts)
        return self._footprint

    def charged(self, nodes: Nodes, resource: str) -> int:
        """How much quota it sets aside of a resource, which may have a flavor."""
        return sum(self.on(nodes)[resource].tolist()) if is_flavored(resource) else self.total.get(resource, 0)

    @property
    def total(self) -> Tally:
        if self._total is None:
            self._total = total(each.items() for each in self.amounts.values())
        return self._total


@dataclass(slots=True)
class Booking(Reservation):
    """The reservation of a GangBooking, from `since` to its `deadline`.

    It takes whole nodes and no quota, so its amounts only name the nodes.
    """

    queues: frozenset[str] = frozenset()
    """Those that it names, and all below them."""
    is_active: bool = False

    @property
    def name(self) -> str:
        return self.owner.name

    def admits(self, queue: str) -> bool:
        return queue in self.queues

    def describe(self) -> str:
        return f"booking {self.name} ({format_time(self.since)} to {format_time(self.deadline)})"


def nodes_of(nodes: Nodes, reservations: Iterable[Reservation]) -> Mask:
    inside = np.zeros(len(nodes.rows), np.bool_)
    for each in reservations:
        inside[each.on(nodes).rows] = True
    return inside


class Reservations:
    """All reservations, by owner and purpose. Iterating yields those of gangs.

    Only `reservation/reserve.py` writes a gang's, and `reservation/bookings.py` a booking's.

    The reservations of one owner overlap, since they are for the same members. Other gangs therefore see them as one,
    which has the purpose of the newest and, on each node, the largest amount.
    """

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_owner: dict[GangKey, dict[Purpose, Reservation]] = {}
        self._combined: dict[GangKey, Reservation] = {}
        self.starving: dict[GangKey, Reservation] = {}
        self.bookings: dict[str, Booking] = {}
        """By name, in the order of their starts."""
        self.version = 0
        """How often a gang's have been written."""

    def __iter__(self) -> Iterator[Reservation]:
        return iter(self._combined.values())

    def __contains__(self, owner: GangKey) -> bool:
        return owner in self._combined

    def get(self, owner: GangKey, purpose: Purpose) -> Reservation | None:
        return self._by_owner[owner].get(purpose) if owner in self._by_owner else None

    def purposes(self, owner: GangKey) -> Set[Purpose]:
        return self._by_owner[owner].keys() if owner in self._by_owner else frozenset()

    def of(self, owner: GangKey) -> Reservation | None:
        """All that the owner has reserved, as one."""
        return self._combined.get(owner)

    def firm(self, but: GangKey) -> list[Reservation]:
        return [each for each in self if each.is_firm and each.owner != but]

    def deadline(self, owner: GangKey) -> float | None:
        return min(each.deadline for each in self._by_owner[owner].values()) if owner in self._by_owner else None

    def write(self, owner: GangKey, new: Reservation | None, keeping: Collection[Purpose]) -> None:
        """Replace the owner's reservations with `new`, except those whose purpose is in `keeping`.

        This is one step, so that room which passes from one purpose to another is never seen to be free.
        """
        self.version += 1
        kept = {purpose: each for purpose, each in self._by_owner.pop(owner, {}).items() if purpose in keeping}
        if new:
            kept.pop(new.purpose, None)
            kept[new.purpose] = new
        before, was_starving = self._combined.pop(owner, None), self.starving.pop(owner, None)
        if kept:
            self._by_owner[owner], self._combined[owner] = kept, _combine(list(kept.values()))
            self._changes.add(Change.TAKEN)
        if new and new.is_firm and (before is None or not before.is_firm or _standing(before) != _standing(new)):
            self._changes.add(Change.COVER)  # Its room counts as running.
        if starving := kept.get(Purpose.STARVING):
            self.starving[owner] = starving
        if _terms(starving) != _terms(was_starving):
            self._changes.note_reserved(node for each in (starving, was_starving) if each for node in each.amounts)
        if before:
            self._note_released(before, self._combined.get(owner))

    def set_bookings(self, wanted: dict[str, Booking]) -> list[str]:
        """Replace the bookings, and return the nodes for which that changes anything.

        One that ends, moves or shrinks frees its nodes. One that starts frees what outsiders have reserved there.
        """
        changed: set[str] = set()
        for name in self.bookings.keys() | wanted.keys():
            before, after = self.bookings.get(name), wanted.get(name)
            if before and after and replace(before, amounts={}) == replace(after, amounts={}):
                nodes = before.amounts.keys() ^ after.amounts.keys()
            else:
                nodes = {node for each in (before, after) if each for node in each.amounts}
            changed |= nodes
            if nodes and before and before.is_active and before.queues:
                self._changes.add(Change.COVER)  # Its gangs may be reclaimed again.
        for node in changed:
            self._changes.note_freed(node)
        self._changes.note_reserved(changed)
        self.bookings.clear()
        self.bookings.update(wanted)
        return sorted(changed)

    def _note_released(self, before: Reservation, after: Reservation | None) -> None:
        if before.purpose is Purpose.LOST_MEMBER and before.blockers - (after.blockers if after else frozenset()):
            self._changes.add(Change.RESERVATIONS)
            self._changes.add(Change.ENDS)  # Others' plans can now count on these pods' room.
        kept = (after.devices, after.allocated) if after else ((), ())
        if (before.devices or before.allocated) and (before.devices, before.allocated) != kept:
            self._changes.add(Change.CLAIMS)
        if before.members:
            self._changes.add(Change.PEERS)
        for node, amounts in before.amounts.items():
            if not after or after.amounts.get(node) != amounts:
                self._changes.note_freed(node)


def _standing(firm: Reservation) -> object:
    """Its room, and what orders it among those that wait for victims."""
    return firm.amounts, firm.purpose is Purpose.VICTIMS and (bool(firm.evicts_at), firm.deadline)


def _terms(starving: Reservation | None) -> Hashable:
    """What decides who may backfill it."""
    return starving and (starving.start, starving.gap, starving.gap and starving.blockers, starving.spans)


def sum_by_node(parts: Iterable[tuple[str, Amounts]]) -> AmountsByNode:
    sums: AmountsByNode = {}
    for node, amounts in parts:
        if node in sums:
            add(sums[node], amounts)
        else:
            sums[node] = dict(amounts)
    return sums


def _combine(reservations: list[Reservation]) -> Reservation:
    if len(reservations) == 1:
        return reservations[0]
    largest: AmountsByNode = {}
    for node, amounts in (pair for each in reversed(reservations) for pair in each.amounts.items()):
        known = largest.setdefault(node, {})
        known |= {name: max(amount, known.get(name, 0)) for name, amount in amounts.items()}
    return replace(reservations[-1], amounts=largest)
