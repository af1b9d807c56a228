"""What can be evicted: a surplus member by itself, or a gang's minimum as a whole."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from gangsched.core.gangs import staging
from gangsched.core.records.arrays import Ints, Mask, summable
from gangsched.core.records.demand import in_binding_order
from gangsched.core.records.gang import Gang
from gangsched.core.records.roster import COLUMNS
from gangsched.core.records.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, total

_MOST_MISSING, _PODS_PER_SLICE = 200, 2000


@dataclass(slots=True, eq=False)
class Unit:
    gang: Gang
    pods: list[Pod]
    is_minimum: bool

    @property
    def amounts(self) -> Tally:
        return total(pod.shape.requests for pod in self.pods)


class Units:
    """All that run, as arrays. A unit is known by its number: by its gang's key, and the minimum first."""

    def __init__(self, state: State) -> None:
        self._departures, self.gangs = state.departures, state.roster.gangs()
        self.pods = pods = state.roster.table()
        begins = pods["is_first"] | ~pods["is_minimum"]
        self._starts = np.flatnonzero(begins)
        self.of_pod: Ints = begins.cumsum() - 1
        self.table = pods.take(self._starts)
        """The row of each unit's first pod."""
        self.gang: Ints = self.table["is_first"].cumsum() - 1
        """Its place in `gangs`."""
        self.firsts = np.flatnonzero(self.table["is_first"])
        """Each gang's first unit."""

    def __len__(self) -> int:
        return len(self._starts)

    def amounts(self, resource: str) -> Ints:
        return np.add.reduceat(summable(self._departures.asks(resource).take(self.pods["slot"])), self._starts)

    def with_any(self, pods: Mask) -> Mask:
        return np.logical_or.reduceat(pods, self._starts)

    def with_gang(self, units: Mask) -> Mask:
        """These, and the other units of their gangs."""
        return np.logical_or.reduceat(units, self.firsts).take(self.gang)


def running_units(state: State) -> Units:
    """Valid until a running gang changes."""
    while state.roster.missing:
        _enter(state, state.roster.missing.popitem()[1])
    return state.roster.derived(Units, lambda: Units(state))


def prepare_a_slice(state: State) -> bool:
    """Do part of the work of `running_units`, if there is so much that it would hold up a decision."""
    missing, left = state.roster.missing, _PODS_PER_SLICE
    if len(missing) <= _MOST_MISSING:
        return False
    while missing and left > 0:
        gang = missing.popitem()[1]
        _enter(state, gang)
        left -= len(gang.placed)
    return True


def units_of(state: State, units: Units, gang: Gang) -> range:
    if not gang.listed:
        return range(0)
    at = state.roster.place_of(gang.key)
    return range(units.firsts[at], units.firsts[at + 1] if at + 1 < len(units.gangs) else len(units))


def split(gang: Gang, pods: list[Pod]) -> tuple[list[Pod], list[Pod]]:
    """The first of these that the minimum needs, and the others."""
    credited = gang.credited()
    roles = Counter(dict(gang.spec.roles))
    for success, count in credited.items():
        roles[success.role] -= count
    others = gang.spec.minimum - sum(credited.values()) - sum(max(0, count) for count in roles.values())
    needed, surplus = [], []
    for pod in pods:
        if roles[pod.traits.role] > 0:
            roles[pod.traits.role] -= 1
        elif (others := others - 1) < 0:
            surplus.append(pod)
            continue
        needed.append(pod)
    return needed, surplus


def in_keeping_order(gang: Gang) -> list[Pod]:
    """The first member of a staged gang is its driver, whatever its name."""
    pods = in_binding_order(gang.placed.values())
    return sorted(pods, key=lambda pod: pod.created) if gang.spec.minimum == 1 else pods


def _enter(state: State, gang: Gang) -> None:
    spec, tenants = gang.spec, state.ledger.tenants
    minimum, surplus = _divide(gang)
    pods = minimum + surplus
    is_alike = bool(surplus) and not spec.roles and spec.minimum > 1
    is_alike = is_alike and len({(pod.shape.requests, pod.traits.scheduler, pod.traits.system) for pod in pods}) == 1
    common = state.roster.code_of(gang.queue or ""), spec.priority, gang.started, gang.queued_since or 0

    def stays(pod: Pod) -> bool:
        return bool(gang.attempt) or pod.traits.system or not state.is_ours(pod.traits.scheduler)

    rows = [
        (tenants[pod.uid].slot, *common, n == 0, n < len(minimum), stays(pod), is_alike) for n, pod in enumerate(pods)
    ]
    state.roster.enter(gang, np.array(rows, COLUMNS))


def _divide(gang: Gang) -> tuple[list[Pod], list[Pod]]:
    """Its minimum and its surplus members."""
    if len(gang.placed) <= gang.spec.minimum and not gang.successes and not gang.spec.roles:
        return list(gang.placed.values()), []
    needed, surplus = split(gang, in_keeping_order(gang))
    inside = staging.inside_min_resources(gang, surplus, beside=needed)
    uids = {pod.uid for pod in inside}
    return needed + inside, [pod for pod in surplus if pod.uid not in uids]
