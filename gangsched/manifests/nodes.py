"""Reads a Node."""

from functools import lru_cache

from msgspec import field

from gangsched.manifests.meta import Condition, Meta, Quantities, Wire, instant, read_amounts
from gangsched.model.nodes import CORDON, Node, Taint
from gangsched.model.quantities import Amounts


class _Spec(Wire):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Status(Wire):
    allocatable: Quantities = {}
    conditions: tuple[Condition, ...] = ()
    declared_features: tuple[str, ...] = ()


class NodeManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def read_node(manifest: NodeManifest) -> Node:
    taints = manifest.spec.taints
    if bare_cordon := manifest.spec.unschedulable and CORDON not in taints:
        taints += (CORDON,)
    allocatable = _allocatable(tuple(manifest.status.allocatable.items()))
    ready = all(each.status == "True" for each in manifest.status.conditions if each.type == "Ready")
    meta, features = manifest.metadata, manifest.status.declared_features
    created = instant(meta.creation_timestamp) or 0
    return Node(meta.name, allocatable, meta.labels, taints, bare_cordon, ready, features, created=created)


@lru_cache(1024)
def _allocatable(quantities: tuple[tuple[str, str | int | float], ...]) -> Amounts:
    return read_amounts(dict(quantities))
