"""Reserves room for a gang's own members: for binds being retried, for lost members, and for members to come."""

from gangsched.engine.capacity.free import free_now, room_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.gangs import holds, lost_members, owners, runs, staged_gangs, stand_ins
from gangsched.engine.placement.members_to_come import in_any_pieces, in_equal_pieces, likely_nodes
from gangsched.engine.placement.placer import Placer
from gangsched.engine.placement.topology import Topology
from gangsched.engine.reservation import reserve
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Suspension
from gangsched.engine.state.pod_runs import PodRuns
from gangsched.engine.state.reservations import PREPARING, AmountsByNode, Reservation, sum_by_node
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze, total
from gangsched.model.reasons import Purpose
from gangsched.model.shapes import NodeFilter


def reconcile(state: State, gang: Gang) -> None:
    """Make, update or release the reservation that the gang's members call for."""
    if holds.is_held(state, gang):
        reserve.release(state, gang.key)
        lost_members.replace_all(gang)
    elif gang.preparation:
        to_come = state.reservations.get(gang.key, Purpose.MEMBERS_TO_COME)
        if to_come and to_come.deadline <= state.now:
            reserve.release(state, gang.key, keeping=PREPARING)
    elif reserve.has_plan(state, gang):
        pass  # It is for all that the gang needs. To replace it would only bring on the same decision again.
    elif binds := _for_binds(state, gang):
        reserve.reserve(state, binds)
    elif wanted := _for_lost_members(state, gang) or _for_members_to_come(state, gang):
        reserve.reserve(state, wanted, beside=[Purpose.PROVISIONING])
    else:
        reserve.release(state, gang.key, keeping=[Purpose.PROVISIONING])


def note_start(state: State, gang: Gang, demand: Demand, placement: Placement) -> None:
    """Release the room that the starting members now use, and reserve any that is needed for members to come.

    Surplus members leave the reservations as they are.
    """
    if placement.to_come:
        deadline, resumes = state.now + gang.spec.timeout, not placement.members
        reservation = Reservation(
            gang.key,
            Purpose.MEMBERS_TO_COME,
            placement.to_come,
            deadline,
            is_for_resumption=resumes,
            stand_ins=placement.stand_ins,
        )
        reserve.reserve(state, reservation)
    elif not demand.partial:
        reserve.release(state, gang.key)
        if demand.rest:
            runs.note_staged(gang)  # It has started without its minResources, which could never fit.


def find_room(state: State, gang: Gang, nodes: NodeFilter, amounts: Amounts, pieces: int) -> AmountsByNode:
    """Find free room in the gang's topology domain for `pieces` pods of this size, or for as many as fit.

    If `pieces` is 0, `amounts` is a total that may be split over nodes in any way.
    """
    ledger, members = state.ledger, sorted(gang.placed.values(), key=lambda pod: (pod.created, pod.name))
    anchors = tuple(state.assigned[pod.uid].node for pod in members)
    reach = Topology(ledger.nodes, Demand([], 0, required=gang.spec.required, anchors=anchors)).reach()
    mask = reach & likely_nodes(ledger, nodes, amounts, one_piece=pieces > 0)
    room = room_now(state, gang, [name for name, _ in amounts], obstacles_now(state, gang))
    if pieces:
        return in_equal_pieces(ledger.nodes, room, mask, amounts, pieces)
    return in_any_pieces(ledger.nodes, room, mask, amounts)[0]


def _for_binds(state: State, gang: Gang) -> Reservation | None:
    if gang.attempt and (owed := [(node, uid) for uid, node in gang.attempt.owed.items() if node]):
        amounts = sum_by_node((node, gang.waiting[uid].shape.requests) for node, uid in owed)
        devices = state.devices.claims.allocated_to(gang.waiting[uid] for _, uid in owed)
        return Reservation(gang.key, Purpose.BINDING, amounts, gang.attempt.deadline, allocated=devices)
    return None


