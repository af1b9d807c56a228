"""A whole workload goes by being suspended at its top, since evicting its pods could fail it.

It is resumed once its pods are gone. If its deadline would then run while it waits, it stays suspended until its room
is reserved. Our mark on the workload is the only record, so a crash loses nothing. Where a suspension is refused,
undone or has no effect, the pods are evicted after all.
"""

from collections.abc import Iterable

from gangsched.engine.gangs import age, owners
from gangsched.engine.gangs.expected_ends import max_grace
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Suspension
from gangsched.engine.state.state import State
from gangsched.engine.state.workloads import Ordered, Suspended
from gangsched.model.commands import EvictPods, ResumeWorkload, SuspendWorkload
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.reasons import Reason
from gangsched.model.workloads import Workload, WorkloadKey

_TIME_TO_ACT = 30
"""For a controller to begin removing the pods of a suspended workload."""
_ENDED_BY_RESUMING = (Reason.WAITING_FOR_MEMBERS, Reason.POD_GROUP_NOT_FOUND)
"""Waits for what the workload's operator creates only while it is not suspended."""


def order(state: State, gang: Gang, top: Workload, pods: list[Pod], victim: Victim) -> None:
    cause, reason = victim.cause, victim.reason
    since = age.after_eviction(state, gang, reason)
    command = SuspendWorkload(state.command_id(), gang.key, top, tuple(pods), cause, reason, since)
    state.suspensions.ordered[top.key] = Ordered(command.id, state.now, cause, reason, victim.force_at)
    state.commands.append(command)


def note_refusal(state: State, command: int, why: str) -> None:
    for key in [key for key, each in state.suspensions.ordered.items() if each.command == command]:
        _evict_instead(state, key, f"could not be suspended ({why})")


def note_workload(state: State, old: Workload | None, new: Workload | None, key: WorkloadKey) -> None:
    ours = state.suspensions
    if new is None or (old and old.uid != new.uid):
        ours.failed.discard(key)
        ours.marked.pop(key, None)
        if key in ours.ordered:
            _evict_instead(state, key, "is gone")
    if new is None:
        return
    was_suspended = old is not None and old.marked and old.suspended
    # Once its pods are gone the suspension has done its work, whoever ends it.
    is_draining = ours.marked.get(key, Suspended.DRAINING) is Suspended.DRAINING
    if not new.suspended and (new.marked or was_suspended) and is_draining:
        ours.failed.add(key)
        if key in ours.ordered:
            _evict_instead(state, key, "was resumed by somebody else")
    if new.marked:
        ours.marked.setdefault(key, Suspended.DRAINING)
    else:
        ours.marked.pop(key, None)


def advance(state: State) -> None:
    """Act on the suspensions whose pods have gone, or have stayed too long."""
    ours = state.suspensions
    for key, ordered in list(ours.ordered.items()):
        if not any(True for _ in _staying(state, key)):
            del ours.ordered[key]
            _mark_gangs_dirty(state, key)
        elif state.now >= ordered.at + _TIME_TO_ACT:
            _evict_instead(state, key, "was suspended, but its pods have stayed")
    for key in list(ours.marked):
        if (due := _drained_at(state, key)) is not None and due <= state.now:
            if _waits_suspended(state, key):
                ours.marked[key] = Suspended.PARKED
                _mark_gangs_dirty(state, key)
            else:
                _resume(state, key)
        elif ours.marked[key] is Suspended.PARKED and not _can_wait_by_templates(state, key):
            _resume(state, key)


def resume_parked(state: State, gang: Gang) -> None:
    if gang.spec.suspension is Suspension.PARKED:
        for top in owners.tops(state, gang):
            if state.suspensions.marked.get(top.key) is Suspended.PARKED:
                _resume(state, top.key)


def next_deadline(state: State) -> float | None:
    ours = state.suspensions
    times = (
        *(each.at + _TIME_TO_ACT for each in ours.ordered.values()),
        *(_drained_at(state, key) for key in ours.marked),
    )
    return min((each for each in times if each is not None), default=None)


def _resume(state: State, key: WorkloadKey) -> None:
    state.suspensions.marked[key] = Suspended.RESUMING
    state.commands.append(ResumeWorkload(state.workloads.by_key[key]))
    _mark_gangs_dirty(state, key)


def _drained_at(state: State, key: WorkloadKey) -> float | None:
    """At once if its pods are gone. One that is stuck terminating, as on a dead node, delays it only by a timeout.

    Every step asks, so a time in the future is only the first that is found, at which to ask again.
    """
    top = state.workloads.by_key[key]
    stage = state.suspensions.marked[key]
    if stage is not Suspended.DRAINING and (top.suspended or stage is Suspended.RESUMING):
        return None
    for uid in state.workloads.pods_under(key) if top.suspended else ():
        gang = state.gang_of[uid]
        if not (pod := gang.pods.get(uid)).finished:
            if pod.deleted is None:
                return None
            if (due := pod.deleted + gang.spec.timeout) > state.now:
                return due
    return 0.0


def _waits_suspended(state: State, key: WorkloadKey) -> bool:
    """Whether a deadline would run if it were resumed, and it has a gang that can wait by its templates."""
    workloads = state.workloads
    if not workloads.by_key[key].suspended or not any(
        workloads.by_key[each].deadline for each in workloads.downward(key)
    ):
        return False
    gangs = [state.gangs[each] for each in workloads.gangs_of(key)]
    templates = [
        part.template for gang in gangs if gang.spec.ours for part in owners.parts(state, gang, ()) if part.is_own
    ]
    return bool(templates) and all(each.pod for each in templates)


def _can_wait_by_templates(state: State, key: WorkloadKey) -> bool:
    """If no gang of a parked workload asks for room, or will once what blocks it is mended, no start resumes it."""
    gangs = (state.gangs[each] for each in state.workloads.gangs_of(key))
    return any(
        gang.demand.reason not in _ENDED_BY_RESUMING if isinstance(gang.demand, Wait) else gang.wants_its_minimum
        for gang in gangs
    )


def _staying(state: State, key: WorkloadKey) -> Iterable[Pod]:
    """The pods that were ordered to go, and have not begun to."""
    assigned = (state.assigned.get(uid) for uid in state.workloads.pods_under(key))
    return (each.pod for each in assigned if each and each.evicting and not each.pod.deleted)


def _evict_instead(state: State, key: WorkloadKey, what_happened: str) -> None:
    ordered = state.suspensions.ordered.pop(key)
    by_gang: dict[GangKey, dict[str, Pod]] = {}
    for pod in _staying(state, key):
        by_gang.setdefault(state.gang_of[pod.uid].key, {})[pod.uid] = pod
    for gang, pods in by_gang.items():
        terms = (
            ordered.cause,
            ordered.reason,
            min(max_grace(state, state.assigned[uid]) for uid in pods),
            ordered.force_at,
        )
        state.commands.append(EvictPods(gang, tuple(pods.values()), *terms, is_fallback=True))
        state.gangs[gang].events.add(
            "SuspensionFailed", f"{key} {what_happened}, so its pods are evicted", warning=True
        )
        state.mark_dirty(state.gangs[gang])
    _mark_gangs_dirty(state, key)


def _mark_gangs_dirty(state: State, key: WorkloadKey) -> None:
    for each in state.workloads.gangs_of(key):
        state.mark_dirty(state.gangs[each])
