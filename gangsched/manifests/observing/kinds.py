"""Every kind that an observer reads: the scheduler's own, and those with which the API server completes a pod."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec

from gangsched.manifests.files.defaults import LimitRangeManifest, RuntimeClassManifest
from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.resources import CUSTOM_RESOURCES, RESOURCES, CustomResource
from gangsched.model.facts import Fact

_NAMESPACED = (
    "Pod",
    "Job",
    "StatefulSet",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
    "LimitRange",
    "PodGroup",
)


class CustomManifest(Wire):
    """The spec is left untyped for the kind's reader to check, so that a faulty one still becomes a value."""

    metadata: Meta
    spec: Any = None
    status: Any = None


@dataclass(frozen=True, eq=False)
class Kind:
    api_version: str
    name: str
    plural: str
    manifest: type
    read: Callable[[Any], Fact] | None
    """None if the engine has no use for it."""

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def custom(self) -> bool:
        return self.manifest is CustomManifest

    @cached_property
    def namespaced(self) -> bool:
        return self.name in _NAMESPACED

    @cached_property
    def resource(self) -> str:
        """The name by which kubectl knows this kind."""
        return f"{self.plural}.{self.group}" if self.custom else self.plural

    @cached_property
    def decode(self) -> Callable[[msgspec.Raw], Any]:
        return msgspec.json.Decoder[Any](self.manifest).decode

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"


def _read_custom(resource: CustomResource, manifest: CustomManifest) -> Fact:
    return resource.read(msgspec.to_builtins(manifest))


KINDS = (
    *(Kind(each.api_version, each.kind, each.plural, each.manifest, each.read) for each in RESOURCES),
    *(
        Kind(f"{each.group}/{each.version}", each.kind, each.plural, CustomManifest, partial(_read_custom, each))
        for each in CUSTOM_RESOURCES
    ),
    Kind("v1", "LimitRange", "limitranges", LimitRangeManifest, None),
    Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", RuntimeClassManifest, None),
)
BY_NAME = {(kind.group, kind.name): kind for kind in KINDS}
