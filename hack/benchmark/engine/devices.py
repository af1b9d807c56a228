"""Gangs with claims, on 5,000 nodes that publish 8 GPUs each as NVIDIA's driver does."""

import gc
from collections.abc import Callable, Sequence
from itertools import count
from types import UnionType

from msgspec.structs import replace

from gangsched.model.commands import AllocateClaims, Bind, EvictPods
from gangsched.model.devices import (
    AllocatedDevice,
    Allocation,
    Attribute,
    ClaimEntry,
    ClaimSpec,
    Device,
    DeviceCapacity,
    DeviceClaim,
    DeviceClass,
    DeviceConstraint,
    DeviceId,
    DeviceRequest,
    ResourceSlice,
)
from gangsched.model.facts import Fact
from gangsched.model.nodes import Taint
from gangsched.model.pods import Pod
from gangsched.model.selectors import NODE_NAME, Requirement
from hack.benchmark.engine.facts import GI, GPU, gang, node, shape
from hack.benchmark.engine.memory import footprint
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import Lap, judge, percentile, show, timed

_DRIVER, _ROOT = "gpu.nvidia.com", "resource.kubernetes.io/pcieRoot"
_OWN = f"device.attributes['{_DRIVER}']"
_CLASS = DeviceClass(_DRIVER, (f"device.driver == '{_DRIVER}' && {_OWN}.type == 'gpu'",), extended_resource=GPU)
_MEMORY = {f"{_DRIVER}/memory": DeviceCapacity(80_000 * GI)}
_COMMON: dict[str, Attribute] = {
    f"{_DRIVER}/{name}": (kind, value)
    for name, kind, value in (
        ("type", "string", "gpu"),
        ("productName", "string", "NVIDIA H100 80GB HBM3"),
        ("brand", "string", "Nvidia"),
        ("architecture", "string", "Hopper"),
        ("cudaComputeCapability", "version", "9.0.0"),
        ("driverVersion", "version", "580.65.6"),
        ("cudaDriverVersion", "version", "13.0.0"),
    )
}
_UUID, _BUS = f"{_DRIVER}/uuid", "resource.kubernetes.io/pciBusID"
_TARGET = 0.1
_serial = count()


def devices_gang(options: Options) -> bool:
    """512 pods that claim 4 GPUs each by a new selector, on 5,000 nodes of 8: to the claims, and on to the binds."""
    holds = True
    for label, busy, matches in (("empty", 0, False), ("half full", 4, False), ("matchAttribute", 4, True)):
        shell = _cluster(options, busy)
        first: list[Lap] = []
        second: list[Lap] = []
        for _ in range(min(options.runs, 5)):
            facts = _gang(options.of(512), _spec(4, matches))
            _time(shell, facts, AllocateClaims, first)
            shell.release()
            with timed(second):
                shell.until(Bind)
            _expect_bound(shell, options.of(512))
            shell.remove(*(each for each in reversed(facts) if not isinstance(each, DeviceClaim))).settle()
        for what, laps in (("claims", first), ("binds", second)):
            show(f"{label}: to the {what}", median := percentile(laps, 0.5), f"first {laps[0].cpu * 1000:.0f} ms")
            holds &= median.cpu < _TARGET
    return judge("each decision takes under 100 ms of CPU", holds)


def devices_preemptor(options: Options) -> bool:
    """The same gang when every GPU is claimed, by 10,000 pods in gangs of 16."""
    shell, laps = _cluster(options, 8), list[Lap]()
    _time(shell, _gang(options.of(512), _spec(4), priority=9), EvictPods, laps)
    show("to the evictions", laps[0], "two searches, with a dry run of the binds between them")
    _expect_bound(shell, options.of(512))
    return _judge_calls(shell)


def devices_memory(options: Options) -> bool:
    """What the engine holds for 40,000 devices of which half are claimed, beyond the same cluster with a plugin."""
    sizes = []
    for has_devices in (False, True):
        shell = _cluster(options, 4, has_devices)
        shell.put(*_gang(options.of(512), _spec(4, matches=True) if has_devices else None))
        _expect_bound(shell, options.of(512))
        sizes.append(footprint(shell.engine) / 2**20)
    print(f"  {sizes[0]:.0f} MiB without devices, {sizes[1]:.0f} MiB with them")
    return judge("they take under 150 MiB", sizes[1] - sizes[0] < 150)


