"""Observes a cluster in files: snapshots, what `kubectl get` prints, and manifests that somebody wrote.

An object with a UID comes from a cluster and is read as the watch would read it. The others are applied on top.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from gangsched.manifests.files.claim_controller import ClaimController
from gangsched.manifests.files.inventory import misspelling, refuse_misspelling, take_inventory
from gangsched.manifests.files.objects import FORMAT_VERSION, SNAPSHOT, Manifest, contents, nothing_in, parse_manifests
from gangsched.manifests.files.sources import Content, Source
from gangsched.manifests.meta import Wire
from gangsched.manifests.observing.kinds import BY_NAME, FaultyManifest, Kind
from gangsched.manifests.observing.observation import MissingKind, Observation, missing_from_file
from gangsched.manifests.observing.observed_objects import ADMISSION_KINDS, Capture, assemble, read_object
from gangsched.manifests.observing.snapshots import END_OF_TIME, AwareDatetime, Header, strip
from gangsched.manifests.podspec import PodManifest
from gangsched.model.context import Namespace, PriorityClass
from gangsched.model.devices import DeviceClaim, DeviceClass, ResourceSlice
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue

T = TypeVar("T")


class _TypeMeta(Wire):
    kind: str = ""
    api_version: str = ""


class _List(_TypeMeta):
    format_version: int = 0
    items: list[msgspec.Raw] | None = None


class _Timestamps(Wire):
    creation_timestamp: AwareDatetime | None = None
    last_transition_time: AwareDatetime | None = None
    last_heartbeat_time: AwareDatetime | None = None


class _Conditions(Wire):
    conditions: tuple[_Timestamps, ...] | None = None


class _Metadata(Wire):
    uid: str = ""
    creation_timestamp: AwareDatetime | None = None


class _WithMetadata(Wire):
    metadata: _Metadata


class _WithTimestamps(_WithMetadata):
    status: _Conditions | None = None


_decode_list = msgspec.json.Decoder(_List).decode
_decode_type_meta = msgspec.json.Decoder(_TypeMeta).decode
_decode_dated = msgspec.json.Decoder(_WithTimestamps).decode


class _NeedsFullParse(Exception):
    """The file is not one well-formed JSON list of a cluster's objects."""


