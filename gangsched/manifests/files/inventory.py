"""Turns manifests into what the engine would be told if they were applied."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from gangsched.manifests.files.defaults import Admission, as_registered_node, metadata_of
from gangsched.manifests.files.device_rules import check_written
from gangsched.manifests.files.expansion import MOST_PODS, WATCHED, WORKLOADS, Annotated, Expander, read_workload
from gangsched.manifests.files.lineage import lineage, workloads_in
from gangsched.manifests.files.objects import SNAPSHOT, Manifest
from gangsched.manifests.files.runtimes import RUNTIMES
from gangsched.manifests.meta import Meta
from gangsched.manifests.nodes import NodeManifest, read_node
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest, PodStatus
from gangsched.manifests.resources import CUSTOM_RESOURCES, DEVICE_CLASSES, DEVICE_RESOURCES, RESOURCES
from gangsched.model.bookings import GangBooking
from gangsched.model.context import PriorityClass
from gangsched.model.facts import Fact
from gangsched.model.groups import OURS, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.workloads import Workload, WorkloadKey

_BUILT_IN = {(each.group, each.kind): each for each in (*RESOURCES, DEVICE_CLASSES, *DEVICE_RESOURCES)}
_CUSTOM = {(each.group, each.kind): each for each in CUSTOM_RESOURCES}
_KNOWN = {*_BUILT_IN, *_CUSTOM, *WORKLOADS, *RUNTIMES, *Admission.KINDS}
_RECORDS = ((OURS.api_group, "GangUsage"), (OURS.api_group, "GangScheduler"))
"""The scheduler writes these, and a snapshot has them."""
_NAMED_BY_USERS = {"Pod", *(kind for _, kind in (*_CUSTOM, *WORKLOADS))}
_MOST_NOTES = 10
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


class Entry(NamedTuple):
    manifest: Manifest
    meta: Meta
    """Its metadata, with the name, namespace and UID that the API server would give it."""
    facts: list[Fact]
    """The object itself if the engine reads its kind, then what its controller would create, with the pods last."""


class Inventory(NamedTuple):
    entries: list[Entry]
    unread: Counter[tuple[str, str]]
    """How many objects there were of each API group and kind that we do not know."""
    unforeseen: Counter[str]
    """How many workloads of each known kind do not say what their pods will be."""
    omissions: list[str]
    """A sentence for each workload of which some pods are left out."""
    annotated: dict[str, list[Annotated]]
    """The annotations of each expanded workload's templates, by its UID."""

    def facts(self) -> list[Fact]:
        return [fact for entry in self.entries for fact in entry.facts]

    def notes(self) -> list[str]:
        """What the user should know of the objects and pods that are missing from the facts."""
        kinds = [f"{count} {f'{kind}.{group}'.rstrip('.')}" for (group, kind), count in sorted(self.unread.items())]
        notes = [f"Not read: {', '.join(kinds)}."] * bool(kinds) + self.omissions[:_MOST_NOTES]
        more = len(self.omissions) - _MOST_NOTES
        return notes + [f"Some pods of {more:,} more workloads are left out."] * (more > 0)


def take_inventory(
    manifests: Sequence[Manifest],
    namespace: str = "default",
    classes: Iterable[PriorityClass] = (),
    existing: Iterable[Manifest] = (),
    updated: Mapping[WorkloadKey, Workload] = {},
    most_pods: int = MOST_PODS,
) -> Inventory:
    """`namespace` is for objects that name none, and `classes` are those that exist besides the manifests' own.

    `existing` are a cluster's objects that complete new pods, as in `Observation.admission`. `updated` are its
    workloads, each of which keeps its UID if a manifest has its name.
    """
    entries, unread = _identify(manifests, namespace)
    admission = Admission([*existing, *manifests], namespace, classes)
    for entry in entries:
        if known := updated.get(workload_key(entry)):
            entry.meta.uid = known.uid
        entry.facts.extend(_read(entry.manifest, entry.meta, admission))

    facts = [fact for entry in entries for fact in entry.facts]
    pods, workloads = [fact for fact in facts if isinstance(fact, Pod)], workloads_in(facts)
    # What `kubectl get` prints has workloads beside their own ReplicaSets and pods, and each pod must count once.
    served = {key for pod in pods for key in lineage(pod, workloads)}
    present = {entry.meta.uid for entry in entries}
    # In a dump with nodes or pods, workloads have already created their pods. Without them, a workload is expanded.
    whole = any(each.from_cluster and each.kind in ("Node", "Pod") for each in manifests)
    expander = Expander(manifests, namespace, admission, len(pods), most_pods)
    for entry in entries:
        manifest, meta = entry.manifest, entry.meta
        if (manifest.group, manifest.kind) not in WORKLOADS or workload_key(entry) in served:
            continue
        if (whole and manifest.from_cluster) or ((parent := meta.controller()) and parent.uid in present):
            continue
        entry.facts.extend(expander.expand(manifest, meta))
    return Inventory(entries, unread, expander.unforeseen, expander.notes, expander.annotated)


def workload_key(entry: Entry) -> WorkloadKey:
    """The key that the object has if it is a workload."""
    kind = WATCHED.get((entry.manifest.group, entry.manifest.kind))
    return WorkloadKey(entry.meta.namespace, kind.name if kind else entry.manifest.kind, entry.meta.name)


