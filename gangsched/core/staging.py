"""Gangs that arrive in stages: a Spark driver or a leader must run before the other members are created."""

from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from gangsched.core.demand import TO_COME
from gangsched.core.gang import Gang
from gangsched.core.state import State
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import Amounts, add, freeze, total
from gangsched.model.shapes import Shape

_LONGEST_START_UP = 3600


def lone_leader(gang: Gang, missing: int) -> Pod | None:
    """The leader, if it must start before its workers can exist."""
    if gang.spec.stage and not gang.placed and len(gang.waiting) < missing:
        return next((pod for pod in gang.waiting.values() if pod.traits.stage and pod.traits.stage.leader), None)
    return None


def with_stand_ins(state: State, gang: Gang, leader: Pod) -> tuple[list[Pod], dict[str, int]]:
    """The leader, and a stand-in for each worker, so that room is found for them in pieces of their size."""
    workers = gang.spec.minimum - 1
    shape = worker_shape(state, gang, leader)
    stand_ins = [
        replace(leader, uid=f"{leader.uid}+{number}", shape=shape, traits=Traits(role=TO_COME))
        for number in range(workers)
    ]
    return [leader, *stand_ins], {TO_COME: workers}


def worker_shape(state: State, gang: Gang, leader: Pod) -> Shape:
    """An equal share of what minResources leaves. Where that is silent, workers are taken to be like the leader."""
    own, workers = dict(leader.shape.requests), (gang.spec.stage.size if gang.spec.stage else 2) - 1
    share = {name: (amount - own.get(name, 0)) // workers for name, amount in gang.spec.min_resources}
    return Shape(freeze(own | share), leader.shape.nodes, ports=leader.shape.ports if own | share == own else ())


def first_member(gang: Gang, pods: list[Pod], roles: dict[str, int]) -> tuple[list[Pod], Amounts]:
    """The pod that starts a gang whose minimum is 1, and what must be held beside it."""
    first = min((pod for pod in pods if not roles or pod.traits.role in roles), key=lambda pod: pod.created)
    return [first], _left(gang, [first])


def rest(state: State, gang: Gang) -> tuple[Amounts, int]:
    """What is still to be held for a gang whose first members are placed: so many pieces of this size, or 0 for any."""
    if not gang.spec.stage:
        return _left(gang, gang.placed.values()), 0
    missing = gang.missing()[0]
    leader = min(gang.placed.values(), key=lambda pod: pod.name)
    return (worker_shape(state, gang, leader).requests, missing) if missing else ((), 0)


def inside_min_resources(gang: Gang, pods: list[Pod], beside: Iterable[Pod] | None = None) -> list[Pod]:
    """Those of the pods that minResources still has room for, beside the placed ones. They are not surplus."""
    if not gang.spec.min_resources or gang.spec.stage:
        return []
    left = dict(_left(gang, gang.placed.values() if beside is None else beside))
    named = dict(gang.spec.min_resources)
    inside = []
    for pod in pods:
        asked = [(name, amount) for name, amount in pod.shape.requests if name in named]
        if asked and all(amount <= left.get(name, 0) for name, amount in asked):
            add(left, asked, -1)
            inside.append(pod)
    return inside


def deadline(gang: Gang) -> float:
    """The timeout does not run while a placed member is still starting, for at most an hour."""
    ready = max(pod.ready_at or inf for pod in gang.placed.values())
    return min(max(ready, gang.started), gang.started + _LONGEST_START_UP) + gang.spec.timeout


def warn_of_omissions(gang: Gang) -> None:
    if gang.group and gang.group.min_resources and "MinResourcesIncomplete" not in gang.warned:
        shapes = {pod.shape for pod in gang.waiting.values()}
        asked = {name for shape in shapes for name, _ in shape.requests}
        if omitted := sorted(asked - {"pods", *dict(gang.group.min_resources)}):
            message = f"minResources omits {', '.join(omitted)}, which members request; their own requests decide"
            gang.warn_once("MinResourcesIncomplete", message)


def _left(gang: Gang, pods: Iterable[Pod]) -> Amounts:
    used = total(pod.shape.requests for pod in pods)
    return freeze({name: amount - used.get(name, 0) for name, amount in gang.spec.min_resources})
