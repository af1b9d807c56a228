"""Reserves room for a gang's own members: for binds being retried, for lost members, and for members to come."""

from gangsched.engine.capacity.free import room_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.gangs import lost_members, runs, staged_gangs
from gangsched.engine.placement.members_to_come import in_any_pieces, in_equal_pieces, likely_nodes
from gangsched.engine.placement.topology import Topology
from gangsched.engine.reservation import reserve
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import AmountsByNode, Reservation, sum_by_node
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze, total
from gangsched.model.reasons import Purpose

_JOB_BACK_OFF, _LONGEST_JOB_BACK_OFF = 10, 600


def reconcile(state: State, gang: Gang) -> None:
    """Make, update or release the reservation that the gang's members call for."""
    if gang.preparation:
        to_come = state.reservations.get(gang.key, Purpose.MEMBERS_TO_COME)
        if to_come and to_come.deadline <= state.now:
            reserve.release(state, gang.key, keeping=[Purpose.VOLUMES])
    elif binds := _for_binds(gang):
        reserve.reserve(state, binds)
    elif not reserve.has_plan(state, gang):
        if wanted := _for_lost_members(state, gang) or _for_members_to_come(state, gang):
            reserve.reserve(state, wanted)
        else:
            reserve.release(state, gang.key)


def note_start(state: State, gang: Gang, demand: Demand, placement: Placement) -> None:
    """Release the room that the starting members now use, and reserve any that is needed for members to come.

    Surplus members leave the reservations as they are.
    """
    if placement.to_come:
        deadline = state.now + gang.spec.timeout
        reserve.reserve(state, Reservation(gang.key, Purpose.MEMBERS_TO_COME, placement.to_come, deadline))
    elif not demand.partial:
        reserve.release(state, gang.key)


def find_room(state: State, gang: Gang, amounts: Amounts, pieces: int) -> AmountsByNode:
    """Find free room in the gang's topology domain for `pieces` pods of this size, or for as many as fit.

    If `pieces` is 0, `amounts` is a total that may be split over nodes in any way.
    """
    ledger, members = state.ledger, sorted(gang.placed.values(), key=lambda pod: (pod.created, pod.name))
    anchors = tuple(state.assigned[pod.uid].node for pod in members)
    reach = Topology(ledger.nodes, Demand([], 0, required=gang.spec.required, anchors=anchors)).reach()
    mask = reach & likely_nodes(ledger, staged_gangs.likely_filter(gang), amounts, one_piece=pieces > 0)
    room = room_now(state, gang, [name for name, _ in amounts], obstacles_now(state, gang))
    if pieces:
        return in_equal_pieces(ledger.nodes, room, mask, amounts, pieces)
    return in_any_pieces(ledger.nodes, room, mask, amounts)[0]


def _for_binds(gang: Gang) -> Reservation | None:
    if gang.attempt and (owed := [(node, uid) for uid, node in gang.attempt.owed.items() if node]):
        amounts = sum_by_node((node, gang.waiting[uid].shape.requests) for node, uid in owed)
        return Reservation(gang.key, Purpose.BINDING, amounts, gang.attempt.deadline)
    return None


def _for_lost_members(state: State, gang: Gang) -> Reservation | None:
    if gang.placed and gang.spec.stage and not gang.run.peak and not gang.run.is_staged:
        return None  # A new leader has started, and the room that was found for its workers replaces this.
    if not gang.lost:
        return None
    lost = sorted(gang.lost.values(), key=lambda loss: loss.at)
    deadline = lost[-1].at + gang.spec.timeout + _job_back_off(state, gang)
    # A LeaderWorkerSet answers the loss of one member by re-creating them all, so its room is kept with none left.
    # Its PodGroup may go first, so only the pods can tell how many there were.
    if lost[-1].pod.traits.stage:
        missing = lost[-1].pod.traits.stage.size - len(gang.placed)
    else:
        missing = gang.missing()[0] if gang.degraded else 0
    if missing <= 0 or state.now >= deadline:
        # Replacements in flight may yet be refused, and then the room is needed again.
        if not gang.attempt:
            lost_members.replace_all(gang)
        return None
    # A member that is still terminating keeps its room by using it.
    gone = [loss for loss in lost[-missing:] if loss.pod.uid not in state.assigned]
    amounts = sum_by_node((loss.node, loss.pod.shape.requests) for loss in gone)
    return Reservation(gang.key, Purpose.LOST_MEMBER, amounts, deadline)


def _job_back_off(state: State, gang: Gang) -> float:
    """How long a Job's controller waits before it replaces failed pods."""
    traits = (*gang.pods.traits, *(loss.pod.traits for loss in gang.lost.values()))
    jobs = {each.controller.uid for each in traits if each.controller and each.controller.kind == "Job"}
    if not jobs:
        return 0
    failures = max(1, len(gang.lost), *(state.jobs[uid].failed for uid in jobs if uid in state.jobs))
    return float(min(_JOB_BACK_OFF * 2 ** min(failures - 1, 10), _LONGEST_JOB_BACK_OFF))


def _for_members_to_come(state: State, gang: Gang) -> Reservation | None:
    if gang.run.is_staged or not gang.placed or not (gang.spec.min_resources or gang.spec.stage):
        return None
    (amounts, pieces), deadline = staged_gangs.rest(state, gang), staged_gangs.deadline(gang)
    if not amounts or state.now >= deadline:
        if not gang.attempt:
            runs.note_staged(gang)
        return None
    wanted, current = (
        freeze({name: amount * (pieces or 1) for name, amount in amounts}),
        state.reservations.of(gang.key),
    )
    present = [each for node, each in current.amounts.items() if node in state.ledger.nodes.index] if current else []
    if current and freeze(total(each.items() for each in present)) == wanted:
        return Reservation(gang.key, Purpose.MEMBERS_TO_COME, current.amounts, deadline)
    return Reservation(gang.key, Purpose.MEMBERS_TO_COME, find_room(state, gang, amounts, pieces), deadline)