def _for_lost_members(state: State, gang: Gang) -> Reservation | None:
    if gang.placed and gang.spec.is_staged and not gang.run.peak and not gang.run.is_staged:
        return None  # A new first stage has started, and the room that was found for the later ones replaces this.
    if not gang.lost:
        return None
    missing, deadline = lost_members.expected_back(state, gang), lost_members.deadline(state, gang)
    if missing <= 0 or state.now >= deadline:
        # Replacements in flight may yet be refused, and then the room is needed again.
        if not gang.attempt:
            lost_members.replace_all(gang)
        return None
    # A member that is still terminating keeps its room by using it.
    latest = list(gang.lost.values())[-missing:]
    gone = [loss for loss in latest if loss.pod.uid not in state.assigned]
    leaving = frozenset(loss.pod.uid for loss in latest if loss.pod.uid in state.assigned)
    amounts = sum_by_node((loss.node, loss.pod.shape.requests) for loss in gone)
    devices = tuple(device for loss in gone for device in loss.devices)
    return Reservation(gang.key, Purpose.LOST_MEMBER, amounts, deadline, blockers=leaving, devices=devices)


def _for_members_to_come(state: State, gang: Gang) -> Reservation | None:
    if not gang.placed:
        return _for_a_resumed_workload(state, gang)
    if gang.run.is_staged or not (gang.spec.min_resources or gang.spec.is_staged):
        return None
    pods = stand_ins.still_to_place(state, gang) if gang.spec.is_staged else PodRuns()
    wanted = freeze(Demand(pods, len(pods)).least) if gang.spec.is_staged else staged_gangs.rest(gang)
    if not wanted or state.now >= (deadline := staged_gangs.deadline(gang)):
        if not gang.attempt:
            runs.note_staged(gang)
        return None
    current = state.reservations.of(gang.key)
    present = [each for node, each in current.amounts.items() if node in state.ledger.nodes.index] if current else []
    if current and freeze(total(each.items() for each in present)) == wanted:
        return Reservation(gang.key, Purpose.MEMBERS_TO_COME, current.amounts, deadline, devices=current.devices)
    if pods:
        found = _place(state, gang, pods)
        return Reservation(gang.key, Purpose.MEMBERS_TO_COME, found.to_come, deadline, stand_ins=found.stand_ins)
    amounts = find_room(state, gang, staged_gangs.likely_filter(gang), wanted, 0)
    return Reservation(gang.key, Purpose.MEMBERS_TO_COME, amounts, deadline)


def _for_a_resumed_workload(state: State, gang: Gang) -> Reservation | None:
    """The room that a suspended workload has waited for stays its own until its first pods take it."""
    current = state.reservations.get(gang.key, Purpose.MEMBERS_TO_COME)
    if not current or not current.is_for_resumption or state.now >= current.deadline:
        return None
    tops = [top for owner in gang.owners if not owners.is_gone(state, owner) and (top := owners.top_of(state, owner))]
    has_started = any(uid in state.gang_of[uid].placed for top in tops for uid in state.workloads.pods_under(top.key))
    return current if tops and not has_started and gang.spec.suspension is not Suspension.BY_ITS_USER else None


def _place(state: State, gang: Gang, pods: PodRuns) -> Placement:
    """Room for these stand-ins with their constraints or, failing that, for as many of the commonest as fit."""
    spec, obstacles = gang.spec, obstacles_now(state, gang)
    anchors = tuple(sorted(state.assigned[uid].node for uid in gang.placed)) if spec.required or spec.preferred else ()
    demand = Demand(
        pods, len(pods), roles={TO_COME: len(pods)}, required=spec.required, preferred=spec.preferred, anchors=anchors
    )
    placer = Placer(state, demand.with_reserved_members(obstacles.in_the_way))
    if isinstance(found := free_now(state, gang, demand.resources, obstacles).place(placer), Placement):
        return found
    commonest = max(demand.pod_sets, key=lambda each: len(each.pods))
    return Placement([], find_room(state, gang, commonest.shape.nodes, commonest.shape.requests, len(commonest.pods)))
