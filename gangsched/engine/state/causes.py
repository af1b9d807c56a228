"""The causes for which a gang waits, as data.

`pending/requeue_hints.py` says which changes could end each cause, and `status/messages.py` puts it into words.
"""

from typing import ClassVar, TypeVar

from msgspec import Struct

from gangsched.model.commands import EvictionReason
from gangsched.model.groups import GangKey
from gangsched.model.quantities import Amounts
from gangsched.model.reasons import Purpose, Reason


class Cause(Struct, frozen=True):
    """One reason why a gang cannot start, evict or reserve."""


C = TypeVar("C", bound=Cause)


class Need(Struct, frozen=True):
    """What the gang asks for. If one pod set is the reason why it does not fit, this describes only that pod set."""

    count: int
    requests: Amounts
    """The requests of one pod. With several shapes, it is the least that the pods need in total."""
    shapes: int
    role: str
    is_surplus: bool
    rest: Amounts
    topology: str | None
    has_domain: bool
    """Whether members that are already placed have fixed which domain of `topology` the gang must use."""
    flavors: tuple[str, ...] = ()
    """Those to which the demand was kept."""


class Fit(Struct, frozen=True):
    """How many of the needed pods do fit, in which topology domain, and what limits that number."""

    count: int | None
    """This is None if each pod set fits by itself, but they do not fit together."""
    domain: str | None
    limited_by: str | None


# The main cause of a wait is one of the following. It determines the reason in the gang's status.


class Blocked(Cause, frozen=True):
    """Something is wrong with the gang itself, such as its spec or a missing member."""

    reason: Reason
    detail: str


class BindsRetried(Cause, frozen=True):
    """A bind was refused, and is retried until the attempt times out."""

    reason: ClassVar[Reason] = Reason.BIND_FAILED
    why: str
    until: float


class BackedOff(Cause, frozen=True):
    """The gang is backing off, because its last binds or volumes failed."""

    reason: Reason
    why: str
    until: float


class VolumesPending(Cause, frozen=True):
    """The gang has a placement, and waits for this claim and for `others` more to be bound."""

    reason: ClassVar[Reason] = Reason.WAITING_FOR_VOLUMES
    claim: str
    volume: str | None
    node: str | None
    others: int
    until: float


class DevicesPending(Cause, frozen=True):
    """The gang has a placement, and waits for its device claims."""

    reason: ClassVar[Reason] = Reason.WAITING_FOR_DEVICES
    what: str
    until: float


class DevicesRefused(Cause, frozen=True):
    """The gang's claims cannot be allocated from the devices that are published, however many are free."""

    reason: Reason
    detail: str


class OverLimit(Cause, frozen=True):
    """The gang needs more than is left of a queue's limit."""

    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    needs: int
    limit: int
    left: int
    user: str | None = None
    """It is set if the limit is `limitPerUser`."""


class OverUserLimit(Cause, frozen=True):
    """The gang needs more than is left of its user's limit, and only that user's other gangs can change that."""

    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    needs: int
    limit: int
    left: int
    user: str
    kept_for: GangKey | None


class LargerThanLimit(Cause, frozen=True):
    """The gang needs more than a queue's whole limit."""

    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    needs: int
    limit: int
    user: str | None = None
    """It is set if the limit is `limitPerUser`."""


class LimitUsedUpAhead(Cause, frozen=True):
    """The gang waits for room, but the gangs ahead of it will use up its queue's limit. Only status uses this cause."""

    reason: ClassVar[Reason] = Reason.QUOTA_EXCEEDED
    queue: str
    resource: str
    limit: int
    user: str | None = None
    """It is set if the limit is `limitPerUser`."""


