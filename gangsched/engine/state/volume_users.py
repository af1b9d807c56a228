"""Finds assigned pods by their claims and disks, and counts the volumes attached to each node."""

from collections.abc import Container, Iterable

from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.pod_index import PodsByUid
from gangsched.engine.state.storage import Storage, claim_keys
from gangsched.model.storage import Attachment, ClaimKey, Handle

_NOBODY = "no pod has this UID"


class VolumeUsers:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.by_claim: dict[ClaimKey, PodsByUid] = {}
        self.by_disk: dict[str, PodsByUid] = {}
        self.attached: dict[Handle, dict[str, dict[str, bool]]] = {}
        """For each volume and node, what keeps it attached: True for a pod, and False for a VolumeAttachment."""
        self._counts: dict[str, dict[str, int]] = {}
        """How many volumes are attached, by driver and then by node."""
        self._kept_by: dict[str, tuple[str, Iterable[Handle]]] = {}
        self._attachments: dict[str, dict[str, Attachment]] = {}
        """The VolumeAttachments, by volume and then by name."""

    def add(self, assigned: AssignedPod) -> None:
        pod = assigned.pod
        if pod.mounts:
            for key in claim_keys(pod):
                self.by_claim.setdefault(key, {})[pod.uid] = assigned
            for disk in pod.mounts.disks:
                self.by_disk.setdefault(disk.id, {})[pod.uid] = assigned
            self._keep(pod.uid, assigned.node, self._storage.handles(pod), is_pod=True)

    def remove(self, assigned: AssignedPod) -> None:
        pod = assigned.pod
        if pod.mounts:
            for key in claim_keys(pod):
                discard(self.by_claim, key, pod.uid)
            for disk in pod.mounts.disks:
                discard(self.by_disk, disk.id, pod.uid)
            self._let_go(pod.uid)

    def put_attachment(self, attachment: Attachment, exists: bool) -> None:
        if attachment.volume:
            self._let_go(attachment.name)
            discard(self._attachments, attachment.volume, attachment.name)
            if exists:
                self._attachments.setdefault(attachment.volume, {})[attachment.name] = attachment
                if (volume := self._storage.volumes.get(attachment.volume)) and volume.handle:
                    self._keep(attachment.name, attachment.node, [volume.handle], is_pod=False)

    def recount(self, claims: Iterable[ClaimKey], volume: str | None = None) -> None:
        """Count attachments again after these claims or this volume have changed."""
        for assigned in [assigned for key in claims for assigned in self.by_claim.get(key, {}).values()]:
            self._let_go(assigned.pod.uid)
            self._keep(assigned.pod.uid, assigned.node, self._storage.handles(assigned.pod), is_pod=True)
        for attachment in list(self._attachments.get(volume or "", {}).values()):
            self.put_attachment(attachment, exists=True)

    def nodes_with(self, handle: Handle, gone: Container[str]) -> list[str]:
        """The nodes to which the volume stays attached once the pods in `gone` have left.

        An attachment is assumed to end with the last pod that uses it.
        """
        return [node for node, keepers in self.attached.get(handle, {}).items() if _stays(keepers, gone)]

    def counts(self, driver: str, gone: Container[str]) -> dict[str, int]:
        """How many of the driver's volumes stay attached to each node once the pods in `gone` have left."""
        if _NOBODY in gone:
            return {}
        counts = dict(self._counts.get(driver, {}))
        leaving = (kept for uid, kept in self._kept_by.items() if uid in gone) if gone else ()
        for node, handle in {(node, each) for node, handles in leaving for each in handles if each.driver == driver}:
            counts[node] -= not _stays(self.attached[handle][node], gone)
        return counts

    def _keep(self, keeper: str, node: str, handles: Iterable[Handle], is_pod: bool) -> None:
        self._kept_by[keeper] = node, handles
        for handle in handles:
            by_node = self.attached.setdefault(handle, {})
            if node not in by_node:
                counts = self._counts.setdefault(handle.driver, {})
                counts[node] = counts.get(node, 0) + 1
            by_node.setdefault(node, {})[keeper] = is_pod

    def _let_go(self, keeper: str) -> None:
        node, handles = self._kept_by.pop(keeper, ("", ()))
        for handle in handles:
            by_node = self.attached[handle]
            discard(by_node, node, keeper)
            if node not in by_node:
                self._counts[handle.driver][node] -= 1
                if not self._counts[handle.driver][node]:
                    discard(self._counts, handle.driver, node)
            if not by_node:
                del self.attached[handle]


def _stays(keepers: dict[str, bool], gone: Container[str]) -> bool:
    pods = [uid for uid, is_pod in keepers.items() if is_pod]
    return any(uid not in gone for uid in pods or [_NOBODY])
