"""Cancels evictions that their preemptor no longer needs, if none of the victim's pods has begun to terminate.

That happens when a disruption budget has refused them all.
"""

from gangsched.engine.eviction import evict
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import UnwantedEviction
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose

_TIME_TO_EVICT = 5
"""For this many seconds evictions may still be in flight, and cancelling only the others would break the gang."""


def abandon(state: State, preemption: Reservation) -> None:
    """Arrange to cancel the evictions that were ordered for a reservation which has been released."""
    for key, uids in preemption.victims.items():
        if (victim := state.gangs.get(key)) and _are_untouched(state, uids):
            victim.unwanted += (UnwantedEviction(preemption.since + _TIME_TO_EVICT, uids),)
            reconcile(state, victim)
            state.mark_dirty(victim)


def unless_wanted(state: State, victim: Gang, uids: list[str]) -> None:
    """These evictions were ordered before a restart. They are cancelled unless some preemptor soon waits for them."""
    victim.unwanted += (UnwantedEviction(state.now + _TIME_TO_EVICT, uids),)


def reconcile(state: State, victim: Gang) -> None:
    """Cancel the evictions that are due for it, unless one has happened or another preemptor waits for the pods."""
    if not victim.unwanted or not (due := [each.uids for each in victim.unwanted if each.cancel_at <= state.now]):
        return
    victim.unwanted = tuple(each for each in victim.unwanted if each.cancel_at > state.now)
    wanted = {uid for other in state.reservations if other.purpose is Purpose.VICTIMS for uid in other.blockers}
    for uids in due:
        if _are_untouched(state, uids) and wanted.isdisjoint(uids):
            evict.undo(state, victim, uids)


def _are_untouched(state: State, uids: list[str]) -> bool:
    return all(uid in state.assigned and not state.assigned[uid].pod.deleted for uid in uids)
