"""Dynamic Resource Allocation: the devices that drivers publish, and the claims by which pods ask for them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from gangsched.model.nodes import Taint
from gangsched.model.quantities import CLASS_RESOURCE, Amounts
from gangsched.model.selectors import Selector
from gangsched.model.tolerations import Toleration

MOST_DEVICES, MOST_CONSUMERS = 32, 256
"""The API server's limits for one claim."""

Attribute = tuple[str, str | int | bool]
"""A type (`string`, `int`, `bool` or `version`) and a value. Two attributes match only if both are equal."""
Milli = int
"""A capacity or a counter, in thousandths."""
Capacities = tuple[tuple[str, Milli], ...]
"""Amounts by the name of a capacity, sorted."""
DeviceClaimKey = tuple[str, str]
"""A namespace and a name."""


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class RequestPolicy(Struct, frozen=True):
    """How a request for part of a capacity is rounded up: to one of `values`, or else to a `step` above `least`."""

    default: Milli | None = None
    values: tuple[Milli, ...] = ()
    least: Milli | None = None
    most: Milli | None = None
    step: Milli | None = None


class DeviceCapacity(Struct, frozen=True):
    value: Milli
    policy: RequestPolicy | None = None


class Device(Struct, frozen=True, gc=False):
    name: str
    attributes: Mapping[str, Attribute] = {}
    """The names of attributes and capacities always have their domain, as in `gpu.nvidia.com/memory`."""
    capacity: Mapping[str, DeviceCapacity] = {}
    node: str | None = None
    """Set if the device is local to one node, whether its slice says so or the device itself."""
    reach: Selector = ()
    """Otherwise, the nodes that can use it."""
    taints: tuple[Taint, ...] = ()
    counters: tuple[tuple[str, str, Milli], ...] = ()
    """What it draws from its pool while it is allocated: a counter set, a counter and an amount."""
    is_shareable: bool = False
    """Whether it serves many requests, each of which consumes part of its capacities."""
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()


class ResourceSlice(Struct, frozen=True):
    name: str
    driver: str
    pool: str
    devices: tuple[Device, ...] = ()
    """Those with a field that we do not know are left out."""
    generation: int = 1
    slice_count: int = 1
    counters: tuple[tuple[str, str, Milli], ...] = ()
    """The pool's shared counters: a counter set, a counter and how much there is."""


class DeviceTaintRule(Struct, frozen=True):
    """Taints the devices that match every field that is set."""

    name: str
    taint: Taint
    selects: bool = True
    """A rule without a selector taints nothing."""
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class: str | None = None
    selectors: tuple[str, ...] = ()


class DeviceConfig(Struct, frozen=True):
    """Opaque parameters for a driver, which are copied into an allocation."""

    driver: str
    parameters: bytes
    """As JSON."""
    requests: tuple[str, ...] = ()


class DeviceClass(Struct, frozen=True):
    name: str
    selectors: tuple[str, ...] = ()
    """CEL expressions, all of which a device must pass."""
    config: tuple[DeviceConfig, ...] = ()
    extended_resource: str | None = None
    created: float = 0
    unsupported: str | None = None

    @property
    def resource(self) -> str:
        """The name under which its devices are counted, on nodes and in queues."""
        return self.extended_resource or CLASS_RESOURCE + self.name


class DeviceRequest(Struct, frozen=True, cache_hash=True):
    """An `exactly` request, or one subrequest of `firstAvailable`, which is named `request/subrequest`."""

    name: str
    device_class: str
    count: int | None = 1
    """None asks for all matching devices that the node reaches."""
    selectors: tuple[str, ...] = ()
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    toleration_seconds: tuple[int | None, ...] = ()
    """For each toleration. Only the copy in an allocation needs it."""
    capacity: Capacities = ()
    """A name here may lack its domain, which is then the driver's."""


class DeviceConstraint(Struct, frozen=True):
    """The devices of some requests must all have this attribute, with one value or else with distinct values."""

    attribute: str
    requests: tuple[str, ...] = ()
    """Empty for all. A request's name covers its subrequests."""
    is_distinct: bool = False


