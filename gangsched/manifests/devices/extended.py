"""The claim that a scheduler makes for a pod whose plain requests, such as `nvidia.com/gpu`, are met by devices.

The kubelet gives a container the devices of the requests that the pod's status maps to it. So each container that runs
to the end gets a request of its own, named as kube-scheduler names it. An init container reuses the requests of
containers that start after it, and all init containers share one more for what those lack.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.manifests.devices.writes import FINALIZER, StoredClaim
from gangsched.manifests.podspec import PodManifest, PodSpec
from gangsched.manifests.status import Json
from gangsched.model.devices import AllocatedDevice, Allocation, ClaimSpec, ClaimWrite, DeviceRequest
from gangsched.model.quantities import parse_quantity, to_units

EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"


class Division(NamedTuple):
    """A write with its devices divided among the pod's containers."""

    write: ClaimWrite
    allocation: Allocation
    mappings: list[Json]

    def claim_body(self) -> Json:
        [(pod, uid)] = self.write.consumers
        metadata = {
            "name": self.write.claim.name,
            "annotations": {EXTENDED_RESOURCE_CLAIM: "true"},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod, "uid": uid, "controller": True}],
            "finalizers": [FINALIZER],
        }
        requests = [_request(each) for (each,) in self.write.claim.spec.requests]
        return {"metadata": metadata, "spec": {"devices": {"requests": requests}}}

    def pod_patch(self) -> Json:
        [(_, uid)] = self.write.consumers
        return pod_claim_patch(uid, {"resourceClaimName": self.write.claim.name, "requestMappings": self.mappings})


class _Ask(NamedTuple):
    """What one container asks for of one resource."""

    container: str
    request: str
    devices: int
    is_lasting: bool


def divide(write: ClaimWrite, allocation: Allocation, pod: PodSpec) -> Division:
    """Raises ValueError."""
    requests: list[tuple[DeviceRequest, ...]] = []
    devices: list[AllocatedDevice] = []
    mappings: list[Json] = []
    for (whole,) in write.claim.spec.requests:
        counts, uses = _share_out(list(_asks(pod, whole.name)))
        given = [each for each in allocation.devices if each.request == whole.name]
        if (asked := sum(counts.values())) != len(given):
            raise ValueError(f"the pod's containers ask for {asked} {whole.name}, but the pod for {len(given)}")
        left = iter(given)
        for name, count in counts.items():
            requests.append((replace(whole, name=name, count=count),))
            devices += (replace(each, request=name) for each in islice(left, count))
        mappings += ({"containerName": user, "resourceName": whole.name, "requestName": name} for user, name in uses)
    claim = replace(write.claim, spec=ClaimSpec(tuple(requests)))
    return Division(replace(write, claim=claim), replace(allocation, devices=tuple(devices)), mappings)


def is_made_for(claim: StoredClaim, pod_uid: str) -> bool:
    owner = claim.metadata.controller()
    return claim.metadata.annotations.get(EXTENDED_RESOURCE_CLAIM) == "true" and bool(owner and owner.uid == pod_uid)


def pod_claim_patch(uid: str, status: Json | None) -> Json:
    return {"metadata": {"uid": uid}, "status": {"extendedResourceClaimStatus": status}}


def claim_named_by(pod: PodManifest) -> str | None:
    status = pod.status.extended_resource_claim_status
    return status.resource_claim_name if status else None


def _asks(pod: PodSpec, resource: str) -> Iterator[_Ask]:
    for index, container in enumerate((*pod.init_containers, *pod.containers)):
        requests = container.resources.requests
        if count := to_units(resource, parse_quantity(requests.get(resource, 0))):
            is_lasting = index >= len(pod.init_containers) or container.restart_policy == "Always"
            name = f"container-{index}-request-{sorted(requests).index(resource)}"
            yield _Ask(container.name, name, count, is_lasting)


def _share_out(asks: list[_Ask]) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """Each request's count, and the pairs of a container and a request that it uses."""
    counts = {ask.request: ask.devices for ask in asks if ask.is_lasting}
    uses = [(ask.container, ask.request) for ask in asks if ask.is_lasting]
    reusable = {
        ask: [later.request for later in asks[index:] if later.is_lasting]
        for index, ask in enumerate(asks)
        if not ask.is_lasting
    }
    lacks = [(ask.devices - sum(counts[name] for name in names), ask.request) for ask, names in reusable.items()]
    most, extra = max(lacks, default=(0, ""))
    if most > 0:
        counts[extra] = most
    for ask, names in reusable.items():
        chosen = _enough([*names, extra] if most > 0 else names, counts, ask.devices)
        uses += ((ask.container, name) for name in chosen)
    return counts, uses


def _enough(names: list[str], counts: dict[str, int], needed: int) -> Iterator[str]:
    """As few requests as will do, since Kubernetes 1.34 allows a container only one for each resource."""
    names = sorted(names, key=counts.__getitem__)
    while needed > 0:
        name = next((each for each in names if counts[each] >= needed), names[-1])
        names.remove(name)
        needed -= counts[name]
        yield name


def _request(request: DeviceRequest) -> Json:
    exactly = {"deviceClassName": request.device_class, "allocationMode": "ExactCount", "count": request.count}
    return {"name": request.name, "exactly": exactly}
