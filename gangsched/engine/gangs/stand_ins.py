"""Members that cannot exist yet are placed as stand-ins: whole pods from their templates, with their own constraints.

That is so for a later stage, such as workers that are created once their leader runs, and for all members of a
workload that we keep suspended until it has its room.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.engine.gangs import owners
from gangsched.engine.gangs.device_needs import with_devices
from gangsched.engine.gangs.owners import Part, template_of
from gangsched.engine.state.demand import TO_COME
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Owner, Suspension
from gangsched.engine.state.pod_runs import PodRuns
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import freeze, is_device
from gangsched.model.shapes import Shape
from gangsched.model.tolerations import Toleration

_Counts = Counter[tuple[Owner, str]]
"""Pods by owner and template."""


class StandIns(NamedTuple):
    pods: PodRuns
    real: int
    """How many of the gang's missing members must be pods that exist."""
    real_roles: dict[str, int]


def for_start(state: State, gang: Gang, missing: int, roles: dict[str, int]) -> StandIns:
    """The stand-ins that must find room beside the members that start now."""
    parked = gang.spec.suspension is Suspension.PARKED
    if not missing or not (gang.spec.is_staged or parked):
        return StandIns(PodRuns(), missing, roles)
    parts = owners.parts(state, gang, gang.pods.traits)
    placed, existing = _count(state, gang, lambda each: each.placed.values()), _count(state, gang, _members)
    wanted = _wanted(state, gang, parts)

    def cannot_exist(part: Part) -> bool:
        before = ((part.owner, name) for name in part.template.after)
        return (parked and part.is_own) or any(placed[each] < wanted.get(each, 0) for each in before)

    def lack(part: Part, have: _Counts) -> int:
        return max(0, wanted[part.owner, part.template.name] - have[part.owner, part.template.name])

    later = [(each, lack(each, existing)) for each in _own_and_following(parts) if cannot_exist(each)]
    first = sum(lack(each, placed) for each in parts if each.is_own and not cannot_exist(each))
    real = max(missing - sum(count for each, count in later if each.is_own), min(missing, first))
    if not real and not parked:
        return StandIns(PodRuns(), missing, roles)
    later = _cut_to(later, missing - real)
    real_roles = Counter(roles)
    for part, count in later:
        # A PodGroup's roles are those that the pods are labelled with, whatever their template is called.
        real_roles[part.template.pod.traits.role if part.template.pod else part.template.role] -= count * part.is_own
    return StandIns(_pods(state, gang, later), real, dict(+real_roles))


def still_to_place(state: State, gang: Gang) -> PodRuns:
    """Stand-ins for the later stages of a gang whose first members are placed, whether their pods exist yet or not."""
    placed = _count(state, gang, lambda each: each.placed.values())
    parts = owners.parts(state, gang, gang.pods.traits)
    lacking = _wanted(state, gang, parts) - placed
    later = [
        (each, lacking[each.owner, each.template.name]) for each in _own_and_following(parts) if each.template.after
    ]
    return _pods(state, gang, _cut_to(later, gang.missing()[0]))


def _own_and_following(parts: list[Part]) -> list[Part]:
    """Without the stages that follow only other gangs of the workload, which find the room for them."""
    following: dict[tuple[Owner, str], list[Part]] = {}
    for part in parts:
        for name in part.template.after:
            following.setdefault((part.owner, name), []).append(part)
    reached, todo = set(), [each for each in parts if each.is_own]
    while todo:
        part = todo.pop()
        reached.add(key := (part.owner, part.template.name))
        todo += following.pop(key, ())
    return [each for each in parts if (each.owner, each.template.name) in reached]


def _members(gang: Gang) -> list[Pod]:
    return gang.pods.members()