class ClaimSpec(Struct, frozen=True, cache_hash=True):
    """What a claim asks for. The claims of one template share it."""

    requests: tuple[tuple[DeviceRequest, ...], ...] = ()
    """Each request's alternatives, the preferred first."""
    constraints: tuple[DeviceConstraint, ...] = ()
    unsupported: str | None = None
    """Names a field that we do not implement."""


class AllocatedDevice(Struct, frozen=True, gc=False):
    request: str
    device: DeviceId
    admin_access: bool = False
    share: Capacities | None = None
    """What it consumes of a shareable device. None if it has the whole device."""
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()


class Allocation(Struct, frozen=True, gc=False):
    devices: tuple[AllocatedDevice, ...]
    nodes: tuple[Selector, ...] = ((),)
    """The terms of its node selector. `((),)` stands for none, which allows every node."""
    at: float | None = None


class DeviceClaim(Struct, frozen=True, gc=False):
    """A ResourceClaim."""

    uid: str
    namespace: str
    name: str
    spec: ClaimSpec
    config: tuple[DeviceConfig, ...] = ()
    version: int = 0
    owner: str | None = None
    """The UID of the pod that controls it."""
    is_for_extended_resources: bool = False
    """Whether a scheduler made it for the plain resource requests of its owner."""
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    allocation: Allocation | None = None
    reserved_for: tuple[str, ...] = ()
    """The UIDs of the pods that it is reserved for."""
    other_consumers: int = 0
    """How many of its consumers are not pods."""
    conditions: frozenset[tuple[DeviceId, str]] = frozenset()
    """The conditions that the driver reports to be true."""

    @property
    def key(self) -> DeviceClaimKey:
        return self.namespace, self.name

    def unmet_conditions(self) -> Iterator[tuple[DeviceId, str]]:
        """The binding conditions that the driver has yet to report."""
        devices = self.allocation.devices if self.allocation else ()
        wanted = ((each.device, name) for each in devices for name in each.binding_conditions)
        return (each for each in wanted if each not in self.conditions)


class ClaimTemplate(Struct, frozen=True):
    """A ResourceClaimTemplate. It tells what members that do not exist yet will ask for."""

    uid: str
    namespace: str
    name: str
    spec: ClaimSpec


class ClaimEntry(Struct, frozen=True, gc=False):
    """One of a pod's `resourceClaims`. An entry that its status says needs no claim is left out."""

    claim: str | None
    """The claim's name. It is None until the claim controller has made one from the template."""
    template: str | None = None


class DeviceNeeds(Struct, frozen=True, cache_hash=True):
    """The part of a shape that the engine derives from a pod's claims. No claim's name is in it."""

    charged: Amounts = ()
    """What has been added to the shape's requests. It is negative for a request by a class's other name."""
    own: tuple[ClaimSpec, ...] = ()
    """The unallocated claims."""
    extended: Amounts = ()
    """The plain requests that devices must meet on nodes which do not advertise the resource."""
    open_resources: tuple[str, ...] = ()
    """The resources of which its allocation may take more than it has been charged."""
    is_tied: bool = False
    """Whether it has a claim that is allocated already, or that it shares."""


class ClaimWrite(Struct, frozen=True):
    """Reserves a claim for these pods, and allocates it in the same write if `allocation` is set.

    A claim for extended resources does not exist yet, and has no UID. It has one request for each resource, named after
    that resource, which the writer divides among the containers of its one consumer.
    """

    claim: DeviceClaim
    consumers: tuple[tuple[str, str], ...]
    """Each pod's name and UID."""
    allocation: Allocation | None = None
    classes: tuple[DeviceClass, ...] = ()
    """The classes that the allocation uses."""


class ClaimRelease(Struct, frozen=True):
    """Takes the reservations of these unbound pods off a claim, and its allocation with the last consumer.

    A claim for extended resources is deleted.
    """

    claim: DeviceClaim
    consumers: tuple[tuple[str, str], ...]


DeviceFact = ResourceSlice | DeviceClass | DeviceTaintRule | DeviceClaim | ClaimTemplate
