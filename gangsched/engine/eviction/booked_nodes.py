"""Clears booked nodes of other queues' gangs, as late as lets them be gone at the start.

Only the members on those nodes go if the gang keeps its minimum without them. Otherwise it goes whole. An evicted gang
cannot come back, since `capacity/reservation_access.py` closes the nodes to it no later than it is evicted.
"""

from collections import Counter
from collections.abc import Iterator
from math import inf

from gangsched.engine.eviction import evict, grace
from gangsched.engine.gangs import priority, staged_gangs
from gangsched.engine.gangs.expected_ends import max_grace, update_member_ends
from gangsched.engine.gangs.time_to_leave import TIME_TO_EVICT, time_to_leave
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import BookingAhead
from gangsched.engine.state.reservations import Booking
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches
from gangsched.model.times import format_time


def reconcile(state: State, gang: Gang) -> None:
    """Evict the members whose time has come, and tell the gang of the next booking that it is in the way of."""
    if not (state.bookings or gang.booking_ahead):
        return
    is_binding = gang.attempt and gang.attempt.in_flight  # The last answer brings another reconcile.
    for booking, pods, at in list(_met(state, gang)):
        if at <= state.now and not is_binding and (pods := [pod for pod in pods if pod.uid in gang.placed]):
            force_at = booking.since - time_to_leave(state, gang, is_guarded=False)
            cause = f"evicted for {booking.describe()}"
            victim = Victim(
                gang.key, _going(state, gang, pods), cause, EvictionReason.BOOKING, max(force_at, state.now)
            )
            evict.preempt(state, (victim,))
    _hasten(state, gang)
    told = gang.booking_ahead
    restore(state, gang)
    if (ahead := gang.booking_ahead) and ahead.notice and ahead.notice != (told and told.notice):
        gang.events.add("BookingAhead", ahead.notice, warning=True)


def restore(state: State, gang: Gang) -> None:
    """Note the next booking without telling the gang, which after a restart has been told already."""
    gang.booking_ahead = None
    for booking, pods, at in _met(state, gang):
        if gang.booking_ahead is None:
            update_member_ends(state, gang)
            gang.booking_ahead = BookingAhead(at, None)
        if not all(state.assigned[pod.uid].ends <= at for pod in pods):
            gang.booking_ahead = gang.booking_ahead._replace(notice=_notice(gang, booking, at))
            break


def next_deadline(state: State, gang: Gang) -> float | None:
    if not state.bookings:
        return None
    times = [gang.booking_ahead.evicts_at if gang.booking_ahead else inf, *(at for _, at in _lingering(state, gang))]
    return min((at for at in times if at > state.now), default=None)


def is_in_the_way(state: State, booking: Booking, assigned: AssignedPod) -> bool:
    """Whether this pod of ours is on the booking's nodes without a right to be, or may still be at the start."""
    gang = state.gang_of[assigned.pod.uid]
    if booking.admits(gang.spec.queue):
        return False
    if booking.is_active or state.assigned.leaving[assigned.slot]:
        return True
    return not state.now < assigned.ends <= booking.since - time_to_leave(state, gang, _is_guarded(state, assigned.pod))


def _met(state: State, gang: Gang) -> Iterator[tuple[Booking, list[Pod], float]]:
    """The bookings that will evict members, the first one first, each with those members and the time."""
    nodes = {state.assigned[uid].node for uid in gang.placed} if state.bookings else ()
    for booking in state.bookings.values():
        if booking.admits(gang.spec.queue) or booking.amounts.keys().isdisjoint(nodes):
            continue
        there = (pod for uid, pod in gang.placed.items() if state.assigned[uid].node in booking.amounts)
        if pods := [pod for pod in there if _may_go(state, pod)]:
            is_guarded = any(_is_guarded(state, pod) for pod in gang.placed.values())
            yield booking, pods, booking.since - time_to_leave(state, gang, is_guarded)


def _going(state: State, gang: Gang, pods: list[Pod]) -> list[Pod]:
    """These members if they are all surplus, and else the whole gang."""
    uids = {pod.uid for pod in pods}
    staying = [pod for uid, pod in gang.placed.items() if uid not in uids]
    roles = Counter(pod.traits.role for pod in staying)
    for success, count in gang.credited().items():
        roles[success.role] += count
    is_surplus = (
        roles.total() >= gang.spec.minimum
        and all(roles[role] >= least for role, least in gang.spec.roles)
        and not any(map(gang.is_essential, pods))
        and not (gang.group and gang.group.is_evicted_whole)
        and not staged_gangs.inside_min_resources(gang, pods, beside=staying)
    )
    return pods if is_surplus else [pod for pod in gang.placed.values() if _may_go(state, pod)]


def _hasten(state: State, gang: Gang) -> None:
    """Members that were leaving anyway may be held up by a budget or a long grace period. They get no longer."""
    due = [(each, at) for each, at in _lingering(state, gang) if at <= state.now]
    grace.shorten(state, (each.pod.uid for each, _ in due))
    late = ((each, at) for each, at in due if each.force_at > max(at + max_grace(state, each), state.now))
    if refused := [(each.pod.uid, at) for each, at in late if not each.pod.deleted]:
        evict.insist(state, [uid for uid, _ in refused], min(at for _, at in refused))


def _lingering(state: State, gang: Gang) -> Iterator[tuple[AssignedPod, float]]:
    """The leaving members on booked nodes, each with the time from which it can only just be made to go."""
    most = state.queues.times(gang.spec.queue).max_grace
    for assigned in filter(None, map(state.assigned.get, gang.pods[Standing.LEAVING])):
        for booking in state.bookings.values() if _may_go(state, assigned.pod) else ():
            if assigned.node in booking.amounts and not booking.admits(gang.spec.queue):
                yield assigned, booking.since - TIME_TO_EVICT - most - (0 if assigned.pod.deleted else gang.spec.grace)
                break


def _may_go(state: State, pod: Pod) -> bool:
    return state.is_ours(pod.traits.scheduler) and not priority.is_protected(state, pod.namespace, pod.traits)


def _is_guarded(state: State, pod: Pod) -> bool:
    return any(matches(each.selector, pod.labels) for each in state.budgets.get(pod.namespace, {}).values())


def _notice(gang: Gang, booking: Booking, at: float) -> str:
    if gang.spec.interruptible:
        why = "it is interruptible, so it"
    elif gang.spec.declared:
        why = "its declared run time ends too late, so it"
    else:
        why = "it declares no run time, so it runs there on a guess, and"
    return f"it uses nodes of {booking.describe()}; {why} will be evicted at {format_time(at)} if it still runs"
