"""No member binds until every member's volumes and devices are ready.

A placement with claims that are not does not start. Its room is reserved, the claims are written, and the gang waits
for the watch, the volume controller and the drivers. Then it is decided again, since only now is it known how far each
volume reaches.
"""

from dataclasses import replace

from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.capacity.free import Free
from gangsched.engine.claims import device_allocation, volume_binding
from gangsched.engine.gangs import holds
from gangsched.engine.placement.constraints.pinned import Pinned
from gangsched.engine.placement.placer import Placer
from gangsched.engine.quota import limits
from gangsched.engine.reservation import reserve
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.decisions import Placement, Prepare, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Preparation
from gangsched.engine.state.reservations import PREPARING, Reservation
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.times import format_duration


def is_ready(state: State, placement: Placement) -> bool:
    return volume_binding.are_ready(state, placement) and device_allocation.are_ready(state, placement)


def prepare(state: State, gang: Gang, demand: Demand, free: Free, start: Start) -> Prepare:
    """Choose what to write on each claim of the placement."""
    placement = start.placement
    writes = device_allocation.choose(state, demand, placement, limits.allowance(free.caps, demand))
    deadline = gang.preparation.deadline if gang.preparation else state.now + gang.spec.timeout
    return Prepare(start, volume_binding.choose(state, demand, placement), writes, deadline)


def as_prepared(state: State, placer: Placer, free: Free, preparation: Preparation) -> Placement | None:
    """The placement for which the claims were written, if it still fits. A new search is not exact and may miss it."""
    pinned = Placer(state, placer.demand, Pinned(state, placer.demand, preparation.start.placement.members))
    found = free.place(pinned)
    return found if isinstance(found, Placement) and is_ready(state, found) else None


def begin(state: State, gang: Gang, demand: Demand, decision: Prepare) -> None:
    """Ask for the claims to be written, and reserve the gang's room until they are ready."""
    volume_binding.write(state, gang, decision.choices)
    device_allocation.write(state, gang, decision.writes)
    # A member is now charged for the devices that it has got.
    members = [(gang.waiting[pod.uid], node) for pod, node in decision.start.placement.members]
    placement = replace(decision.start.placement, members=members)
    claims = {claim.key: claim.uid for pod, _ in members for claim in state.storage.claims_of(pod)}
    devices = state.devices.claims.allocated_to(pod for pod, _ in members)
    deadline = max(decision.deadline, device_allocation.attached_by(state, placement))
    gang.preparation = Preparation(
        replace(decision.start, placement=placement), deadline, claims, _asked(state, gang), {}, []
    )
    purpose = Purpose.DEVICES if volume_binding.are_ready(state, placement) else Purpose.VOLUMES
    reservation = Reservation(
        gang.key,
        purpose,
        placement.amounts(),
        deadline,
        members=members,
        stand_ins=placement.stand_ins,
        allocated=devices,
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
    if not (preparation := gang.preparation):
        return None
    cause = volume_binding.cause_of_wait(state, preparation) or device_allocation.cause_of_wait(
        state, gang, preparation
    )
    return Wait(cause) if cause else None


def reconcile(state: State, gang: Gang) -> None:
    """End the wait if it can no longer succeed."""
    if (preparation := gang.preparation) is None:
        return
    members, within = preparation.start.placement.members, f"within {format_duration(gang.spec.timeout)}"
    has_changed = preparation.asked != _asked(state, gang) or any(pod.uid not in gang.waiting for pod, _ in members)
    if has_changed or volume_binding.have_changed(state, preparation):
        gang.preparation = None
    elif why := volume_binding.failure(state, preparation):
        _give_up(state, gang, Reason.WAITING_FOR_VOLUMES, why)
    elif why := device_allocation.failure(state, gang, preparation):
        _give_up(state, gang, Reason.WAITING_FOR_DEVICES, why)
    elif state.now >= preparation.deadline:
        gang.preparation = None
        if pending := volume_binding.pending(state, preparation):
            state.storage.overdue.update(claim.key for claim in pending)
            _give_up(state, gang, Reason.WAITING_FOR_VOLUMES, f"claim {pending[0].name} was not bound {within}")
        elif cause := device_allocation.cause_of_wait(state, gang, preparation):
            _give_up(state, gang, Reason.WAITING_FOR_DEVICES, f"it has waited too long for {cause.what}")


def note_outage(state: State, gang: Gang, seconds: float) -> None:
    """Extend the deadline, since nothing could be prepared while the API server was away."""
    for purpose in PREPARING:
        if gang.preparation and (reservation := state.reservations.get(gang.key, purpose)):
            gang.preparation = gang.preparation._replace(deadline=gang.preparation.deadline + seconds)
            reserve.reserve(state, replace(reservation, deadline=gang.preparation.deadline), beside=list(Purpose))
            state.mark_dirty(gang)


def _asked(state: State, gang: Gang) -> object:
    spec = gang.spec
    return spec.minimum, spec.roles, spec.required, spec.queue, spec.why_blocked, holds.is_held(state, gang)


def _give_up(state: State, gang: Gang, reason: Reason, cause: str) -> None:
    gang.preparation = None
    gang.events.add(reason, f"{cause}, so its room was released", warning=True)
    bind_back_off.note_failure(state, gang, cause, reason)
