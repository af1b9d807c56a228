"""Volcano's annotations."""

from gangsched.manifests.dialects.words import NAME_THE_LABEL, Source, Vocabulary, Words, refusal
from gangsched.model.groups import Dialect

_GROUP = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_SIZE = "scheduling.volcano.sh/group-min-member"
_QUEUE = ("scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
_MODE, _TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier"


def _read(source: Source) -> Words:
    return Words(source.get(*_GROUP), source.size(_SIZE), source.get(*_QUEUE), unsupported=_hard_topology(source))


def _hard_topology(source: Source) -> str | None:
    """A tier is a level of Volcano's HyperNodes, and names no node label. Every mode but `soft` is hard."""
    # KubeRay has labels of these names, and copies them to its PodGroup, where they are judged.
    annotations = source.meta.annotations
    key = _MODE if _MODE in annotations else _TIER
    if key not in annotations or annotations.get(_MODE, "").lower() == "soft" or source.own.required:
        return None
    return refusal(f"Volcano's hard network topology ({key})", NAME_THE_LABEL)


VOCABULARY = Vocabulary(
    labels=_QUEUE,
    annotations=(*_GROUP, _SIZE, *_QUEUE, _MODE, _TIER),
    read=_read,
    dialect=Dialect.VOLCANO,
    device_shares=("volcano.sh/vgpu-", "volcano.sh/gpu-"),
)