class Reader(Generic[T]):
    """Gathers the objects of several files. If an object occurs twice, the later copy wins."""

    def __init__(self, take: Callable[[Kind, Any], T]) -> None:
        self._take = take
        self.objects: dict[tuple[Kind, str, str], T] = {}
        """By kind, namespace and name."""
        self.written: list[Manifest] = []
        """The manifests with no UID, which a user wrote."""
        self.headers: list[Header] = []
        self._newest = 0.0

    def read(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not sum(self._read(content) for content in contents(path)):
                raise nothing_in(path)

    def capture(self) -> Capture[T]:
        capture = Capture(self._newest + 1 if self._newest else time.time(), list(self.objects.values()))
        if self.headers:
            latest = max(self.headers, key=lambda header: header.taken_at.timestamp())
            capture.at, capture.namespace = latest.taken_at.timestamp(), latest.namespace
            capture.heartbeats = latest.heartbeats
            capture.gaps = list(dict.fromkeys(gap for header in self.headers for gap in header.read_gaps()))
        return capture

    def _read(self, content: Content) -> bool:
        """Returns whether the file has any content. An empty list counts, since it says that there are no objects."""
        try:
            self._read_json_list(content.data if content.encoding == "utf-8" else content.decode().text)
        except (_NeedsFullParse, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if "truncated" in str(error) and content.data.startswith(b"{"):
                last = content.data.count(b"\n") + 1
                raise Source(content.name, "").error(last, "the JSON ends too early; the file is cut short") from None
            source = content.decode()
            for manifest in parse_manifests(source):
                self._read_manifest(manifest)
            return bool(source.text.strip())
        return True

    def _read_json_list(self, text: bytes | str) -> None:
        """Builds only the fields that we read, which is many times faster, but cannot say where a fault lies."""
        outer = _decode_list(text)
        is_snapshot = (outer.api_version.rpartition("/")[0], outer.kind) == SNAPSHOT
        known = outer.format_version == FORMAT_VERSION if is_snapshot else outer.kind.endswith("List")
        if outer.items is None or not known:
            raise _NeedsFullParse
        for raw in outer.items:
            named = _decode_type_meta(raw)
            name = named.kind or outer.kind.removesuffix("List")
            group = (named.api_version or outer.api_version).rpartition("/")[0]
            if (kind := BY_NAME.get((group, name))) is None:
                if misspelling(group, name) or not (name and msgspec.json.decode(raw, type=_WithMetadata).metadata.uid):
                    raise _NeedsFullParse
                continue
            manifest = kind.decode(raw)
            if not (manifest.metadata.uid and manifest.metadata.name):
                raise _NeedsFullParse
            self._note_times(manifest if kind.name == "Pod" else _decode_dated(raw), _NeedsFullParse)
            self._add(kind, manifest)
        if is_snapshot:
            self.headers.append(msgspec.json.decode(text, type=Header))

    def _read_manifest(self, manifest: Manifest) -> None:
        if (manifest.group, manifest.kind) == SNAPSHOT:
            self.headers.append(manifest.decode(Header))
        elif not manifest.from_cluster:
            self.written.append(manifest)
            if (manifest.group, manifest.kind) in BY_NAME and "metadata" in manifest.body:
                self._note_times(manifest.decode(_WithTimestamps), manifest.error)
        elif kind := BY_NAME.get((manifest.group, manifest.kind)):
            decoded = _decoded(kind, manifest)
            if not decoded.metadata.name:
                raise manifest.error("it has no metadata.name", "metadata")
            self._note_times(manifest.decode(_WithTimestamps), manifest.error)
            self._add(kind, decoded)
        else:
            refuse_misspelling(manifest)

    def _add(self, kind: Kind, manifest: Any) -> None:
        self.objects[kind, manifest.metadata.namespace, manifest.metadata.name] = self._take(kind, manifest)

    def _note_times(self, dated: _WithTimestamps | PodManifest, fault: Callable[[str], Exception]) -> None:
        times = [dated.metadata.creation_timestamp]
        for condition in (dated.status and dated.status.conditions) or ():
            times.append(getattr(condition, "last_heartbeat_time", None) or condition.last_transition_time)
        for each in filter(None, times):
            if not each.tzinfo:
                raise fault("one of its times has no timezone")
            if each.timestamp() + 1 >= END_OF_TIME:
                raise fault(f"its time {each.isoformat()} lies too far in the future")
            self._newest = max(self._newest, each.timestamp())


def _decoded(kind: Kind, manifest: Manifest) -> Any:
    if not (kind.workload and kind.custom):
        return manifest.decode(kind.manifest)
    try:
        return msgspec.convert(manifest.body, kind.manifest)
    except msgspec.ValidationError as error:
        return FaultyManifest(manifest.decode(FaultyManifest).metadata, str(error))


def observe_files(paths: Sequence[str]) -> Observation:
    """Each path is a file, a folder of files or "-"."""
    reader = Reader(read_object)
    reader.read(paths)
    seen = assemble(reader.capture())
    if reader.written:
        seen = _with_written(reader, seen)
    seen.gaps = _with_absences(seen.gaps, {type(fact).__name__ for fact in seen.facts}, bool(reader.headers))
    if reader.objects and not reader.headers:
        seen.gaps += _named_but_absent(seen.facts)
    return seen


def capture_files(paths: Sequence[str]) -> Capture[dict[str, Any]]:
    """Read the files for a snapshot, which may hold only objects that an API server has completed."""
    reader = Reader(strip)
    reader.read(paths)
    for manifest in reader.written:
        cure = "give manifests to the other commands as they are, with --snapshot"
        raise manifest.error(f"it has no metadata.uid, so it does not come from a cluster; {cure}", "metadata")
    capture = reader.capture()
    capture.gaps = _with_absences(capture.gaps, {item["kind"] for item in capture.items}, bool(reader.headers))
    return capture


def _with_absences(gaps: list[MissingKind], kinds: set[str], has_snapshot: bool) -> list[MissingKind]:
    """Add a gap if there are no nodes or no pods. A snapshot lists its own gaps, so there the cluster has none."""
    for kind, plural in (("Node", "nodes"), ("Pod", "pods")):
        lack = missing_from_file(plural)
        if kind in kinds:
            gaps = [gap for gap in gaps if gap != lack]
        elif not has_snapshot:
            gaps = [*gaps, lack]
    return gaps


def _named_but_absent(facts: list[Fact]) -> Iterator[MissingKind]:
    """Yield a gap for each kind that objects refer to but the files lack, as after `kubectl get nodes,pods`."""
    traits = {fact.traits for fact in facts if isinstance(fact, Pod)}
    groups = [fact for fact in facts if isinstance(fact, PodGroup)]
    if not groups and any(each.group and not each.settings.min_member for each in traits):
        yield missing_from_file("podgroups")
    queues = {each.settings.queue for each in traits} | {each.settings.queue for each in groups}
    if queues - {None, DEFAULT_QUEUE} and not any(isinstance(fact, GangQueue) for fact in facts):
        yield missing_from_file("gangqueues")
    selects = any(isinstance(fact, GangQueue) and fact.namespace_selector for fact in facts)
    if selects and not any(isinstance(fact, Namespace) for fact in facts):
        yield missing_from_file("namespaces")
    if any(isinstance(fact, Pod) and (fact.claims or fact.extended_claim) for fact in facts):
        needed = {DeviceClass: "deviceclasses", ResourceSlice: "resourceslices", DeviceClaim: "resourceclaims"}
        present = set(map(type, facts))
        yield from (missing_from_file(plural) for kind, plural in needed.items() if kind not in present)


def _with_written(reader: Reader[Any], seen: Observation) -> Observation:
    """A manifest replaces the cluster's object of the same name."""
    classes = [fact for fact in seen.facts if isinstance(fact, PriorityClass)]
    entries = take_inventory(reader.written, seen.namespace, classes, seen.admission).entries
    for manifest, meta, _ in entries:
        if kind := BY_NAME.get((manifest.group, manifest.kind)):
            reader.objects.pop((kind, meta.namespace if kind.namespaced else "default", meta.name), None)
    capture = reader.capture()
    seen = assemble(capture)
    controller = ClaimController([*seen.facts, *(fact for entry in entries for fact in entry.facts)])
    for manifest, _, facts in entries:
        for fact in facts:
            if isinstance(fact, Pod):
                seen.facts += controller.with_claims(replace(fact, created=fact.created or seen.at))
            else:
                seen.facts.append(fact)
        if manifest.kind in ADMISSION_KINDS:
            seen.admission.append(manifest)
    return seen
