"""Gangs that arrive in stages, as when a Spark driver must run before its executors are created.

Where no template tells what the later members are (see `stand_ins.py`), the PodGroup's minResources is reserved.
"""

from collections.abc import Iterable
from math import inf

from gangsched.engine.state.gang import Gang
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, add, freeze, total
from gangsched.model.shapes import NodeFilter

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


def first_members(gang: Gang, pods: list[Pod], count: int, roles: dict[str, int]) -> tuple[list[Pod], Amounts]:
    """The pods among which a gang's first members are chosen, and what minResources names beyond those."""
    if count > 1:
        return pods, _left(gang, pods[:count])
    first = min((pod for pod in pods if not roles or pod.traits.role in roles), key=lambda pod: pod.created)
    return [first], _left(gang, [first])


def rest(gang: Gang) -> Amounts:
    """What minResources still names beyond the placed members."""
    return _left(gang, gang.placed.values())


def inside_min_resources(gang: Gang, pods: list[Pod], beside: Iterable[Pod] | None = None) -> list[Pod]:
    """Those of the pods that minResources still has room for, beside the placed ones. They are not surplus.

    Room in one resource is enough: Spark's operator counts cores exactly, but can leave out the memory overhead.
    """
    if not gang.spec.min_resources or gang.spec.is_staged:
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
    return max(
        gang.pods.members(),
        key=lambda pod: (not (pod.traits.membership and pod.traits.membership.head), pod.created, pod.name),
    ).shape.nodes


def _left(gang: Gang, pods: Iterable[Pod]) -> Amounts:
    used = total(pod.shape.requests for pod in pods)
    return freeze({name: amount - used.get(name, 0) for name, amount in gang.spec.min_resources})
