"""Finds changes that would start a waiting gang.

A suggester is a function for one kind of change. It tries the changes that bear on the case, and yields the best.
They are tried in the order of this table.
"""

from collections.abc import Callable, Iterator

from gangsched.explain.suggestions import backfill, constraints, holds, members, new_nodes, priority, queues, resume
from gangsched.explain.suggestions.trials import Case, Trial

Suggester = Callable[[Case], Iterator[Trial]]

SUGGESTERS: tuple[Suggester, ...] = (
    resume.resume,
    holds.release_gang,
    holds.release_queues,
    holds.declare_less,
    members.create_group,
    members.set_scheduler_name,
    members.remove_gates,
    members.add_members,
    queues.create_queue,
    queues.raise_limits,
    queues.raise_limit_per_user,
    backfill.declare_runtime,
    constraints.uncordon,
    constraints.widen_node_filter,
    constraints.prefer_topology,
    new_nodes.add_nodes,
    constraints.drop_pod_constraint,
    members.lower_minimum,
    constraints.lower_request,
    queues.change_queue,
    priority.raise_priority,
)
FOR_THE_WHOLE_LINE = frozenset({queues.raise_limits, constraints.uncordon, new_nodes.add_nodes})
"""What these add goes to the gangs ahead first, so their trials start many gangs."""
