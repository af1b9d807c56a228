"""Reads ResourceSlices and DeviceTaintRules. Devices share every name, value and capacity that they have in common."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import field

from gangsched.manifests.devices.common import (
    CelSelector,
    Quantity,
    Strict,
    Unchecked,
    checked,
    expressions,
    qualified,
    read_milli,
)
from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.selectors import NodeSelector, read_node_term
from gangsched.model.devices import (
    Attribute,
    Device,
    DeviceCapacity,
    DeviceTaintRule,
    Milli,
    RequestPolicy,
    ResourceSlice,
)
from gangsched.model.nodes import Taint
from gangsched.model.selectors import Selector

_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Value(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True, gc=False):
    """It is strict, and can be the key of a cache."""


class _Attribute(_Value, frozen=True):
    string: str | None = None
    number: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    version: str | None = None


class _Range(_Value, frozen=True):
    min: Quantity | None = None
    max: Quantity | None = None
    step: Quantity | None = None


class _Policy(_Value, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _Range = _Range()


class _Capacity(_Value, frozen=True):
    value: Quantity
    request_policy: _Policy | None = None


class _Counter(Wire):
    value: Quantity


class _Consumption(Strict):
    counter_set: str
    counters: dict[str, _Counter] | None = None


class _CounterSet(Wire):
    name: str
    counters: dict[str, _Counter] | None = None


class _Taint(Wire):
    key: str
    effect: str
    value: str = ""


class _Reach(Wire, kw_only=True):
    node_name: str | None = None
    node_selector: NodeSelector | None = None
    all_nodes: bool | None = None


class _Device(_Reach, forbid_unknown_fields=True):
    name: _Name
    attributes: dict[str, _Attribute] = {}
    capacity: dict[str, _Capacity] = {}
    consumes_counters: tuple[_Consumption, ...] = ()
    taints: tuple[_Taint, ...] = ()
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()


class _Pool(Wire):
    name: _Name
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(_Reach):
    driver: _Name
    pool: _Pool
    per_device_node_selection: bool | None = None
    devices: tuple[Unchecked, ...] | None = None
    shared_counters: tuple[_CounterSet, ...] | None = None


class SliceManifest(Wire):
    metadata: Meta
    spec: _SliceSpec


def read_slice(manifest: SliceManifest) -> ResourceSlice:
    spec, devices = manifest.spec, []
    for number in range(len(spec.devices or ())):
        with suppress(ValueError):
            devices.append(_device(spec, number))
    return ResourceSlice(
        manifest.metadata.name,
        sys.intern(spec.driver),
        spec.pool.name,
        tuple(devices),
        spec.pool.generation,
        spec.pool.resource_slice_count,
        tuple(counter for each in spec.shared_counters or () for counter in _counters(each.name, each.counters)),
    )


def check_slice(manifest: SliceManifest) -> None:
    """Raise ValueError for the first device that `read_slice` leaves out."""
    for number in range(len(manifest.spec.devices or ())):
        _device(manifest.spec, number)


def _device(spec: _SliceSpec, number: int) -> Device:
    device = checked((spec.devices or ())[number], _Device, f"spec.devices[{number}]")
    where = device if spec.per_device_node_selection else spec
    return Device(
        name=sys.intern(device.name),
        attributes={qualified(spec.driver, name): _attribute(each) for name, each in device.attributes.items()},
        capacity=_capacities(spec.driver, tuple(device.capacity.items())),
        node=where.node_name or None,
        reach=_reach(where),
        taints=tuple(Taint(each.key, each.effect, each.value) for each in device.taints),
        counters=_shared(
            tuple(drawn for each in device.consumes_counters for drawn in _counters(each.counter_set, each.counters))
        ),
        is_shareable=device.allow_multiple_allocations,
        binds_to_node=device.binds_to_node,
        binding_conditions=device.binding_conditions,
        binding_failure_conditions=device.binding_failure_conditions,
    )


def _reach(where: _Reach) -> Selector:
    if where.node_name or where.all_nodes:
        return ()
    if not where.node_selector or len(where.node_selector.node_selector_terms) != 1:
        raise ValueError("its devices need nodeName, allNodes, or a nodeSelector with one term")
    return read_node_term(where.node_selector.node_selector_terms[0])


@lru_cache(4096)
def _attribute(written: _Attribute) -> Attribute:
    values = zip(("string", "int", "bool", "version"), msgspec.structs.astuple(written), strict=True)
    if len(given := [each for each in values if each[1] is not None]) != 1:
        raise ValueError("an attribute takes one of string, int, bool and version")
    return given[0]


@lru_cache(256)
def _capacities(driver: str, written: tuple[tuple[str, _Capacity], ...]) -> Mapping[str, DeviceCapacity]:
    return {
        qualified(driver, name): DeviceCapacity(read_milli(each.value), _policy(each.request_policy))
        for name, each in written
    }


def _policy(written: _Policy | None) -> RequestPolicy | None:
    if written is None:
        return None
    amounts = written.default, written.valid_range.min, written.valid_range.max, written.valid_range.step
    default, least, most, step = (None if each is None else read_milli(each) for each in amounts)
    return RequestPolicy(default, tuple(sorted(map(read_milli, written.valid_values))), least, most, step)


def _counters(counter_set: str, counters: dict[str, _Counter] | None) -> list[tuple[str, str, Milli]]:
    return [(counter_set, name, read_milli(each.value)) for name, each in sorted((counters or {}).items())]


@lru_cache(1024)
def _shared(counters: tuple[tuple[str, str, Milli], ...]) -> tuple[tuple[str, str, Milli], ...]:
    return counters


class _RuleSelector(Wire):
    """A field that we do not know could only narrow it, so without it more devices are avoided, never fewer."""

    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: Any = None


class _RuleSpec(Wire):
    taint: _Taint
    device_selector: _RuleSelector | None = None


class TaintRuleManifest(Wire):
    metadata: Meta
    spec: _RuleSpec


def read_taint_rule(manifest: TaintRuleManifest) -> DeviceTaintRule:
    taint, chosen, selectors = manifest.spec.taint, manifest.spec.device_selector or _RuleSelector(), tuple[str, ...]()
    with suppress(ValueError):
        selectors = expressions(checked(chosen.selectors or (), tuple[CelSelector, ...], "selectors"))
    return DeviceTaintRule(
        manifest.metadata.name,
        Taint(taint.key, taint.effect, taint.value),
        selects=manifest.spec.device_selector is not None,
        driver=chosen.driver,
        pool=chosen.pool,
        device=chosen.device,
        device_class=chosen.device_class_name,
        selectors=selectors,
    )
