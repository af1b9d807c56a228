"""Which queue a gang is in, and which queues its pods are charged to.

A pod is charged once, when it is placed, and no later edit moves that charge.
"""

from collections.abc import Callable

from gangsched.engine.state.assigned_pods import AssignedPod, Level
from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.reasons import Reason
from gangsched.model.selectors import matches

ChargedTo = Callable[[State, Gang, Pod], tuple[str, ...]]
"""Finds the queues of a pod that this process did not bind. The first is the gang's own."""


def unavailable(state: State, name: str, namespace: str) -> Wait | None:
    """Why a gang of this namespace cannot use the queue, or None if it can."""
    queue = state.queues.by_name.get(name)
    if queue is None:
        why = f"the GangQueue {name} does not exist"
    elif queue.error:
        why = f"queue {name} is unusable: {queue.error.message}"
    elif not admits(state, name, namespace):
        wanted = ", ".join(map(str, queue.spec.namespace_selector))
        why = f"namespace {namespace} may not submit to queue {name}, which takes namespaces with {wanted}"
    else:
        return None
    return blocked(Reason.QUEUE_UNAVAILABLE, why)


def charge_members(state: State, gang: Gang, charged_to: ChargedTo) -> bool:
    """Charge the pods that were bound without this process, and say whether the gang's queue has changed."""
    before = gang.queue
    if gang.timing.placings != gang.pods.placings or not gang.placed:
        known: dict[str | None, tuple[str, ...]] = {}
        for uid in (*gang.placed, *gang.pods[Standing.LEAVING]):
            assigned = state.assigned.get(uid)
            if (
                assigned
                and not assigned.queues
                and state.is_ours(assigned.pod.traits.scheduler)
                and not _is_stranded(state, assigned)
            ):
                # Without limits the result depends only on the recorded queue, so members can share it.
                recorded = assigned.pod.binding_record.queue if assigned.pod.binding_record else None
                if state.queues.has_limits or recorded not in known:
                    known[recorded] = charged_to(state, gang, assigned.pod)
                state.assigned.set_queues(assigned, known[recorded])
                state.queues.add(assigned)
        gang.queue = next((queues[0] for uid in gang.placed if (queues := state.assigned[uid].queues)), None)
    return before != gang.queue and gang.queue != gang.spec.queue


def release_stranded(state: State, gang: Gang) -> None:
    """A pod that is past its grace period on a node that is not Ready may never go, so it stops using quota."""
    for assigned in _terminating(state, gang):
        if assigned.queues and _is_stranded(state, assigned):
            state.queues.remove(assigned)
            state.changes.note_freed(assigned.node, assigned.queues)
            state.assigned.set_queues(assigned, ())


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
    """The queue that the gang names, or the default queue if that one does not admit the pod's namespace."""
    return (gang.spec.queue if admits(state, gang.spec.queue, pod.namespace) else DEFAULT_QUEUE,)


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


def admits(state: State, name: str, namespace: str) -> bool:
    """Whether the queue exists and its namespace selector matches this namespace."""
    queue = state.queues.by_name.get(name)
    if queue is None or not queue.spec.namespace_selector:
        return queue is not None
    labels = state.pod_index.namespaces.get(namespace)
    return labels is not None and matches(queue.spec.namespace_selector, labels)
