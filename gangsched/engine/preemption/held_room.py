"""Room that is reserved for a gang can be taken as if that gang ran there, and that evicts nobody.

Otherwise a long timeout would keep room from a guarantee or a higher priority.
"""

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.placement.placer import Placer
from gangsched.engine.preemption.guarantee_cover import present_cover
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Footprint, Reservation
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose


def exposed(state: State, gang: Gang, reserved: list[Reservation], sides: list[Queue]) -> list[Reservation]:
    """Those that the gang could take by priority or by these guarantees, if no guarantee covered them."""

    def is_exposed(holder: Gang) -> bool:
        if holder.spec.queue == gang.spec.queue:
            return holder.spec.priority < gang.spec.priority
        if holder.spec.scavenger:
            return not gang.spec.scavenger
        return bool(sides) and guarantees.sides(state, gang.spec.queue, holder.spec.queue)[0] in sides

    return [each for each in reserved if each.is_firm and is_exposed(state.gangs[each.owner])]


def takeable(state: State, gang: Gang, found: list[Reservation]) -> dict[float, list[Reservation]]:
    """The exposed reservations that no guarantee keeps from the gang, by the time from which it may take them."""
    by_time: dict[float, list[Reservation]] = {}
    for reservation in found:
        holder = state.gangs[reservation.owner]
        if _yields(state, gang, holder, reservation):
            by_time.setdefault(max(state.now, spared_until(state, holder)), []).append(reservation)
    return by_time


def spared_until(state: State, gang: Gang) -> float:
    """When the gang will have had its queue's least run time."""
    return gang.run.started + state.queues.times(gang.queue).min_runtime if gang.placed else 0


def needed(
    state: State, forecast: Forecast, gone: Mask, placement: Placement, taken: list[Reservation]
) -> list[Reservation]:
    """Those of `taken` that the placement cannot do without. The forecast counts all of them as free."""
    nodes, wanted = state.ledger.nodes, placement.amounts()
    footprint, (room, caps, _) = Footprint(nodes, wanted), forecast.without(gone)
    found = []
    for each in sorted(taken, key=lambda each: (-state.gangs[each.owner].spec.priority, each.owner)):
        owner, theirs = state.gangs[each.owner], each.on(nodes)
        left = [
            cap.changed_by(-each.charged(nodes, cap.resource)) if cap.counts_gang(state, owner) else cap for cap in caps
        ]
        for name, array in room.items():
            array[theirs.rows] -= theirs[name]
        is_short = any(((room[name][footprint.rows] < footprint[name]) & (footprint[name] > 0)).any() for name in room)
        leavers = (state.assigned[uid].node for uid in each.blockers if uid in state.assigned)
        is_short = is_short or (each.purpose is Purpose.LOST_MEMBER and any(caps or node in wanted for node in leavers))
        if (
            is_short
            or limits.exceeded(left, forecast.placer.demand)
            or _repels(forecast.placer, each, placement, bool(state.devices.table.remote))
        ):
            found.append(each)
            for name, array in room.items():
                array[theirs.rows] += theirs[name]
        else:
            caps = left
    return found


def _repels(placer: Placer, reservation: Reservation, placement: Placement, has_remote_devices: bool) -> bool:
    """Whether its members or devices could rule out the gang. A search would tell, but one for each is too dear."""
    has_rules = any(pod.shape.anti_affinity for pod, _ in placement.members) or reservation.excludes
    shares_nodes = any(node in reservation.amounts for _, node in placement.members)
    if (
        (reservation.devices or reservation.allocated)
        and placer.demand.has_devices
        and (shares_nodes or has_remote_devices)
    ):
        return True
    return bool(reservation.members) and (has_rules or (shares_nodes and bool(placer.constraints)))


def _yields(state: State, gang: Gang, holder: Gang, reservation: Reservation) -> bool:
    if holder.spec.scavenger:
        return True
    depth = present_cover(state, gang).depth_of(holder) if state.queues.has_guarantees else 0
    if holder.spec.queue != gang.spec.queue:
        booked = (each for each in state.bookings.values() if each.is_active and each.admits(holder.spec.queue))
        if any(not each.amounts.keys().isdisjoint(reservation.amounts) for each in booked):
            return False
        ours, theirs = guarantees.sides(state, gang.spec.queue, holder.spec.queue)
        is_uncovered = theirs is None or depth < len(theirs.path)
        return is_uncovered or (ours is not None and guarantees.overrides_cover(state, gang, ours, holder, reservation))
    # A lower priority that a guarantee covers yields only to a gang that it would cover as deeply.
    return not depth or any(
        guarantees.is_within(state, gang, queue, beside=holder.key)
        for queue in state.queues.path(gang.spec.queue)[depth - 1 :]
    )
