"""The storage objects that the engine knows, and the choices of volumes that the watch has yet to show."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from gangsched.engine.state.indexes import discard
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.storage import (
    Capacity,
    Choice,
    Claim,
    ClaimKey,
    CsiDriver,
    CsiNode,
    Handle,
    StorageClass,
    Volume,
)


@dataclass(slots=True)
class AssumedChoice:
    """A choice that counts as made while it is being written, as in kube-scheduler's assume cache.

    It is forgotten when the write is refused, or when the write has succeeded and the watch shows it.
    """

    choice: Choice
    gang: GangKey
    command: int
    written: bool = False


def claim_keys(pod: Pod) -> list[ClaimKey]:
    return [(pod.namespace, name) for name in pod.mounts.claims] if pod.mounts else []


class Storage:
    def __init__(self) -> None:
        self.claims: dict[ClaimKey, Claim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.drivers: dict[str, CsiDriver] = {}
        self.capacities: dict[str, dict[str, Capacity]] = {}
        """The published capacities, by storage class and then by UID."""
        self.limits: dict[str, dict[str, int]] = {}
        """The attach limits, by driver and then by node."""
        self.installed: dict[str, dict[str, None]] = {}
        """The nodes that have each driver."""
        self.limits_version = 0
        self.unclaimed: dict[str, dict[str, Volume]] = {}
        """The available volumes that no claim has, by storage class and then by name."""
        self.members: dict[ClaimKey, dict[str, None]] = {}
        """The UIDs of the gang pods that name each claim."""
        self.assumed: dict[ClaimKey, AssumedChoice] = {}
        self.overdue: set[ClaimKey] = set()
        """The claims that were not bound in time. No room is reserved for them again while their binding drags on."""
        self._set_aside: dict[ClaimKey, dict[str, Volume]] = {}
        self._claims_of: dict[str, dict[ClaimKey, None]] = {}

    def add_member(self, pod: Pod) -> None:
        for key in claim_keys(pod):
            self.members.setdefault(key, {})[pod.uid] = None

    def remove_member(self, pod: Pod) -> None:
        for key in claim_keys(pod):
            discard(self.members, key, pod.uid)

    def claims_of(self, pod: Pod) -> list[Claim]:
        return [self.claims[key] for key in claim_keys(pod) if key in self.claims]

    def volume_for(self, claim: Claim) -> Volume | None:
        """The volume that the claim has, or is about to have."""
        if claim.volume:
            return self.volumes.get(claim.volume)
        for _, volume in sorted(self._set_aside.get(claim.key, {}).items()):
            if volume.claim_uid in ("", claim.uid) and volume.satisfies(claim.want):
                return volume
        choice = self._assumed_choice(claim)
        return choice.volume if choice else None

    def node_for(self, claim: Claim) -> str | None:
        """The node for which the claim's volume is being provisioned."""
        choice = self._assumed_choice(claim)
        return choice.node if choice and not choice.volume and claim.selected_node is None else claim.selected_node

    def is_open(self, claim: Claim) -> bool:
        """Whether nobody has yet chosen a volume or a node for it."""
        return not claim.volume and self.node_for(claim) is None and not self.volume_for(claim)

    def is_ready(self, claim: Claim) -> bool:
        return claim.completed and claim.volume in self.volumes

    def handle(self, claim: Claim) -> Handle | None:
        """The volume that the claim attaches. A claim without a volume gets a placeholder for the one to come."""
        if claim.volume and (volume := self.volumes.get(claim.volume)):
            return volume.handle
        storage_class = self.classes.get(claim.want.storage_class)
        return Handle(storage_class.driver, f"claim {claim.uid}") if storage_class and storage_class.driver else None

    def handles(self, pod: Pod) -> frozenset[Handle]:
        own = pod.mounts.handles if pod.mounts else ()
        return frozenset((*own, *filter(None, map(self.handle, self.claims_of(pod)))))

    def blocker(self, pod: Pod) -> str | None:
        """Says which of the pod's claims keeps it off every node and why, or None if none does."""
        for key in claim_keys(pod):
            if error := self.claim_error(pod, key):
                return f"claim {key[1]} of pod {pod.name} {error}"
        return None

    def claim_error(self, pod: Pod, key: ClaimKey) -> str | None:
        """Why the pod cannot use this claim, as the end of a sentence, or None if it can."""
        claim = self.claims.get(key)
        ephemeral = pod.mounts is not None and key[1] in pod.mounts.ephemeral
        if claim is None:
            return "has not yet been created by the ephemeral volume controller" if ephemeral else "does not exist"
        if claim.lost:
            return f"has lost its volume {claim.volume}"
        if claim.deleting:
            return "is being deleted"
        if ephemeral and claim.owner != pod.uid:
            return "was not created for that pod; delete it, or rename the pod's ephemeral volume"
        if claim.bound:
            return None if claim.volume in self.volumes else f"is bound to volume {claim.volume}, which does not exist"
        if claim.volume:
            return f"is not yet bound to its volume {claim.volume}"
        if claim.invalid:
            return f"cannot be read: {claim.invalid}"
        name = claim.want.storage_class
        if name and name not in self.classes:
            return f"is not bound, and its storage class {name} does not exist"
        if not name or not self.classes[name].delayed:
            return "is not bound yet; see its events"
        if key in self.overdue and not self.is_open(claim):
            return "was not bound in time, so no room is held until it is; see its events"
        return None

    def put_claim(self, key: ClaimKey, claim: Claim | None) -> bool:
        """Store a claim or, with None, delete it. Returns whether more than its version changed."""
        old = self.claims.pop(key, None)
        if old and old.volume:
            discard(self._claims_of, old.volume, key)
        if claim:
            self.claims[key] = claim
            if claim.volume:
                self._claims_of.setdefault(claim.volume, {})[key] = None
        if claim is None or claim.bound:
            self.overdue.discard(key)
        return not (old and claim) or replace(old, version=claim.version) != claim

    def put_volume(self, name: str, volume: Volume | None) -> set[ClaimKey]:
        """Store a volume or, with None, delete it. Returns the claims that this affects."""
        concerned = set(self._claims_of.get(name, ()))
        if old := self.volumes.pop(name, None):
            discard(self.unclaimed, old.storage_class, name)
            if old.claim:
                discard(self._set_aside, old.claim, name)
                concerned.add(old.claim)
        if volume:
            self.volumes[name] = volume
            if volume.claim:
                self._set_aside.setdefault(volume.claim, {})[name] = volume
                concerned.add(volume.claim)
            elif volume.available:
                self.unclaimed.setdefault(volume.storage_class, {})[name] = volume
        assumed = self.assumed.items()
        return concerned.union(key for key, each in assumed if each.choice.volume and each.choice.volume.name == name)

    def put_limits(self, node: str, csi_node: CsiNode | None) -> None:
        for driver in list(self.limits):
            discard(self.limits, driver, node)
        for driver, count in csi_node.limits if csi_node else ():
            self.limits.setdefault(driver, {})[node] = count
        for driver in list(self.installed):
            discard(self.installed, driver, node)
        for driver in csi_node.drivers if csi_node else ():
            self.installed.setdefault(driver, {})[node] = None
        self.limits_version += 1

    def forget_confirmed(self, keys: Iterable[ClaimKey]) -> list[ClaimKey]:
        """Forget the assumed choices that the watch now shows, and return their claims.

        A write is conditional on the object's version, so once it has succeeded, any other version includes it.
        """
        dropped = []
        for key in keys:
            if (assumed := self.assumed.get(key)) and assumed.written:
                written = assumed.choice.volume or assumed.choice.claim
                seen = self.volumes.get(written.name) if assumed.choice.volume else self.claims.get(key)
                if seen != written:
                    del self.assumed[key]
                    dropped.append(key)
        return dropped

    def _assumed_choice(self, claim: Claim) -> Choice | None:
        assumed = self.assumed.get(claim.key)
        return assumed.choice if assumed and assumed.choice.claim.uid == claim.uid else None
