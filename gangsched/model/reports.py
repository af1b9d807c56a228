"""What there is to tell about a gang."""

from typing import NamedTuple

from msgspec import Struct

from gangsched.model.groups import GangKey, PodGroup, Success
from gangsched.model.pods import Pod, PodCondition
from gangsched.model.queues import QueueReport
from gangsched.model.reasons import Phase


class Condition(Struct, frozen=True):
    type: str
    holds: bool
    reason: str
    message: str


class GangEvent(Struct, frozen=True):
    """An event."""

    reason: str
    message: str
    warning: bool = False


class Counts(Struct, frozen=True):
    members: int
    scheduled: int
    running: int
    succeeded: int
    failed: int


class MarkUnscheduled(NamedTuple):
    """A member whose PodScheduled condition is out of date, with the right one."""

    pod: Pod
    condition: PodCondition


class Report(Struct, frozen=True):
    gang: GangKey
    group: PodGroup | None
    """None also where the group's status is told by a newer gang of the same name."""
    phase: Phase
    reason: str
    message: str
    counts: Counts
    conditions: tuple[Condition, ...]
    queued_since: float | None
    successes: tuple[tuple[Success, int], ...]
    spokesman: Pod | None
    """The oldest member, which carries what no PodGroup can."""
    waiting: GangEvent | None
    """Why members wait. Its event is renewed for as long as they do."""
    events: tuple[GangEvent, ...]
    """What has happened since the last report."""
    unscheduled: tuple[MarkUnscheduled, ...]
    reserved: tuple[tuple[Pod, PodCondition | None], ...]
    """The members whose gangsched.io/Reserved condition is out of date, each with the right one."""
    queue: str | None = None
    estimated_start: float | None = None


class Unsettled(Struct, frozen=True):
    """In place of a report that would be out of date at once, as the gang is about to be decided. Ask again soon."""


class StatusChanges(Struct, frozen=True):
    """Since status was last pulled."""

    gangs: list[GangKey]
    """Those whose report may have changed."""
    queues: list[QueueReport]
    due: float | None
    """When to pull again if nothing else happens. It may have passed."""
    overslept: GangKey | None = None
    """A gang that sleeps although it could act. That is a bug in what wakes gangs."""


class Summary(Struct, frozen=True):
    """Totals over all gangs."""

    waiting: dict[tuple[str, ...], float] = {}
    """By queue and reason."""
    running: dict[tuple[str, ...], float] = {}
    """By queue."""
    reservations: dict[tuple[str, ...], float] = {}
    """By purpose."""
    reserved: dict[tuple[str, ...], float] = {}
    """By purpose and resource, in cores or whole units."""
