"""Which gang a pod belongs to: the group that it names, else its controller or workload, else none but itself."""

from gangsched.engine.state.state import State
from gangsched.engine.state.workloads import named_by
from gangsched.model.groups import GangKey
from gangsched.model.pods import Controller, Pod
from gangsched.model.workloads import Workload

SINGLE_POD = "Pod/"


def gang_key(state: State, pod: Pod) -> GangKey | None:
    """None for another scheduler's pod that is in no gang."""
    traits, namespace, membership = pod.traits, pod.namespace, pod.traits.membership
    if traits.group:
        if traits.dialect.is_built_in and _starts_alone(state, pod):
            return _alone(pod)
        return GangKey(namespace, traits.group, _periodic_run(state, pod))
    if named := named_by(traits):
        chain, top = state.workloads.chain(namespace, traits), state.workloads.top(namespace, traits)
        is_gang = membership is not None and membership.is_gang and (top is not None or membership.size is not None)
        if membership and membership.replica is not None and is_gang:
            return GangKey(namespace, f"{named.kind}/{named.name}/{membership.replica}", top.uid if top else "")
        if traits.settings.min_member and traits.controller and not (is_gang and _spans_controllers(state, pod)):
            # The pods of one template share the controller's UID, but a rollout has two templates.
            return _of(namespace, traits.controller if not membership or membership.is_gang else named)
        if is_gang or any(each.settings.min_member for each in chain):
            return key_of_workload(top) if top and named.uid else _of(namespace, named, top if is_gang else None)
    return _alone(pod) if state.is_ours(traits.scheduler) else None


def _alone(pod: Pod) -> GangKey:
    return GangKey(pod.namespace, SINGLE_POD + pod.name, pod.uid)


def _starts_alone(state: State, pod: Pod) -> bool:
    """Whether neither its group nor its workload ties it to other pods. It then preempts and reserves for itself."""
    traits = pod.traits
    group = state.groups.get((pod.namespace, traits.group or ""), {}).get(traits.dialect)
    if not (group and group.is_pod_by_pod and state.is_ours(traits.scheduler)):
        return False
    stated = (each.settings.min_member for each in state.workloads.chain(pod.namespace, traits))
    return not (traits.settings.min_member or any(stated) or (traits.membership and traits.membership.is_gang))


def key_of_workload(workload: Workload) -> GangKey:
    return GangKey(workload.namespace, f"{workload.kind}/{workload.name}", workload.uid)


def _of(namespace: str, controller: Controller, top: Workload | None = None) -> GangKey:
    return key_of_workload(top) if top else GangKey(namespace, f"{controller.kind}/{controller.name}", controller.uid)


def _spans_controllers(state: State, pod: Pod) -> bool:
    """Whether the pod's minimum is meant for its whole workload, and not for its own controller below that."""
    own = state.workloads.find(pod.namespace, pod.traits.controller)
    if own is None:
        return False
    return own.owner is None or (pod.traits.settings.min_member or 0) > sum(each.count for each in own.templates)


def _periodic_run(state: State, pod: Pod) -> str:
    """Runs that overlap may name one group, and are separate gangs all the same."""
    if not (controller := pod.traits.controller):
        return ""
    own = state.workloads.find(pod.namespace, controller)
    return controller.uid if (own.is_periodic if own else controller.looks_periodic) else ""
