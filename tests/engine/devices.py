"""Devices, classes and claims in a line each, and a check of every allocation that shares no code with the engine."""

from collections import Counter

from msgspec.structs import replace

from gangsched.model.devices import (
    ClaimEntry,
    ClaimSpec,
    ClaimTemplate,
    Device,
    DeviceCapacity,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    ResourceSlice,
)
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.selectors import NODE_NAME, matches
from tests.engine import builders
from tests.engine.world import World

DRIVER, NIC = "gpu.example.com", "nic.example.com"
GPUS = "deviceclass.resource.kubernetes.io/gpu"
CLASSES = (DeviceClass("gpu", (f"device.driver == '{DRIVER}'",)), DeviceClass("nic", (f"device.driver == '{NIC}'",)))


def device(name, memory=None, policy=None, **fields):
    """Other keywords are fields of `Device`, or else string attributes of the domain `x`."""
    own = {key: fields.pop(key) for key in list(fields) if key in Device.__struct_fields__}
    capacity = {f"{DRIVER}/memory": DeviceCapacity(memory, policy)} if memory else {}
    return Device(name, {f"x/{key}": ("string", value) for key, value in fields.items()}, capacity, **own)


def pool(node, *devices, driver=DRIVER, **fields):
    """The devices of one node. A number stands for so many GPUs of one model."""
    if len(devices) == 1 and isinstance(devices[0], int):
        devices = [device(f"gpu-{number}", model="small") for number in range(devices[0])]
    local = tuple(replace(each, node=node) for each in devices)
    return ResourceSlice(f"{node}-{driver}", driver, node, local, **fields)


def rack_pool(rack, count=1, driver=NIC):
    devices = tuple(device(f"link-{number}", reach=builders.selector(rack=rack)) for number in range(count))
    return ResourceSlice(f"rack-{rack}", driver, f"rack-{rack}", devices)


def ask(count=1, of="gpu", name=None, model=None, **fields):
    selectors = (f"device.attributes['x'].model == '{model}'",) if model else fields.pop("selectors", ())
    return DeviceRequest(name or of, of, count, selectors, **fields)


def spec(*requests, constraints=()):
    """A tuple of requests is a `firstAvailable`."""
    return ClaimSpec(tuple(each if isinstance(each, tuple) else (each,) for each in requests), tuple(constraints))


def claim(name, *requests):
    return DeviceClaim(name, "default", name, spec(*requests))


class DeviceWorld(World):
    def __init__(self, *facts, **policy):
        super().__init__(*CLASSES, *facts, **policy)

    def with_gpus(self, nodes, each=4):
        for number in range(nodes):
            self.put(builders.node(f"n{number}", cpu=64), pool(f"n{number}", each))
        return self

    def entries(self, *wanted):
        """A name is a claim's, and for a spec or a request a template is made."""
        for each in wanted:
            if isinstance(each, str):
                yield ClaimEntry(each)
            else:
                name = f"template-{len(self.all(ClaimTemplate))}"
                self.put(ClaimTemplate(name, "default", name, each if isinstance(each, ClaimSpec) else spec(each)))
                yield ClaimEntry(None, name)

    def member(self, name, gang, *wanted, **fields):
        return self.claims.made_for(builders.pod(name, gang, claims=tuple(self.entries(*wanted)), **fields))

    def gang(self, name, size, *wanted, minimum=None, group=None, **fields):
        entries = tuple(self.entries(*wanted))
        self.put(builders.group(name, minimum or size, **(group or {})))
        for number in range(size):
            self.put(self.claims.made_for(builders.pod(f"{name}-{number}", name, claims=entries, **fields)))
        return self

    def held(self, gang=None):
        """The devices in the claims that are reserved for a gang's pods, or in all claims, as `pool/name`."""
        uids = {each.uid for each in self.pods(gang)} if gang else None
        claims = (
            each for each in self.all(DeviceClaim) if each.allocation and (uids is None or uids & {*each.reserved_for})
        )
        return sorted(f"{got.device.pool}/{got.device.name}" for each in claims for got in each.allocation.devices)

    def land(self, binding, echo=True):
        pod, node = self.get(binding.pod), self.facts[Node, binding.node]
        for entry in pod.claims if pod else ():
            held = self.claims.by_key[pod.namespace, entry.claim]
            assert pod.uid in held.reserved_for, f"{pod.name} is bound without its claim"
            assert any(matches(term, {NODE_NAME: node.name, **node.labels}) for term in held.allocation.nodes)
        super().land(binding, echo)

    def run(self, seconds=0.01):
        super().run(seconds)
        results = [got for each in self.all(DeviceClaim) if each.allocation for got in each.allocation.devices]
        whole = Counter(each.device for each in results if each.share is None and not each.admin_access)
        assert max(whole.values(), default=0) <= 1, f"{whole.most_common(1)} is given twice"
        for gang in self.state.gangs.values():
            if not (gang.preparation or gang.attempt or self.pending or gang.release_back_off.failures):
                for each in self.all(DeviceClaim):
                    assert gang.waiting.keys().isdisjoint(each.reserved_for), f"{each.name} has leaked"
        return self

    def waiting(self):
        return [each for each in self.all(Pod) if not each.node]
