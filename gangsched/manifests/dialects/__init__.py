"""How pods, workloads and PodGroups ask for a gang, in our words and in other schedulers'.

Each scheduler has a file and a line in the table. Our own words win, and then those that come first in the table.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from gangsched.manifests.dialects import coscheduling, kai, koordinator, kubernetes, kueue, ours, volcano, yunikorn
from gangsched.manifests.dialects.words import LONGEST_LABEL, LONGEST_NAME, Source, Words
from gangsched.manifests.meta import Meta
from gangsched.manifests.podspec import PodManifest, PodSpec
from gangsched.model.groups import ALL_MEMBERS, OURS, Dialect, Settings
from gangsched.model.queues import DEFAULT_QUEUE

_VOCABULARIES = (
    kubernetes.VOCABULARY,
    coscheduling.VOCABULARY,
    coscheduling.OLD_VOCABULARY,
    volcano.VOCABULARY,
    koordinator.VOCABULARY,
    kai.VOCABULARY,
    yunikorn.VOCABULARY,
    kueue.VOCABULARY,
)
ANNOTATIONS = tuple(key for each in _VOCABULARIES for key in each.annotations)
"""The annotations of other projects that are read here. A snapshot keeps no others."""
GROUP_APIS = {
    f"{api.dialect.api_group}/{version}": api
    for api in (ours.API, *(each.api for each in _VOCABULARIES if each.api))
    for version in api.versions
}
"""By the apiVersion of their PodGroups."""

_BY_LABEL = {key: line for line, each in enumerate(_VOCABULARIES) for key in each.labels}
_BY_ANNOTATION = {key: line for line, each in enumerate(_VOCABULARIES) for key in each.annotations}
_BY_POD_FIELD = {each.pod_field: line for line, each in enumerate(_VOCABULARIES) if each.pod_field}
_RARE_LABELS = frozenset(_BY_LABEL) - {coscheduling.GROUP}
_RARE_ANNOTATIONS = frozenset(_BY_ANNOTATION)
_DEVICE_SHARES = tuple(prefix for each in _VOCABULARIES for prefix in each.device_shares)


def read_pod_words(manifest: PodManifest) -> tuple[str | None, Dialect, Settings]:
    """The group that a pod names, in which dialect, and its settings."""
    meta = manifest.metadata
    own = ours.read_settings(meta.annotations)
    # Every event of every pod comes through here, and most pods have at most the one label.
    if (
        _RARE_LABELS.isdisjoint(meta.labels)
        and _RARE_ANNOTATIONS.isdisjoint(meta.annotations)
        and not _in_spec(manifest.spec)
    ):
        group = meta.labels.get(coscheduling.GROUP)
        return (group, coscheduling.COSCHEDULING, own) if group else (None, OURS, own)
    group, dialect, settings = _translate(Source(meta, own, manifest.spec))
    if _needs_a_gang(settings, own) and not group and _is_scheduled_alone(manifest):
        settings = replace(settings, min_member=ALL_MEMBERS)
    return group, dialect, settings


def read_owner_words(meta: Meta) -> Settings:
    """The settings on a workload itself."""
    own = ours.read_settings(meta.annotations)
    settings = _translate(Source(meta, own))[2]
    return replace(settings, min_member=ALL_MEMBERS) if _needs_a_gang(settings, own) else settings


def read_group_words(meta: Meta, own: Settings) -> Settings:
    """Adds what a PodGroup says in other schedulers' words to what its spec and our annotations say."""
    return _translate(Source(meta, own))[2]


def device_share(resources: Iterable[str]) -> str | None:
    """The first of these that is a share of a device which only another scheduler can hand out."""
    return next((name for name in resources if name.startswith(_DEVICE_SHARES)), None)


def _in_spec(spec: PodSpec) -> list[int]:
    """The lines of the table whose field this pod has."""
    return [line for field, line in _BY_POD_FIELD.items() if getattr(spec, field)]


def _translate(source: Source) -> tuple[str | None, Dialect, Settings]:
    meta, group, dialect, settings = source.meta, None, OURS, source.own
    lines = {_BY_LABEL[key] for key in _BY_LABEL.keys() & meta.labels}
    lines.update(_BY_ANNOTATION[key] for key in _BY_ANNOTATION.keys() & meta.annotations)
    lines.update(_in_spec(source.pod) if source.pod else ())
    for vocabulary in (_VOCABULARIES[line] for line in sorted(lines)):
        try:
            words = vocabulary.read(source)
        except ValueError as error:
            settings = replace(settings, invalid=settings.invalid or str(error))
            continue
        if words.group and not group:
            group, dialect = words.group[:LONGEST_NAME], vocabulary.dialect
        elif words.group and words.group != group:
            words = replace(words, size=None)  # It is the size of a group that the pod is not in.
        settings = _filled_in(settings, words)
    return group, dialect, settings


def _filled_in(settings: Settings, words: Words) -> Settings:
    # Operators write `default` where the user has named no queue.
    hint = words.queue[:LONGEST_NAME] if words.queue and words.queue != DEFAULT_QUEUE and not settings.queue else None
    return replace(
        settings,
        min_member=settings.min_member or words.size,
        queue_hint=settings.queue_hint or hint,
        required=settings.required or (words.required and words.required[:LONGEST_LABEL]),
        preferred=settings.preferred or ((words.preferred[:LONGEST_LABEL],) if words.preferred else settings.preferred),
        unsupported=settings.unsupported or words.unsupported,
    )


def _needs_a_gang(settings: Settings, own: Settings) -> bool:
    """Other schedulers keep all of a workload's pods in a required domain. Ours holds only within a gang."""
    return bool(settings.required and not own.required and not settings.min_member)


def _is_scheduled_alone(manifest: PodManifest) -> bool:
    """Whether the pod has a controller, but one whose pods are no gang unless they say so."""
    # The kinds of workload read their settings here, so their table can only be imported afterwards.
    from gangsched.manifests.workloads import identify

    controller, membership, _ = identify(manifest)
    return controller is not None and not (membership and membership.is_gang)
