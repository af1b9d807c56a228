"""The KAI Scheduler's labels and annotations. Its topology levels are node labels, as ours are."""

import re

from gangsched.manifests.dialects.words import Source, Vocabulary, Words, refusal

_GROUP = "pod-group-name"
_SIZE = "kai.scheduler/batch-min-member"
_QUEUE = "kai.scheduler/queue"
_REQUIRED = "kai.scheduler/topology-required-placement"
_PREFERRED = "kai.scheduler/topology-preferred-placement"
_SEGMENTS = "kai.scheduler/segment-topology-required-placement"
_SHARES = ("gpu-fraction", "gpu-memory", "gpu-fraction-num-devices")
_NUMBER = re.compile(r"[-+.0-9eE]+")


def _read(source: Source) -> Words:
    return Words(
        group=source.meta.annotations.get(_GROUP),
        size=source.size(_SIZE),
        queue=source.get(_QUEUE),
        required=source.get(_REQUIRED),
        preferred=source.get(_PREFERRED),
        unsupported=_gpu_share(source) or _segments(source),
    )


def _gpu_share(source: Source) -> str | None:
    """These keys have no prefix. KAI takes only numbers, on pods, so `gpu-memory: 80GB` is somebody else's note."""
    for key in _SHARES if source.pod else ():
        if _NUMBER.fullmatch(source.meta.annotations.get(key, "").strip()):
            instead = "remove it, and request a whole, MIG or time-sliced GPU as a resource, such as nvidia.com/gpu"
            return refusal(f"KAI's share of a GPU (the annotation {key})", instead)
    return None


def _segments(source: Source) -> str | None:
    if not source.get(_SEGMENTS) or source.own.required:
        return None
    instead = "make each segment a gang of its own, or keep the whole gang together with gangsched.io/topology-required"
    return refusal(f"KAI's segments ({_SEGMENTS})", instead)


VOCABULARY = Vocabulary((_QUEUE,), (_GROUP, _SIZE, _QUEUE, _REQUIRED, _PREFERRED, _SEGMENTS, *_SHARES), _read)
