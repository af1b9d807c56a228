"""The bodies that allocate, reserve and release a ResourceClaim, and what the writer must know of the stored claim.

Each is a merge patch that names the claim's UID and version. Other kinds of patch reorder the keys of opaque
parameters, which the API server takes for a change to an immutable field.
"""

import uuid
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import field

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.status import Json
from gangsched.model.devices import (
    AllocatedDevice,
    Allocation,
    ClaimWrite,
    DeviceClaim,
    DeviceConfig,
    DeviceId,
    DeviceRequest,
    Milli,
)
from gangsched.model.quantities import format_quantity
from gangsched.model.selectors import NODE_NAME, Selector
from gangsched.model.times import format_time

FINALIZER = "resource.kubernetes.io/delete-protection"
"""The claim controller frees only claims that have it."""


class Consumer(Wire):
    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""


class _Result(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""


class _Results(Wire):
    results: tuple[_Result, ...] | None = None


class _Allocation(Wire):
    devices: _Results = field(default_factory=_Results)


class _Status(Wire):
    allocation: _Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class StoredClaim(Wire):
    metadata: Meta
    status: _Status = field(default_factory=_Status)

    @property
    def version(self) -> int:
        return int(self.metadata.resource_version)

    def holds(self, allocation: Allocation | None) -> bool:
        """Whether it has exactly these devices, or like None is not allocated."""
        if allocation is None or self.status.allocation is None:
            return allocation is None and self.status.allocation is None
        held = (DeviceId(each.driver, each.pool, each.device) for each in self.status.allocation.devices.results or ())
        return sorted(held) == sorted(each.device for each in allocation.devices)

    def lacking(self, pods: Sequence[tuple[str, str]]) -> list[Consumer]:
        reserved = {each.uid for each in self.status.reserved_for}
        return [each for each in _consumers(pods) if each.uid not in reserved]


class _Version(Wire):
    resource_version: str


class _Versioned(Wire):
    metadata: _Version


read_stored_claim = msgspec.json.Decoder(StoredClaim).decode
_read_versioned = msgspec.json.Decoder(_Versioned).decode


def read_version(body: bytes) -> int:
    return int(_read_versioned(body).metadata.resource_version)


def claims_path(namespace: str) -> str:
    return f"/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims"


def claim_path(claim: DeviceClaim) -> str:
    return f"{claims_path(claim.namespace)}/{claim.name}"


def finalizers_patch(uid: str, version: int, finalizers: Sequence[str]) -> Json:
    return {"metadata": {"uid": uid, "resourceVersion": str(version), "finalizers": finalizers}}


def allocation_patch(uid: str, version: int, write: ClaimWrite, allocation: Allocation, now: float) -> Json:
    requests = {each.name: each for alternatives in write.claim.spec.requests for each in alternatives}
    chosen = {each.request: requests[each.request] for each in allocation.devices}
    devices: Json = {"results": [_result(each, chosen[each.request]) for each in allocation.devices]}
    if config := list(_config(write, chosen)):
        devices["config"] = config
    written: Json = {"devices": devices}
    if all(allocation.nodes):
        written["nodeSelector"] = {"nodeSelectorTerms": [_node_term(term) for term in allocation.nodes]}
    if any(each.binding_conditions for each in allocation.devices):
        written["allocationTimestamp"] = format_time(now)
    return _status_patch(uid, version, {"allocation": written, "reservedFor": _consumers(write.consumers)})


def consumers_patch(uid: str, version: int, consumers: Sequence[Consumer]) -> Json:
    """With the last consumer go the allocation, and what the driver has reported about its devices."""
    cleared = {"allocation": None, "reservedFor": None, "devices": None}
    return _status_patch(uid, version, {"reservedFor": consumers} if consumers else cleared)


def _status_patch(uid: str, version: int, status: Json) -> Json:
    return {"metadata": {"uid": uid, "resourceVersion": str(version)}, "status": status}


def _consumers(pods: Sequence[tuple[str, str]]) -> list[Consumer]:
    return [Consumer(resource="pods", name=name, uid=uid) for name, uid in pods]


def _result(given: AllocatedDevice, request: DeviceRequest) -> Json:
    driver, pool, name = given.device
    result: Json = {"request": given.request, "driver": driver, "pool": pool, "device": name}
    if given.admin_access:
        result["adminAccess"] = True
    if request.tolerations:  # The controller that evicts for taints looks for them here, not in the request.
        result["tolerations"] = list(_tolerations(request))
    if given.share is not None:
        result["shareID"] = str(uuid.uuid4())
        result["consumedCapacity"] = {key.removeprefix(f"{driver}/"): _quantity(amount) for key, amount in given.share}
    if given.binding_conditions:
        result["bindingConditions"] = given.binding_conditions
        result["bindingFailureConditions"] = given.binding_failure_conditions
    return result


def _tolerations(request: DeviceRequest) -> Iterator[Json]:
    for toleration, seconds in zip(request.tolerations, request.toleration_seconds, strict=True):
        written = {name: value for name, value in msgspec.structs.asdict(toleration).items() if value}
        yield written if seconds is None else written | {"tolerationSeconds": seconds}


def _quantity(amount: Milli) -> str:
    return f"{amount}m" if amount % 1000 else format_quantity("memory", amount // 1000)


def _config(write: ClaimWrite, chosen: dict[str, DeviceRequest]) -> Iterator[Json]:
    """Drivers let later entries override earlier ones, so the classes' come before the claim's own."""
    classes = {each.name: each for each in write.classes}
    for name in dict.fromkeys(request.device_class for request in chosen.values()):
        users = [request.name for request in chosen.values() if request.device_class == name]
        for config in classes[name].config:
            yield _config_entry("FromClass", config, users)
    covered = {*chosen, *(name.partition("/")[0] for name in chosen)}
    for config in write.claim.config:
        if not config.requests or not covered.isdisjoint(config.requests):
            yield _config_entry("FromClaim", config, config.requests)


def _config_entry(source: str, config: DeviceConfig, requests: Sequence[str]) -> Json:
    opaque = {"driver": config.driver, "parameters": msgspec.Raw(config.parameters)}
    return {"source": source, "requests": requests, "opaque": opaque}


def _node_term(term: Selector) -> Json:
    written: Json = {}
    for each in term:
        kind, key = ("matchFields", "metadata.name") if each.key == NODE_NAME else ("matchExpressions", each.key)
        written.setdefault(kind, []).append({"key": key, "operator": each.operator, "values": each.values})
    return written
