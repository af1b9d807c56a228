"""The steps of an allocation and of a release. Each function returns the claim's version after it.

They start over on `ReadAgain`, so each first looks at how far it got. Devices are taken in an allocation's last step,
so one that is refused has taken none. And a crash leaves nothing that a successor would miss: a claim is never
allocated without its finalizer and a reservation, and a pod's status never names a claim that we have deleted.
"""

import asyncio
import time

from gangsched.manifests.devices.extended import claim_named_by, divide, is_made_for, pod_claim_patch
from gangsched.manifests.devices.writes import (
    FINALIZER,
    StoredClaim,
    allocation_patch,
    claims_path,
    read_stored_claim,
    read_version,
)
from gangsched.model.devices import Allocation, ClaimRelease, ClaimWrite
from gangsched.operator.claims.requests import ClaimRequests, Refused


async def reserve(requests: ClaimRequests, write: ClaimWrite) -> int:
    claim, allocation = write.claim, write.allocation
    if allocation and not claim.uid:
        return await _create(requests, write, allocation)
    uid, version, finalizers = claim.uid, claim.version, claim.finalizers
    # What the watch has shown is enough for a first try, except to join: that needs the other consumers' names.
    if requests.failures or not allocation:
        stored = await requests.read_claim()
        if stored is None or stored.metadata.uid != uid:
            raise Refused("it has been deleted")
        lacking = stored.lacking(write.consumers)
        if not lacking and stored.holds(allocation or claim.allocation):
            return stored.version
        if stored.metadata.deletion_timestamp:
            raise Refused("it is being deleted")
        if not stored.holds(None if allocation else claim.allocation):
            raise Refused("something else has changed its allocation")
        if not allocation:
            return await requests.set_consumers(uid, stored.version, [*stored.status.reserved_for, *lacking])
        version, finalizers = stored.version, stored.metadata.finalizers
    if FINALIZER not in finalizers:
        version = await requests.set_finalizers(uid, version, [*finalizers, FINALIZER])
    return await _allocate(requests, uid, version, write, allocation)


async def release(requests: ClaimRequests, undo: ClaimRelease) -> int:
    stored = await requests.read_claim()
    if stored is None or stored.metadata.uid != undo.claim.uid:
        return _after(undo.claim.version)
    # The watch of pods may lag, and a bound pod must keep its devices.
    pods = [pod for pod in await asyncio.gather(*(requests.read_pod(*each) for each in undo.consumers)) if pod]
    bound = [pod.metadata.name for pod in pods if pod.spec.node_name]
    leaving = {uid for name, uid in undo.consumers if name not in bound}
    staying = [each for each in stored.status.reserved_for if each.uid not in leaving]
    version = stored.version
    if undo.claim.is_for_extended_resources and not bound and not staying:
        for pod in pods:
            if claim_named_by(pod) == undo.claim.name:
                await requests.patch_pod_status(pod.metadata.name, pod_claim_patch(pod.metadata.uid, None))
        version = await _delete(requests, stored)
    elif len(staying) < len(stored.status.reserved_for):
        version = await requests.set_consumers(undo.claim.uid, version, staying)
    if bound:
        raise Refused(f"pod {bound[0]} is bound")
    return version


async def _allocate(requests: ClaimRequests, uid: str, version: int, write: ClaimWrite, allocation: Allocation) -> int:
    patch = allocation_patch(uid, version, write, allocation, time.time())
    return read_version((await requests.send("PATCH", f"{requests.path}/status", patch)).body)


async def _create(requests: ClaimRequests, write: ClaimWrite, allocation: Allocation) -> int:
    """Make a claim for extended resources, name it in its pod's status, and allocate it."""
    [(name, uid)] = write.consumers
    if not (pod := await requests.read_pod(name, uid)):
        raise Refused(f"pod {name} has been deleted")
    try:
        division = divide(write, allocation, pod.spec)
    except ValueError as error:
        raise Refused(str(error)) from None
    stored = await requests.read_claim() if requests.failures else None
    if stored is None:
        created = await requests.send("POST", claims_path(write.claim.namespace), division.claim_body())
        stored = read_stored_claim(created.body)
    elif stored.holds(allocation) and not stored.lacking(write.consumers):
        return stored.version
    elif not (is_made_for(stored, uid) and stored.holds(None)) or stored.metadata.deletion_timestamp:
        raise Refused("something else has changed it")
    if claim_named_by(await requests.patch_pod_status(name, division.pod_patch())) != write.claim.name:
        raise Refused("the API server drops the pod's status.extendedResourceClaimStatus; enable DRAExtendedResource")
    return await _allocate(requests, stored.metadata.uid, stored.version, division.write, division.allocation)


async def _delete(requests: ClaimRequests, claim: StoredClaim) -> int:
    """The finalizer goes last, since the claim controller never frees an allocated claim that lacks it."""
    meta, version = claim.metadata, claim.version
    if not meta.deletion_timestamp:
        preconditions = {"uid": meta.uid, "resourceVersion": meta.resource_version}
        reply = await requests.send("DELETE", requests.path, {"preconditions": preconditions})
        version = read_version(reply.body) if meta.finalizers else version
    if FINALIZER in meta.finalizers:
        if others := [each for each in meta.finalizers if each != FINALIZER]:  # They would keep its devices taken.
            version = await requests.set_consumers(meta.uid, version, ())
            return await requests.set_finalizers(meta.uid, version, others)
        await requests.set_finalizers(meta.uid, version, ())
    return _after(version)


def _after(version: int) -> int:
    """No reply tells the version of a deletion. All that is known is that it is a later one."""
    return version + 1
