"""Reads the volumes of a pod, and the sources that a pod and a PersistentVolume have in common."""

from msgspec import field

from gangsched.manifests.meta import Wire
from gangsched.model.storage import Disk, Handle, Mounts

_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_CINDER, _PORTWORX, _VSPHERE = "cinder.csi.openstack.org", "pxd.portworx.com", "csi.vsphere.vmware.com"

MIGRATED = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/portworx-volume": _PORTWORX,
    "kubernetes.io/vsphere-volume": _VSPHERE,
}
"""Built-in provisioners, with the CSI drivers that do their work."""


class Source(Wire):
    """The fields that identify a volume, of whichever type."""

    claim_name: str = ""
    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    volume_path: str = ""
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Sources(Wire):
    gce_persistent_disk: Source | None = None
    aws_elastic_block_store: Source | None = None
    azure_disk: Source | None = None
    cinder: Source | None = None
    portworx_volume: Source | None = None
    vsphere_volume: Source | None = None

    def migrated(self) -> Handle | None:
        if self.gce_persistent_disk:
            return Handle(_GCE, self.gce_persistent_disk.pd_name)
        if self.aws_elastic_block_store:
            return Handle(_EBS, self.aws_elastic_block_store.volume_id.rpartition("/")[2])
        if self.azure_disk:
            return Handle(_AZURE, self.azure_disk.disk_uri)
        if self.cinder:
            return Handle(_CINDER, self.cinder.volume_id)
        if self.portworx_volume:
            return Handle(_PORTWORX, self.portworx_volume.volume_id)
        return Handle(_VSPHERE, self.vsphere_volume.volume_path) if self.vsphere_volume else None


class PodVolume(Sources):
    name: str = ""
    persistent_volume_claim: Source | None = None
    ephemeral: Source | None = None
    iscsi: Source | None = None
    rbd: Source | None = None


def read_mounts(pod: str, volumes: tuple[PodVolume, ...]) -> Mounts | None:
    """Returns None unless some volume affects where the pod can run."""
    claims, ephemeral, disks, handles = [], [], [], []
    for volume in volumes:
        if volume.persistent_volume_claim:
            claims.append(volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            ephemeral.append(f"{pod}-{volume.name}")
        else:
            if disk := _disk(volume):
                disks.append(disk)
            if handle := volume.migrated():
                handles.append(handle)
    if not (claims or ephemeral or disks or handles):
        return None
    return Mounts(tuple(dict.fromkeys(claims + ephemeral)), tuple(ephemeral), tuple(disks), tuple(handles))


def _disk(volume: PodVolume) -> Disk | None:
    if source := volume.gce_persistent_disk:
        return Disk(f"GCE disk {source.pd_name}", source.read_only)
    if source := volume.aws_elastic_block_store:
        return Disk(f"EBS volume {source.volume_id}")
    if source := volume.iscsi:
        return Disk(f"iSCSI target {source.iqn}", source.read_only)
    if source := volume.rbd:
        return Disk(f"RBD image {source.pool}/{source.image}", source.read_only, frozenset(source.monitors))
    return None
