"""The format of a snapshot, and the stripping of an object down to what scheduling reads.

The structs that we decode are the allow-list of fields: what they do not declare was never in memory.
"""

from datetime import UTC, datetime
from typing import Any

import msgspec

from gangsched.manifests.files import FORMAT_VERSION
from gangsched.manifests.kinds import Kind
from gangsched.manifests.meta import Wire
from gangsched.manifests.observation import Gap
from gangsched.manifests.pods import RESERVED
from gangsched.manifests.sightings import Capture
from gangsched.manifests.storage import SELECTED_NODE
from gangsched.model.groups import Dialect

_OUR_ANNOTATIONS = ("gangsched.io/", "internal.gangsched.io/", "simulate.gangsched.io/")
_OTHER_ANNOTATIONS = frozenset(
    {
        "scheduling.k8s.io/group-name",
        "scheduling.volcano.sh/group-name",
        "volcano.sh/task-spec",
        "leaderworkerset.sigs.k8s.io/size",
        "leaderworkerset.sigs.k8s.io/exclusive-topology",
        "pv.kubernetes.io/bind-completed",
        "volume.beta.kubernetes.io/storage-class",
        "storageclass.kubernetes.io/is-default-class",
        SELECTED_NODE,
    }
)
_VERDICTS = ("PodScheduled", RESERVED)
_OTHER_CONDITIONS = ("Ready", "PodResizePending")


class _Gap(Wire):
    resource: str
    cause: str


class Header(Wire):
    taken_at: datetime
    namespace: str = "default"
    gaps: tuple[_Gap, ...] = ()

    def read_gaps(self) -> list[Gap]:
        return [Gap(each.resource, each.cause) for each in self.gaps]


def strip(kind: Kind, manifest: Any) -> dict[str, Any]:
    """Changes `manifest`."""
    meta = manifest.metadata
    meta.annotations = {
        key: text
        for key, text in meta.annotations.items()
        if key.startswith(_OUR_ANNOTATIONS) or key in _OTHER_ANNOTATIONS
    }
    if kind.name == "Pod":
        status = manifest.status
        status.conditions = tuple(
            each if each.type in _VERDICTS else msgspec.structs.replace(each, message="")
            for each in status.conditions
            if each.type in _VERDICTS or each.type in _OTHER_CONDITIONS
        )
    elif kind.custom and kind.group != Dialect.OURS:
        manifest.status = None
    body = {"apiVersion": kind.api_version, "kind": kind.name} | msgspec.to_builtins(manifest, order="deterministic")
    if kind.namespaced:
        body["metadata"]["namespace"] = meta.namespace
    return body


def snapshot_of(capture: Capture[dict[str, Any]]) -> dict[str, Any]:
    return {
        "apiVersion": "gangsched.io/v1alpha1",
        "kind": "Snapshot",
        "formatVersion": FORMAT_VERSION,
        "takenAt": msgspec.to_builtins(datetime.fromtimestamp(capture.at, UTC)),
        "namespace": capture.namespace,
        "gaps": [{"resource": gap.plural, "cause": gap.cause} for gap in capture.gaps],
        "items": capture.items,
    }
