"""PodGroups of every dialect, translated to one value."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from gangsched.model.quantities import Amounts

MAX_MEMBERS = 10_000
ALL_MEMBERS = -1
"""As `Settings.min_member`: as many as the pod's controller runs at once."""


class Dialect(StrEnum):
    """The API groups that have a PodGroup, in the order in which they win a name clash."""

    OURS = "gangsched.io"
    COSCHEDULING = "scheduling.x-k8s.io"
    OLD_COSCHEDULING = "scheduling.sigs.k8s.io"
    VOLCANO = "scheduling.volcano.sh"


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


class PodGroup(Struct, frozen=True):
    namespace: str
    name: str
    uid: str
    dialect: Dialect = Dialect.OURS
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

    def asks_the_same(self, other: "PodGroup") -> bool:
        """Whether a placement made for one version is valid for the other.

        minResources is left out, because operators rewrite it all the time.
        """
        read = ("uid", "settings", "roles", "priority_class", "queue_hint", "unsupported")
        return all(getattr(self, field) == getattr(other, field) for field in read)
