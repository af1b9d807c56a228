"""Decides whether a gang may use room that is reserved. The whole rule is in `access`."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from enum import Enum, auto
from math import inf

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.backfill import FOR_GOOD, Stay
from gangsched.engine.capacity.nearby import nearby_reservations
from gangsched.engine.gangs.guesses import runtime_of
from gangsched.engine.gangs.order import pool_of
from gangsched.engine.gangs.time_to_leave import time_to_leave
from gangsched.engine.quota import guarantees
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Booking, Footprint, Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose


class Access(Enum):
    """What a gang may do with one reservation."""

    OWN = auto()
    OUTRANKS = auto()
    """The reservation yields to the gang, which may take all of it."""
    BACKFILL = auto()
    """The gang may use all of it, since it is expected to be gone before the owner starts."""
    SPARE = auto()
    """The gang may use what the owner will not need. What is reserved for the gang itself stays its own."""
    NONE = auto()


def access(state: State, gang: Gang, reservation: Reservation, stay: Stay[float], as_borrower: bool = False) -> Access:
    """What the gang may do with the reservation, if it stays for so long.

    With `as_borrower`, the gang is treated as if no guarantee covered it.
    """
    if isinstance(reservation, Booking):
        if reservation.admits(gang.spec.queue):
            return Access.OWN
        return Access.BACKFILL if state.now < last_entry(state, gang, reservation) else Access.NONE
    if reservation.owner == gang.key or _is_for_its_stage(state, gang, reservation):
        return Access.OWN
    if reservation.is_firm:
        return Access.SPARE if _is_served_later(state, gang, reservation) else Access.NONE
    if _outranks(state, gang, state.gangs[reservation.owner], as_borrower):
        return Access.OUTRANKS
    return Access.BACKFILL if stay is not FOR_GOOD and backfill.admits(state, reservation, stay) else Access.SPARE


def last_entry(state: State, gang: Gang, booking: Booking) -> float:
    """Before this time the gang may start members on nodes that are booked for others.

    It is never later than the time at which the booking would evict them.
    """
    leaves_at = booking.since - time_to_leave(state, gang)
    if gang.spec.interruptible:
        return leaves_at
    runtime = runtime_of(state, gang)
    if not gang.placed or runtime == inf:
        return leaves_at - runtime
    # Members that join a running gang end with it. Past any declared end, it goes on for as long as it has run.
    if (ends := gang.run.started + (gang.spec.declared or 0)) > state.now:
        return ends if ends <= leaves_at else -inf
    return (gang.run.started + leaves_at) / 2


def closed_bookings(state: State, gang: Gang) -> list[Booking]:
    """The bookings on whose nodes the gang may start nothing now."""
    return [each for each in state.bookings.values() if access(state, gang, each, FOR_GOOD) is Access.NONE]


def kept_from(state: State, gang: Gang, reservation: Reservation) -> Footprint:
    """What another gang's reservation keeps from this one. Bookings make some of it needless.

    Its owner cannot use nodes that are booked for others now. And where a booking will evict this gang before a
    starving gang's start, the room need not idle until then.
    """
    nodes = state.ledger.nodes
    if not state.bookings:
        return reservation.on(nodes)
    owner, start = state.gangs[reservation.owner], reservation.start or -inf
    needless = [
        each.amounts
        for each in state.bookings.values()
        if (
            each.admits(gang.spec.queue) and not each.admits(owner.spec.queue)
            if each.is_active
            else each.since <= start and not each.admits(gang.spec.queue)
        )
    ]
    if not needless:
        return reservation.on(nodes)
    amounts = reservation.amounts.items()
    return Footprint(nodes, {node: each for node, each in amounts if not any(node in some for some in needless)})


class Obstacles:
    """The other gangs' reservations, grouped by the `Access` that one gang has to them."""

    def __init__(
        self,
        state: State,
        gang: Gang,
        stay: Stay[float] = FOR_GOOD,
        as_borrower: bool = False,
        near: Demand | None = None,
    ) -> None:
        """With `near`, the reservations that cannot matter to that demand are left out."""
        self.closed: list[Reservation] = []
        self.spare: list[Reservation] = []
        self.backfillable: list[Reservation] = []
        self.yielding: list[Reservation] = []
        self.own: list[Reservation] = []
        self.in_the_way: list[Reservation] = []
        """The reservations that take room from the gang, which are those in `closed` and in `spare`."""
        self.booked = closed_bookings(state, gang)
        for reservation in nearby_reservations(state, gang, near) if near else state.reservations:
            match access(state, gang, reservation, stay, as_borrower):
                case Access.OWN:
                    self.own.append(reservation)
                case Access.NONE:
                    self.closed.append(reservation)
                    self.in_the_way.append(reservation)
                case Access.SPARE:
                    self.spare.append(reservation)
                    self.in_the_way.append(reservation)
                case Access.BACKFILL:
                    self.backfillable.append(reservation)
                case Access.OUTRANKS:
                    self.yielding.append(reservation)

    def without(self, entered: list[Reservation]) -> "Obstacles":
        """What is left in the way of a gang that enters these of the `spare` reservations as interruptible."""
        other, owners = copy(self), {each.owner for each in entered}
        other.spare, other.in_the_way = (
            [each for each in some if each.owner not in owners or each.is_firm]
            for some in (self.spare, self.in_the_way)
        )
        return other

    def behind(self, own: Reservation) -> "Obstacles | None":
        """What is in the way if no starving gang has a claim to the nodes of this reservation. None if none has."""
        nodes, other = own.amounts.keys(), copy(self)
        if all(each.is_firm or nodes.isdisjoint(each.amounts) for each in self.in_the_way):
            return None
        other.in_the_way = [
            each if each.is_firm else replace(each, amounts={k: v for k, v in each.amounts.items() if k not in nodes})
            for each in self.in_the_way
        ]
        return other

    def displaced(
        self, state: State, nodes: Iterable[str] | None = None, pool: int | None = None
    ) -> tuple[GangKey, ...]:
        """The owners of the yielding reservations that include one of these nodes, or whose owner has this pool.

        Without `nodes`, it returns the owners of all yielding reservations.
        """
        return tuple(
            each.owner
            for each in self.yielding
            if nodes is None
            or not each.amounts.keys().isdisjoint(nodes)
            or pool_of(state, state.gangs[each.owner]) == pool
        )


