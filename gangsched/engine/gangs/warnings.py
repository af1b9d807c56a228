"""Warnings about settings that do not do what their author may think. Each is given once."""

from gangsched.engine.gangs import priority
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.times import format_duration


def warn(state: State, gang: Gang) -> None:
    group, nodes = gang.group, state.ledger.nodes
    if (hint := gang.spec.queue_hint) and hint not in state.queues.by_name and not gang.placed:
        _once(gang, "QueueMapped", f"no GangQueue is named {hint}, so the gang is in queue {gang.spec.queue}")
    if gang.placed and any(each.grace > gang.spec.grace for each in gang.pods.traits):
        most = f"{format_duration(gang.spec.grace)}, the maxGracePeriodSeconds of queue {gang.spec.queue}"
        _once(gang, "GracePeriodLimited", f"if it is evicted, its pods get only {most}")
    if not isinstance(gang.demand, Demand):
        return
    namespace, named = gang.key.namespace, (group and group.priority_class) or ""
    if any(priority.is_untrusted(state, namespace, each) for each in gang.pods.traits):
        fix = f"kube-system and in namespaces labelled {priority.SYSTEM_PODS}=true"
        _once(gang, "PriorityIgnored", f"its system priority class counts as 0; such classes count only in {fix}")
    elif (
        (wanted := state.priority_classes.get(named))
        and gang.spec.priority < wanted.value
        and (quota := priority.rationed_by(state, namespace, named))
    ):
        _once(
            gang, "PriorityIgnored", f"the ResourceQuota {quota} limits the class {named}, so name it on the pods too"
        )
    if group and group.min_resources and "MinResourcesIncomplete" not in gang.history.warned:
        asked = {name for shape in {pod.shape for pod in gang.waiting.values()} for name, _ in shape.requests}
        if omitted := sorted(asked - {"pods", *dict(group.min_resources)}):
            message = f"minResources omits {', '.join(omitted)}, which members request; their own requests decide"
            _once(gang, "MinResourcesIncomplete", message)
    if not gang.placed and nodes.index:
        for key in (key for key in gang.spec.preferred if not nodes.column(key).values):
            _once(gang, "TopologyIgnored", f"no node has the label {key}, so that preference has no effect")


def _once(gang: Gang, reason: str, message: str) -> None:
    if reason not in gang.history.warned:
        gang.history.warned |= {reason}
        gang.events.add(reason, message, warning=True)