def _identify(manifests: Sequence[Manifest], namespace: str) -> tuple[list[Entry], Counter[tuple[str, str]]]:
    entries: dict[str, Entry] = {}
    unread: Counter[tuple[str, str]] = Counter()
    for number, manifest in enumerate(manifests):
        if (manifest.group, manifest.kind) in (SNAPSHOT, *_RECORDS):
            continue
        if (manifest.group, manifest.kind) not in _KNOWN:
            refuse_misspelling(manifest)
            unread[manifest.group, manifest.kind] += 1
            continue
        meta = metadata_of(manifest, namespace)
        if not meta.name:
            if not (prefix := manifest.body.get("metadata", {}).get("generateName")):
                raise manifest.error("it has no metadata.name", "metadata")
            meta.name = f"{prefix}{number}"
        if _is_new(manifest) and manifest.kind in _NAMED_BY_USERS and not _NAME.fullmatch(meta.name):
            raise manifest.error("a name is made of lower-case letters, digits, dashes and dots", "metadata", "name")
        identity = f"{manifest.kind}.{manifest.group}/{meta.namespace}/{meta.name}"
        meta.uid = meta.uid or identity
        first = entries.setdefault(identity, Entry(manifest, meta, [])).manifest
        # A manifest, or a later copy from the cluster, replaces the cluster's object.
        if first.from_cluster:
            entries[identity] = Entry(manifest, meta, [])
        elif first.body != manifest.body and not manifest.from_cluster:
            raise manifest.error(f"it is also defined, differently, in {first.place()}")
    return list(entries.values()), unread


def refuse_misspelling(manifest: Manifest) -> None:
    """Raise if the kind looks like a typo. Skipping `kind: job` as an unrelated kind would silently lose its pods."""
    if fault := misspelling(manifest.group, manifest.kind):
        raise manifest.error(*fault)


@lru_cache(256)
def misspelling(group: str, kind: str) -> tuple[str, str] | None:
    """If the kind looks like a typo, returns the error message and the field at fault."""
    if (group, kind) in _KNOWN or (group, kind) in _RECORDS:
        return None
    plain = unicodedata.normalize("NFKC", kind).strip(" .").casefold()
    for known_group, known_kind in sorted({*_KNOWN, SNAPSHOT}):
        if (known_group, known_kind.casefold()) == (group, plain):
            return f"the kind is spelled {known_kind}", "kind"
    groups = sorted(each[0] for each in _KNOWN if each[1] == kind)
    if groups and "." not in group:
        return f"its apiVersion must {f'start with {groups[0]}/' if groups[0] else 'be v1'}", "apiVersion"
    if group == OURS.api_group:
        *kinds, last = sorted(each[1] for each in _KNOWN if each[0] == group)
        return f"{group} has only {', '.join(kinds)} and {last}", "kind"
    return None


def _read(manifest: Manifest, meta: Meta, admission: Admission) -> list[Fact]:
    key = manifest.group, manifest.kind
    if manifest.kind == "Pod" and manifest.from_cluster:
        return [read_pod(msgspec.structs.replace(manifest.decode(PodManifest), metadata=meta))]
    if manifest.kind == "Pod":
        admitted = admission.admit(manifest, meta)
        admitted.status = manifest.decode(PodStatus, "status")
        return [_check_pod(manifest, read_pod(admitted))]
    if manifest.kind == "Node":
        try:
            return [read_node(manifest.decode(NodeManifest) if manifest.from_cluster else as_registered_node(manifest))]
        except ValueError as error:
            raise manifest.error(str(error), "status") from None
    if key in _BUILT_IN:
        decoded: Any = manifest.decode(_BUILT_IN[key].manifest)
        decoded.metadata = meta
        if _is_new(manifest):
            check_written(manifest, decoded)
        if manifest.kind == "Namespace":
            meta.labels = meta.labels | {"kubernetes.io/metadata.name": meta.name}
        try:
            return [_BUILT_IN[key].read(decoded)]
        except ValueError as error:
            raise manifest.error(str(error), "spec") from None
    if key not in _CUSTOM:
        return read_workload(manifest, meta)
    try:
        fact = _CUSTOM[key].read(manifest.body | {"metadata": msgspec.to_builtins(meta)})
    except ValueError as error:
        raise manifest.error(str(error), "metadata") from None
    if isinstance(fact, PodGroup) and _is_new(manifest):
        if fact.settings.invalid:
            raise manifest.error(
                fact.settings.invalid, "spec" if fact.settings.invalid.startswith("spec") else "metadata"
            )
        if fact.dialect == OURS and "minMember" not in manifest.body.get("spec", {}):
            raise manifest.error("it has no spec.minMember", "spec")
    if isinstance(fact, GangQueue | GangBooking) and fact.invalid and _is_new(manifest):
        raise manifest.error(fact.invalid, "spec")
    return [fact]


def _check_pod(manifest: Manifest, pod: Pod) -> Pod:
    if _is_new(manifest) and pod.shape.invalid:
        raise manifest.error(pod.shape.invalid, "spec")
    if _is_new(manifest) and pod.traits.settings.invalid:
        raise manifest.error(pod.traits.settings.invalid, "metadata", "annotations")
    return pod


def _is_new(manifest: Manifest) -> bool:
    """Whether a user wrote it. A fault is then an error, while one in a cluster's object affects only that object."""
    return not manifest.from_cluster
