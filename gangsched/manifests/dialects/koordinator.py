"""Koordinator's labels and annotations. It uses coscheduling's PodGroup, which may carry them too."""

from gangsched.manifests.dialects import coscheduling
from gangsched.manifests.dialects.words import NAME_THE_LABEL, Source, Vocabulary, Words, refusal
from gangsched.manifests.meta import Wire

_PREFIX = "gang.scheduling.koordinator.sh/"
_GROUP, _GROUPS, _TOPOLOGY = f"{_PREFIX}name", f"{_PREFIX}groups", f"{_PREFIX}network-topology-spec"
_SIZE = (f"{_PREFIX}min-available", f"{_PREFIX}total-number")
_QUEUE = "quota.scheduling.koordinator.sh/name"


class _Rule(Wire):
    strategy: str = ""
    pod_count_multiple: int = 0


class _Topology(Wire):
    gather_strategy: tuple[_Rule, ...] | None = None


def _read(source: Source) -> Words:
    unsupported = _joined_gangs(source) or _hard_topology(source)
    return Words(source.get(_GROUP), source.size(*_SIZE), source.get(_QUEUE), unsupported=unsupported)


def _joined_gangs(source: Source) -> str | None:
    """A list that names only the gang itself asks for nothing."""
    itself = source.get(coscheduling.GROUP, _GROUP) or source.meta.name
    if set(source.json(_GROUPS, list[str]) or ()) <= {f"{source.meta.namespace}/{itself}"}:
        return None
    return refusal(f"Koordinator's group of gangs ({_GROUPS})", "put their pods in one PodGroup, with a role for each")


def _hard_topology(source: Source) -> str | None:
    """A layer is defined in Koordinator's ClusterNetworkTopology, and names no node label."""
    spec = None if source.own.required else source.json(_TOPOLOGY, _Topology)
    rules = (spec and spec.gather_strategy) or ()
    if any(rule.strategy != "PreferGather" or rule.pod_count_multiple > 1 for rule in rules):
        return refusal(f"Koordinator's hard network topology ({_TOPOLOGY})", NAME_THE_LABEL)
    return None


VOCABULARY = Vocabulary(
    labels=(_QUEUE,),
    annotations=(_GROUP, _GROUPS, _TOPOLOGY, *_SIZE, _QUEUE),
    read=_read,
    dialect=coscheduling.COSCHEDULING,
    device_shares=("koordinator.sh/gpu",),
)
