"""The labels of the coscheduling plugin. The current one is also how a pod joins a PodGroup of ours."""

from gangsched.manifests.dialects.words import Source, Vocabulary, Words
from gangsched.model.groups import Dialect

GROUP = "scheduling.x-k8s.io/pod-group"
_PREFIXES = ("pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.x-k8s.io")
"""Without a PodGroup, coscheduling reads the labels `name` and `min-available` under these prefixes."""
_OLD_GROUP = (_PREFIXES[0], *(f"{prefix}/name" for prefix in _PREFIXES))
_OLD_SIZE = tuple(f"{prefix}/min-available" for prefix in _PREFIXES)


def _read(source: Source) -> Words:
    return Words(source.meta.labels.get(GROUP))


def _read_old(source: Source) -> Words:
    return Words(source.get(*_OLD_GROUP), source.size(*_OLD_SIZE))


VOCABULARY = Vocabulary((GROUP,), (), _read, Dialect.COSCHEDULING)
OLD_VOCABULARY = Vocabulary((*_OLD_GROUP, *_OLD_SIZE), (), _read_old, Dialect.OLD_COSCHEDULING)
