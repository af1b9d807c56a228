"""Room that a gang holds because of its own members: binds being retried, lost members, and members to come."""

from msgspec.structs import replace

from gangsched.core.gangs import staging
from gangsched.core.judging.room import room_for
from gangsched.core.placing.pieces import in_any_pieces, in_equal_pieces, likely_nodes
from gangsched.core.placing.topology import Topology
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang, Loss, Standing
from gangsched.core.records.reservations import PLANNED, Held, Reservation, hold
from gangsched.core.records.state import State
from gangsched.model.quantities import Amounts, freeze, total
from gangsched.model.reasons import Purpose

_JOB_BACK_OFF, _LONGEST_JOB_BACK_OFF = 10, 600


def review(state: State, gang: Gang) -> None:
    current = state.ledger.reservations.get(gang.key)
    if gang.preparation:
        if current is not gang.preparation.reservation:
            state.ledger.reserve(gang.key, gang.preparation.reservation)
        return
    if current and current.purpose in PLANNED and not _for_binds(gang):
        return
    wanted = _for_binds(gang) or _for_lost_members(state, gang) or _for_members_to_come(state, gang, current)
    if wanted != current:
        state.ledger.reserve(gang.key, wanted)


def recover(state: State, gang: Gang) -> None:
    """Hold room for members that the last process held it for, or that were lost while no process ran.

    The nodes of those that are gone are forgotten, so as much is held where there is room.
    """
    if gang.lost or not gang.degraded:
        return
    if not (gang.group and gang.group.saved.whole) and not gang.was_reserved_for(Purpose.LOST_MEMBER):
        return
    largest = max(gang.placed.values(), key=lambda pod: sum(dict(pod.shape.requests).values()))
    lost = [(pod, pod.node) for pod in gang.pods[Standing.LEAVING].values() if pod.node]
    if (gone := gang.missing()[0] - len(lost)) > 0:
        for node, amounts in _find_room(state, gang, largest.shape.requests, gone).items():
            lost += [(replace(largest, uid=f"{node}+{number}"), node) for number in range(amounts["pods"])]
    gang.lost = {pod.uid: Loss(pod, node, state.now) for pod, node in lost}


def _for_binds(gang: Gang) -> Reservation | None:
    if gang.attempt and (owed := [(node, uid) for uid, node in gang.attempt.owed.items() if node]):
        held = hold((node, gang.waiting[uid].shape.requests) for node, uid in owed)
        return Reservation(gang.key, Purpose.BINDING, held, gang.attempt.deadline)
    return None


def _for_lost_members(state: State, gang: Gang) -> Reservation | None:
    if gang.placed and gang.spec.stage and not gang.peak and not gang.staged:
        return None  # A new leader has started, and the room that was found for its workers replaces this.
    if not gang.lost:
        return None
    losses = sorted(gang.lost.values(), key=lambda loss: loss.at)
    deadline = losses[-1].at + gang.spec.timeout + _job_back_off(state, gang)
    # A LeaderWorkerSet answers the loss of one member by re-creating them all, so its room is kept with none left.
    # Its PodGroup may go first, so only the pods can tell how many there were.
    if losses[-1].pod.traits.stage:
        missing = losses[-1].pod.traits.stage.size - len(gang.placed)
    else:
        missing = gang.missing()[0] if gang.degraded else 0
    if missing <= 0 or state.now >= deadline:
        # Replacements in flight may yet be refused, and then the room is needed again.
        if not gang.attempt:
            gang.lost.clear()
        return None
    # A member that is still terminating keeps its room by using it.
    gone = [loss for loss in losses[-missing:] if loss.pod.uid not in state.assigned]
    held = hold((loss.node, loss.pod.shape.requests) for loss in gone)
    return Reservation(gang.key, Purpose.LOST_MEMBER, held, deadline)


def _job_back_off(state: State, gang: Gang) -> float:
    """How long a Job's controller waits before it replaces failed pods."""
    controllers = {traits.controller for traits in gang.traits} | {x.pod.traits.controller for x in gang.lost.values()}
    jobs = [each.uid for each in controllers if each and each.kind == "Job"]
    if not jobs:
        return 0
    failures = max(1, len(gang.lost), *(state.jobs[uid].failed for uid in jobs if uid in state.jobs))
    return float(min(_JOB_BACK_OFF * 2 ** min(failures - 1, 10), _LONGEST_JOB_BACK_OFF))


def _for_members_to_come(state: State, gang: Gang, current: Reservation | None) -> Reservation | None:
    if gang.staged or not gang.placed or not (gang.spec.min_resources or gang.spec.stage):
        return None
    (amounts, pieces), deadline = staging.rest(state, gang), staging.deadline(gang)
    if not amounts or state.now >= deadline:
        gang.staged = gang.attempt is None
        return None
    if state.recovering and not pieces and current is None:
        # An amount fits in any gap, so it finds its room again last, after the holds that need whole pieces.
        state.touch(gang)
        return Reservation(gang.key, Purpose.MEMBERS_TO_COME, {}, deadline)
    wanted = freeze({name: amount * (pieces or 1) for name, amount in amounts})
    present = [each for node, each in current.held.items() if node in state.ledger.nodes.index] if current else []
    if current and freeze(total(each.items() for each in present)) == wanted:
        return Reservation(gang.key, Purpose.MEMBERS_TO_COME, current.held, deadline)
    return Reservation(gang.key, Purpose.MEMBERS_TO_COME, _find_room(state, gang, amounts, pieces), deadline)


def _find_room(state: State, gang: Gang, amounts: Amounts, pieces: int) -> Held:
    """As much of it as is free, in the gang's own domain."""
    ledger, members = state.ledger, sorted(gang.placed.values(), key=lambda pod: (pod.created, pod.name))
    anchors = tuple(ledger.assigned[pod.uid].node for pod in members)
    reach = Topology(ledger.nodes, Demand([], 0, required=gang.spec.required, anchors=anchors)).reach()
    mask = reach & likely_nodes(ledger, staging.likely_filter(gang), amounts, one_piece=pieces > 0)
    room = room_for(state, gang, [name for name, _ in amounts])
    if pieces:
        return in_equal_pieces(ledger.nodes, room, mask, amounts, pieces)
    return in_any_pieces(ledger.nodes, room, mask, amounts)[0]
