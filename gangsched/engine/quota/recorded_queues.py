"""Finds the queues of the pods that were bound before a restart.

Only we write a PodGroup's status. The gang's settings are its user's to edit, and so is the binding record unless the
chart's admission policy is installed. So those are believed only for a queue that admits the pod and has room for it.
"""

from collections.abc import Mapping

from gangsched.engine.quota import accounts
from gangsched.engine.quota.admission import admits, selecting
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add


class RecordedQueues:
    """Charges a pod to every queue that it may be from, so that no edit frees quota, and then settles the doubts."""

    def __init__(self) -> None:
        self._claimed: dict[tuple[str, Queue], Tally] = {}
        """What each namespace has been charged in each queue with a limit. Room is first judged by this alone, so
        that no namespace can crowd another's pods out of their queue.
        """
        self._doubtful: list[str] = []

    def find(self, state: State, gang: Gang, pod: Pod) -> tuple[str, ...]:
        """The queues to charge the pod to. The first is the gang's own."""
        names = tuple(dict.fromkeys(self._candidates(state, gang, pod)))
        if state.queues.has_limits:
            charges = state.charges_of([pod.uid]).items()
            for queue in state.queues.path(names[0]):
                add(self._claimed.setdefault((pod.namespace, queue), {}), charges)
            if len(names) > 1:
                self._doubtful.append(pod.uid)
        return names

    def settle(self, state: State) -> None:
        """Once all pods are charged, take each that has several queues out of those that turn out to have no room."""
        for uid in self._doubtful:
            if (assigned := state.assigned.get(uid)) and uid in state.gang_of:
                asked = dict.fromkeys(state.charges_of([uid]), 0)
                paths = {name: state.queues.path(name) for name in assigned.queues}
                kept = [name for name, path in paths.items() if all(_holds(state, q, q.used, asked) for q in path)]
                accounts.charge_again(state, state.gang_of[uid], assigned, tuple(kept) or assigned.queues[:1])

    def _candidates(self, state: State, gang: Gang, pod: Pod) -> list[str]:
        recorded = [pod.binding_record.queue] if pod.binding_record else []
        saved = [gang.group.saved.queue] if gang.group and gang.group.saved.queue else []
        home = state.queues.home(pod.namespace)
        # Pods that have outlived their PodGroup have lost their queue with it, and only the binding record tells.
        is_lost = gang.spec.orphaned and gang.spec.queue == home
        named = recorded if recorded and (saved or is_lost) else [*recorded, gang.spec.queue]
        # A queue that is gone counts its pods again once it is back.
        gone = [name for name in recorded if name not in state.queues.by_name]
        if believed := saved + self._with_room(state, named, pod):
            return believed + gone
        # Every record may have been edited, so the pod may be from any queue that selects its namespace.
        possible = self._with_room(state, [home, *(each.name for each in selecting(state, pod.namespace))], pod)
        return possible + gone or [*(name for name in named if admits(state, name, pod.namespace)), home][:1]

    def _with_room(self, state: State, names: list[str], pod: Pod) -> list[str]:
        asked = state.charges_of([pod.uid])
        return [
            name
            for name in names
            if admits(state, name, pod.namespace)
            and all(_holds(state, q, self._claimed.get((pod.namespace, q), {}), asked) for q in state.queues.path(name))
        ]


def _holds(state: State, queue: Queue, used: Tally, asked: Mapping[str, int]) -> bool:
    """Whether the queue can have held this much.

    Lowering a limit evicts nobody, so what its status last showed counts as room. Without a status nothing is known.
    """
    if (saved := state.queues.saved_use.get(queue.name)) is None:
        return True
    unknown = "pods" if saved and "pods" not in saved else None  # A status shows them only once they are limited.
    return all(
        used.get(resource, 0) + asked[resource] <= max(most, saved.get(resource, 0))
        for resource, most in queue.spec.limit
        if resource in asked and resource != unknown
    )
