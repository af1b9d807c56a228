"""Stops the gangs that have run for their queue's maximum, and those of a queue that is being drained.

A pod is judged by the queues that it is charged to and by when it was bound, which no edit of its gang changes. A gang
that is to be held gets its hold before it is evicted, so that no crash lets it start again.
"""

from math import inf

from gangsched.engine.eviction import cancel, evict, grace
from gangsched.engine.gangs.expected_ends import max_grace
from gangsched.engine.gangs.priority import is_protected
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import RunLimit, Stop
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason, HoldGang
from gangsched.model.groups import OURS, PodGroup
from gangsched.model.queues import StopPolicy
from gangsched.model.times import format_duration, format_time
from gangsched.model.workloads import Workload

_TIME_TO_HOLD = 5
"""How long an eviction waits for the hold to be seen. It may have been refused, or removed at once."""
_LONGEST_WARNING = 900


def reconcile(state: State, gang: Gang) -> None:
    """Warn the gang of its end, list it for `advance` if it is due to be stopped, and hurry its pods that are late."""
    if not state.queues.stops_gangs and gang.stop == Stop():
        return
    stop, placed = gang.stop, _stoppable(state, gang, Standing.PLACED)
    if stop.drained and not any(_drainer(state, state.assigned[uid]) for uid in stop.drained if uid in state.assigned):
        cancel.unless_wanted(state, gang, list(stop.drained))
        stop = stop._replace(drained=())
    limit = min(filter(None, (_limit(state, gang, each) for each in placed)), default=None)
    if limit is None or limit.ends > state.now:
        stop = stop._replace(hold_due=None)
    if limit and _warns_at(limit) <= state.now < limit.ends and stop.warned_of != limit.ends:
        then = "queues as new" if gang.spec.interruptible else "is held"
        message = f"at {format_time(limit.ends)} it is evicted and {then}, since it will have run for {_named(limit)}"
        gang.events.add("MaxRuntimeNear", message, warning=True)
        stop = stop._replace(warned_of=limit.ends)
    is_due = (limit and limit.ends <= state.now) or any(_drainer(state, each) for each in placed)
    if is_due and not (gang.attempt and gang.attempt.in_flight):
        state.stopping[gang.key] = gang
    else:
        state.stopping.pop(gang.key, None)
    times = [*((limit.ends, _warns_at(limit)) if limit else ()), stop.hold_due or 0, _hurry(state, gang)]
    gang.stop = stop._replace(limit=limit, due=min((at for at in times if state.now < at < inf), default=None))


def advance(state: State) -> None:
    """Evict all that are due in one step, so that a workload with several gangs can be suspended."""
    if not state.stopping:
        return
    gangs, state.stopping = state.stopping.values(), {}
    victims = [each for gang in gangs if gang.key in state.gangs and (each := _victim(state, gang))]
    evict.preempt(state, tuple(victims))


def _victim(state: State, gang: Gang) -> Victim | None:
    """None while it waits for its hold, or if it has nothing left to evict."""
    placed, limit = _stoppable(state, gang, Standing.PLACED), gang.stop.limit
    pods = [each.pod for each in placed]
    if placed and limit and limit.ends <= state.now:
        if _awaits_hold(state, gang):
            return None
        return Victim(gang.key, pods, f"evicted after it had run for {_named(limit)}", EvictionReason.MAX_RUNTIME, 0)
    if queue := next(filter(None, (_drainer(state, each) for each in placed)), None):
        gang.stop = gang.stop._replace(drained=tuple(pod.uid for pod in pods))
        force_at = state.now + max_grace(state, placed[0])
        return Victim(gang.key, pods, f"evicted to drain queue {queue.name}", EvictionReason.DRAIN, force_at)
    return None


def _awaits_hold(state: State, gang: Gang) -> bool:
    if gang.spec.interruptible or gang.spec.hold:
        return False
    if gang.stop.hold_due is None and (holders := _holders(state, gang)):
        state.commands.append(HoldGang(gang.key, holders))
        gang.stop = gang.stop._replace(hold_due=state.now + _TIME_TO_HOLD)
        state.mark_dirty(gang)
    return state.now < (gang.stop.hold_due or 0)


def _holders(state: State, gang: Gang) -> tuple[PodGroup | Workload, ...]:
    """What outlives the gang's pods and speaks for those that follow: our PodGroup, or else their workloads."""
    if gang.group and gang.group.dialect == OURS and not gang.key.part:
        return (gang.group,)
    tops = (state.workloads.top(gang.key.namespace, traits) for traits in gang.pods.traits)
    return tuple({top.key: top for top in tops if top}.values())


def _hurry(state: State, gang: Gang) -> float:
    """Neither a budget nor a long grace period keeps a leaving pod past its time. Returns when the next one is late."""
    late, blocked, upcoming = [], [], inf
    for assigned in _stoppable(state, gang, Standing.LEAVING):
        limit = _limit(state, gang, assigned)
        is_over = limit is not None and limit.ends <= state.now
        if is_over or _drainer(state, assigned) or (limit and assigned.evicting):
            late.append(assigned.pod.uid)
        if limit and not is_over:
            upcoming = min(upcoming, limit.ends)
        if not assigned.pod.deleted and is_over and assigned.force_at > state.now:
            blocked.append((assigned.pod.uid, True))
        elif not assigned.pod.deleted and assigned.force_at == inf and _drainer(state, assigned):
            blocked.append((assigned.pod.uid, False))
    grace.shorten(state, late)
    evict.insist(state, [uid for uid, is_over in blocked if is_over], since=-inf)
    evict.insist(state, [uid for uid, is_over in blocked if not is_over], since=state.now)
    return upcoming


def _stoppable(state: State, gang: Gang, standing: Standing) -> list[AssignedPod]:
    found = filter(None, map(state.assigned.get, gang.pods[standing]))
    return [each for each in found if each.queues and not is_protected(state, each.pod.namespace, each.pod.traits)]


def _limit(state: State, gang: Gang, assigned: AssignedPod) -> RunLimit | None:
    """Counted from the run's start, or from the pod's own if it has come from an older gang."""
    started = min(assigned.since, gang.run.started if gang.placed else inf)
    limits = ((state.queues.times(name).max_runtime, name) for name in assigned.queues)
    return min((RunLimit(started + most, most, name) for most, name in limits if most), default=None)


def _drainer(state: State, assigned: AssignedPod) -> Queue | None:
    stopped = filter(None, map(state.queues.stopped_by, assigned.queues))
    return next((each for each in stopped if each.spec.stop_policy is StopPolicy.HOLD_AND_DRAIN), None)


def _warns_at(limit: RunLimit) -> float:
    return limit.ends - min(limit.seconds / 4, _LONGEST_WARNING)


def _named(limit: RunLimit) -> str:
    return f"{format_duration(limit.seconds)}, the maxRuntimeSeconds of queue {limit.queue}"
