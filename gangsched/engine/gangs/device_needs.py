"""Adds a pod's devices to its shape, so that quota, reservations and preemption count them like any other resource.

A device is counted under its class's resource name. An allocated claim is charged for what it has. Until then it is
charged the least that it could get, and the placement checks any more against quota.
"""

from collections import Counter
from functools import lru_cache

from msgspec.structs import replace

from gangsched.engine.state.state import State
from gangsched.model.cel import compile_selector
from gangsched.model.devices import ClaimSpec, DeviceClaim, DeviceNeeds, DeviceRequest
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add, freeze
from gangsched.model.reasons import Reason
from gangsched.model.shapes import Shape

MOST_PER_POD = 256
"""The most devices and requests of one pod, together."""


def with_devices(state: State, pod: Pod) -> Pod:
    """The pod with its shape brought up to date. It may have passed through here before."""
    devices, shape = state.devices, pod.shape
    if not (pod.claims or devices.extended or shape.devices):
        return pod
    plain = dict(shape.requests)
    add(plain, shape.devices.charged if shape.devices else (), -1)
    needs = _needs(state, pod, plain)
    if needs == shape.devices:
        return pod
    if (key := (shape, needs)) not in devices.shapes:
        add(plain, needs.charged if needs else ())
        devices.shapes[key] = replace(shape, requests=freeze(plain), devices=needs)
    changed: Shape = devices.shapes[key]
    return replace(pod, shape=changed)


def blocker(state: State, pod: Pod, is_stand_in: bool) -> tuple[Reason, str] | None:
    """What keeps the pod's claims from being allocated on any node."""
    claims, waiting = state.devices.claims, Reason.WAITING_FOR_DEVICES
    for entry in pod.claims:
        if entry.claim is None:
            if (pod.namespace, entry.template) not in claims.templates:
                return waiting, f"the ResourceClaimTemplate {entry.template} does not exist"
            if not is_stand_in:
                return waiting, f"the claim controller has yet to make the claims from the template {entry.template}"
        elif (claim := claims.by_key.get((pod.namespace, entry.claim))) is None:
            return waiting, f"the ResourceClaim {entry.claim} does not exist"
        elif claim.deleting:
            return waiting, f"the ResourceClaim {claim.name} is being deleted"
        elif entry.template and claim.owner != pod.uid:
            return waiting, f"the ResourceClaim {claim.name} was not made for pod {pod.name}"
    for claim in claims.of(pod):
        is_linked = pod.extended_claim == claim.name or claim.key in claims.linked
        is_left_over = claim.is_for_extended_resources and not (claim.allocation and is_linked)
        if claim.key in claims.in_flight or is_left_over:
            return waiting, "an earlier write to its ResourceClaims has yet to be finished or undone"
    own = pod.shape.devices.own if pod.shape.devices else ()
    if fault := state.devices.table.derived(("fault", own), lambda: _fault(state, own)):
        return fault[0], f"pod {pod.name} {fault[1]}"
    return None


def _fault(state: State, specs: tuple[ClaimSpec, ...]) -> tuple[Reason, str] | None:
    lacking, size = "which gangsched does not implement", 0
    for spec in specs:
        if spec.unsupported:
            return Reason.UNSUPPORTED, f"has a claim that uses {spec.unsupported}, {lacking}"
        size += sum(1 + max(each.count or 1 for each in alternatives) for alternatives in spec.requests)
        for request in _by_name(spec).values():
            if (known := state.devices.matching.classes.get(request.device_class)) is None:
                return (
                    Reason.WAITING_FOR_DEVICES,
                    f"asks for the DeviceClass {request.device_class}, which does not exist",
                )
            if known.unsupported:
                return Reason.UNSUPPORTED, f"asks for the DeviceClass {known.name} with {known.unsupported}, {lacking}"
            for expression in known.selectors + request.selectors:
                if fault := compile_selector(expression).fault:
                    return Reason.UNSUPPORTED, f"has a device selector that gangsched cannot use: {fault}"
    if size > MOST_PER_POD:
        return Reason.UNSUPPORTED, f"has more than the limit of {MOST_PER_POD} devices and requests for them"
    return None


def _needs(state: State, pod: Pod, plain: Tally) -> DeviceNeeds | None:
    claims, classes = state.devices.claims, state.devices.extended
    charged: Tally = {}
    own, open_resources, is_tied = [], set(), False
    extended = freeze({name: count for name, count in plain.items() if name in classes})
    for name, count in extended:
        add(charged, ((name, -count), (classes[name].resource, count)))
    for claim in claims.of(pod):
        pays = claims.payer(claim.key) == pod.uid
        is_tied |= claim.allocation is not None or not pays
        if claim.is_for_extended_resources:
            extended = () if claim.allocation else extended
        elif claim.allocation:
            add(charged, _held(state, claim).items(), pays)
        else:
            own.append(claim.spec)
            add(charged, _least(state, claim.spec).items(), pays)
            open_resources |= _open(state, claim.spec, pays)
    for entry in pod.claims:
        if entry.claim is None and (template := claims.templates.get((pod.namespace, entry.template or ""))):
            own.append(template.spec)
            add(charged, _least(state, template.spec).items())
            open_resources |= _open(state, template.spec, True)
    if not (pod.claims or extended or is_tied):
        return None
    return DeviceNeeds(tuple(sorted(charged.items())), tuple(own), extended, tuple(sorted(open_resources)), is_tied)


def _open(state: State, spec: ClaimSpec, is_charged: bool) -> set[str]:
    return {
        state.devices.matching.resource_of(each)
        for alternatives in spec.requests
        for each in alternatives
        if not each.admin_access and (len(alternatives) > 1 or each.count is None or not is_charged)
    }


def _held(state: State, claim: DeviceClaim) -> Tally:
    requests, held = _by_name(claim.spec), Tally()
    for each in claim.allocation.devices if claim.allocation else ():
        if each.request in requests and not each.admin_access:
            name = state.devices.matching.resource_of(requests[each.request])
            held[name] = held.get(name, 0) + 1
    return held


def _least(state: State, spec: ClaimSpec) -> Counter[str]:
    least: Counter[str] = Counter()
    for alternatives in spec.requests:
        names = {None if each.admin_access else state.devices.matching.resource_of(each) for each in alternatives}
        if len(names) == 1 and (name := names.pop()):
            least[name] += min(each.count or 1 for each in alternatives)
    return least


@lru_cache(256)
def _by_name(spec: ClaimSpec) -> dict[str, DeviceRequest]:
    return {each.name: each for alternatives in spec.requests for each in alternatives}
