"""The fake cluster's ResourceClaims: the writes to them, the claim controller, and drivers that are ready at once."""

from typing import Protocol

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.manifests.files.claim_controller import ClaimController, as_written
from gangsched.model.commands import AllocateClaims, ReleaseClaims
from gangsched.model.devices import ClaimTemplate, DeviceClaim, DeviceClaimKey
from gangsched.model.events import ClaimRefused, ClaimWritten
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod


class Cluster(Protocol):
    engine: Engine
    facts: dict[tuple[type, str], Fact]

    def put(self, *facts: Fact) -> object: ...
    def remove(self, *facts: Fact) -> object: ...


class FakeClaims:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_key: dict[DeviceClaimKey, DeviceClaim] = {}
        self._controller = ClaimController(())
        self.has_controller = self.has_drivers = True

    def note(self, fact: Fact, exists: bool) -> None:
        if isinstance(fact, Pod):
            if (fact.claims or fact.extended_claim) and (fact.finished or not exists) and self.has_controller:
                self.free(fact)
        elif isinstance(fact, DeviceClaim):
            self.by_key.pop(fact.key, None)
            if exists:
                self.by_key[fact.key] = fact
        elif isinstance(fact, ClaimTemplate):
            self._controller.templates.pop((fact.namespace, fact.name), None)
            if exists:
                self._controller.templates[fact.namespace, fact.name] = fact

    def made_for(self, pod: Pod) -> Pod:
        """Make the claims of a new pod from their templates, and return the pod that names them."""
        if pod.claims:
            made, pod = self._controller.make(replace(pod, claims=as_written(pod.claims)), pod.uid)
            self._cluster.put(*made)
        return pod

    def free(self, pod: Pod) -> None:
        """What the claim controller does once a pod has ended."""
        for name in (*(each.claim for each in pod.claims), pod.extended_claim):
            if claim := self.by_key.get((pod.namespace, name or "")):
                if claim.owner == pod.uid:
                    self._cluster.remove(claim)
                elif pod.uid in claim.reserved_for:
                    self._cluster.put(_without(claim, {pod.uid}))

    def allocate(self, command: AllocateClaims) -> None:
        cluster = self._cluster
        for write in command.writes:
            claim = self.by_key.get(write.claim.key, write.claim)
            is_wanted = cluster.engine.is_wanted(replace(command, writes=(write,)))
            if not is_wanted or claim.deleting or bool(claim.allocation) == bool(write.allocation):
                cluster.engine.handle(ClaimRefused(command.id, claim.key, "conflict"))
                continue
            claim = replace(
                claim,
                uid=claim.uid or claim.name,
                version=claim.version + 1,
                allocation=write.allocation or claim.allocation,
                reserved_for=(*claim.reserved_for, *(uid for _, uid in write.consumers)),
            )
            cluster.engine.handle(ClaimWritten(command.id, claim.key, claim.version))
            cluster.put(
                replace(claim, conditions=claim.conditions.union(claim.unmet_conditions()))
                if self.has_drivers
                else claim
            )
            if claim.is_for_extended_resources and isinstance(pod := cluster.facts.get((Pod, claim.owner or "")), Pod):
                cluster.put(replace(pod, extended_claim=claim.name))

    def release(self, command: ReleaseClaims) -> None:
        for release in command.releases:
            claim = _without(self.by_key.get(release.claim.key, release.claim), {uid for _, uid in release.consumers})
            self._cluster.engine.handle(ClaimWritten(command.id, claim.key, claim.version))
            (self._cluster.remove if claim.is_for_extended_resources else self._cluster.put)(claim)


def _without(claim: DeviceClaim, uids: set[str]) -> DeviceClaim:
    claim = replace(
        claim, version=claim.version + 1, reserved_for=tuple(uid for uid in claim.reserved_for if uid not in uids)
    )
    return (
        claim
        if claim.reserved_for or claim.other_consumers
        else replace(claim, allocation=None, conditions=frozenset())
    )