class NoRoom(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.INSUFFICIENT_CAPACITY
    need: Need
    fit: Fit


class LargerThanCluster(Cause, frozen=True):
    reason: ClassVar[Reason] = Reason.EXCEEDS_CLUSTER
    need: Need
    fit: Fit | None
    """This is None if the cluster has no nodes, or none with the required topology label."""
    nodes: str | None
    """Says why the other nodes cannot be used."""


class SearchGaveUp(Cause, frozen=True):
    """The placement search used up its budget, so a placement may exist all the same."""

    reason: ClassVar[Reason] = Reason.NO_PLACEMENT_FOUND
    need: Need
    paused_until: float | None
    """Nothing requeues the gang before this time, because its search is costly."""


class RoomReserved(Cause, frozen=True):
    """The gang would fit if other gangs had reserved nothing. This names the reservation that is most in its way."""

    reason: ClassVar[Reason] = Reason.BEHIND_RESERVATION
    owner: GangKey
    purpose: Purpose
    until: float | None
    """The reservation's deadline. For a starving gang's reservation it is the expected start, if that is known."""
    backfill: tuple[int, float] | None
    """The longest run time with which the gang could backfill, and until when that is so."""
    opens_at: float | None = None
    """If the reserver's start is unknown, when the gang may use the room unless a pod in the reserver's way ends."""


class NodesBooked(Cause, frozen=True):
    """A booking keeps the gang off nodes that it could use. As the main cause, the gang would fit there now."""

    reason: ClassVar[Reason] = Reason.BEHIND_RESERVATION
    booking: str
    """Its name and times."""
    backfill: tuple[int, float] | None
    """The longest run time with which the gang could enter, and until when that is so."""


class VictimsLeave(Cause, frozen=True):
    """The gang starts once its victims, or pods that were terminating already, have left."""

    reason: ClassVar[Reason] = Reason.PREEMPTING
    owners: str
    evicted: int = 0
    """How many pods were evicted for the gang. It is 0 if they were leaving anyway."""
    reasons: frozenset[EvictionReason] = frozenset()


class EvictedInVain(Cause, frozen=True):
    """The gang has evicted pods, but will not get the room that it counted on."""

    reason: ClassVar[Reason] = Reason.PREEMPTING
    why: str


class NodesRequested(Cause, frozen=True):
    """The gang waits for room, and has asked the autoscaler for it. Only status uses this cause."""

    reason: ClassVar[Reason] = Reason.PROVISIONING
    request: str
    is_accepted: bool
    retrying: str | None
    booked_until: float | None
    """It is set once the request is provisioned."""


class AsksForNodesLater(Cause, frozen=True):
    """The gang waits for room, and may not ask the autoscaler yet. Only status uses this cause."""

    reason: ClassVar[Reason] = Reason.PROVISIONING
    why: str
    until: float | None


Main = (
    Blocked
    | BindsRetried
    | BackedOff
    | VolumesPending
    | DevicesPending
    | DevicesRefused
    | OverLimit
    | OverUserLimit
    | LargerThanLimit
    | LimitUsedUpAhead
    | NoRoom
    | LargerThanCluster
    | SearchGaveUp
    | RoomReserved
    | NodesBooked
    | VictimsLeave
    | EvictedInVain
    | NodesRequested
    | AsksForNodesLater
)

# These further causes say in more detail why the gang cannot start.


class NeedsRoomAnywhere(Cause, frozen=True):
    """Room on any node could help: the gang needs an amount in any pieces, or quota limits its choice of members."""


class OtherPodsForbid(Cause, frozen=True):
    """There is room, but a constraint between pods or on volumes rules it out."""


class DevicesForbid(Cause, frozen=True):
    """There are enough devices by count, but not the right ones."""


class VolumesForbid(Cause, frozen=True):
    """A constraint between pods or on volumes would rule the gang out even on an empty cluster."""


class TooLongToBackfill(Cause, frozen=True):
    """The gang may not backfill the reservations in its way."""


class ReserverMayYield(Cause, frozen=True):
    """A reservation in the gang's way may yield to it, if its owner's queue comes to exceed its guarantee."""


# These say why the gang evicts nobody.


class EvictionsPaused(Cause, frozen=True):
    """The gang is backing off, because its last evictions did not start it."""

    why: str
    until: float


class PodsLeaveAnyway(Cause, frozen=True):
    """The gang will fit once terminating pods have left, but has no right to reserve their room."""


class PodsLeaveLate(Cause, frozen=True):
    """Another scheduler's pods have so long a grace period left that no plan counts on them yet."""


class DryRunOnly(Cause, frozen=True):
    """The gang would evict these pods, but preemption is set to `dry-run`."""

    evicted: int
    owners: str


class TooFewVictims(Cause, frozen=True):
    """Evicting every pod that the gang may evict would not start it."""


class VictimsProtected(Cause, frozen=True):
    """Some possible victims are covered by a guarantee, or are system pods."""


class BudgetForbids(Cause, frozen=True):
    """A PodDisruptionBudget forbids evictions that might start the gang."""

    budget: str


class ReclaimsLater(Cause, frozen=True):
    """The gang has not yet waited for as long as its queue lets borrowers stay."""

    queue: str
    until: float


class EvictsLater(Cause, frozen=True):
    """The gang has a plan and has reserved its room, but may not carry it out yet."""

    owners: str
    at: float
    young_in: str | None
    """The queue whose least run time a victim has not had."""
    budget: str | None
    """The disruption budget that will be overridden."""


class VictimsOutrank(Cause, frozen=True):
    """The gang may not displace victims that a guarantee covers while another gang is owed its guarantee."""


# These say why the gang reserves nothing, or what its reservation waits for.


class TooYoungToReserve(Cause, frozen=True):
    """The gang has not waited long enough to reserve."""

    until: float


class NeverReserves(Cause, frozen=True):
    """The gang is a scavenger."""


class StartTooFarOff(Cause, frozen=True):
    """The gang needs the room of pods whose declared ends are so far off that it reserves nothing yet."""

    until: float


class UserLimitReached(Cause, frozen=True):
    """Nodes would idle for the gang until its user's other gangs have ended."""


class NextUnderUserLimit(Cause, frozen=True):
    """The gang asks that this much of its user's limit be kept from that user's later gangs."""

    needs: Amounts


class NotItsTurnToReserve(Cause, frozen=True):
    """Another gang has reserved among the same nodes or is next to."""


class PodsMustEnd(Cause, frozen=True):
    """The gang cannot start until running pods end."""

    is_local: bool
    """Whether only the pods on the gang's eligible nodes or in its quota matter."""
    contends: bool = False
    """Whether it is the gang's turn to reserve, but gangs with other eligible nodes have reserved some that it needs.
    """


class Wait(Struct, frozen=True):
    """The decision that a gang waits, with all the causes."""

    main: Main
    others: tuple[Cause, ...] = ()
    retry_at: float | None = None
    """When to decide again even if nothing happens. Any change to the gang itself also brings a new decision."""

    @property
    def reason(self) -> Reason:
        return self.main.reason

    @property
    def is_hopeless(self) -> bool:
        """Whether the gang could not start even if every running pod left."""
        return isinstance(self.main, LargerThanCluster | LargerThanLimit)

    @property
    def contends(self) -> bool:
        ending = self.find(PodsMustEnd)
        return ending is not None and ending.contends

    def is_paused(self, now: float) -> bool:
        return isinstance(self.main, SearchGaveUp) and now < (self.main.paused_until or 0)

    def also(self, *causes: Cause, retry_at: float | None = None) -> "Wait":
        """A copy with these further causes, and with the earlier of the two retry times."""
        return Wait(self.main, self.others + causes, min(filter(None, (self.retry_at, retry_at)), default=None))

    def find(self, kind: type[C]) -> C | None:
        for each in (self.main, *self.others):
            if isinstance(each, kind):
                return each
        return None


def blocked(reason: Reason, detail: str) -> Wait:
    return Wait(Blocked(reason, detail))
