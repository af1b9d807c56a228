"""Carries out a decision: changes the state in one step, and issues the commands."""

from dataclasses import replace

from gangsched.engine import recovery
from gangsched.engine.binding import attempts, rehearsal
from gangsched.engine.claims import volume_binding
from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.eviction import evict, grace, suspension
from gangsched.engine.gangs import age, lost_members, runs
from gangsched.engine.reservation import lapse, members, reserve, starvation
from gangsched.engine.state.causes import EvictedInVain, EvictsLater, LargerThanCluster, Wait
from gangsched.engine.state.decisions import Decision, Evict, Prepare, Reserve, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status.messages import message_of, when_it_evicts
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose


def commit(state: State, gang: Gang, demand: Demand, decision: Decision) -> None:
    recovery.note_decision(gang)
    volume_binding.end(state, gang)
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
            lapse.note_start(gang)
            _displace(state, decision.displaces)
            set_wait(state, gang, None)
        case Prepare():
            volume_binding.begin(state, gang, demand, decision)
            _displace(state, decision.start.displaces)
            set_wait(state, gang, volume_binding.wait_of(state, gang))
        case Evict():
            _preempt(state, gang, decision)
        case Reserve():
            for key in decision.displaces:
                reserve.release(state, key)
            _displace(state, decision.displaces)
            reserve.reserve(state, decision.reservation)
            if decision.reservation.is_firm:
                grace.shorten(state, decision.reservation.blockers)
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


def set_wait(state: State, gang: Gang, wait: Wait | None) -> None:
    starvation.note_wait(state, gang, wait)
    gang.wait = wait


def _preempt(state: State, gang: Gang, decision: Evict) -> None:
    reservation, wait, before = decision.reservation, decision.wait, state.reservations.get(gang.key, Purpose.VICTIMS)
    _displace(state, decision.displaces)
    if (decision.victims or decision.takes) and not rehearsal.has_passed(state, gang, reservation):
        # The answer brings a new decision. A starving gang keeps its reservation, which is its right to evict overruns.
        since = before.since if before and before.evicts_at else state.now
        planned = replace(reservation, since=since, evicts_at=state.now, victims={}, blockers=frozenset())
        reservation = state.starving.get(gang.key, planned)
    elif later := wait.find(EvictsLater):
        told = before.blockers if before and before.evicts_at == later.at else frozenset()
        if later.young_in or later.budget:
            news = tuple(each for each in decision.victims if each.pods[0].uid not in told)
            evict.announce(state, news, when_it_evicts(later))
    else:
        rehearsal.forget(gang)
        for key in decision.takes:
            _take_room(state, state.gangs[key], gang)
        if decision.victims:
            evict.preempt(state, decision.victims)
            eviction_back_off.note_evictions(gang)
            # Victims may be gone before the wait is ever reported.
            gang.events.add(wait.reason, message_of(wait))
        grace.shorten(state, reservation.blockers)
        if not reservation.blockers:
            state.mark_dirty(gang)
    reserve.reserve(state, reservation)
    set_wait(state, gang, wait)


def _take_room(state: State, holder: Gang, taker: Gang) -> None:
    """Release the holder's reservations, and forget what would make it reserve the same room again."""
    reserve.release_plan(state, holder)
    reserve.release(state, holder.key)
    volume_binding.end(state, holder)
    attempts.give_up_room(holder)
    lost_members.replace_all(holder)
    if holder.placed:
        runs.note_staged(holder)
    holder.events.add("ReservationTaken", f"gang {taker.key} has taken the room that was reserved for it", warning=True)
    state.mark_dirty(holder)


def _displace(state: State, reservers: tuple[GangKey, ...]) -> None:
    """Make the gangs whose reservations have yielded or been used plan again."""
    for key in reservers:
        state.mark_dirty(state.gangs[key])
