"""No member binds until every member's volumes are ready.

A placement with unbound claims does not start. Its room is reserved, each claim is given a volume or a node, and the
gang waits for the volume controller and the provisioners. Then it is decided again, since only now is it known how far
each volume reaches. What we wrote on claims and volumes is all the state there is, so a restart repeats no write.
"""

from dataclasses import replace

from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.capacity.free import Free
from gangsched.engine.claims.storage_intake import mark_members_dirty
from gangsched.engine.placement.constraints.pinned import Pinned
from gangsched.engine.placement.constraints.volumes import Volumes
from gangsched.engine.placement.placer import Placer
from gangsched.engine.reservation import reserve
from gangsched.engine.state.causes import VolumesPending, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.decisions import Placement, Prepare, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Preparation
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.engine.state.storage import AssumedChoice
from gangsched.model.commands import BindVolumes
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.storage import Claim, ClaimKey
from gangsched.model.times import format_duration


def are_ready(state: State, placement: Placement) -> bool:
    storage = state.storage
    return all(
        storage.is_ready(claim) for pod, _ in placement.members if pod.mounts for claim in storage.claims_of(pod)
    )


def prepare(state: State, gang: Gang, demand: Demand, start: Start) -> Prepare:
    """Choose a volume or a node for each unbound claim of the placement.

    The search does not keep its choices, but adding the same members in the same order repeats them.
    """
    volumes = Volumes(state, demand)
    for pod, node in start.placement.members:
        volumes.add(pod, state.ledger.nodes.index[node], 1)
    deadline = gang.preparation.deadline if gang.preparation else state.now + gang.spec.timeout
    return Prepare(start, tuple(volumes.choices()), deadline)


def as_prepared(state: State, placer: Placer, free: Free, preparation: Preparation) -> Placement | None:
    """The placement for which the volumes were made, if it still fits. A new search is not exact and may miss it."""
    pinned = Placer(state, placer.demand, Pinned(state, placer.demand, preparation.start.placement.members))
    found = free.place(pinned)
    return found if isinstance(found, Placement) and are_ready(state, found) else None


def begin(state: State, gang: Gang, demand: Demand, decision: Prepare) -> None:
    """Ask for the choices to be written, and reserve the gang's room until its claims are bound."""
    storage, placement = state.storage, decision.start.placement
    if decision.choices:
        command = BindVolumes(state.command_id(), gang.key, decision.choices)
        for choice in command.choices:
            storage.assumed[choice.claim.key] = AssumedChoice(choice, gang.key, command.id)
            storage.overdue.discard(choice.claim.key)
        state.commands.append(command)
        mark_members_dirty(state, (choice.claim.key for choice in command.choices))
    claims = {claim.key: claim.uid for pod, _ in placement.members for claim in storage.claims_of(pod)}
    gang.preparation = Preparation(decision.start, decision.deadline, claims, _asked(gang), {})
    reservation = Reservation(
        gang.key, Purpose.VOLUMES, placement.amounts(), decision.deadline, members=placement.members
    )
    # Members that arrive early must not cost the gang the room for those that are still to come.
    reserve.reserve(state, reservation, beside=[Purpose.MEMBERS_TO_COME] if demand.partial else [])
    state.mark_dirty(gang)


def end(state: State, gang: Gang) -> None:
    if gang.preparation:
        gang.preparation = None
        state.mark_dirty(gang)


def wait_of(state: State, gang: Gang) -> Wait | None:
    """The wait for the gang's claims, or None if none is pending."""
    if not gang.preparation or not (pending := _pending(state, gang.preparation)):
        return None
    claim, volume = pending[0], state.storage.volume_for(pending[0])
    node, until = state.storage.node_for(claim), gang.preparation.deadline
    return Wait(VolumesPending(claim.name, volume.name if volume else None, node, len(pending) - 1, until))


def reconcile(state: State, gang: Gang) -> None:
    """End the wait if it can no longer succeed."""
    preparation, storage = gang.preparation, state.storage
    if preparation is None:
        return
    if _is_obsolete(state, gang, preparation):
        gang.preparation = None
        return
    pending = _pending(state, preparation)
    if failed := next(filter(storage.is_open, pending), None):
        cause = preparation.refusals.get(failed.key, "its selected node or volume was taken back; see its events")
        _give_up(state, gang, f"claim {failed.name} got no volume ({cause})")
    elif state.now >= preparation.deadline:
        gang.preparation = None
        if pending:
            storage.overdue.update(claim.key for claim in pending)
            _give_up(state, gang, f"claim {pending[0].name} was not bound within {format_duration(gang.spec.timeout)}")


def is_wanted(state: State, command: BindVolumes) -> bool:
    gang, keys = state.gangs.get(command.gang), [choice.claim.key for choice in command.choices]
    claims = gang.preparation.claims if gang and gang.preparation else {}
    return all(key in claims and _assumed(state, command.id, key) for key in keys)


def note_answer(state: State, command: int, key: ClaimKey, refusal: str | None) -> None:
    """Handle the outcome of writing one choice. `refusal` is None if the write succeeded."""
    if not (assumed := _assumed(state, command, key)):
        return
    if refusal:
        del state.storage.assumed[key]
        if (gang := state.gangs.get(assumed.gang)) and gang.preparation:
            gang.preparation.refusals[key] = refusal
    else:
        assumed.written = True
        if not state.storage.forget_confirmed([key]):
            return
    state.changes.add(Change.STORAGE)
    mark_members_dirty(state, [key])


def note_outage(state: State, gang: Gang, seconds: float) -> None:
    """Extend the deadline, since nothing could be provisioned while the API server was away."""
    if gang.preparation and (reservation := state.reservations.get(gang.key, Purpose.VOLUMES)):
        gang.preparation = gang.preparation._replace(deadline=gang.preparation.deadline + seconds)
        reserve.reserve(state, replace(reservation, deadline=gang.preparation.deadline), beside=list(Purpose))
        state.mark_dirty(gang)


def _assumed(state: State, command: int, key: ClaimKey) -> AssumedChoice | None:
    assumed = state.storage.assumed.get(key)
    return assumed if assumed and assumed.command == command else None


def _pending(state: State, preparation: Preparation) -> list[Claim]:
    claims = (state.storage.claims[key] for key in preparation.claims)
    return [claim for claim in claims if not state.storage.is_ready(claim)]


def _asked(gang: Gang) -> object:
    spec = gang.spec
    return spec.minimum, spec.roles, spec.required, spec.queue, spec.why_blocked


def _is_obsolete(state: State, gang: Gang, preparation: Preparation) -> bool:
    """Whether the gang, one of the planned members or one of their claims is no longer what was planned for."""
    members = preparation.start.placement.members
    if preparation.asked != _asked(gang) or any(pod.uid not in gang.waiting for pod, _ in members):
        return True
    claims = ((state.storage.claims.get(key), uid) for key, uid in preparation.claims.items())
    return any(claim is None or claim.uid != uid or claim.lost or claim.deleting for claim, uid in claims)


def _give_up(state: State, gang: Gang, cause: str) -> None:
    gang.preparation = None
    gang.events.add(Reason.WAITING_FOR_VOLUMES, f"{cause}, so its room was released", warning=True)
    bind_back_off.note_failure(state, gang, cause, Reason.WAITING_FOR_VOLUMES)
