"""Works out why a placement failed, and keeps the numbers that a user would want to know."""

from collections.abc import Hashable
from math import inf
from typing import TypeVar

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.free import Free, close_nodes, unreserved_room
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.gangs.time_to_leave import time_to_leave
from gangsched.engine.placement.bounds import Shortfall
from gangsched.engine.placement.eligibility import exclusion
from gangsched.engine.placement.placer import AllPods, Placer
from gangsched.engine.quota import limits
from gangsched.engine.state import causes
from gangsched.engine.state.arrays import Room, slots
from gangsched.engine.state.causes import Cause, Wait
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Booking, Reservation
from gangsched.engine.state.state import State
from gangsched.model.quantities import freeze, in_words
from gangsched.model.times import round_down

R = TypeVar("R", bound=Reservation)

_SEARCH_PAUSE = 5.0
"""For this many seconds after a search has used up its budget, no change requeues the gang."""


def likeness(state: State, gang: Gang, placer: Placer, obstacles: Obstacles, caps: list[limits.Cap]) -> Hashable:
    """A key under which gangs get the same `NoRoom` from `diagnose` until the next change. None if it has no like."""
    if placer.constraints or obstacles.own or state.bookings or state.ledger.nominees or gang.preparation:
        return None
    if placer.demand.rest or TO_COME in placer.demand.roles:
        return None
    reserved = [each.owner for each in obstacles.closed], [each.owner for each in obstacles.spare]
    return placer.demand.signature, *map(tuple, reserved), tuple(caps), _may_be_short(gang)


def _may_be_short(gang: Gang) -> bool:
    return bool(gang.spec.runtime) or gang.spec.interruptible


def diagnose(
    state: State, gang: Gang, placer: Placer, failure: Shortfall | limits.Cap, free: Free, obstacles: Obstacles
) -> Wait:
    """Turn a failed placement into a wait with its causes."""
    demand, reserved = placer.demand, obstacles.in_the_way
    others: list[Cause] = [causes.ReserverMayYield()] if reserved and state.queues.has_guarantees else []
    if isinstance(failure, limits.Cap):
        others += [placer.forbidding()] if demand.open_resources else []
        others += [causes.TooLongToBackfill()] if any(each.gap for each in reserved) else []
        return _over_limit(failure, demand, others)
    if hopeless := exceeds_cluster(state, placer):
        return hopeless
    # With several shapes, it may be quota that rules out the choice of members that has room.
    if demand.rest or (free.caps and len(demand.pod_sets) > 1):
        others.append(causes.NeedsRoomAnywhere())
    if failure.constraint:
        others.append(placer.forbidding())
    if any(_may_be_short(gang) or each.gap for each in reserved):
        others.append(causes.TooLongToBackfill())
    if failure.gave_up:
        until = _pause(state, gang)
        return Wait(causes.SearchGaveUp(_need(demand, failure), until), tuple(others), until)
    booked = [each for each in obstacles.booked if placer.pool[each.on(state.ledger.nodes).rows].any()]
    if reserved and (culprit := _culprit(state, gang, placer, reserved, booked)):
        until = culprit.deadline if culprit.is_firm else culprit.start
        window = backfill.longest_run_time(state, gang, culprit)
        opens_at = (
            float(backfill.opens_at(culprit.gap, backfill.stay_of(state, gang)))
            if culprit.gap and not gang.placed
            else inf
        )
        cause = causes.RoomReserved(culprit.owner, culprit.purpose, until, window, opens_at if opens_at < inf else None)
        return Wait(cause, tuple(others))
    if booked and (booking := _culprit(state, gang, placer, booked, [])):
        return Wait(_nodes_booked(state, gang, booking), tuple(others))
    if booked:
        others.append(causes.NodesBooked(booked[0].describe(), None))
    return Wait(causes.NoRoom(_need(demand, failure), _fit(placer, failure, free.room)), tuple(others))


def exceeds_cluster(state: State, placer: Placer) -> Wait | None:
    """Why the demand would not fit even if no pod ran, if that is certain."""
    ledger, demand = state.ledger, placer.demand

    def check() -> Wait | None:
        room = {name: ledger.allocatable(name) for name in demand.resources}
        if len(demand.pod_sets) == 1 and not (demand.rest or placer.constraints or placer.too_small(room)):
            return None  # Counting is exact for such a demand, so it is known to fit.
        shortfall = placer.solve(room, AllPods(), for_proof=True)
        if isinstance(shortfall, Placement) or shortfall.gave_up:
            return None
        fit, nodes = None, None
        if not ledger.nodes.index:
            nodes = "the cluster has no nodes"
        elif demand.required and not ledger.nodes.column(demand.required).values:
            nodes = f"no node has the label {demand.required}"
        else:
            fit, nodes = _fit(placer, shortfall, room), _barred_nodes(state, placer, shortfall)
        main = causes.LargerThanCluster(_need(demand, shortfall), fit, nodes)
        return Wait(main, (causes.VolumesForbid(),) if shortfall.constraint and not placer.follows_from_shapes else ())

    return ledger.nodes.derived(("exceeds", demand.signature), check) if placer.follows_from_shapes else check()


