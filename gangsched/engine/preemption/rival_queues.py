"""Finds the pods in the queues that a guarantee competes with, at a cost that does not follow the number of queues.

It is `guarantees.sides` for all running pods at once.
"""

from collections.abc import Callable, Hashable

import numpy as np

from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.assigned_pods import Level
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State

_NOT_RUNNING, _HIGHER, _NO_PLACE = 0, -1, -2
"""In place of a queue's number: the pod is in no running gang, in a queue above that depth, or outside the tree."""


def rivals_of(state: State, side: Queue) -> Mask:
    """The members of running gangs that are under this queue's parent, but not under the queue itself."""
    depth = len(side.path)
    branch = _branches(state, depth)
    under_parent = _branches(state, depth - 1) == side.path[-2].number if depth > 1 else branch != _NOT_RUNNING
    found: Mask = under_parent & (branch != side.number)
    if not any(queue.guaranteed for queue in side.path[:-1]):
        found |= branch == _NO_PLACE
    return found


def below_priority(state: State, name: str, priority: int) -> Mask:
    """The members of the running gangs of a lower priority in this very queue."""
    if state.queues.has_no_place(name) or min(state.assigned.levels.get(name, [priority])) >= priority:
        return np.zeros(len(state.assigned.rows), np.bool_)
    queue = state.queues.by_name[name]
    own: Mask = (_branches(state, len(queue.path)) == queue.number) & (_branches(state, len(queue.path) + 1) == _HIGHER)
    return own & (_by_level(state, "priority", lambda level: level.priority) < priority)


def _branches(state: State, depth: int) -> Ints:
    """For each slot, the number of the queue at this depth that the pod's gang is under."""
    queues = state.queues

    def number(level: Level) -> int:
        if queues.has_no_place(level.queue):
            return _NO_PLACE
        path = queues.path(level.queue)
        return path[depth - 1].number if depth <= len(path) else _HIGHER

    return _by_level(state, depth, number)


def _by_level(state: State, name: Hashable, value: Callable[[Level], int]) -> Ints:
    table = state.assigned
    return table.derived(("by level", name), lambda: table.by_level(value, np.arange(len(table.rows))))
