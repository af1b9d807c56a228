"""Reads a ResourceClaim. Whatever its spec holds, the devices that it has been given are read."""

import sys
from contextlib import suppress
from datetime import datetime

from msgspec import field

from gangsched.manifests.devices.common import Quantity, Unchecked, qualified, read_milli
from gangsched.manifests.devices.extended import EXTENDED_RESOURCE_CLAIM
from gangsched.manifests.devices.requests import read_claim_spec
from gangsched.manifests.meta import Condition, Meta, Wire, instant
from gangsched.manifests.selectors import NodeSelector, read_node_selector
from gangsched.model.devices import AllocatedDevice, Allocation, Capacities, DeviceClaim, DeviceId
from gangsched.model.selectors import NOTHING


class _OfDevice(Wire):
    driver: str
    pool: str
    device: str

    def id(self) -> DeviceId:
        return DeviceId(sys.intern(self.driver), sys.intern(self.pool), sys.intern(self.device))


class _Result(_OfDevice):
    request: str
    admin_access: bool | None = None
    share_id: str | None = field(default=None, name="shareID")
    consumed_capacity: dict[str, Quantity] | None = None
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()


class _Results(Wire):
    results: tuple[_Result, ...] | None = None


class _Allocation(Wire):
    devices: _Results = field(default_factory=_Results)
    node_selector: NodeSelector | None = None
    allocation_timestamp: datetime | None = None


class _Consumer(Wire):
    api_group: str = ""
    resource: str = ""
    uid: str = ""


class _DeviceStatus(_OfDevice):
    conditions: tuple[Condition, ...] | None = None


class _Status(Wire):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()
    devices: tuple[_DeviceStatus, ...] = ()


class ClaimManifest(Wire):
    metadata: Meta
    spec: Unchecked
    status: _Status = field(default_factory=_Status)


def read_claim(manifest: ClaimManifest) -> DeviceClaim:
    meta, status, owner = manifest.metadata, manifest.status, manifest.metadata.controller()
    pods = tuple(each.uid for each in status.reserved_for if (each.api_group, each.resource) == ("", "pods"))
    return DeviceClaim(
        meta.uid,
        meta.namespace,
        meta.name,
        *read_claim_spec(manifest.spec),
        version=int(meta.resource_version) if meta.resource_version.isdecimal() else 0,
        owner=owner.uid if owner else None,
        is_for_extended_resources=meta.annotations.get(EXTENDED_RESOURCE_CLAIM) == "true",
        deleting=meta.deletion_timestamp is not None,
        finalizers=meta.finalizers,
        allocation=_allocation(status.allocation) if status.allocation else None,
        reserved_for=pods,
        other_consumers=len(status.reserved_for) - len(pods),
        conditions=frozenset(
            (device.id(), each.type)
            for device in status.devices
            for each in device.conditions or ()
            if each.status == "True"
        ),
    )


def _allocation(written: _Allocation) -> Allocation:
    try:
        nodes = read_node_selector(written.node_selector) if written.node_selector else ((),)
    except ValueError:
        nodes = (NOTHING,)
    devices = tuple(
        AllocatedDevice(
            sys.intern(each.request),
            each.id(),
            bool(each.admin_access),
            _share(each),
            each.binding_conditions,
            each.binding_failure_conditions,
        )
        for each in written.devices.results or ()
    )
    return Allocation(devices, nodes, instant(written.allocation_timestamp))


def _share(result: _Result) -> Capacities | None:
    """A share that cannot be read counts as the whole device."""
    if result.share_id:
        with suppress(ValueError):
            consumed = (result.consumed_capacity or {}).items()
            return tuple(sorted((qualified(result.driver, name), read_milli(amount)) for name, amount in consumed))
    return None