def _over_limit(cap: limits.Cap, demand: Demand, others: list[Cause]) -> Wait:
    numbers = cap.queue.name, cap.resource, max(demand.charges.get(cap.resource, 0), cap.left + 1), cap.most
    if limits.is_hopeless(cap, demand):
        return Wait(causes.LargerThanLimit(*numbers, cap.user))
    return Wait(causes.OverLimit(*numbers, max(cap.left, 0), cap.user), tuple(others))


def _pause(state: State, gang: Gang) -> float | None:
    """Until when changes do not requeue a gang whose search gave up, or None if they do.

    Changes are ignored during a pause, so the gang is searched again when it ends. That search must not begin another
    pause, or the gang would be polled for ever.
    """
    last = gang.wait.find(causes.SearchGaveUp) if gang.wait else None
    if last is None or last.paused_until is None:
        return state.now + _SEARCH_PAUSE
    return last.paused_until if last.paused_until > state.now else None


def _nodes_booked(state: State, gang: Gang, booking: Booking) -> causes.NodesBooked:
    leaves_at = booking.since - time_to_leave(state, gang)
    runtime = 0 if gang.placed else round_down(max(leaves_at - state.now - 1, 0))
    return causes.NodesBooked(booking.describe(), (runtime, leaves_at - runtime) if runtime else None)


def _culprit(state: State, gang: Gang, placer: Placer, reserved: list[R], booked: list[Booking]) -> R | None:
    """The one of `reserved` that is most in the way, if the gang would fit with only the `booked` nodes closed."""
    demand = placer.demand
    alone = demand.with_reserved_members([])
    unhindered = placer if alone is demand else placer.for_other(alone)
    close_nodes(state, room := unreserved_room(state, gang, demand.resources), booked)
    otherwise = unhindered.solve(room)
    if not isinstance(otherwise, Placement):
        return None
    wanted = {node for _, node in otherwise.members} | otherwise.to_come.keys()
    return max(reserved, key=lambda each: (len(wanted & each.amounts.keys()), each.owner))


def _need(demand: Demand, shortfall: Shortfall) -> causes.Need:
    pod_set = shortfall.pod_set or (demand.pod_sets[0] if len(demand.pod_sets) == 1 else None)
    flavors = tuple(sorted(set(demand.flavors.by_shape.values()) - {""})) if demand.flavors else ()
    rest = demand.partial, demand.rest, demand.required, bool(demand.anchors), flavors
    if pod_set is None:
        return causes.Need(demand.total, freeze(demand.least), len(demand.pod_sets), "", *rest)
    return causes.Need(shortfall.need, pod_set.shape.requests, 1, pod_set.role, *rest)


def _fit(placer: Placer, shortfall: Shortfall, room: Room) -> causes.Fit:
    pod_set, limited_by = shortfall.pod_set, shortfall.constraint
    if not limited_by and pod_set and (mask := placer.eligible(pod_set)).any():
        requests = pod_set.shape.requests
        scarce = min(requests, key=lambda request: int(slots(room, (request,), mask).sum()))[0]
        if len(requests) > 2 or scarce == "pods":
            limited_by = "pod slots" if scarce == "pods" else in_words(scarce)
    return causes.Fit(shortfall.fit if pod_set else None, shortfall.domain, limited_by)


def _barred_nodes(state: State, placer: Placer, shortfall: Shortfall) -> str | None:
    """Why the nodes that are large enough cannot be used."""
    ledger, pod_set = state.ledger, shortfall.pod_set
    if pod_set is None:
        return None
    whole = {name: ledger.allocatable(name) for name, _ in pod_set.shape.requests}
    barred = np.greater(slots(whole, pod_set.shape.requests, ledger.nodes.present() & ~placer.eligible(pod_set)), 0)
    why = exclusion(ledger.nodes, pod_set.shape.nodes, barred)
    return why and f"{'other nodes' if shortfall.fit else 'the nodes that are large enough'} {why}"
