"""Reads claims, volumes, storage classes and the CSI objects, and writes what starts a claim's binding."""

from typing import Any

from msgspec import field

from gangsched.manifests.meta import Meta, Quantities, Wire
from gangsched.manifests.mounts import MIGRATED, Sources
from gangsched.manifests.selectors import LabelSelector, NodeSelector, read_node_term, read_selector
from gangsched.model.quantities import parse_quantity, to_units
from gangsched.model.selectors import NODE_NAME, NOTHING, Requirement, Selector
from gangsched.model.storage import (
    Attachment,
    Capacity,
    Choice,
    Claim,
    CsiDriver,
    CsiNode,
    Handle,
    Reach,
    StorageClass,
    Volume,
    Want,
)

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
STORAGE_ANNOTATIONS = (SELECTED_NODE, _BIND_COMPLETED, _OLD_CLASS)
"""The annotations that are read here, which a snapshot must keep."""
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_ZONE_LABELS = tuple(
    f"{prefix}.kubernetes.io/{level}" for prefix in ("topology", "failure-domain.beta") for level in ("zone", "region")
)


class _Status(Wire):
    phase: str = ""


class _Requests(Wire):
    requests: Quantities = {}


class _ClaimSpec(Wire):
    storage_class_name: str | None = None
    access_modes: frozenset[str] = frozenset()
    resources: _Requests = field(default_factory=_Requests)
    selector: LabelSelector | None = None
    volume_mode: str | None = None
    volume_name: str = ""
    volume_attributes_class_name: str | None = None


class ClaimManifest(Wire):
    metadata: Meta
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Status = field(default_factory=_Status)


def read_claim(manifest: ClaimManifest) -> Claim:
    meta, spec, owner = manifest.metadata, manifest.spec, manifest.metadata.controller()
    try:
        selector, invalid = read_selector(spec.selector or LabelSelector()), None
    except ValueError as error:
        selector, invalid = NOTHING, str(error)
    want = Want(
        storage_class=meta.annotations.get(_OLD_CLASS, spec.storage_class_name or ""),
        size=_bytes(spec.resources.requests.get("storage", 0)),
        modes=spec.access_modes,
        block=spec.volume_mode == "Block",
        selector=selector,
        attributes=spec.volume_attributes_class_name or "",
    )
    return Claim(
        meta.uid,
        meta.namespace,
        meta.name,
        want,
        volume=spec.volume_name or None,
        completed=_BIND_COMPLETED in meta.annotations,
        selected_node=meta.annotations.get(SELECTED_NODE),
        lost=manifest.status.phase == "Lost",
        deleting=meta.deletion_timestamp is not None,
        owner=owner.uid if owner else None,
        invalid=invalid,
        version=meta.resource_version,
    )


class _Reference(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Csi(Wire):
    driver: str = ""
    volume_handle: str = ""


class _VolumeAffinity(Wire):
    required: NodeSelector | None = None


class _VolumeSpec(Sources):
    storage_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    capacity: Quantities = {}
    volume_mode: str | None = None
    volume_attributes_class_name: str | None = None
    claim_ref: _Reference | None = None
    node_affinity: _VolumeAffinity = field(default_factory=_VolumeAffinity)
    csi: _Csi | None = None


class VolumeManifest(Wire):
    metadata: Meta
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)


def read_volume(manifest: VolumeManifest) -> Volume:
    meta, spec, claim = manifest.metadata, manifest.spec, manifest.spec.claim_ref
    return Volume(
        meta.uid,
        meta.name,
        storage_class=meta.annotations.get(_OLD_CLASS, spec.storage_class_name),
        size=_bytes(spec.capacity.get("storage", 0)),
        modes=spec.access_modes,
        block=spec.volume_mode == "Block",
        attributes=spec.volume_attributes_class_name or "",
        labels=meta.labels,
        reach=Reach(_label_terms(spec.node_affinity.required), _zones(meta.labels)),
        handle=Handle(spec.csi.driver, spec.csi.volume_handle) if spec.csi else spec.migrated(),
        available=manifest.status.phase == "Available",
        deleting=meta.deletion_timestamp is not None,
        claim=(claim.namespace, claim.name) if claim else None,
        claim_uid=claim.uid if claim else "",
        version=meta.resource_version,
    )


def _label_terms(required: NodeSelector | None) -> tuple[Selector, ...]:
    """Kubernetes matches a volume's affinity against a node's labels alone, so matchFields always holds."""
    if required is None:
        return ((),)
    terms = []
    for term in required.node_selector_terms:
        try:
            terms.append(tuple(each for each in read_node_term(term) if each.key != NODE_NAME))
        except ValueError:
            terms.append(NOTHING)
    return tuple(terms)


