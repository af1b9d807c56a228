"""Takes in changes to queues and namespaces. They are applied together, so that a first list builds the tree once."""

from msgspec.structs import replace

from gangsched.engine.quota.admission import find_home
from gangsched.engine.state.changes import Change
from gangsched.engine.state.queues import Queue, Queues
from gangsched.engine.state.state import State
from gangsched.model.context import Namespace
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue


def take_queue(state: State, fact: GangQueue, exists: bool) -> None:
    queues, name = state.queues, fact.name
    known, spec = queues.edits.get(name, queues.specs.get(name)), replace(fact, saved_use=None) if exists else None
    if not exists and not (known and known.uid == fact.uid):
        return
    queues.saved_use.pop(name, None)
    if exists and fact.saved_use is not None:
        queues.saved_use[name] = dict(fact.saved_use)
    if spec != known:
        queues.edits[name] = spec
        state.changes.add(Change.QUEUES)


def take_namespace(state: State, fact: Namespace, exists: bool) -> None:
    queues, labels, name = state.queues, state.pod_index.namespaces, fact.name
    before = labels.pop(name, None), queues.annotated.pop(name, None)
    if exists:
        labels[name] = fact.labels
        if fact.queue:
            queues.annotated[name] = fact.queue
    if before != (labels.get(name), queues.annotated.get(name)):
        queues.edited_namespaces.add(name)
        state.changes.add(Change.PEERS)


def apply_queue_edits(state: State) -> None:
    """Bring the tree and the namespaces' homes up to date, and mark the gangs dirty whose settings may have changed.

    A change of amounts or weights needs no reconcile, because only decisions read those.
    """
    queues = state.queues
    if not (queues.edits or queues.edited_namespaces):
        return
    edited, queues.edited_namespaces = queues.edited_namespaces, set()
    names: set[str] = set()
    namespaces = edited.copy()
    if queues.edits:
        before = _terms(queues)
        queues.rebuild()
        state.booking_specs.is_edited |= bool(state.bookings)
        state.assigned.derived.clear()
        state.assigned.derived_from_gangs.clear()
        names = {name for name, _ in before ^ _terms(queues)}
        edited.update(state.pod_index.namespaces)
    for namespace in edited:
        if (home := find_home(state, namespace)) != queues.homes.pop(namespace, DEFAULT_QUEUE):
            namespaces.add(namespace)
        if home != DEFAULT_QUEUE:
            queues.homes[namespace] = home
    for key, gang in state.gangs.items() if names or namespaces else ():
        if key.namespace in namespaces or gang.spec.queue in names or gang.spec.queue_hint in names:
            state.mark_dirty(gang)
    # A pod that was moved to another gang is still stopped by the queue that it is charged to.
    for uid, assigned in state.assigned.items() if names and queues.stops_gangs else ():
        if uid in state.gang_of and not names.isdisjoint(assigned.queues):
            state.mark_dirty(state.gang_of[uid])


def _terms(queues: Queues) -> set[tuple[str, object]]:
    """What a reconcile reads of each queue."""

    def selectors(queue: Queue) -> object:
        return tuple((each.name, each.spec.namespace_selector) for each in queue.path if each.spec.namespace_selector)

    def stop(queue: Queue) -> object:
        return queue.stopped_by and (queue.stopped_by.name, queue.stopped_by.spec.stop_policy)

    return {
        (name, (queue.error, queue.times, queue.is_scavenger, stop(queue), selectors(queue)))
        for name, queue in queues.by_name.items()
    }
