"""How pods and their owners ask for a gang, in our words and in other schedulers'."""

from gangsched.manifests.annotations import PREFIX, read_settings
from gangsched.manifests.meta import Meta
from gangsched.manifests.podspec import PodManifest
from gangsched.model.groups import Dialect, Settings

_VOLCANO_GROUP = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
ANNOTATIONS = _VOLCANO_GROUP
"""The annotations of other projects that are read here. A snapshot keeps no others."""
_LABELS_ONLY = ("pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.x-k8s.io")
"""Before it had a PodGroup, coscheduling read the labels `name` and `min-available` under these prefixes."""


def read_pod_words(manifest: PodManifest) -> tuple[str | None, Dialect, Settings]:
    """The group that a pod names, in which dialect, and its settings."""
    return *_group(manifest.metadata), read_settings(_with_labelled_minimum(manifest.metadata))


def read_owner_words(meta: Meta) -> Settings:
    """The settings on a workload itself."""
    return read_settings(meta.annotations)


def _group(meta: Meta) -> tuple[str | None, Dialect]:
    if name := meta.labels.get("scheduling.x-k8s.io/pod-group"):
        return name, Dialect.COSCHEDULING
    if name := meta.labels.get("pod-group.scheduling.sigs.k8s.io"):
        return name, Dialect.OLD_COSCHEDULING
    for key in _VOLCANO_GROUP:
        if name := meta.annotations.get(key):
            return name[:254], Dialect.VOLCANO
    for prefix in _LABELS_ONLY:
        if name := meta.labels.get(f"{prefix}/name"):
            return name, Dialect.OLD_COSCHEDULING
    return None, Dialect.OURS


def _with_labelled_minimum(meta: Meta) -> dict[str, str]:
    for prefix in _LABELS_ONLY:
        if minimum := meta.labels.get(f"{prefix}/min-available"):
            return {f"{PREFIX}min-member": minimum} | meta.annotations
    return meta.annotations