def _zones(labels: dict[str, str]) -> tuple[tuple[str, frozenset[str]], ...]:
    """A label with an empty part is ignored, as kube-scheduler does."""
    found = ((key, frozenset(labels[key].split("__"))) for key in _ZONE_LABELS if key in labels)
    return tuple((key, values) for key, values in found if "" not in values)


class _TopologyLabel(Wire):
    key: str = ""
    values: tuple[str, ...] = ()


class _TopologyTerm(Wire):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class StorageClassManifest(Wire):
    metadata: Meta
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()


def read_storage_class(manifest: StorageClassManifest) -> StorageClass:
    terms = tuple(
        tuple(Requirement(each.key, "In", each.values) for each in term.match_label_expressions) or NOTHING
        for term in manifest.allowed_topologies
    )
    provisioner = None if manifest.provisioner in ("", _NO_PROVISIONER) else manifest.provisioner
    return StorageClass(
        manifest.metadata.name,
        provisioner,
        driver=MIGRATED.get(manifest.provisioner, provisioner),
        delayed=manifest.volume_binding_mode == "WaitForFirstConsumer",
        reach=Reach(terms or ((),)),
    )


class _DriverSpec(Wire):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriverManifest(Wire):
    metadata: Meta
    spec: _DriverSpec = field(default_factory=_DriverSpec)


def read_csi_driver(manifest: CsiDriverManifest) -> CsiDriver:
    return CsiDriver(
        manifest.metadata.name, manifest.spec.storage_capacity, manifest.spec.prevent_pod_scheduling_if_missing
    )


class _Allocatable(Wire):
    count: int | None = None


class _NodeDriver(Wire):
    name: str = ""
    allocatable: _Allocatable = field(default_factory=_Allocatable)


class _CsiNodeSpec(Wire):
    drivers: tuple[_NodeDriver, ...] | None = None


class CsiNodeManifest(Wire):
    metadata: Meta
    spec: _CsiNodeSpec = field(default_factory=_CsiNodeSpec)


def read_csi_node(manifest: CsiNodeManifest) -> CsiNode:
    counts = {each.name: each.allocatable.count for each in manifest.spec.drivers or ()}
    limits = tuple((name, count) for name, count in counts.items() if count is not None)
    return CsiNode(manifest.metadata.name, limits, tuple(counts))


class CapacityManifest(Wire):
    metadata: Meta
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str | int | None = None
    maximum_volume_size: str | int | None = None


def read_capacity(manifest: CapacityManifest) -> Capacity:
    total = None if manifest.capacity is None else _bytes(manifest.capacity)
    largest = total if manifest.maximum_volume_size is None else _bytes(manifest.maximum_volume_size)
    reach = Reach((read_selector(manifest.node_topology),))
    return Capacity(manifest.metadata.uid, manifest.storage_class_name, reach, total, largest)


class _AttachmentSource(Wire):
    persistent_volume_name: str | None = None


class _AttachmentSpec(Wire):
    node_name: str = ""
    source: _AttachmentSource = field(default_factory=_AttachmentSource)


class AttachmentManifest(Wire):
    metadata: Meta
    spec: _AttachmentSpec = field(default_factory=_AttachmentSpec)


def read_attachment(manifest: AttachmentManifest) -> Attachment:
    return Attachment(manifest.metadata.name, manifest.spec.node_name, manifest.spec.source.persistent_volume_name)


def choice_patch(choice: Choice) -> tuple[str, dict[str, Any]]:
    """A path and its merge patch, which applies only to the very object and version that the choice was made on."""
    claim, volume = choice.claim, choice.volume
    if volume is None:
        meta = {"uid": claim.uid, "resourceVersion": claim.version, "annotations": {SELECTED_NODE: choice.node}}
        return f"/api/v1/namespaces/{claim.namespace}/persistentvolumeclaims/{claim.name}", {"metadata": meta}
    meta = {"uid": volume.uid, "resourceVersion": volume.version, "annotations": {_BOUND_BY_CONTROLLER: "yes"}}
    named = {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid, "resourceVersion": claim.version}
    reference = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **named}
    return f"/api/v1/persistentvolumes/{volume.name}", {"metadata": meta, "spec": {"claimRef": reference}}


def _bytes(written: str | float) -> int:
    return to_units("storage", parse_quantity(written))
