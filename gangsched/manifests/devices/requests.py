"""Reads what is asked of devices: DeviceClasses, and the specs of claims and of their templates."""

from threading import Lock
from typing import Annotated, Any

import msgspec
from cachetools import LRUCache
from msgspec import field

from gangsched.manifests.devices.common import (
    CelSelector,
    NotImplementedField,
    Quantity,
    Strict,
    Unchecked,
    checked,
    expressions,
    read_milli,
)
from gangsched.manifests.free_form import CUT
from gangsched.manifests.meta import Meta, Wire, instant
from gangsched.model.devices import (
    ClaimSpec,
    ClaimTemplate,
    DeviceClass,
    DeviceConfig,
    DeviceConstraint,
    DeviceRequest,
)
from gangsched.model.tolerations import Toleration

_Read = tuple[ClaimSpec, tuple[DeviceConfig, ...]]
_UNREADABLE = "opaque parameters that are nested too deeply, or are not valid Unicode"
_by_json: LRUCache[bytes, _Read] = LRUCache(1024)
_specs: LRUCache[ClaimSpec, ClaimSpec] = LRUCache(1024)
_among_threads = Lock()


class _Opaque(Strict):
    driver: str
    parameters: Any


class _Config(Strict):
    opaque: _Opaque
    requests: tuple[str, ...] = ()


class _Toleration(Strict):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class _Capacity(Strict):
    requests: dict[str, Quantity] | None = None


class _Exactly(Strict, kw_only=True):
    device_class_name: str
    selectors: tuple[CelSelector, ...] | None = None
    allocation_mode: str = "ExactCount"
    count: Annotated[int, msgspec.Meta(ge=0)] = 1
    admin_access: bool | None = None
    tolerations: tuple[_Toleration, ...] = ()
    capacity: _Capacity = field(default_factory=_Capacity)


class _Subrequest(_Exactly):
    name: str


class _Request(Strict):
    name: str
    exactly: _Exactly | None = None
    first_available: tuple[_Subrequest, ...] = ()


class _Constraint(Strict):
    requests: tuple[str, ...] = ()
    match_attribute: str | None = None
    distinct_attribute: str | None = None


class _Devices(Strict):
    requests: tuple[_Request, ...] | None = None
    constraints: tuple[_Constraint, ...] | None = None
    config: tuple[_Config, ...] | None = None


class _ClaimSpec(Strict):
    devices: _Devices = field(default_factory=_Devices)


def read_claim_spec(written: Unchecked) -> _Read:
    """Equal specs give the same objects. A faulty one gives a spec that is `unsupported`."""
    try:
        key = msgspec.json.encode(written)
    except RecursionError:
        return ClaimSpec(unsupported=_UNREADABLE), ()
    with _among_threads:
        if key not in _by_json:
            try:
                spec, config = strict_claim_spec(written, "spec")
            except ValueError as error:
                spec, config = ClaimSpec(unsupported=str(error)), ()
            _by_json[key] = _specs.setdefault(spec, spec), config
        return _by_json[key]


def strict_claim_spec(written: Unchecked, path: str) -> _Read:
    """Raises ValueError."""
    devices = checked(written, _ClaimSpec, path).devices
    requests = tuple(
        _alternatives(each, f"{path}.devices.requests[{number}]") for number, each in enumerate(devices.requests or ())
    )
    return ClaimSpec(requests, tuple(map(_constraint, devices.constraints or ()))), _config(devices.config)


def _alternatives(request: _Request, path: str) -> tuple[DeviceRequest, ...]:
    if bool(request.exactly) == bool(request.first_available):
        raise ValueError(f"{path} takes either exactly or firstAvailable")
    if request.exactly:
        return (_request(request.name, request.exactly, f"{path}.exactly"),)
    return tuple(
        _request(f"{request.name}/{each.name}", each, f"{path}.firstAvailable[{number}]")
        for number, each in enumerate(request.first_available)
    )


def _request(name: str, written: _Exactly, path: str) -> DeviceRequest:
    if written.allocation_mode not in ("ExactCount", "All"):
        raise NotImplementedField(f"{path}.allocationMode: {written.allocation_mode[:64]}")
    return DeviceRequest(
        name,
        written.device_class_name,
        count=None if written.allocation_mode == "All" else written.count or 1,
        selectors=expressions(written.selectors),
        admin_access=bool(written.admin_access),
        tolerations=tuple(Toleration(each.key, each.operator, each.value, each.effect) for each in written.tolerations),
        toleration_seconds=tuple(each.toleration_seconds for each in written.tolerations),
        capacity=tuple(sorted((key, read_milli(each)) for key, each in (written.capacity.requests or {}).items())),
    )


def _constraint(written: _Constraint) -> DeviceConstraint:
    attribute = written.match_attribute or written.distinct_attribute or ""
    if "/" not in attribute or (written.match_attribute and written.distinct_attribute):
        raise ValueError("a constraint takes either matchAttribute or distinctAttribute, as in example.com/numa")
    return DeviceConstraint(attribute, written.requests, is_distinct=not written.match_attribute)


def _config(written: tuple[_Config, ...] | None) -> tuple[DeviceConfig, ...]:
    try:
        config = tuple(
            DeviceConfig(each.opaque.driver, msgspec.json.encode(each.opaque.parameters), each.requests)
            for each in written or ()
        )
    except RecursionError:
        raise NotImplementedField(_UNREADABLE) from None
    if any(CUT in each.parameters for each in config):
        raise NotImplementedField(_UNREADABLE)
    return config


class _TemplateSpec(Wire):
    spec: Unchecked


class TemplateManifest(Wire):
    metadata: Meta
    spec: _TemplateSpec


def read_template(manifest: TemplateManifest) -> ClaimTemplate:
    meta = manifest.metadata
    return ClaimTemplate(meta.uid, meta.namespace, meta.name, read_claim_spec(manifest.spec.spec)[0])


class _ClassSpec(Strict):
    selectors: tuple[CelSelector, ...] | None = None
    config: tuple[_Config, ...] | None = None
    extended_resource_name: str | None = None


class ClassManifest(Wire):
    metadata: Meta
    spec: Unchecked = {}


def read_class(manifest: ClassManifest) -> DeviceClass:
    try:
        return strict_class(manifest)
    except ValueError as error:
        resource = manifest.spec.get("extendedResourceName")
        return DeviceClass(
            manifest.metadata.name,
            extended_resource=resource if isinstance(resource, str) else None,
            created=instant(manifest.metadata.creation_timestamp) or 0,
            unsupported=str(error),
        )


def strict_class(manifest: ClassManifest) -> DeviceClass:
    """Raises ValueError."""
    meta, spec = manifest.metadata, checked(manifest.spec, _ClassSpec, "spec")
    created = instant(meta.creation_timestamp) or 0
    return DeviceClass(
        meta.name, expressions(spec.selectors), _config(spec.config), spec.extended_resource_name, created
    )


def without_parameters(part: Any) -> Any:
    """A copy of a spec, with its opaque parameters emptied. They may hold secrets."""
    if isinstance(part, dict):
        return {key: {} if key == "parameters" else without_parameters(each) for key, each in part.items()}
    return [without_parameters(each) for each in part] if isinstance(part, list) else part