def obstacles_now(state: State, gang: Gang, near: Demand | None = None) -> Obstacles:
    """The obstacles to a start right now, when the gang's run time may allow it to backfill."""
    return Obstacles(state, gang, backfill.stay_of(state, gang) if state.starving else FOR_GOOD, near=near)


def may_own_room(state: State, gang: Gang) -> bool:
    """Whether the room may look different to this gang than to another that asks for the same."""
    if gang.key in state.reservations:
        return True
    return any(
        template.after and template.name == traits.membership.template
        for traits in gang.pods.traits
        if traits.membership and traits.membership.replica is None
        for workload in state.workloads.chain(gang.key.namespace, traits)
        for template in workload.templates
    )


def is_served_before_others(state: State, gang: Gang) -> bool:
    """Whether the room that it has reserved for its victims' leaving comes before another gang's reservation."""
    own = state.reservations.get(gang.key, Purpose.VICTIMS)
    if own and not own.evicts_at and any(own.amounts.keys() & each.amounts.keys() for each in state.starving.values()):
        return True
    return any(_is_served_later(state, gang, each) for each in state.reservations.firm(but=gang.key))


def _is_for_its_stage(state: State, gang: Gang, reservation: Reservation) -> bool:
    """Whether another gang of the same workload has reserved this room for members to come, such as these."""
    if reservation.purpose is not Purpose.MEMBERS_TO_COME or not (owners := state.gangs[reservation.owner].owners):
        return False
    if all(each.replica is not None for each in owners):
        return False
    tops = (state.workloads.top(gang.key.namespace, traits) for traits in gang.pods.traits)
    return any(top and top.uid == each.uid and each.replica is None for top in tops for each in owners)


def _is_served_later(state: State, gang: Gang, reservation: Reservation) -> bool:
    """Whether both gangs wait for victims, and the reservation's deadline is later than the gang's own.

    The earlier preemptor then does not have to wait for the other's slower victims. Likewise a plan that is put
    off comes after all room that is a gang's own already.
    """
    if reservation.evicts_at:
        held = state.reservations.of(gang.key)
        return held is not None and held.is_firm and not held.evicts_at
    own = state.reservations.get(gang.key, Purpose.VICTIMS) if reservation.purpose is Purpose.VICTIMS else None
    return (
        own is not None and not own.evicts_at and (own.deadline, own.owner) < (reservation.deadline, reservation.owner)
    )


def _outranks(state: State, gang: Gang, reserver: Gang, as_borrower: bool) -> bool:
    """Whether a starving gang's reservation yields to this gang.

    Across queues, a gang within a guarantee beats one that borrows. Otherwise the tier decides, and then the priority
    within one queue.
    """
    ours, theirs = gang.demand, reserver.demand
    if not isinstance(theirs, Demand) or not isinstance(ours, Demand) or ours.tier is Tier.SURPLUS:
        return False
    if gang.spec.scavenger:
        return False
    if gang.spec.queue == reserver.spec.queue:
        return (ours.tier, -gang.spec.priority) < (theirs.tier, -reserver.spec.priority)
    if not as_borrower and _is_owed_more(state, gang, reserver):
        return True
    return ours.tier < theirs.tier and not _is_owed_more(state, reserver, gang)


def _is_owed_more(state: State, gang: Gang, other: Gang) -> bool:
    if not state.queues.has_guarantees or state.now < guarantees.reclaims_from(state, gang):
        return False
    side, _ = guarantees.sides(state, gang.spec.queue, other.spec.queue)
    if side is None or guarantees.depth_within(state, gang) < len(side.path):
        return False
    reserved = state.starving.get(other.key)
    return guarantees.depth_within(state, other) < len(side.path) or (
        reserved is not None and guarantees.overrides_cover(state, gang, side, other, reserved)
    )
