"""What every scheduler's words are translated to, and the pieces that the translations share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from gangsched.manifests.annotations import is_member_count
from gangsched.manifests.meta import Meta
from gangsched.manifests.podspec import PodSpec
from gangsched.manifests.status import Json
from gangsched.model.groups import MAX_MEMBERS, OURS, Dialect, PodGroup, Saved, Settings
from gangsched.model.reports import Report

LONGEST_NAME = 254
LONGEST_LABEL = 318
"""Each is one more than Kubernetes allows, so that a value which is cut to it matches nothing."""
_LONGEST_JSON = 64 * 1024

T = TypeVar("T")


class Source(Struct, frozen=True, gc=False):
    """An object whose labels and annotations are read."""

    meta: Meta
    own: Settings
    """What it says in our words, which win."""
    pod: PodSpec | None = None
    """None for a workload or a PodGroup."""

    def get(self, *keys: str) -> str | None:
        """The first of these that it has as an annotation or a label."""
        for key in keys:
            if text := (self.meta.annotations.get(key) or self.meta.labels.get(key, "")).strip():
                return text
        return None

    def size(self, *keys: str) -> int | None:
        """A faulty size is no error where our own overrules it. Zero means that there is no minimum."""
        for key in () if self.own.min_member else keys:
            if (text := self.get(key)) and text != "0":
                return member_count(key, text)
        return None

    def json(self, key: str, into: type[T]) -> T | None:
        if not (text := self.get(key)):
            return None
        if len(text) > _LONGEST_JSON:
            raise ValueError(f"{key}: it is longer than the limit of {_LONGEST_JSON:,} characters")
        try:
            return msgspec.json.decode(text, type=into)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"{key}: {error}") from None


class Words(Struct, frozen=True, gc=False):
    """What one object says in one scheduler's words."""

    group: str | None = None
    size: int | None = None
    queue: str | None = None
    required: str | None = None
    preferred: str | None = None
    unsupported: str | None = None


class GroupApi(NamedTuple):
    """How one dialect's PodGroup is served, read and written."""

    dialect: Dialect
    versions: tuple[str, ...]
    """Oldest first. Whichever the cluster serves is watched, and a file of any version is read as the last."""
    read_spec: Callable[[PodGroup, object], PodGroup]
    """Adds the spec to what the metadata says. Raises ValueError for one that it cannot read."""
    status: Callable[[Report, PodGroup, Mapping[str, Any], float], Json]
    """The fields of the status as they should be, given the current status and the time."""
    read_saved: Callable[[Mapping[str, Any]], Saved] = lambda _: Saved()
    status_resource: str = "podgroups/status"
    """What we must be allowed to patch."""
    shares_conditions: bool = False
    """Whether others write conditions too. A patch replaces the list, so it must be made for the latest one."""


class Vocabulary(NamedTuple):
    labels: tuple[str, ...]
    annotations: tuple[str, ...]
    """An object that has none of these keys, in either place, is not read."""
    read: Callable[[Source], Words]
    """Raises ValueError for a value that it cannot read."""
    dialect: Dialect = OURS
    """The API of the PodGroups that its group names refer to."""
    device_shares: tuple[str, ...] = ()
    """Prefixes of the resources for which that scheduler must choose a device, and record it on the pod."""
    pod_field: str | None = None
    """A field of `PodSpec` that counts as one of its keys."""
    api: GroupApi | None = None
    """The PodGroup that this scheduler defines."""


def member_count(key: str, text: str) -> int:
    if not is_member_count(text):
        raise ValueError(f"{key}: {text[:64]!r} is not a whole number from 1 to {MAX_MEMBERS}")
    return int(text)


def refusal(what: str, instead: str) -> str:
    return f"the gang uses {what}, which gangsched does not implement; {instead}"


NAME_THE_LABEL = "name the node label beside it, in the annotation gangsched.io/topology-required"
