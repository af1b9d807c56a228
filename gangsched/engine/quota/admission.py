"""Which queues a namespace may use, and its home: the queue of its gangs that name none."""

from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.reasons import Reason
from gangsched.model.selectors import matches


def unavailable(state: State, name: str, namespace: str) -> Wait | None:
    """Why a gang of this namespace cannot use the queue, or None if it can."""
    queue = state.queues.by_name.get(name)
    if queue is None:
        why = f"the GangQueue {name} does not exist"
    elif queue.error:
        why = f"queue {name} is unusable: {queue.error.message}"
    elif closed := _refusing(state, queue, namespace):
        who = "which" if closed is queue else f"since queue {closed.name} above it"
        wanted = ", ".join(map(str, closed.spec.namespace_selector))
        why = f"namespace {namespace} may not submit to queue {name}, {who} takes namespaces with {wanted}"
    else:
        return None
    if state.queues.annotated.get(namespace) == name:
        why += "; the namespace's annotation gangsched.io/queue names that queue"
    return blocked(Reason.QUEUE_UNAVAILABLE, why)


def admits(state: State, name: str, namespace: str) -> bool:
    """Whether the queue exists, and its selector and all those above it match this namespace."""
    queue = state.queues.by_name.get(name)
    return queue is not None and not _refusing(state, queue, namespace)


def selecting(state: State, namespace: str) -> list[Queue]:
    """The queues that admit the namespace and have a selector of their own."""
    labels = state.pod_index.namespaces.get(namespace, {})
    return [queue for queue in state.queues.may_select(labels) if not _refusing(state, queue, namespace)]


def find_home(state: State, namespace: str) -> str:
    """The annotated queue, or else the deepest one at or above all that select the namespace.

    A broken queue counts, so that its gangs wait for its repair and do not run outside its quota.
    """
    if annotated := state.queues.annotated.get(namespace):
        return annotated
    levels = zip(*(queue.path for queue in selecting(state, namespace)), strict=False)
    shared = [level[0] for level in levels if len(set(level)) == 1]
    return shared[-1].name if shared else DEFAULT_QUEUE


def _refusing(state: State, queue: Queue, namespace: str) -> Queue | None:
    """The lowest queue, at or above this one, whose selector does not match the namespace."""
    for each in reversed(queue.path):
        if selector := each.spec.namespace_selector:
            labels = state.pod_index.namespaces.get(namespace)
            if labels is None or not matches(selector, labels):
                return each
    return None
