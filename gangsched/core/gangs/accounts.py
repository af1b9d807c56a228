"""Which queue a gang is in, and which queues its pods are charged to.

A pod is charged once, when it is placed, and no later edit moves that charge. After a restart the only witnesses may
be annotations, which users can edit. Where they disagree the pod is charged to both, so that no edit frees quota.
"""

from gangsched.core.records.assigned import AssignedPod, Level
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Wait
from gangsched.core.records.gang import Gang, Standing
from gangsched.core.records.state import State
from gangsched.model.pods import Pod
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.reasons import Reason
from gangsched.model.selectors import matches


def unavailable(state: State, name: str, namespace: str) -> Wait | None:
    queue = state.queues.by_name.get(name)
    if queue is None:
        why = f"the GangQueue {name} does not exist"
    elif queue.flaw:
        why = f"queue {name} is unusable: {queue.flaw.message}"
    elif not _admits(state, name, namespace):
        wanted = ", ".join(map(str, queue.spec.namespace_selector))
        why = f"namespace {namespace} may not submit to queue {name}, which takes namespaces with {wanted}"
    else:
        return None
    return Wait(Reason.QUEUE_UNAVAILABLE, why)


def charge_members(state: State, gang: Gang) -> bool:
    """Charge the pods that were bound without this process, and say whether the gang's queue has changed."""
    before, tenants = gang.queue, state.assigned
    if gang.timing is None or not gang.placed:
        witnessed: dict[str | None, tuple[str, ...]] = {}
        for uid in (*gang.placed, *gang.pods[Standing.LEAVING]):
            tenant = tenants.get(uid)
            if tenant and not tenant.queues and state.is_ours(tenant.pod.traits.scheduler):
                # Without limits, nothing but its stamp tells one member from another.
                stamped = tenant.pod.stamp.queue if tenant.pod.stamp else None
                if state.queues.has_limits or stamped not in witnessed:
                    witnessed[stamped] = _witnessed(state, gang, tenant)
                state.assigned.set_queues(tenant, witnessed[stamped])
                state.queues.add(tenant)
        gang.queue = next((tenants[uid].queues[0] for uid in gang.placed if tenants[uid].queues), None)
    return before != gang.queue and gang.queue != gang.spec.queue


def enlist(state: State, gang: Gang) -> None:
    """Keep the index of running gangs, from which victims are chosen."""
    listed, old = (
        Level(gang.queue, gang.spec.priority) if gang.queue and gang.placed else None,
        state.assigned.level_of(gang.key),
    )
    if listed or old:
        state.assigned.set_gang(gang.key, listed, gang.placed)
        state.ledger.changes.add(Change.CLAIMS)
    if listed and old and listed != old:
        state.ledger.changes.add(Change.QUEUES)
    if not listed:
        gang.backfilled = None
    if gang.backfilled:
        state.backfilled[gang.key] = gang
    else:
        state.backfilled.pop(gang.key, None)


def _witnessed(state: State, gang: Gang, tenant: AssignedPod) -> tuple[str, ...]:
    """The first is the gang's own queue."""
    pod = tenant.pod
    stamped = [pod.stamp.queue] if state.recovering and pod.stamp else []
    saved = gang.group.saved.queue if state.recovering and gang.group else None
    # Pods that have outlived their PodGroup have lost their queue with it, and only the stamp tells.
    lost = stamped and gang.spec.orphaned and gang.spec.queue == DEFAULT_QUEUE
    named = stamped if lost or (saved and stamped) else [*stamped, gang.spec.queue]
    admitted = [name for name in named if _admits(state, name, pod.namespace)]
    trusted = [saved] if saved else []  # Only we write the status.
    names = trusted + admitted or [DEFAULT_QUEUE]
    # A queue that is gone counts its pods again once it is back.
    names += [name for name in stamped if name not in state.queues.by_name]
    if state.recovering and not _could_have_started(state, names[0], pod):
        names += [
            name
            for name, spec in state.queues.specs.items()
            if spec.namespace_selector and _admits(state, name, pod.namespace)
        ]
    return tuple(dict.fromkeys(names))


def _could_have_started(state: State, name: str, pod: Pod) -> bool:
    """If not, every witness may have been edited, and the pod may be from any queue that selects its namespace."""
    asks = dict(pod.shape.requests)
    return _admits(state, name, pod.namespace) and all(
        queue.used.get(resource, 0) + asks[resource] <= most
        for queue in state.queues.path(name)
        for resource, most in queue.spec.limit
        if resource in asks
    )


def _admits(state: State, name: str, namespace: str) -> bool:
    queue = state.queues.by_name.get(name)
    if queue is None or not queue.spec.namespace_selector:
        return queue is not None
    labels = state.census.namespaces.get(namespace)
    return labels is not None and matches(queue.spec.namespace_selector, labels)
