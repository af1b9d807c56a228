"""Carries out a decision to evict: first a dry run of the binds, then any wait for the plan, then the evictions."""

from dataclasses import replace

from gangsched.engine.binding import attempts, rehearsal
from gangsched.engine.claims import preparation
from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.eviction import evict, grace
from gangsched.engine.gangs import lost_members, runs
from gangsched.engine.preemption.leaving import forcible
from gangsched.engine.reservation import reserve
from gangsched.engine.state.causes import EvictsLater
from gangsched.engine.state.decisions import Evict
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.engine.status.messages import message_of, when_it_evicts
from gangsched.model.reasons import Purpose


def carry_out(state: State, gang: Gang, decision: Evict) -> None:
    reservation, before = decision.reservation, state.reservations.get(gang.key, Purpose.VICTIMS)
    since = before.since if before and before.evicts_at else state.now
    is_rehearsing = gang.rehearsal is not None
    if (decision.victims or decision.takes) and not rehearsal.has_passed(state, gang, reservation):
        if is_rehearsing and before and before.demand == reservation.demand:
            return  # To move the plan would move starving gangs, and they would move it again.
        # The answer brings a new decision. A starving gang keeps its reservation, which is its right to evict overruns.
        planned = replace(reservation, since=since, evicts_at=state.now, victims={}, blockers=frozenset())
        reserve.reserve(state, state.starving.get(gang.key, planned))
        return
    for key in decision.takes:
        _take_room(state, state.gangs[key], gang)
    hasten(state, gang, reservation, since)
    if later := decision.wait.find(EvictsLater):
        told = before.blockers if before and before.evicts_at == later.at else frozenset()
        if later.young_in or later.budget:
            news = tuple(each for each in decision.victims if each.pods[0].uid not in told)
            evict.announce(state, news, when_it_evicts(later))
    else:
        rehearsal.forget(gang)
        if decision.victims:
            evict.preempt(state, decision.victims)
            eviction_back_off.note_evictions(gang)
            # Victims may be gone before the wait is ever reported.
            gang.events.add(decision.wait.reason, message_of(decision.wait))
    reserve.reserve(state, reservation)


def hasten(state: State, gang: Gang, reservation: Reservation, since: float) -> None:
    """Bound the time that the plan waits for the pods which are leaving already."""
    grace.shorten(state, sorted(reservation.blockers))
    evict.insist(state, [uid for uid in forcible(state, gang) if uid in reservation.blockers], since)


def _take_room(state: State, holder: Gang, taker: Gang) -> None:
    """Release the holder's reservations, and forget what would make it reserve the same room again."""
    why = f"gang {taker.key} has taken the room that was reserved for it"
    if reserve.release_plan(state, holder):
        eviction_back_off.note_room_taken(state, holder, why)
    reserve.release(state, holder.key)
    preparation.end(state, holder)
    attempts.give_up_room(holder)
    lost_members.replace_all(holder)
    if holder.placed:
        runs.note_staged(holder)
    holder.events.add("ReservationTaken", why, warning=True)
    state.mark_dirty(holder)
    state.mark_dirty(taker)  # It may be able to start at once.
