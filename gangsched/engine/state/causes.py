"""Why a gang waits, as data. `pending/hints.py` says what could end each cause, and `status/messages.py` words it."""

from typing import ClassVar, TypeVar

from msgspec import Struct

from gangsched.model.commands import EvictionReason
from gangsched.model.groups import GangKey
from gangsched.model.quantities import Amounts
from gangsched.model.reasons import Purpose, Reason


class Cause(Struct, frozen=True):
    pass


C = TypeVar("C", bound=Cause)


class Need(Struct, frozen=True):
    """What the gang asks for or, where one of its pod sets is at fault, what that asks for."""

    count: int
    requests: Amounts
    """Of each pod or, with several shapes, the least of all together."""
    shapes: int
    role: str
    is_surplus: bool
    rest: Amounts
    topology: str | None
    has_domain: bool
    """Whether placed members have settled its domain of that topology."""


class Fit(Struct, frozen=True):
    count: int | None
    """None where each pod set fits, but not all together."""
    domain: str | None
    limited_by: str | None


# The first cause of a wait is one of these. It gives the reason.


class Blocked(Cause, frozen=True):
    """Something is wrong with the gang itself, such as its spec or a missing member."""

    reason: Reason
    detail: str


class BindsRetried(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.BIND_FAILED
    why: str
    until: float


class BackedOff(Cause, frozen=True):
    """Its last binds or volumes failed."""

    reason: Reason
    why: str
    until: float


class VolumesPending(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.WAITING_FOR_VOLUMES
    claim: str
    volume: str | None
    node: str | None
    others: int
    until: float


class OverLimit(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    needs: int
    limit: int
    left: int


class LargerThanLimit(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    needs: int
    limit: int


class LimitUsedUpAhead(Cause, frozen=True):
    """It waits for room, but the gangs before it will use up its queue's limit. Only status says this."""

    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    limit: int


class NoRoom(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.INSUFFICIENT_CAPACITY
    need: Need
    fit: Fit


class LargerThanCluster(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.EXCEEDS_CLUSTER
    need: Need
    fit: Fit | None
    """None where no node could count at all."""
    nodes: str | None
    """What is the matter with the nodes that do not count."""


class SearchGaveUp(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.NO_PLACEMENT_FOUND
    need: Need
    paused_until: float | None
    """Until then nothing wakes the gang, since its search is costly."""


class RoomReserved(Cause, frozen=True):
    """It would fit but for this reservation."""

    reason: ClassVar[Reason] = Reason.BEHIND_RESERVATION
    owner: GangKey
    purpose: Purpose
    until: float | None
    """The reservation's deadline or, for a starving gang, its start if that is known."""
    backfill: tuple[int, float] | None
    """The longest run time with which the gang could backfill, and until when that is so."""


class VictimsLeave(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.PREEMPTING
    owners: str
    evicted: int = 0
    """0 where the pods were leaving anyway."""
    reasons: frozenset[EvictionReason] = frozenset()


class EvictedInVain(Cause, frozen=True):
    """The room that it freed is not coming after all."""

    reason: ClassVar[Reason] = Reason.PREEMPTING
    why: str


Main = (
    Blocked
    | BindsRetried
    | BackedOff
    | VolumesPending
    | OverLimit
    | LargerThanLimit
    | LimitUsedUpAhead
    | NoRoom
    | LargerThanCluster
    | SearchGaveUp
    | RoomReserved
    | VictimsLeave
    | EvictedInVain
)

# Why it cannot start, in more detail.


class NeedsRoomAnywhere(Cause, frozen=True):
    """Room on any node could help, since it needs an amount in any pieces, or quota limits its choice of members."""


class OtherPodsForbid(Cause, frozen=True):
    """There is room, but a constraint between pods or on volumes rules it out."""


class VolumesForbid(Cause, frozen=True):
    """Such a constraint would rule it out even on an empty cluster."""


class TooLongToBackfill(Cause, frozen=True):
    pass


class ReserverMayYield(Cause, frozen=True):
    """A starving gang in its way would yield to it, were that gang to become a borrower."""


# Why it evicts nobody.


class EvictionsPaused(Cause, frozen=True):
    why: str
    until: float


class PodsLeaveAnyway(Cause, frozen=True):
    """It will fit once they have left, but has no right to keep their room."""


class DryRunOnly(Cause, frozen=True):
    evicted: int
    owners: str


class TooFewVictims(Cause, frozen=True):
    pass


class VictimsProtected(Cause, frozen=True):
    """Some are covered by a guarantee, or are still being bound."""


class BudgetForbids(Cause, frozen=True):
    budget: str


class VictimsOutrank(Cause, frozen=True):
    pass


# Why it reserves nothing, or what its reservation waits for.


class TooYoungToReserve(Cause, frozen=True):
    until: float


class NotItsTurnToReserve(Cause, frozen=True):
    pass


class PodsMustEnd(Cause, frozen=True):
    is_local: bool
    """Whether only the pods on its own nodes or in its own quota matter."""
    contends: bool = False
    """Whether it is its turn to reserve, but gangs with other eligible nodes have reserved some that it needs."""


class Wait(Struct, frozen=True):
    main: Main
    others: tuple[Cause, ...] = ()
    retry_at: float | None = None
    """When time alone may change the decision. Any change to the gang itself also brings a new one."""

    @property
    def reason(self) -> Reason:
        return self.main.reason

    @property
    def is_hopeless(self) -> bool:
        """Whether no pod's leaving could end it."""
        return isinstance(self.main, LargerThanCluster | LargerThanLimit)

    @property
    def contends(self) -> bool:
        ending = self.find(PodsMustEnd)
        return ending is not None and ending.contends

    def is_paused(self, now: float) -> bool:
        return isinstance(self.main, SearchGaveUp) and now < (self.main.paused_until or 0)

    def also(self, *causes: Cause, retry_at: float | None = None) -> "Wait":
        return Wait(self.main, self.others + causes, min(filter(None, (self.retry_at, retry_at)), default=None))

    def find(self, kind: type[C]) -> C | None:
        return next((each for each in (self.main, *self.others) if isinstance(each, kind)), None)


def blocked(reason: Reason, detail: str) -> Wait:
    return Wait(Blocked(reason, detail))
