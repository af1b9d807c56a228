"""Warnings about settings that do not do what their author may think. Each is given once."""

from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State


def warn(state: State, gang: Gang) -> None:
    group, nodes = gang.group, state.ledger.nodes
    if (hint := gang.spec.queue_hint) and hint not in state.queues.by_name and not gang.placed:
        _once(gang, "QueueMapped", f"no GangQueue is named {hint}, so the gang is in queue {gang.spec.queue}")
    if not isinstance(gang.demand, Demand):
        return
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
