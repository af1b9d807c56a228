"""The kinds that the scheduler reads: where each is served, and how it becomes a value of the model.

Workloads have a table of their own, in workloads/, because the scheduler can do without any of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gangsched.manifests import context, storage
from gangsched.manifests.bookings import read_booking
from gangsched.manifests.devices import claims, requests, slices
from gangsched.manifests.dialects import GROUP_APIS
from gangsched.manifests.groups import read_group
from gangsched.manifests.nodes import NodeManifest, read_node
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.queues import read_queue
from gangsched.model.facts import Fact


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    manifest: type
    read: Callable[[Any], Fact]
    older_versions: tuple[str, ...] = ()
    """The API versions in which a cluster may serve it instead, the newest first."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def path(self) -> str:
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}/{self.plural}"


PODS = Resource("v1", "Pod", "pods", PodManifest, read_pod)

_STORAGE = "storage.k8s.io/v1"
_STORAGE_RESOURCES = (
    Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", storage.ClaimManifest, storage.read_claim),
    Resource("v1", "PersistentVolume", "persistentvolumes", storage.VolumeManifest, storage.read_volume),
    Resource(_STORAGE, "StorageClass", "storageclasses", storage.StorageClassManifest, storage.read_storage_class),
    Resource(_STORAGE, "CSIDriver", "csidrivers", storage.CsiDriverManifest, storage.read_csi_driver),
    Resource(_STORAGE, "CSINode", "csinodes", storage.CsiNodeManifest, storage.read_csi_node),
    Resource(_STORAGE, "CSIStorageCapacity", "csistoragecapacities", storage.CapacityManifest, storage.read_capacity),
    Resource(_STORAGE, "VolumeAttachment", "volumeattachments", storage.AttachmentManifest, storage.read_attachment),
)

RESOURCES = (
    Resource("v1", "Node", "nodes", NodeManifest, read_node),
    Resource("v1", "Namespace", "namespaces", context.NamespaceManifest, context.read_namespace),
    Resource(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "priorityclasses",
        context.PriorityClassManifest,
        context.read_priority_class,
    ),
    Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", context.BudgetManifest, context.read_budget),
    Resource("v1", "ResourceQuota", "resourcequotas", context.QuotaManifest, context.read_quota),
    *_STORAGE_RESOURCES,
    PODS,
)

_DEVICES = "resource.k8s.io/v1"
DEVICE_CLASSES = Resource(_DEVICES, "DeviceClass", "deviceclasses", requests.ClassManifest, requests.read_class)
DEVICE_CLAIMS = Resource(_DEVICES, "ResourceClaim", "resourceclaims", claims.ClaimManifest, claims.read_claim)
DEVICE_RESOURCES = (
    DEVICE_CLAIMS,
    Resource(
        _DEVICES, "ResourceClaimTemplate", "resourceclaimtemplates", requests.TemplateManifest, requests.read_template
    ),
    Resource(_DEVICES, "ResourceSlice", "resourceslices", slices.SliceManifest, slices.read_slice),
    Resource(
        _DEVICES,
        "DeviceTaintRule",
        "devicetaintrules",
        slices.TaintRuleManifest,
        slices.read_taint_rule,
        older_versions=("resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"),
    ),
)
"""These are read only from a cluster that has a DeviceClass."""


@dataclass(frozen=True)
class CustomResource:
    group: str
    version: str
    kind: str
    plural: str
    read: Callable[[Mapping[str, Any]], Fact]
    status_resource: str
    """What we must be allowed to patch."""

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def path(self) -> str:
        return f"/apis/{self.group}/{self.version}/{self.plural}"


POD_GROUPS = {
    name: CustomResource(
        api.dialect.api_group,
        name.rpartition("/")[2],
        "PodGroup",
        "podgroups",
        partial(read_group, name),
        api.status_resource,
    )
    for name, api in GROUP_APIS.items()
}
GANG_QUEUES = CustomResource("gangsched.io", "v1alpha1", "GangQueue", "gangqueues", read_queue, "gangqueues/status")
GANG_BOOKINGS = CustomResource(
    "gangsched.io", "v1alpha1", "GangBooking", "gangbookings", read_booking, "gangbookings/status"
)
CUSTOM_RESOURCES = (*POD_GROUPS.values(), GANG_QUEUES, GANG_BOOKINGS)
