"""How long before a booking's start a gang must be told to leave, if it is to be gone by then."""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

TIME_TO_EVICT = 5.0
"""For the evictions to be written, and for the kubelets to report that the pods are gone."""


def time_to_leave(state: State, gang: Gang, is_guarded: bool = True) -> float:
    """A disruption budget may hold an eviction up for the queue's longest grace period, as it may a reclaim.

    Any budget in the gang's namespace is taken to guard it, unless the caller knows better.
    """
    is_guarded = is_guarded and gang.key.namespace in state.budgets
    return TIME_TO_EVICT + gang.spec.grace + is_guarded * state.queues.times(gang.spec.queue).max_grace
