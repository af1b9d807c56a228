"""ResourceClaims with the pods that use them. A claim that we are allocating is shown as allocated already."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import AssignedPod, AssignedPods, Gone
from gangsched.engine.state.devices.table import DeviceTable
from gangsched.engine.state.indexes import discard
from gangsched.model.devices import AllocatedDevice, ClaimTemplate, DeviceClaim, DeviceClaimKey, DeviceId
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod

_NOBODY, _SEVERAL = -1, -2
_MOST_TOUCHED = 4096


@dataclass(slots=True)
class InFlight:
    """A write to a claim that the watch has not shown yet."""

    command: int
    gang: GangKey
    observed: DeviceClaim | None
    is_release: bool = False
    version: float | None = None
    """The version that will show it. It is known once the write has been answered."""


class DeviceClaims:
    def __init__(self, table: DeviceTable, assigned: AssignedPods, scheduler_names: tuple[str, ...]) -> None:
        self._table, self._assigned, self._ours = table, assigned, scheduler_names
        self.by_key: dict[DeviceClaimKey, DeviceClaim] = {}
        self.templates: dict[tuple[str, str], ClaimTemplate] = {}
        self.by_uid: dict[str, Pod] = {}
        """The pods of any scheduler that use claims and have not finished, by UID."""
        self.users: dict[DeviceClaimKey, dict[str, None]] = {}
        """The UIDs of those pods, by the claims that they name."""
        self.for_extended: dict[str, dict[DeviceClaimKey, None]] = {}
        """The claims that were made for a pod's extended resources, by its UID."""
        self.linked: set[DeviceClaimKey] = set()
        """Those of them that we have named in their pod's status, which the watch may not show yet."""
        self.in_flight: dict[DeviceClaimKey, InFlight] = {}
        self.in_flight_of: dict[GangKey, dict[DeviceClaimKey, None]] = {}
        self._keepers = np.zeros(0, np.int64)
        """For each taken device, the slot of the one assigned pod whose leaving frees it, if it is that simple."""

    def put(self, key: DeviceClaimKey, claim: DeviceClaim | None) -> DeviceClaim | None:
        """Returns the claim that it replaces."""
        if old := self.by_key.pop(key, None):
            self._table.hold(old, False)
            if old.is_for_extended_resources and old.owner:
                discard(self.for_extended, old.owner, key)
        if not claim:
            self.linked.discard(key)
        else:
            self.by_key[key] = claim
            self._table.hold(claim, True)
            if claim.is_for_extended_resources and claim.owner:
                self.for_extended.setdefault(claim.owner, {})[key] = None
        return old

    def begin_write(self, key: DeviceClaimKey, command: int, gang: GangKey, is_release: bool = False) -> None:
        self.in_flight[key] = InFlight(command, gang, self.by_key.get(key), is_release)
        self.in_flight_of.setdefault(gang, {})[key] = None

    def end_write(self, key: DeviceClaimKey) -> InFlight:
        write = self.in_flight.pop(key)
        discard(self.in_flight_of, write.gang, key)
        return write

    def put_pod(self, uid: str, pod: Pod | None) -> None:
        if old := self.by_uid.pop(uid, None):
            for key in named_claims(old):
                discard(self.users, key, uid)
        if pod:
            self.by_uid[uid] = pod
            for key in named_claims(pod):
                self.users.setdefault(key, {})[uid] = None
        for each in filter(None, (old, pod)):
            self._touch(each)

    def of(self, pod: Pod) -> list[DeviceClaim]:
        """The pod's claims that exist."""
        keys = named_claims(pod)
        if self.for_extended:
            keys += self.for_extended.get(pod.uid, ())
        return list(filter(None, map(self.by_key.get, keys)))

    def allocated_to(self, pods: Iterable[Pod]) -> tuple[AllocatedDevice, ...]:
        """The devices of those claims of these waiting pods that no running pod uses."""
        claims = {each.key: each for pod in pods if pod.shape.devices for each in self.of(pod)}.values()
        unused = (each.allocation for each in claims if self._assigned.keys().isdisjoint(each.reserved_for))
        return tuple(device for each in unused if each for device in each.devices)

    def left_by(self, pod: Pod) -> tuple[AllocatedDevice, ...]:
        """The devices that a running pod may free. A share that others use too would be counted once for each."""
        held = ((claim, each) for claim in self.of(pod) if claim.allocation for each in claim.allocation.devices)
        return tuple(each for claim, each in held if each.share is None or claim.reserved_for == (pod.uid,))

    def lack(self, pod: Pod) -> str | None:
        """What the pod's claims must still wait for before it may be bound."""
        found = self.of(pod)
        if len(found) < len(pod.claims) and len(found) < len(named_claims(pod)):
            return "its ResourceClaims to exist"
        for claim in found:
            if claim.key in self.in_flight or pod.uid not in claim.reserved_for or not claim.allocation:
                return "its ResourceClaims to be allocated"
            if unmet := next(claim.unmet_conditions(), None):
                return f"the driver to report {unmet[1]} for the device {unmet[0]}"
            if self.rivals(claim):
                return "a device that another scheduler has allocated too"
        return None

    def rivals(self, claim: DeviceClaim) -> list[tuple[DeviceId, DeviceClaimKey]]:
        """The other claims that hold its devices, unless both only share one. The API server does not prevent that."""
        table = self._table
        if not (table.doubled and claim.allocation):
            return []
        return [
            (each.device, key)
            for each in claim.allocation.devices
            if each.device in table.doubled and not each.admin_access
            for key, held in table.holders[each.device].items()
            if key != claim.key and (each.share is None or held[0].share is None)
        ]

    def payer(self, key: DeviceClaimKey) -> str | None:
        """The pod that is charged for the claim: its first consumer, or else its only user."""
        users, claim = self.users.get(key, {}), self.by_key.get(key)
        first = next((uid for uid in claim.reserved_for if uid in users), None) if claim else None
        return first or (next(iter(users)) if len(users) == 1 else None)

    def add(self, assigned: AssignedPod) -> None:
        if self.by_key:
            self._touch(assigned.pod)

    remove = add

    def catch_up(self) -> None:
        """Do the work that `taken` would otherwise find piled up, since only forecasts need it."""
        if len(self._table.touched) > _MOST_TOUCHED:
            self._update_keepers()

    def taken(self, gone: Container[str]) -> Mask:
        """The devices that stay taken once these pods have left. Pass () for the devices that are taken now."""
        taken: Mask = self._table.columns["is_taken"].copy()
        if not gone:
            return taken
        if not isinstance(gone, Gone):
            return taken & False
        self._update_keepers()
        slots = np.flatnonzero(taken)
        taken[slots] = ~np.append(gone.mask, [False, True])[self._keepers[slots]]  # The last two are for -2 and -1.
        for slot in np.flatnonzero(taken & (self._keepers == _SEVERAL)).tolist():
            taken[slot] = any(self.staying(slot, gone))
        return taken

    def staying(self, slot: int, gone: Container[str]) -> Iterator[DeviceClaimKey]:
        """The claims that hold this device once these pods have left."""
        for key in self._table.holders.get(self._table.ids[slot], ()):
            if not gone or (isinstance(gone, Gone) and any(uid not in gone for uid in self._keepers_of(key))):
                yield key

    def lingering(self) -> Mask:
        """The devices that no pod needs any more, but whose claims have yet to be released."""
        self._update_keepers()
        found: Mask = self._table.columns["is_taken"] & (self._keepers == _NOBODY)
        return found

    def _keepers_of(self, key: DeviceClaimKey) -> list[str]:
        """The consumers that keep a claim allocated. A waiting pod of ours is none, since we can release its claim."""
        claim, pods = self.by_key[key], self.by_uid
        if claim.other_consumers or not claim.reserved_for:
            return ["no pod's UID"]
        return [
            uid
            for uid in claim.reserved_for
            if uid in self._assigned or (uid in pods and pods[uid].traits.scheduler not in self._ours)
        ]

    def _touch(self, pod: Pod) -> None:
        for claim in self.of(pod):
            self._table.touched.update(self._table.slots_of(claim))

    def _update_keepers(self) -> None:
        table = self._table
        if more := len(table.ids) - len(self._keepers):
            self._keepers = np.pad(self._keepers, (0, more))
        slots = list(table.touched)
        holders = [tuple(table.holders.get(table.ids[slot], ())) for slot in slots]
        keepers = {keys: self._keeper(keys) for keys in set(holders)}
        self._keepers[slots] = [keepers[keys] for keys in holders]
        table.touched.clear()

    def _keeper(self, keys: tuple[DeviceClaimKey, ...]) -> int:
        uids = {uid for key in keys for uid in self._keepers_of(key)}
        only = self._assigned.get(next(iter(uids))) if len(uids) == 1 else None
        return only.slot if only else _SEVERAL if uids else _NOBODY


def named_claims(pod: Pod) -> list[DeviceClaimKey]:
    keys = [(pod.namespace, each.claim) for each in pod.claims if each.claim]
    return keys if len(keys) < 2 else list(dict.fromkeys(keys))
