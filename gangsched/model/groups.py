"""PodGroups of every dialect, translated to one value."""

from typing import NamedTuple

from msgspec import Struct

from gangsched.model.quantities import Amounts
from gangsched.model.runs import RunStatus

MAX_MEMBERS = 10_000
ALL_MEMBERS = -1
"""As `Settings.min_member`: as many as the pod's controller runs at once."""


class Dialect(Struct, frozen=True, cache_hash=True):
    """An API group that has a PodGroup. Each but ours is declared in its file of `manifests/dialects/`."""

    api_group: str
    precedence: int = 0
    """Of PodGroups that have one name, the lowest wins."""
    scheduler: str | None = None
    """Whose PodGroup it is while it has no pods."""
    minimum_field: str = "minMember"
    has_priority_class: bool = True
    is_built_in: bool = False
    """Whether it needs no CRD, and pods name it in their spec. No other PodGroup and no annotation stands in for it."""


OURS = Dialect("gangsched.io")


class GangKey(NamedTuple):
    namespace: str
    name: str
    """The group's name, or "Kind/name" for a gang that a controller or a single pod makes."""
    part: str = ""
    """Distinguishes gangs of one name. It is the UID of their controller or single pod, or else empty."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Settings(Struct, frozen=True, cache_hash=True):
    """What a PodGroup's spec or annotations may set. None means that a field is not set."""

    min_member: int | None = None
    timeout: float | None = None
    queue: str | None = None
    runtime: float | None = None
    required: str | None = None
    preferred: tuple[str, ...] | None = None
    hold: bool | None = None
    """It is never False, since a hold in any one place counts."""
    held_for_overrun: bool | None = None
    """Whether the hold is the one that we set on a workload that ran past its queue's maximum."""
    interruptible: bool | None = None
    user: str | None = None
    queue_hint: str | None = None
    """A queue that is named in another scheduler's words. It is used if a GangQueue has that name."""
    unsupported: str | None = None
    """Names a hard constraint in another scheduler's words that we do not implement, and what to write instead."""
    invalid: str | None = None
    """Says what could not be read."""


class Success(NamedTuple):
    """The key under which succeeded members are counted. It decides whether they count toward the minimum."""

    run: str
    controller: str
    role: str


class Saved(Struct, frozen=True):
    """What we keep in our own PodGroup's status, to read it back after a restart."""

    queued_since: float | None = None
    successes: tuple[tuple[Success, int], ...] = ()
    queue: str | None = None
    reserved_for: str | None = None
    preempted: str | None = None
    whole: bool = False
    """Whether the gang's minimum was bound."""
    degraded: bool = False
    runs: tuple[RunStatus, ...] = ()
    is_idle: bool = False
    """Whether the gang had finished or failed."""


class PodGroup(Struct, frozen=True):
    namespace: str
    name: str
    uid: str
    dialect: Dialect = OURS
    settings: Settings = Settings()
    roles: tuple[tuple[str, int], ...] = ()
    min_resources: Amounts = ()
    priority_class: str | None = None
    queue_hint: str | None = None
    """The queue that the group names for another scheduler. We use it if a GangQueue has that name."""
    unsupported: str | None = None
    """Names a hard constraint that we do not implement."""
    annotated: bool = False
    """Whether it carries an annotation of ours, which makes a foreign group ours."""
    version: int = 0
    generation: int = 0
    saved: Saved = Saved()
    api_version: str = "gangsched.io/v1alpha1"
    """The one in which it was read."""
    priority: int | None = None
    """The value of its priority class, if the API server has written that into it."""
    preempts: bool = True
    is_evicted_whole: bool = False
    """Whether even its surplus members may only go together with all others."""
    is_basic: bool = False
    """Whether it says that its pods need not start together."""

    @property
    def is_pod_by_pod(self) -> bool:
        """Whether nothing in it ties its pods to each other, so that each may be a gang by itself."""
        ties = self.settings.min_member, self.settings.required, self.settings.preferred, self.is_evicted_whole
        return self.is_basic and not any(ties)

    def asks_the_same(self, other: "PodGroup") -> bool:
        """Whether a placement made for one version is valid for the other.

        minResources is left out, because operators rewrite it all the time.
        """
        urgency = ("priority_class", "priority", "preempts", "is_evicted_whole")
        read = ("uid", "settings", "roles", "queue_hint", "unsupported", "is_basic", *urgency)
        return all(getattr(self, field) == getattr(other, field) for field in read)
