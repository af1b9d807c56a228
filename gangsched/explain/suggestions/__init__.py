"""What might start a gang. A remedy tries the changes of its kind that bear on the case, and yields the best."""

from collections.abc import Callable, Iterator

from gangsched.explain.suggestions import constraints, members, new_nodes, priority, queues
from gangsched.explain.suggestions.trials import Case, Trial

Remedy = Callable[[Case], Iterator[Trial]]

REMEDIES: tuple[Remedy, ...] = (
    members.create_group,
    members.set_scheduler_name,
    members.remove_gates,
    members.add_members,
    queues.create_queue,
    queues.raise_limits,
    priority.declare_runtime,
    constraints.uncordon,
    constraints.widen_node_filter,
    constraints.prefer_topology,
    new_nodes.add_nodes,
    constraints.drop_pod_rule,
    members.lower_minimum,
    constraints.lower_request,
    queues.change_queue,
    priority.raise_priority,
)
