"""Applies changes to device claims and to the pods that use them, and keeps those pods' shapes up to date."""

from collections.abc import Iterable

from gangsched.engine.gangs.device_needs import with_devices
from gangsched.engine.gangs.membership import put_pod
from gangsched.engine.state.changes import Change
from gangsched.engine.state.devices.claims import named_claims
from gangsched.engine.state.state import State
from gangsched.model.devices import DeviceClaim, DeviceClaimKey
from gangsched.model.pods import Pod


def take_pod(state: State, pod: Pod, exists: bool) -> Pod:
    """Note which claims the pod uses, and return it with its devices in its shape."""
    claims = state.devices.claims
    old = claims.by_uid.get(pod.uid)
    if not (old or pod.claims or pod.extended_claim or pod.uid in claims.for_extended):
        return with_devices(state, pod)
    keys = dict.fromkeys(key for each in (old, pod) if each for key in named_claims(each))
    payers = {key: claims.payer(key) for key in keys}
    claims.put_pod(pod.uid, pod if exists and not pod.finished else None)
    # Who pays for a shared claim, and whether a claim is shared at all, depend on the other pods.
    for key in keys:
        users = claims.users.get(key, {})
        reshape(
            state,
            (
                uid
                for uid in (payers[key], claims.payer(key), *(users if len(users) < 3 else ()))
                if uid and uid != pod.uid
            ),
        )
    is_relinked = old is None or (old.claims, old.extended_claim) != (pod.claims, pod.extended_claim)
    if is_relinked and (gang := state.gang_of.get(pod.uid)):
        state.mark_dirty(gang)
    if not exists:
        for key in list(claims.for_extended.get(pod.uid, ())):
            if (write := claims.in_flight.get(key)) and write.version is not None and write.observed is None:
                claims.end_write(key)  # The watch may never show a claim that was deleted with its pod.
                put_claim(state, key, None)
    return with_devices(state, pod)


def take_claim(state: State, claim: DeviceClaim, exists: bool) -> None:
    claims = state.devices.claims
    if write := claims.in_flight.get(claim.key):
        write.observed = claim if exists else None
        if not exists or (write.version is not None and claim.version >= write.version):
            settle(state, claim.key)
    else:
        put_claim(state, claim.key, claim if exists else None)


def settle(state: State, key: DeviceClaimKey) -> None:
    """Stop assuming anything about a claim that we have tried to write."""
    claims = state.devices.claims
    write = claims.end_write(key)
    put_claim(state, key, write.observed)
    if write.gang not in claims.in_flight_of and write.gang in state.gangs:
        state.mark_dirty(state.gangs[write.gang])


def put_claim(state: State, key: DeviceClaimKey, claim: DeviceClaim | None) -> None:
    claims = state.devices.claims
    old = claims.put(key, claim)
    if old and old.allocation and (claim is None or _frees(old, claim)):
        state.changes.add(Change.CLAIMS)
    owners = (each.owner for each in (old, claim) if each and each.is_for_extended_resources and each.owner)
    users = list(dict.fromkeys((*claims.users.get(key, ()), *owners)))
    reshape(state, users)
    for uid in users:
        # A large gang would otherwise be reconciled once for each of its claims.
        if (gang := state.gang_of.get(uid)) and uid in gang.waiting and gang.key not in claims.in_flight_of:
            state.mark_dirty(gang)
    for _, rival in claims.rivals(claim) if claim else ():
        for uid in claims.by_key[rival].reserved_for:
            if uid in state.gang_of:
                state.mark_dirty(state.gang_of[uid])


def reshape(state: State, uids: Iterable[str]) -> None:
    for uid in list(uids):
        gang, assigned = state.gang_of.get(uid), state.assigned.get(uid)
        pod = gang.pods.get(uid) if gang else assigned.pod if assigned else state.ledger.nominees.get(uid)
        if pod and not pod.finished and (changed := with_devices(state, pod)) is not pod:
            put_pod(state, changed)


def _frees(old: DeviceClaim, new: DeviceClaim) -> bool:
    before, after = (
        [each.device for each in claim.allocation.devices] if claim.allocation else [] for claim in (old, new)
    )
    return before != after or not set(new.reserved_for).issuperset(old.reserved_for)
