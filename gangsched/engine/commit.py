"""Carries out a decision: changes the state in one step, and issues the commands."""

from gangsched.engine import commit_preemption, recovery
from gangsched.engine.binding import attempts, rehearsal
from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.capacity.reservation_access import is_served_before_others
from gangsched.engine.claims import device_release, preparation
from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.eviction import evict, suspension
from gangsched.engine.gangs import age
from gangsched.engine.provisioning import review
from gangsched.engine.quota import user_limit
from gangsched.engine.reservation import members, reserve, starvation
from gangsched.engine.state.causes import EvictedInVain, LargerThanCluster, Wait
from gangsched.engine.state.decisions import Decision, Evict, Prepare, Reserve, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose


def commit(state: State, gang: Gang, demand: Demand, decision: Decision) -> None:
    recovery.note_decision(gang)
    if decision is device_release.GIVES_BACK and gang.preparation:
        bind_back_off.note_failure(state, gang, "it no longer fitted once it had its devices", decision.reason)
    preparation.end(state, gang)
    if not isinstance(decision, Evict):
        rehearsal.forget(gang)
    match decision:
        case Start():
            reserve.release_plan(state, gang)
            if decision.placement.members:
                attempts.start(state, gang, demand, decision)
                age.keep_until(gang, 0)
                evict.note_start(gang)
            members.note_start(state, gang, demand, decision.placement)
            suspension.resume_parked(state, gang)
            _displace(state, decision.displaces)
            set_wait(state, gang, None)
        case Prepare():
            preparation.begin(state, gang, demand, decision)
            _displace(state, decision.start.displaces)
            set_wait(state, gang, preparation.wait_of(state, gang))
        case Evict():
            before = state.reservations.get(gang.key, Purpose.VICTIMS)
            if before is None or before.amounts != decision.reservation.amounts:
                _displace(state, decision.displaces)
            commit_preemption.carry_out(state, gang, decision)
            if (before is None or before.evicts_at) and is_served_before_others(state, gang):
                state.mark_dirty(gang)  # What is free of its room is its own from now on, so it may start at once.
            set_wait(state, gang, decision.wait)
        case Reserve():
            for key in decision.displaces:
                reserve.release(state, key)
            _displace(state, decision.displaces)
            if decision.displaces:
                state.mark_dirty(gang)  # They may have been all that kept it from starting in another flavor.
            reserve.reserve(state, decision.reservation)
            if decision.reservation.is_firm:
                commit_preemption.hasten(state, gang, decision.reservation, decision.reservation.since)
            set_wait(state, gang, decision.wait)
        case Wait():
            if reserve.release_plan(state, gang):
                state.mark_dirty(gang)
            if isinstance(decision.main, LargerThanCluster):
                # Only real pods show what admission adds to their templates, and only they make autoscalers add nodes.
                suspension.resume_parked(state, gang)
            if isinstance(decision.main, EvictedInVain):
                eviction_back_off.note_failure(state, gang, decision.main.why)
            set_wait(state, gang, decision)
    device_release.release_unneeded(state, gang)


def set_wait(state: State, gang: Gang, wait: Wait | None) -> None:
    starvation.note_wait(state, gang, wait)
    user_limit.note_wait(state, gang, wait)
    review.note_wait(state, gang, wait)
    gang.wait = wait


def _displace(state: State, reservers: tuple[GangKey, ...]) -> None:
    """Make the gangs whose reservations have yielded or been used plan again."""
    for key in reservers:
        state.mark_dirty(state.gangs[key])
