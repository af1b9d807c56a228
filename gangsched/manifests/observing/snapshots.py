"""The format of a snapshot, and the stripping of an object down to what scheduling reads.

The structs that we decode are the allow-list of fields: what they do not declare was never in memory.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import yaml

from gangsched.manifests.devices.extended import EXTENDED_RESOURCE_CLAIM
from gangsched.manifests.devices.requests import without_parameters
from gangsched.manifests.files.objects import FORMAT_VERSION
from gangsched.manifests.meta import Wire
from gangsched.manifests.observing.kinds import Kind
from gangsched.manifests.observing.observation import Heartbeat, MissingKind
from gangsched.manifests.observing.observed_objects import Capture
from gangsched.manifests.pods import JOB_TRACKING, POD_ANNOTATIONS, RESERVED
from gangsched.manifests.storage import STORAGE_ANNOTATIONS
from gangsched.manifests.workloads import WORKLOAD_ANNOTATIONS
from gangsched.manifests.workloads.templates import TemplateMeta
from gangsched.model.groups import OURS
from gangsched.model.text import ascii_json
from gangsched.model.times import format_time

_OUR_ANNOTATIONS = ("gangsched.io/", "internal.gangsched.io/", "simulate.gangsched.io/")
_OTHER_ANNOTATIONS = {
    *POD_ANNOTATIONS,
    *WORKLOAD_ANNOTATIONS,
    *STORAGE_ANNOTATIONS,
    EXTENDED_RESOURCE_CLAIM,
    "storageclass.kubernetes.io/is-default-class",
}
_SCHEDULER_CONDITIONS = ("PodScheduled", RESERVED)
_OTHER_CONDITIONS = ("Ready", "PodResizePending")


AwareDatetime = Annotated[datetime, msgspec.Meta(tz=True)]
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
"""Times must be earlier than this, so that every deadline counted from one can still be written as a date."""


class _Gap(Wire):
    resource: str
    cause: str


class Header(Wire):
    taken_at: AwareDatetime
    namespace: str = "default"
    gaps: tuple[_Gap, ...] = ()
    heartbeats: dict[str, Heartbeat] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.taken_at.timestamp() < END_OF_TIME:
            raise ValueError(f"takenAt lies in the year {self.taken_at.year}")

    def read_gaps(self) -> list[MissingKind]:
        return [MissingKind(each.resource, each.cause) for each in self.gaps]


def strip(kind: Kind, manifest: Any) -> dict[str, Any]:
    """Returns the object with only what scheduling reads. This also changes `manifest`."""
    meta = manifest.metadata
    meta.annotations = _kept(meta.annotations)
    meta.finalizers = (JOB_TRACKING,) if JOB_TRACKING in meta.finalizers else ()
    if kind.name == "Pod":
        status = manifest.status
        status.conditions = tuple(
            each if each.type in _SCHEDULER_CONDITIONS else msgspec.structs.replace(each, message="")
            for each in status.conditions
            if each.type in _SCHEDULER_CONDITIONS or each.type in _OTHER_CONDITIONS
        )
    elif kind.name == "Node":
        manifest.status.conditions = tuple(each for each in manifest.status.conditions if each.type == "Ready")
    elif kind.name in ("DeviceClass", "ResourceClaim"):
        manifest.spec = without_parameters(manifest.spec)
    elif kind.name == "ResourceClaimTemplate":
        manifest.spec.spec = without_parameters(manifest.spec.spec)
    elif kind.workload:
        _strip_templates(manifest.spec)
    elif kind.untyped and kind.group != OURS.api_group:
        manifest.status = None
    fields: dict[str, Any] = msgspec.to_builtins(manifest, order="deterministic")
    if kind.namespaced:
        fields["metadata"]["namespace"] = meta.namespace
    return {"apiVersion": kind.api_version, "kind": kind.name, **fields}


def _kept(annotations: dict[str, str]) -> dict[str, str]:
    return {
        key: text for key, text in annotations.items() if key.startswith(_OUR_ANNOTATIONS) or key in _OTHER_ANNOTATIONS
    }


def _strip_templates(part: object) -> None:
    """Each kind has its templates somewhere else, so the whole spec is searched for their metadata."""
    if isinstance(part, TemplateMeta):
        part.annotations = _kept(part.annotations)
    elif isinstance(part, msgspec.Struct):
        _strip_templates(msgspec.structs.astuple(part))
    elif isinstance(part, dict | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            _strip_templates(each)


def write_snapshot(capture: Capture[dict[str, Any]], as_yaml: bool) -> Iterator[bytes]:
    """The time comes last, so that a file that is cut short lacks it. JSON has an item a line, for grep and diff."""
    head = {
        "apiVersion": "gangsched.io/v1alpha1",
        "kind": "Snapshot",
        "formatVersion": FORMAT_VERSION,
        "namespace": capture.namespace,
        "gaps": [{"resource": gap.plural, "cause": gap.cause} for gap in capture.gaps],
    }
    if capture.heartbeats is not None:
        head["heartbeats"] = msgspec.to_builtins(capture.heartbeats)
    tail = {"takenAt": format_time(capture.at, "milliseconds")}
    if as_yaml:
        yield _yaml(head) + (b"items:\n" if capture.items else b"items: []\n")
        yield from (_yaml([item]) for item in capture.items)
        yield _yaml(tail)
    else:
        yield _json(head).removesuffix(b"}") + b',"items":['
        yield from ((b",\n" if number else b"\n") + _json(item) for number, item in enumerate(capture.items))
        yield b"\n]," + _json(tail).removeprefix(b"{") + b"\n"


def _json(value: object) -> bytes:
    return ascii_json(msgspec.json.encode(value))


def _yaml(value: object) -> bytes:
    return yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")
