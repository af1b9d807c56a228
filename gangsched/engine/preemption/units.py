"""The units of eviction: a surplus member can go by itself, but a gang's minimum goes only as a whole."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gangsched.engine.eviction.harm import harms
from gangsched.engine.gangs import priority, staged_gangs
from gangsched.engine.state.arrays import Floats, Ints, Mask, summable
from gangsched.engine.state.demand import in_binding_order
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod

_MOST_MISSING, _PODS_PER_SLICE = 200, 2000


@dataclass(slots=True, eq=False)
class Unit:
    gang: Gang
    pods: list[Pod]
    is_minimum: bool


class Units:
    """All running units, as arrays. A unit's number is its index: they are sorted by gang key, the minimum first."""

    def __init__(self, state: State) -> None:
        self._assigned = assigned = state.assigned
        self.gangs, self.slots, self.pods = assigned.by_gang()
        begins = (self.pods["rank"] == 0) | ~self.pods["is_minimum"]
        self._starts = np.flatnonzero(begins)
        self.of_pod: Ints = begins.cumsum() - 1
        self.table = self.pods.take(self._starts)
        """The row of each unit's first pod."""
        self.gang: Ints = (self.table["rank"] == 0).cumsum() - 1
        """For each unit, the index of its gang in `gangs`."""
        self.firsts = np.flatnonzero(self.table["rank"] == 0)
        """For each gang, the number of its first unit."""
        self.queue_codes = codes = {name: code for code, name in enumerate(assigned.levels, 1)}
        self.queue = assigned.by_level(lambda level: codes.get(level.queue, 0), self.slots.take(self._starts))
        self.priority = assigned.by_level(lambda level: level.priority, self.slots.take(self._starts))

    def __len__(self) -> int:
        return len(self._starts)

    def amounts(self, resource: str) -> Ints:
        return np.add.reduceat(summable(self._assigned.asks(resource).take(self.slots)), self._starts)

    def largest(self, column: str) -> Floats:
        """For each unit, the largest value that one of its pods has in this column."""
        return np.maximum.reduceat(self.pods[column], self._starts)

    def with_any(self, pods: Mask) -> Mask:
        """The units that have any of these pods."""
        return np.logical_or.reduceat(pods, self._starts)

    def with_gang(self, units: Mask) -> Mask:
        """These units, and all other units of their gangs."""
        return np.logical_or.reduceat(units, self.firsts).take(self.gang)


def running_units(state: State) -> Units:
    """The table of running units. It is valid until a running gang changes."""
    for key in list(state.assigned.undescribed):
        _describe(state, state.gangs[key])
    return state.assigned.derived_from_gangs(Units, lambda: Units(state))


def describe_some_gangs(state: State) -> bool:
    """Do part of the work of `running_units`, if there is so much that it would delay a decision.

    Returns whether there was that much.
    """
    missing, left = state.assigned.undescribed, _PODS_PER_SLICE
    if len(missing) <= _MOST_MISSING:
        return False
    for key in list(islice(reversed(missing), _PODS_PER_SLICE)):
        _describe(state, gang := state.gangs[key])
        if (left := left - len(gang.placed)) <= 0:
            break
    return True


def units_of(state: State, units: Units, gang: Gang) -> range:
    """The numbers of a gang's units."""
    if not state.assigned.level_of(gang.key):
        return range(0)
    at = state.assigned.place_of(gang.key)
    return range(units.firsts[at], units.firsts[at + 1] if at + 1 < len(units.gangs) else len(units))


def split(gang: Gang, pods: list[Pod]) -> tuple[list[Pod], list[Pod]]:
    """Split the pods into the first ones that make up the gang's minimum, roles included, and the surplus."""
    credited = gang.credited()
    roles = Counter(dict(gang.spec.roles))
    for success, count in credited.items():
        roles[success.role] -= count
    others = gang.spec.minimum - sum(credited.values()) - sum(max(0, count) for count in roles.values())
    needed, surplus = [], []
    for pod in sorted(pods, key=gang.is_essential, reverse=True) if _has_essential(gang) else pods:
        if roles[pod.traits.role] > 0:
            roles[pod.traits.role] -= 1
        elif (others := others - 1) < 0 and not gang.is_essential(pod):
            surplus.append(pod)
            continue
        needed.append(pod)
    return needed, surplus


def _has_essential(gang: Gang) -> bool:
    return bool(gang.spec.essential) or any(each.membership and each.membership.head for each in gang.pods.traits)


def in_keeping_order(gang: Gang) -> list[Pod]:
    """The gang's placed members, those to keep longest in front.

    With a minimum of one, the oldest comes first, since a staged gang's first member is its driver whatever its name.
    """
    pods = in_binding_order(gang.placed.values())
    return sorted(pods, key=lambda pod: pod.created) if gang.spec.minimum == 1 else pods


def _describe(state: State, gang: Gang) -> None:
    """Write the columns that `Units` reads for each placed member of the gang."""
    spec = gang.spec
    minimum, surplus = _divide(gang)
    if not all(state.is_ours(each.scheduler) for each in gang.pods.traits):
        # Another scheduler's members must not keep ours from being evicted, so they are units of their own.
        ours = [pod for pod in minimum if state.is_ours(pod.traits.scheduler)]
        minimum, surplus = ours, [pod for pod in minimum if not state.is_ours(pod.traits.scheduler)] + surplus
    pods = minimum + surplus
    is_alike = bool(surplus) and not spec.roles and not _has_essential(gang) and spec.minimum > 1
    is_alike = is_alike and len({(pod.shape.requests, pod.traits.scheduler, pod.traits.system) for pod in pods}) == 1
    common = gang.run.started, gang.queued_since or 0

    is_binding = bool(gang.attempt and gang.attempt.in_flight)

    def row(rank: int, pod: Pod) -> tuple[float, ...]:
        is_minimum, stays = rank < len(minimum), priority.is_protected(state, pod.namespace, pod.traits)
        leaving = stays, not state.is_ours(pod.traits.scheduler), is_binding, min(pod.traits.grace, spec.grace)
        return rank, *common, is_minimum, *leaving, is_alike, harms(state, pod, not is_minimum)

    rows = [row(rank, pod) for rank, pod in enumerate(pods)]
    state.assigned.describe(gang.key, [state.assigned[pod.uid].slot for pod in pods], rows)


def _divide(gang: Gang) -> tuple[list[Pod], list[Pod]]:
    """Return the members of the gang's minimum, and its surplus members."""
    is_bare = len(gang.placed) <= gang.spec.minimum and not gang.credited() and not gang.spec.roles
    if is_bare or (gang.group and gang.group.is_evicted_whole):
        return list(gang.placed.values()), []
    needed, surplus = split(gang, in_keeping_order(gang))
    inside = staged_gangs.inside_min_resources(gang, surplus, beside=needed)
    uids = {pod.uid for pod in inside}
    return needed + inside, [pod for pod in surplus if pod.uid not in uids]
