"""Whether an eviction costs a workload anything, such as a retry, beside the work that its pods were doing."""

from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.workloads import Workload


def suspends(state: State, top: Workload) -> bool:
    """Whether suspension is the way to take all of this workload's pods."""
    if top.suspended:
        return top.marked  # If its owner has just suspended it, we must not be the ones to resume it.
    is_possible = top.can_suspend and not top.owner and top.key not in state.suspensions.failed
    return is_possible and (top.survives_suspension or not top.survives_eviction)


def harms(state: State, pod: Pod, is_surplus: bool) -> bool:
    """Whether taking this pod does harm, in the best way that there is."""
    top = state.workloads.top(pod.namespace, pod.traits)
    if top and not is_surplus and suspends(state, top):
        return not top.survives_suspension
    return eviction_harms(state, pod, is_surplus)


def eviction_harms(state: State, pod: Pod, is_surplus: bool) -> bool:
    """The same if the pod itself is evicted. A surplus member is one whose loss its workload survives."""
    chain = state.workloads.chain(pod.namespace, pod.traits)
    if not chain:
        return not pod.tracked
    return not is_surplus and not all(each.survives_eviction for each in chain)
