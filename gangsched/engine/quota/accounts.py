"""Which queues a gang's pods are charged to.

A pod is charged once, when it is placed, and no later edit moves that charge.
"""

from collections.abc import Callable, Hashable

from gangsched.engine.quota.admission import admits
from gangsched.engine.state.assigned_pods import AssignedPod, Level
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod

ChargedTo = Callable[[State, Gang, Pod], tuple[str, ...]]
"""Finds the queues of a pod that this process did not bind. The first is the gang's own."""


def charge_members(state: State, gang: Gang, charged_to: ChargedTo) -> bool:
    """Charge the pods that were bound without this process, and say whether the gang's queue has changed."""
    before = gang.queue
    if gang.timing.placings != gang.pods.placings or not gang.placed:
        known: dict[str | None, tuple[str, ...]] = {}
        alike: dict[Hashable, list[AssignedPod]] = {}
        for uid in (*gang.placed, *gang.pods[Standing.LEAVING]):
            assigned = state.assigned.get(uid)
            if (
                assigned
                and not assigned.queues
                and state.is_ours(assigned.pod.traits.scheduler)
                and not _is_stranded(state, assigned)
            ):
                # Without limits the result depends only on the recorded queue, so members can share it.
                record = assigned.pod.binding_record
                recorded = record.queue if record else None
                if state.queues.has_limits or recorded not in known:
                    known[recorded] = charged_to(state, gang, assigned.pod)
                state.assigned.set_queues(assigned, known[recorded], (record and record.user) or gang.spec.user)
                state.meter.add(assigned)
                load = assigned.queues, assigned.user, assigned.flavor, assigned.pod.shape.requests
                alike.setdefault((load, assigned.since, assigned.counted_from), []).append(assigned)
        for some in alike.values():
            state.queues.add(some[0], len(some))
            state.usage.add(*some)
        gang.queue = _first_queue(state, gang)
    return before != gang.queue and gang.queue != gang.spec.queue


def charge_again(state: State, gang: Gang, assigned: AssignedPod, queues: tuple[str, ...]) -> None:
    """Correct the queues that a pod was charged to at a restart."""
    if queues != assigned.queues:
        state.queues.remove(assigned)
        state.usage.retract(assigned)
        state.meter.retract(assigned)
        state.assigned.set_queues(assigned, queues)
        state.queues.add(assigned)
        state.usage.add(assigned)
        state.meter.add(assigned)
        gang.queue = _first_queue(state, gang)
        state.mark_dirty(gang)


def _first_queue(state: State, gang: Gang) -> str | None:
    return next((queues[0] for uid in gang.placed if (queues := state.assigned[uid].queues)), None)


def release_stranded(state: State, gang: Gang) -> None:
    """A pod that is past its grace period on a node that is not Ready may never go, so it stops using quota."""
    for assigned in _terminating(state, gang):
        if assigned.queues and _is_stranded(state, assigned):
            state.queues.remove(assigned)
            state.usage.remove(assigned)
            state.changes.note_freed(assigned.node, assigned.queues)
            state.assigned.set_queues(assigned, ())
            state.meter.add(assigned)


def next_release(state: State, gang: Gang) -> float | None:
    ends = (each.pod.deleted for each in _terminating(state, gang) if each.queues and not _is_ready(state, each.node))
    return min(filter(None, ends), default=None)


def _terminating(state: State, gang: Gang) -> list[AssignedPod]:
    return [state.assigned[uid] for uid in gang.pods[Standing.LEAVING] if uid in state.assigned]


def _is_stranded(state: State, assigned: AssignedPod) -> bool:
    return (
        assigned.pod.deleted is not None and assigned.pod.deleted <= state.now and not _is_ready(state, assigned.node)
    )


def _is_ready(state: State, name: str) -> bool:
    node = state.ledger.nodes.get(name)
    return node is not None and node.ready


def queue_named(state: State, gang: Gang, pod: Pod) -> tuple[str, ...]:
    """The queue that the gang names, or its namespace's home if that one does not admit the pod."""
    return (gang.spec.queue if admits(state, gang.spec.queue, pod.namespace) else state.queues.home(pod.namespace),)


def note_start(state: State, gang: Gang) -> None:
    gang.queue = gang.spec.queue
    list_as_running(state, gang)


def list_as_running(state: State, gang: Gang) -> None:
    """Record in the table of assigned pods at which queue and priority the gang runs, if it does."""
    old = state.assigned.level_of(gang.key)
    level = Level(gang.queue, gang.spec.priority) if gang.queue and gang.placed else None
    if level or old:
        state.assigned.set_gang(gang.key, level, gang.placed)
        state.changes.add(Change.COVER)
    if level and old and level != old:
        state.changes.add(Change.QUEUES)
