"""Every kind that an observer reads: the scheduler's own, and those with which the API server completes a pod."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import msgspec

from gangsched.manifests import scheduler_object as scheduler
from gangsched.manifests import workloads
from gangsched.manifests.files.defaults import LimitRangeManifest, RuntimeClassManifest
from gangsched.manifests.free_form import cutting_the_unreadable
from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.resources import (
    CUSTOM_RESOURCES,
    DEVICE_CLASSES,
    DEVICE_RESOURCES,
    RESOURCES,
    CustomResource,
    Resource,
)
from gangsched.manifests.usage import objects as usage
from gangsched.model.facts import Fact

_NAMESPACED = (
    "Pod",
    "PodDisruptionBudget",
    "ResourceQuota",
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
    "LimitRange",
    "PodGroup",
    "ResourceClaim",
    "ResourceClaimTemplate",
)


class CustomManifest(Wire):
    """The spec is left untyped for the kind's reader to check, so that a faulty one still becomes a value."""

    metadata: Meta
    spec: Any = None
    status: Any = None


class FaultyManifest(Wire):
    """A custom workload that could not be decoded. Written to a snapshot, it is found faulty again."""

    metadata: Meta
    spec: Any = None
    """What was wrong, in place of the spec, which may hold secrets."""


@dataclass(frozen=True, eq=False)
class Kind:
    api_version: str
    name: str
    plural: str
    manifest: type
    read: Callable[[Any], Fact] | None
    """None if the engine has no use for it."""
    workload: workloads.WorkloadKind | None = None
    older_versions: tuple[str, ...] = ()
    selector: str = ""
    """The labels of the objects to list."""

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def untyped(self) -> bool:
        return self.manifest is CustomManifest

    @cached_property
    def custom(self) -> bool:
        """Whether a cluster has it only if its CRD is installed."""
        return self.untyped or (self.workload is not None and not self.workload.is_built_in)

    @cached_property
    def optional(self) -> bool:
        """Whether a cluster may not serve it."""
        return self.custom or self.group == DEVICE_CLASSES.group

    @cached_property
    def namespaced(self) -> bool:
        return self.workload is not None or self.name in _NAMESPACED

    @cached_property
    def resource(self) -> str:
        """The name by which kubectl knows this kind."""
        return f"{self.plural}.{self.group}" if self.custom else self.plural

    @cached_property
    def decode(self) -> Callable[[msgspec.Raw], Any]:
        decode = cutting_the_unreadable(msgspec.json.Decoder[Any](self.manifest).decode)
        return partial(_decode_or_fault, decode) if self.workload and self.custom else decode

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"


def _decode_or_fault(decode: Callable[[msgspec.Raw], Any], raw: msgspec.Raw) -> Any:
    """A CRD's schema may let anything through, and one tenant's object must not hide the cluster."""
    try:
        return decode(raw)
    except msgspec.ValidationError as error:
        return FaultyManifest(msgspec.json.decode(raw, type=FaultyManifest).metadata, str(error))


def _read_workload(kind: workloads.WorkloadKind, manifest: Any) -> Fact:
    if isinstance(manifest, FaultyManifest):
        return workloads.read_faulty(kind, manifest.metadata, manifest.spec)
    return kind.resource.read(manifest)


def _of_workload(kind: workloads.WorkloadKind) -> Kind:
    resource, read = kind.resource, partial(_read_workload, kind)
    return Kind(resource.api_version, resource.kind, resource.plural, resource.manifest, read, kind)


def _read_custom(resource: CustomResource, manifest: CustomManifest) -> Fact:
    return resource.read(msgspec.to_builtins(manifest))


def _of_resource(each: Resource) -> Kind:
    return Kind(each.api_version, each.kind, each.plural, each.manifest, each.read, None, each.older_versions)


CLASS_KIND = _of_resource(DEVICE_CLASSES)
DEVICE_KINDS = tuple(map(_of_resource, DEVICE_RESOURCES))
"""They are listed only in a cluster that has a DeviceClass, and so are not among `KINDS`."""
USAGE_KIND = Kind(usage.API_VERSION, usage.KIND, usage.PLURAL, CustomManifest, None, selector=usage.NO_ARCHIVES)
SCHEDULER_KIND = Kind(scheduler.API_VERSION, scheduler.KIND, scheduler.PLURAL, CustomManifest, None)
KINDS = (
    *map(_of_resource, RESOURCES),
    CLASS_KIND,
    *(
        Kind(f"{each.group}/{each.version}", each.kind, each.plural, CustomManifest, partial(_read_custom, each))
        for each in CUSTOM_RESOURCES
    ),
    USAGE_KIND,
    SCHEDULER_KIND,
    *map(_of_workload, workloads.KINDS),
    Kind("v1", "LimitRange", "limitranges", LimitRangeManifest, None),
    Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", RuntimeClassManifest, None),
)
KINDS_WITH_ARCHIVES = tuple(replace(each, selector="") if each is USAGE_KIND else each for each in KINDS)
BY_NAME = {(kind.group, kind.name): kind for kind in (*KINDS, *DEVICE_KINDS)}