def _count(state: State, gang: Gang, pods_of: Callable[[Gang], Iterable[Pod]]) -> _Counts:
    """A replica's other gangs are those that it replaces, so their pods do not count."""
    counts: _Counts = Counter()
    for owner in gang.owners:
        for each in (gang, *(owners.siblings(state, gang, owner) if owner.replica is None else ())):
            counts.update((owner, template_of(pod.traits)) for pod in pods_of(each))
    return counts


def _wanted(state: State, gang: Gang, parts: list[Part]) -> _Counts:
    """Where the gang's minimum is more than its templates' together, their other pods make it up, in order."""
    wanted: _Counts = Counter()
    short = gang.spec.minimum - sum(each.template.minimum for each in parts if each.is_own)
    for part in parts:
        more = max(0, min(short, part.template.count - part.template.minimum)) * part.is_own
        wanted[part.owner, part.template.name] = _minimum(state, gang, part) + more
        short -= more
    return wanted


def _minimum(state: State, gang: Gang, part: Part) -> int:
    """Another gang's PodGroup may ask for fewer than the template does."""
    pod = part.template.pod
    if part.is_own or pod is None:
        return part.template.minimum
    groups = state.groups.get((gang.key.namespace, pod.traits.group or ""), {}).values()
    stated = (
        *(each.settings.min_member for each in groups),
        pod.traits.settings.min_member if pod.traits.group else None,
    )
    return min([part.template.minimum, *(each for each in stated if each and each > 0)])


def _cut_to(counts: list[tuple[Part, int]], most: int) -> list[tuple[Part, int]]:
    """The gang's own stand-ins need only make up its minimum."""
    cut = []
    for part, count in counts:
        taken = min(count, most) if part.is_own else count
        most -= taken * part.is_own
        cut.append((part, taken))
    return cut


def _pods(state: State, gang: Gang, counts: list[tuple[Part, int]]) -> PodRuns:
    models = ((_model(gang, part), count) for part, count in counts if count)
    return PodRuns((with_devices(state, model), count) for model, count in models if model)


def _model(gang: Gang, part: Part) -> Pod | None:
    uid, like = (
        f"{part.owner.top.name}+{part.template.name}",
        next(iter(gang.pods.members()), gang.history.evicted.representative),
    )
    if pod := part.template.pod:
        traits = replace(pod.traits, role=TO_COME, priority=gang.spec.priority)
        return replace(pod, uid=uid, name=TO_COME, shape=_as_admitted(pod.shape, like), traits=traits, mounts=None)
    if like is None or part.owner.uid is not None:
        return None
    # These have no labels, so that a constraint which keeps leaders apart does not take them for leaders.
    return Pod(uid, like.namespace, "", _guess(gang, part), Traits(role=TO_COME))


def _as_admitted(shape: Shape, like: Pod | None) -> Shape:
    """Admission adds tolerations that no template shows: for the devices that a pod asks for, and a cluster's own."""
    devices = (Toleration(name, "Exists", effect="NoSchedule") for name, _ in shape.requests if is_device(name))
    added = (*devices, *(like.shape.nodes.tolerations if like else ()))
    tolerations = tuple(dict.fromkeys((*shape.nodes.tolerations, *added)))
    return replace(shape, nodes=replace(shape.nodes, tolerations=tolerations))


def _guess(gang: Gang, part: Part) -> Shape:
    """Where the workload cannot be read: a worker that exists, or else an equal share of what minResources leaves.

    For a resource that minResources omits, workers are assumed to request as much as the leader.
    """
    members = sorted(gang.pods.members(), key=lambda pod: pod.name)
    if worker := next((pod for pod in members if template_of(pod.traits) == part.template.name), None):
        return Shape(worker.shape.requests, worker.shape.nodes, ports=worker.shape.ports)
    leader = members[0].shape
    own = dict(leader.requests)
    share = {name: (amount - own.get(name, 0)) // part.template.count for name, amount in gang.spec.min_resources}
    return Shape(freeze(own | share), leader.nodes, ports=leader.ports if own | share == own else ())
