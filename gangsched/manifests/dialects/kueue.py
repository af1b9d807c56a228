"""Kueue's labels and annotations. Kueue may itself run in front of us, and what it has seen to is not done again."""

from gangsched.manifests.dialects.words import Source, Vocabulary, Words, refusal

_PREFIX = "kueue.x-k8s.io/"
_GROUP, _SIZE, _QUEUE = f"{_PREFIX}pod-group-name", f"{_PREFIX}pod-group-total-count", f"{_PREFIX}queue-name"
_REQUIRED, _PREFERRED = f"{_PREFIX}podset-required-topology", f"{_PREFIX}podset-preferred-topology"
_SLICES = (f"{_PREFIX}podset-slice-required-topology", f"{_PREFIX}podset-slice-required-topology-constraints")
_WORKLOAD, _PLACED = f"{_PREFIX}workload", f"{_PREFIX}tas"
"""Kueue sets one of these on admission, if its topology-aware scheduling is on. It then writes node selectors."""
_STARTS_IN_PARTS = (f"{_PREFIX}pod-group-fast-admission", f"{_PREFIX}pod-group-serving")
"""Kueue sets these on the groups that it makes of a StatefulSet or a LeaderWorkerSet, whose pods may come in turn."""


def _read(source: Source) -> Words:
    queue = source.get(_QUEUE)
    if not source.pod:
        return Words(queue=queue)
    in_parts = any(source.get(key) == "true" for key in _STARTS_IN_PARTS)
    group, size = (None, None) if in_parts else (source.get(_GROUP), source.size(_SIZE))
    if source.get(_WORKLOAD, _PLACED) or any(gate.name.startswith(_PREFIX) for gate in source.pod.scheduling_gates):
        return Words(group, size, queue)
    return Words(group, size, queue, source.get(_REQUIRED), source.get(_PREFERRED), _slices(source))


def _slices(source: Source) -> str | None:
    key = next((key for key in _SLICES if source.get(key)), None)
    if not key or source.own.required:
        return None
    instead = "let Kueue admit it, or keep the whole gang together with gangsched.io/topology-required"
    return refusal(f"Kueue's slices ({key})", instead)


VOCABULARY = Vocabulary(
    labels=(_GROUP, _QUEUE),
    annotations=(_GROUP, _SIZE, _QUEUE, _REQUIRED, _PREFERRED, *_SLICES, _WORKLOAD, *_STARTS_IN_PARTS),
    read=_read,
)
