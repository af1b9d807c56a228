"""Gangs that arrive in stages: a Spark driver or a leader must run before the other members are created."""

from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from gangsched.engine.state.demand import TO_COME
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import Amounts, add, freeze, total
from gangsched.model.shapes import NodeFilter, Shape

_LONGEST_START_UP = 3600


def min_resources(gang: Gang, written: Amounts) -> Amounts:
    """The minResources to use, which can only shrink once a member is placed.

    Operators rewrite it whenever a pod changes, and we write each change of the reservation on a pod. If it could also
    grow, the two would trigger each other for ever.
    """
    if not gang.placed or not gang.spec.min_resources:
        return written
    before = dict(gang.spec.min_resources)
    return freeze({name: min(amount, before.get(name, 0)) for name, amount in written})


def lone_leader(gang: Gang, missing: int) -> Pod | None:
    """The leader, if it must start before its workers can exist."""
    if gang.spec.stage and not gang.placed and len(gang.waiting) < missing:
        return next((pod for pod in gang.waiting.values() if _leads(pod)), None)
    return None


def with_stand_ins(state: State, gang: Gang, leader: Pod) -> tuple[list[Pod], dict[str, int]]:
    """The leader, and a stand-in for each worker, so that room is found for them in pieces of their size."""
    workers = gang.spec.minimum - 1
    # Stand-ins have no labels, so that a constraint which keeps leaders apart does not take them for leaders.
    model = replace(leader, shape=worker_shape(state, gang, leader), traits=Traits(role=TO_COME), labels={})
    stand_ins = [replace(model, uid=f"{leader.uid}+{number}") for number in range(workers)]
    return [leader, *stand_ins], {TO_COME: workers}


def worker_shape(state: State, gang: Gang, leader: Pod) -> Shape:
    """The shape of an existing worker, or else an equal share of what minResources leaves after the leader.

    For a resource that minResources omits, workers are assumed to request as much as the leader.
    """
    if worker := min((pod for pod in gang.pods.members() if not _leads(pod)), key=lambda pod: pod.name, default=None):
        return Shape(worker.shape.requests, worker.shape.nodes, ports=worker.shape.ports)
    own, workers = dict(leader.shape.requests), (gang.spec.stage.size if gang.spec.stage else 2) - 1
    share = {name: (amount - own.get(name, 0)) // workers for name, amount in gang.spec.min_resources}
    return Shape(freeze(own | share), leader.shape.nodes, ports=leader.shape.ports if own | share == own else ())


def first_member(gang: Gang, pods: list[Pod], roles: dict[str, int]) -> tuple[list[Pod], Amounts]:
    """The pod that starts a gang whose minimum is 1, and what must be reserved beside it."""
    first = min((pod for pod in pods if not roles or pod.traits.role in roles), key=lambda pod: pod.created)
    return [first], _left(gang, [first])


def rest(state: State, gang: Gang) -> tuple[Amounts, int]:
    """What must still be reserved for a gang whose first members are placed.

    Returns the size of one piece and the number of pieces. With 0 pieces, it is a total that may be split in any way.
    """
    if not gang.spec.stage:
        return _left(gang, gang.placed.values()), 0
    missing = gang.missing()[0]
    leader = min(gang.placed.values(), key=lambda pod: pod.name)
    return (worker_shape(state, gang, leader).requests, missing) if missing else ((), 0)


def inside_min_resources(gang: Gang, pods: list[Pod], beside: Iterable[Pod] | None = None) -> list[Pod]:
    """Those of the pods that minResources still has room for, beside the placed ones. They are not surplus.

    Room in one resource is enough: Spark's operator counts cores exactly, but can leave out the memory overhead.
    """
    if not gang.spec.min_resources or gang.spec.stage:
        return []
    left = dict(_left(gang, gang.placed.values() if beside is None else beside))
    named = dict(gang.spec.min_resources)
    inside = []
    for pod in pods:
        asked = [(name, amount) for name, amount in pod.shape.requests if name in named]
        if any(amount <= left.get(name, 0) for name, amount in asked):
            add(left, asked, -1)
            inside.append(pod)
    return inside


def deadline(gang: Gang) -> float:
    """When the reservation for members to come ends.

    The timeout starts once all placed members are ready, or an hour after the gang's start if that is sooner.
    """
    ready = max(pod.ready_at or inf for pod in gang.placed.values())
    return min(max(ready, gang.run.started), gang.run.started + _LONGEST_START_UP) + gang.spec.timeout


def likely_filter(gang: Gang) -> NodeFilter:
    """The best guess at where the members to come may run: where a worker may, or else the newest member."""
    return max(gang.pods.members(), key=lambda pod: (not _leads(pod), pod.created, pod.name)).shape.nodes


def _leads(pod: Pod) -> bool:
    return pod.traits.stage is not None and pod.traits.stage.leader


def _left(gang: Gang, pods: Iterable[Pod]) -> Amounts:
    used = total(pod.shape.requests for pod in pods)
    return freeze({name: amount - used.get(name, 0) for name, amount in gang.spec.min_resources})
