"""Turns manifests into what the engine would be told if they were applied."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from gangsched.manifests.files.defaults import Admission, as_registered_node, metadata_of
from gangsched.manifests.files.objects import SNAPSHOT, Manifest
from gangsched.manifests.files.templates import WORKLOADS, expand, pod_count
from gangsched.manifests.meta import Meta
from gangsched.manifests.nodes import NodeManifest, read_node
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest, PodStatus
from gangsched.manifests.resources import CUSTOM_RESOURCES, RESOURCES
from gangsched.model.context import PriorityClass
from gangsched.model.facts import Fact
from gangsched.model.groups import Dialect, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue

MOST_PODS = 200_000

_BUILT_IN = {(each.api_version.rpartition("/")[0], each.kind): each for each in RESOURCES}
_CUSTOM = {(each.group, each.kind): each for each in CUSTOM_RESOURCES}
_KNOWN = {*_BUILT_IN, *_CUSTOM, *WORKLOADS, *Admission.KINDS}
_NAMED_BY_USERS = {"Pod", *(kind for _, kind in (*_CUSTOM, *WORKLOADS))}
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


class Entry(NamedTuple):
    manifest: Manifest
    meta: Meta
    """Its metadata, with the name, namespace and UID that the API server would give it."""
    facts: list[Fact]
    """The object itself if the engine reads its kind, then the pods that it would create."""


class Inventory(NamedTuple):
    entries: list[Entry]
    unread: Counter[str]
    """How many objects there were of each kind that has no bearing on scheduling, or whose pods we cannot foresee."""

    def facts(self) -> list[Fact]:
        return [fact for entry in self.entries for fact in entry.facts]


def take_inventory(
    manifests: Sequence[Manifest],
    namespace: str = "default",
    classes: Iterable[PriorityClass] = (),
    existing: Iterable[Manifest] = (),
) -> Inventory:
    """`namespace` is for objects that name none, and `classes` are those that exist besides the manifests' own.

    `existing` are a cluster's objects that complete new pods, as in `Observation.admission`.
    """
    entries, unread = _identify(manifests, namespace)
    admission = Admission([*existing, *manifests], namespace, classes)
    for entry in entries:
        entry.facts.extend(_read(entry.manifest, entry.meta, admission))

    pods = [fact for entry in entries for fact in entry.facts if isinstance(fact, Pod)]
    # What `kubectl get` prints has workloads beside their own ReplicaSets and pods, and each pod must count once.
    served = {(pod.namespace, owner.kind, owner.name) for pod in pods if (owner := pod.traits.controller)}
    present = {entry.meta.uid for entry in entries}
    # In a dump with nodes or pods, workloads have already created their pods. Without them, a workload is expanded.
    whole = any(each.from_cluster and each.kind in ("Node", "Pod") for each in manifests)
    count = len(pods)
    for manifest, meta, facts in entries:
        if (manifest.group, manifest.kind) not in WORKLOADS or (meta.namespace, manifest.kind, meta.name) in served:
            continue
        if (whole and manifest.from_cluster) or ((parent := meta.controller()) and parent.uid in present):
            continue
        if (count := count + pod_count(manifest)) > MOST_PODS:
            raise manifest.error(f"with it, the manifests make more than the limit of {MOST_PODS:,} pods", "spec")
        made = expand(manifest, meta, admission)
        for pod in made[:1]:
            _check_pod(manifest, pod, "spec", "template")
        facts.extend(made)
    return Inventory(entries, unread)


def _identify(manifests: Sequence[Manifest], namespace: str) -> tuple[list[Entry], Counter[str]]:
    entries: dict[str, Entry] = {}
    unread: Counter[str] = Counter()
    for number, manifest in enumerate(manifests):
        if (manifest.group, manifest.kind) == SNAPSHOT:
            continue
        if (manifest.group, manifest.kind) not in _KNOWN:
            refuse_misspelling(manifest)
            unread[manifest.kind] += 1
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
    if (group, kind) in _KNOWN:
        return None
    plain = unicodedata.normalize("NFKC", kind).strip(" .").casefold()
    for known_group, known_kind in sorted({*_KNOWN, SNAPSHOT}):
        if (known_group, known_kind.casefold()) == (group, plain):
            return f"the kind is spelled {known_kind}", "kind"
    groups = sorted(each[0] for each in _KNOWN if each[1] == kind)
    if groups and "." not in group:
        return f"its apiVersion must {f'start with {groups[0]}/' if groups[0] else 'be v1'}", "apiVersion"
    if group == Dialect.OURS:
        kinds = " and ".join(sorted(each[1] for each in _KNOWN if each[0] == Dialect.OURS))
        return f"{Dialect.OURS} has only {kinds}", "kind"
    return None


def _read(manifest: Manifest, meta: Meta, admission: Admission) -> list[Fact]:
    key = manifest.group, manifest.kind
    if manifest.kind == "Pod" and manifest.from_cluster:
        return [read_pod(msgspec.structs.replace(manifest.decode(PodManifest), metadata=meta))]
    if manifest.kind == "Pod":
        admitted = admission.admit(manifest, meta, "spec")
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
        if manifest.kind == "Namespace":
            meta.labels = meta.labels | {"kubernetes.io/metadata.name": meta.name}
        try:
            return [_BUILT_IN[key].read(decoded)]
        except ValueError as error:
            raise manifest.error(str(error), "spec") from None
    if key not in _CUSTOM:
        return []
    try:
        fact = _CUSTOM[key].read(manifest.body | {"metadata": msgspec.to_builtins(meta)})
    except ValueError as error:
        raise manifest.error(str(error), "metadata") from None
    if isinstance(fact, PodGroup) and _is_new(manifest):
        if fact.settings.invalid:
            raise manifest.error(
                fact.settings.invalid, "spec" if fact.settings.invalid.startswith("spec") else "metadata"
            )
        if fact.dialect is Dialect.OURS and "minMember" not in manifest.body.get("spec", {}):
            raise manifest.error("it has no spec.minMember", "spec")
    if isinstance(fact, GangQueue) and fact.invalid and _is_new(manifest):
        raise manifest.error(fact.invalid, "spec")
    return [fact]


def _check_pod(manifest: Manifest, pod: Pod, *at: str) -> Pod:
    if _is_new(manifest) and pod.shape.invalid:
        raise manifest.error(pod.shape.invalid, *at, "spec")
    if _is_new(manifest) and pod.traits.settings.invalid:
        raise manifest.error(pod.traits.settings.invalid, *at, "metadata", "annotations")
    return pod


def _is_new(manifest: Manifest) -> bool:
    """Whether a user wrote it. A fault is then an error, while one in a cluster's object affects only that object."""
    return not manifest.from_cluster