def devices_intake(options: Options) -> bool:
    """The engine's CPU for ten times the slices, members and waiting gangs, and for a slice that changes."""

    def load(size: int) -> float:
        return _cluster(Options(scale=size / 5000), 4).engine.cpu

    def members(size: int) -> float:
        shell = _cluster(options, 0)
        before = shell.engine.cpu
        _expect_bound(shell.put(*_gang(size, _spec(1))), size)
        _show_longest(shell, f"longest call for {size:,} members")
        return shell.engine.cpu - before

    holds = _grows("nodes", options.of(5000), load) & _grows("members", options.of(10_000), members)
    shell, specs = _cluster(options, 8), [_spec(1 + number % 8) for number in range(16)]

    def backlog(size: int) -> float:
        before = shell.engine.cpu
        shell.put(*(each for number in range(size) for each in _gang(8, specs[number % len(specs)]))).settle()
        return shell.engine.cpu - before

    holds &= _grows("waiting gangs", options.of(1000), backlog)
    laps: list[Lap] = []
    for number in range(options.runs):
        old = _slice(number % options.of(5000))
        broken = replace(old.devices[0], taints=(Taint(f"broken-{number}", "NoSchedule"),))
        with timed(laps):
            shell.put(replace(old, devices=(broken, *old.devices[1:]))).settle()
    show("then one slice changes", percentile(laps, 0.5))
    return holds & _judge_calls(shell)


def _grows(what: str, size: int, measure: Callable[[int], float]) -> bool:
    few, many = measure(size // 10), measure(size)
    return judge(f"{size // 10:,} and {size:,} {what} take {few:.2f} and {many:.2f} s: under 15 x", many < 15 * few)


def _show_longest(shell: Shell, label: str = "longest call") -> Lap:
    name, lap = max(shell.engine.longest.items(), key=lambda pair: pair[1].cpu)
    show(label, lap, name)
    return lap


def _judge_calls(shell: Shell) -> bool:
    return judge("no call takes 100 ms of CPU", _show_longest(shell).cpu < _TARGET)


def _time(shell: Shell, facts: Sequence[Fact], until: type | UnionType, laps: list[Lap]) -> None:
    shell.put(*facts[:-1]).settle()
    gc.collect()
    with timed(laps):
        shell.put(facts[-1]).until(until)


def _expect_bound(shell: Shell, size: int) -> None:
    shell.settle()
    if len(shell.bound) != size:
        raise SystemExit(f"{len(shell.bound)} of {size} pods were bound.")
    shell.bound.clear()


def _spec(gpus: int, matches: bool = False) -> ClaimSpec:
    selector = f"{_OWN}.productName.lowerAscii().matches('h100|model-{next(_serial)}')"
    return ClaimSpec(((DeviceRequest("gpu", _DRIVER, gpus, (selector,)),),), (DeviceConstraint(_ROOT),) * matches)


def _gang(size: int, spec: ClaimSpec | None, priority: int = 0, places: Sequence[tuple[int, int]] = ()) -> list[Fact]:
    """Without a spec it asks a device plugin. With `places`, it runs on these nodes, from these GPUs on."""
    hosts, asks = [f"node-{number}" for number, _ in places], shape(0 if spec else 4, 8, 64)
    created = START - 1000 * bool(places)
    group, pods = gang(f"gang-{next(_serial)}", [asks] * size, priority=priority, created=created, nodes=hosts)
    if spec is None:
        return [group, *pods]
    claims = [DeviceClaim(pod.uid, pod.namespace, pod.name, spec, owner=pod.uid) for pod in pods]
    for at, (host, (_, first)) in enumerate(zip(hosts, places, strict=True)):
        held = tuple(AllocatedDevice("gpu", DeviceId(_DRIVER, host, f"gpu-{first + n}")) for n in range(4))
        allocation = Allocation(held, ((Requirement(NODE_NAME, "In", (host,)),),))
        claims[at] = replace(claims[at], allocation=allocation, reserved_for=(pods[at].uid,))
    members: list[Pod] = [replace(pod, claims=(ClaimEntry(pod.name, "template"),)) for pod in pods]
    return [group, *claims, *members]


def _slice(number: int) -> ResourceSlice:
    host = f"node-{number}"
    own = (
        {
            _UUID: ("string", f"GPU-{8 * number + n:036x}"),
            _BUS: ("string", f"0000:{n:02x}:00.0"),
            _ROOT: ("string", f"pci0000:{n // 4:02x}"),
        }
        for n in range(8)
    )
    devices = tuple(Device(f"gpu-{n}", {**_COMMON, **each}, dict(_MEMORY), host) for n, each in enumerate(own))
    return ResourceSlice(host, _DRIVER, host, devices)


def _cluster(options: Options, busy: int, has_devices: bool = True) -> Shell:
    """`busy` GPUs of each node are taken: 0, 4 or 8. With 4, they are under one PCIe root on a third of the nodes."""
    shell, numbers = Shell(), range(options.of(5000))
    for number in numbers:
        host = node(number)
        plain = tuple(pair for pair in host.allocatable if pair[0] != GPU)
        shell.put(*((replace(host, allocatable=plain), _slice(number)) if has_devices else (host,)))
    spec = _spec(4) if has_devices else None
    shell.put(*[_CLASS] * has_devices)
    places = [(number, first) for number in numbers for first in {0: (), 4: (number % 3,), 8: (0, 4)}[busy]]
    for at in range(0, len(places), 16):
        shell.put(*_gang(len(some := places[at : at + 16]), spec, places=some))
    shell.settle()
    shell.engine.longest.clear()
    return shell
