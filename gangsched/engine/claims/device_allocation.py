"""Allocates all device claims of a placement, and tells when they are ready for the binds."""

import zlib
from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.engine.claims.device_intake import put_claim
from gangsched.engine.placement.constraints.devices import DeviceClaims
from gangsched.engine.placement.devices.asks import extended_spec
from gangsched.engine.placement.devices.shelves import advertising
from gangsched.engine.state.causes import DevicesPending
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Preparation
from gangsched.engine.state.state import State
from gangsched.model.commands import AllocateClaims
from gangsched.model.devices import Allocation, ClaimWrite, DeviceClaim, DeviceClaimKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally

_TIME_TO_ATTACH = 600
"""How long a driver has to meet a device's binding conditions, as with kube-scheduler."""


def are_ready(state: State, placement: Placement) -> bool:
    members = ((pod, node) for pod, node in placement.members if pod.shape.devices)
    return not any(_lacks_extended(state, pod, node) or state.devices.claims.lack(pod) for pod, node in members)


def choose(state: State, demand: Demand, placement: Placement, allowance: Tally) -> tuple[ClaimWrite, ...]:
    """A write for each claim that is not yet reserved for all its members."""
    if not demand.has_devices:
        return ()
    constraint = DeviceClaims(state, demand)
    constraint.repeat(placement, allowance)
    own, allocations = constraint.plan.allocations(), dict(constraint.plan.shared)
    claims: dict[DeviceClaimKey, tuple[DeviceClaim, list[Pod]]] = {}
    for pod, node in placement.members:
        found = state.devices.claims.of(pod)
        allocations |= zip((each.key for each in constraint.asks.own_claims(pod)), own.get(pod.uid, ()), strict=False)
        if _lacks_extended(state, pod, node):
            found.append(_extended_claim(state, pod, own[pod.uid][-1]))
            allocations[found[-1].key] = own[pod.uid][-1]
        for claim in found:
            if pod.uid not in claim.reserved_for:
                claims.setdefault(claim.key, (claim, []))[1].append(pod)
    return tuple(
        _write(state, claim, pods, None if claim.allocation else allocations[key])
        for key, (claim, pods) in claims.items()
    )


def write(state: State, gang: Gang, writes: tuple[ClaimWrite, ...]) -> None:
    """Ask for the writes, and count their devices as taken from now on."""
    if not writes:
        return
    state.commands.append(command := AllocateClaims(state.command_id(), gang.key, writes))
    for each in writes:
        claim, consumers = each.claim, tuple(uid for _, uid in each.consumers)
        state.devices.claims.begin_write(claim.key, command.id, gang.key)
        assumed = replace(
            claim, allocation=each.allocation or claim.allocation, reserved_for=claim.reserved_for + consumers
        )
        put_claim(state, claim.key, assumed)


def is_wanted(state: State, command: AllocateClaims) -> bool:
    gang, in_flight = state.gangs.get(command.gang), state.devices.claims.in_flight
    writes = (in_flight.get(each.claim.key) for each in command.writes)
    return bool(gang and gang.preparation) and all(each and each.command == command.id for each in writes)


def attached_by(state: State, placement: Placement) -> float:
    """Until when to wait for binding conditions. It is 0 if none is open."""
    slow = (each.allocation for each in _claims(state, placement) if next(each.unmet_conditions(), None))
    return max((min(each.at or state.now, state.now) + _TIME_TO_ATTACH for each in slow if each), default=0)


def cause_of_wait(state: State, gang: Gang, preparation: Preparation) -> DevicesPending | None:
    claims = state.devices.claims
    if gang.key in claims.in_flight_of:
        return DevicesPending("its ResourceClaims to be allocated", preparation.deadline)
    members = (gang.waiting[pod.uid] for pod, _ in preparation.start.placement.members if pod.shape.devices)
    lack = next(filter(None, map(claims.lack, members)), None)
    return DevicesPending(lack, preparation.deadline) if lack else None


def failure(state: State, gang: Gang, preparation: Preparation) -> str | None:
    """Why the claims will not become ready."""
    claims = state.devices.claims
    if refusal := preparation.device_refusals:
        return refusal[0]
    if gang.key in claims.in_flight_of:
        return None
    for planned, node in preparation.start.placement.members:
        if not planned.shape.devices:
            continue
        pod = gang.waiting[planned.uid]
        found = claims.of(pod)
        if len(found) < len({each.claim for each in pod.claims}) or _lacks_extended(state, pod, node):
            return f"a ResourceClaim of pod {pod.name} was deleted"
        for claim in found:
            if claim.deleting or pod.uid not in claim.reserved_for:
                return f"the ResourceClaim {claim.name} was deleted or released by somebody else"
            for device in claim.allocation.devices if claim.allocation else ():
                if failed := next(
                    (c for c in device.binding_failure_conditions if (device.device, c) in claim.conditions), None
                ):
                    return f"the driver reports {failed} for the device {device.device}"
            for taken, rival in claims.rivals(claim):
                return f"another scheduler has given the device {taken} to the claim {'/'.join(rival)} too"
    return None


def _claims(state: State, placement: Placement) -> Iterator[DeviceClaim]:
    claims = state.devices.claims
    return iter(
        {each.key: each for pod, _ in placement.members if pod.shape.devices for each in claims.of(pod)}.values()
    )


def _lacks_extended(state: State, pod: Pod, node: str) -> bool:
    extended, row = pod.shape.devices.extended if pod.shape.devices else (), state.ledger.nodes.index.get(node)
    return row is not None and not all(advertising(state, name)[row] for name, _ in extended)


def _extended_claim(state: State, pod: Pod, allocation: Allocation) -> DeviceClaim:
    served = {each.request for each in allocation.devices}
    amounts = tuple(pair for pair in (pod.shape.devices.extended if pod.shape.devices else ()) if pair[0] in served)
    name = f"{pod.name[:200].rstrip('.')}-extended-resources-{zlib.crc32(f'{pod.uid} {state.now}'.encode()):08x}"
    return DeviceClaim(
        "", pod.namespace, name, extended_spec(state, amounts), owner=pod.uid, is_for_extended_resources=True
    )


def _write(state: State, claim: DeviceClaim, pods: list[Pod], allocation: Allocation | None) -> ClaimWrite:
    chosen = {each.request for each in allocation.devices} if allocation else set()
    names = (each.device_class for alternatives in claim.spec.requests for each in alternatives if each.name in chosen)
    classes = tuple(state.devices.matching.classes[name] for name in dict.fromkeys(names))
    return ClaimWrite(claim, tuple((pod.name, pod.uid) for pod in pods), allocation, classes)
