"""The status that the engine reports about gangs."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from gangsched.model.bookings import BookingReport
from gangsched.model.groups import GangKey, PodGroup, Success
from gangsched.model.pods import Pod, PodCondition
from gangsched.model.queues import QueueReport
from gangsched.model.reasons import Phase
from gangsched.model.runs import RunAccount, RunStatus

_GUESS_SLACK, _GUESS_SLACK_SHARE = 300.0, 1 / 3


class Condition(Struct, frozen=True):
    """A condition in a PodGroup's status."""

    type: str
    holds: bool
    """Whether the condition's status is True."""
    reason: str
    message: str


class GangEvent(Struct, frozen=True):
    """A Kubernetes event about a gang."""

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
    """Everything to write about one gang: its PodGroup's status, its events and its pods' conditions."""

    gang: GangKey
    group: PodGroup | None
    """The PodGroup whose status to write. It is None if there is none, or if a newer gang of that name supplies it."""
    phase: Phase
    reason: str
    message: str
    counts: Counts
    conditions: tuple[Condition, ...]
    queued_since: float | None
    successes: tuple[tuple[Success, int], ...]
    representative: Pod | None
    """The oldest member. It gets the events and conditions that cannot be written on a PodGroup."""
    waiting: GangEvent | None
    """The event that says why members wait. It is renewed for as long as they do."""
    events: tuple[GangEvent, ...]
    """What has happened since the last report."""
    unscheduled: tuple[MarkUnscheduled, ...]
    reserved: tuple[tuple[Pod, PodCondition | None], ...]
    """The members whose gangsched.io/Reserved condition is out of date, each with the right one."""
    queue: str | None = None
    estimated_start: float | None = None
    guessed_start: float | None = None
    """Only where there is no `estimated_start`."""
    is_guess_pending: bool = False
    """Whether the guess has yet to be worked out, as after a restart. One that was written before then stays."""
    nominated: tuple[tuple[Pod, str | None], ...] = ()
    """The members whose nominatedNodeName is out of date, each with the right one."""
    consumers: tuple[tuple[Pod, str | None], ...] = ()
    """The members that name the wrong ProvisioningRequest, each with the right one."""
    runs: tuple[RunStatus, ...] = ()
    """The latest that have ended, the oldest first."""

    @property
    def own_group(self) -> PodGroup | None:
        """`group`, unless the gang is just one of that group's pods."""
        return self.group if self.group and self.group.name == self.gang.name else None


class Unsettled(Struct, frozen=True):
    """Returned instead of a report while the gang is about to be decided. The caller should ask again soon."""


class StatusChanges(Struct, frozen=True):
    """What has changed since status was last pulled."""

    gangs: list[GangKey]
    """The gangs whose report may have changed."""
    queues: list[QueueReport]
    bookings: list[BookingReport]
    due: float | None
    """When to pull again if nothing else happens. The time may be in the past."""
    overslept: GangKey | None = None
    """A gang that sleeps although it could act, which means that its requeue hints have a bug."""
    ended_runs: Sequence[RunAccount] = ()
    has_ended_use: bool = False
    """Whether a pod or a run has ended since usage was last read."""
    has_new_holdings: bool = False
    """Whether `Engine.holdings` may have changed."""


class Summary(Struct, frozen=True):
    """Totals over all gangs."""

    waiting: dict[tuple[str, ...], float] = {}
    """How many gangs wait, by queue and reason."""
    running: dict[tuple[str, ...], float] = {}
    """How many gangs run, by queue."""
    reservations: dict[tuple[str, ...], float] = {}
    """How many reservations there are, by purpose."""
    reserved: dict[tuple[str, ...], float] = {}
    """How much is reserved, by purpose and resource, in cores or whole units."""
    used_seconds: dict[tuple[str, ...], float] = {}
    """Resource-seconds since the engine started, by queue, resource and flavor."""
    used: dict[tuple[str, ...], float] = {}
    guaranteed: dict[tuple[str, ...], float] = {}
    limit: dict[tuple[str, ...], float] = {}
    """`used`, `guaranteed` and `limit` are by GangQueue and resource, in cores or whole units."""


def is_same_guess(old: float | None, new: float | None, now: float) -> bool:
    """Whether a guessed start may stand, so that one which drifts causes no stream of writes."""
    if old is None or new is None:
        return old == new
    return abs(old - new) <= max(_GUESS_SLACK, _GUESS_SLACK_SHARE * (max(old, new) - now))
