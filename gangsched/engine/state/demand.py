"""A demand is what one decision tries to place: a number of pods, chosen from a gang's waiting members."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import lru_cache
from string import digits
from typing import NamedTuple

from propcache.api import cached_property

from gangsched.engine.state.pod_runs import PodRuns, runs_of
from gangsched.engine.state.reservations import Reservation
from gangsched.model.devices import AllocatedDevice
from gangsched.model.flavors import with_flavor
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, Tally, add
from gangsched.model.shapes import NodeFilter, Shape

TO_COME = "members to come"
"""The role of stand-ins for members that do not exist yet. No label can have this value."""


class Tier(IntEnum):
    """The first key of the order in which gangs are tried.

    The rest of an unfinished bind attempt goes first, then replacements for lost members, then gangs that need their
    minimum, and last the members beyond a minimum.
    """

    UNFINISHED = 0
    REPLACEMENT = 1
    MINIMUM = 2
    SURPLUS = 3


class PodSet(NamedTuple):
    """Pods that are interchangeable for placement, in the order in which to bind them."""

    shape: Shape
    role: str
    pods: Sequence[Pod]


@dataclass(frozen=True)
class Flavors:
    """The flavor to which the pods of each shape are kept. The key None stands for `Demand.rest`."""

    pairs: tuple[tuple[Shape | None, str], ...]
    named: frozenset[str] = frozenset()
    """The resources beside devices that are charged by flavor."""
    is_forced: bool = False
    """Whether no pod could go to another flavor."""

    @cached_property
    def by_shape(self) -> dict[Shape | None, str]:
        return dict(self.pairs)

    def __bool__(self) -> bool:
        return bool(self.pairs)


SPANS = Flavors(())


@dataclass(frozen=True, eq=False)
class Demand:
    """A request to place `total` of these `pods` in one step."""

    pods: Sequence[Pod]
    """The pods to choose from, in the order in which to bind them."""
    total: int
    tier: Tier = Tier.MINIMUM
    roles: dict[str, int] = field(default_factory=dict)
    """How many of the total must have each role."""
    partial: bool = False
    """Whether fewer than the total will do. That is so for surplus members, which need not start together."""
    rest: Amounts = ()
    """The part of minResources to reserve beside the pods. It may be split over nodes in any way."""
    required: str | None = None
    preferred: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    """The node of each member that is already placed. It is empty if the gang asks for no topology."""
    priority: int = 0
    reserved_members: tuple[tuple[Pod, str], ...] = ()
    """Other gangs' members with the nodes reserved for them. Constraints between pods treat them as placed."""
    reserved_devices: tuple[AllocatedDevice, ...] = ()
    """The devices that other gangs' reservations keep free."""
    prepared_devices: tuple[AllocatedDevice, ...] = ()
    """Those that are allocated to other gangs' waiting members."""
    split_by: Callable[[Pod], Hashable] | None = None
    flavors: Flavors | None = None
    """None until a decision tries it in one flavor, or across them."""

    @property
    def spans(self) -> bool:
        """Whether it may mix flavors. It then evicts nobody."""
        return self.flavors is SPANS

    def in_flavors(self, flavors: Flavors) -> "Demand":
        if flavors not in self._in_flavors:
            self._in_flavors[flavors] = replace(self, flavors=flavors)
        return self._in_flavors[flavors]

    @cached_property
    def _in_flavors(self) -> dict[Flavors, "Demand"]:
        return {}

    def flavor_of(self, shape: Shape | None) -> str | None:
        return self.flavors.by_shape.get(shape) if self.flavors else None

    def charges_of(self, shape: Shape | None) -> Sequence[tuple[str, int]]:
        """What one pod of this shape, or else `rest`, is charged in a queue, as far as its flavor is known."""
        requests, flavor = shape.requests if shape else self.rest, self.flavor_of(shape)
        return requests if flavor is None or not self.flavors else with_flavor(requests, flavor, self.flavors.named)

    def split(self, split_by: Callable[[Pod], Hashable]) -> "Demand":
        """A copy in which pods are interchangeable only if this function returns the same value for them."""
        return replace(self, split_by=split_by)

    def with_reserved_members(self, reservations: list[Reservation]) -> "Demand":
        """A copy whose constraints treat the planned members of these reservations as already placed.

        Without this, a stream of small pods could starve a gang by taking its host port or through anti-affinity, even
        though its room is reserved.
        """
        cares = bool(self.mounting) or any(
            pod_set.shape.ports or pod_set.shape.anti_affinity for pod_set in self.pod_sets
        )
        reserved_members = tuple(member for each in reservations if cares or each.excludes for member in each.members)
        if self.has_devices:
            plans = tuple(device for each in reservations for device in each.devices)
            prepared = tuple(device for each in reservations for device in each.allocated)
            return replace(self, reserved_members=reserved_members, reserved_devices=plans, prepared_devices=prepared)
        return replace(self, reserved_members=reserved_members) if reserved_members or self.reserved_members else self

    @property
    def distinct_pods(self) -> Sequence[Pod]:
        """The pods, with only one of each template's stand-ins."""
        return [pod for pod, _ in self.pods.runs] if isinstance(self.pods, PodRuns) else self.pods

    @cached_property
    def pod_sets(self) -> list[PodSet]:
        alike: dict[tuple[Shape, str, Hashable], list[tuple[Pod, int]]] = {}
        for run in runs_of(self.pods):
            pod = run[0]
            role = pod.traits.role if pod.traits.role in self.roles else ""
            alike.setdefault((pod.shape, role, self.split_by and self.split_by(pod)), []).append(run)
        return [
            PodSet(shape, role, PodRuns(runs) if isinstance(self.pods, PodRuns) else [pod for pod, _ in runs])
            for (shape, role, _), runs in alike.items()
        ]

    @cached_property
    def mounting(self) -> list[Pod]:
        """The pods whose volumes affect placement. A stand-in is a copy of its leader, but lacks its volumes."""
        return [pod for pod in self.distinct_pods if pod.mounts and pod.traits.role != TO_COME]

    @cached_property
    def has_devices(self) -> bool:
        return any(pod_set.shape.devices for pod_set in self.pod_sets)

    @cached_property
    def open_resources(self) -> frozenset[str]:
        """The resources of which its devices may turn out to be more than `least`."""
        needs = (pod_set.shape.devices for pod_set in self.pod_sets)
        return frozenset(name for each in needs if each for name in each.open_resources)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it asks only for room on eligible nodes. Then only other pods' anti-affinity can constrain it."""
        shapes = (pod_set.shape for pod_set in self.pod_sets)
        return not (self.reserved_members or self.mounting) and all(
            each == Shape(each.requests, each.nodes) for each in shapes
        )

    @cached_property
    def resources(self) -> list[str]:
        requests = (self.rest, *(pod_set.shape.requests for pod_set in self.pod_sets))
        return sorted({name for amounts in requests for name, _ in amounts} | self.open_resources)

    @cached_property
    def filters(self) -> frozenset[NodeFilter]:
        return frozenset(pod_set.shape.nodes for pod_set in self.pod_sets)

    @cached_property
    def signature(self) -> Hashable:
        """A key that is equal for two demands only if they fit in the same room."""
        pod_sets = tuple((pod_set.shape, pod_set.role, len(pod_set.pods)) for pod_set in self.pod_sets)
        where = (self.required, self.preferred, self.anchors, self.flavors or None)
        return pod_sets, self.total, self.tier, tuple(self.roles.items()), self.partial, self.rest, where

    @cached_property
    def first_choice(self) -> list[int]:
        """How many pods of each pod set to place if all fit: the first pods of each role, then the first others."""
        if len(self.pod_sets) == 1:
            return [self.total]
        pod_set_of = {pod.uid: n for n, pod_set in enumerate(self.pod_sets) for pod, _ in runs_of(pod_set.pods)}
        counts, roles, others = [0] * len(self.pod_sets), Counter(self.roles), self.total - sum(self.roles.values())
        for pod, count in runs_of(self.pods):
            for_role = min(count, roles[pod.traits.role])
            beyond = min(count - for_role, max(others, 0))
            roles[pod.traits.role] -= for_role
            others -= beyond
            counts[pod_set_of[pod.uid]] += for_role + beyond
        return counts

    @cached_property
    def musts(self) -> list[int]:
        """How many pods of each pod set every valid choice of pods includes."""
        if self.partial:
            return [0] * len(self.pod_sets)
        in_role: Counter[str] = Counter()
        for pod_set in self.pod_sets:
            in_role[pod_set.role] += len(pod_set.pods)
        spare_overall = len(self.pods) - self.total
        return [
            max(0, len(pod_set.pods) - min(spare_overall, in_role[pod_set.role] - self.roles.get(pod_set.role, 0)))
            for pod_set in self.pod_sets
        ]

    @cached_property
    def least(self) -> Tally:
        """A lower bound on what any choice of pods needs of each resource. It includes `rest`."""
        return self._least(self.rest, [each.shape.requests for each in self.pod_sets])

    @cached_property
    def charges(self) -> Tally:
        """Like `least`, but for quota, which counts flavors too."""
        if not self.flavors:
            return self.least
        return self._least(self.charges_of(None), [self.charges_of(each.shape) for each in self.pod_sets])

    def _least(self, rest: Sequence[tuple[str, int]], requests: Sequence[Sequence[tuple[str, int]]]) -> Tally:
        least = dict(rest)
        for each, must in zip(requests, self.musts, strict=True):
            add(least, each, must)
        if open_places := (1 if self.partial else self.total) - sum(self.musts):
            sizes = (len(each.pods) - must for each, must in zip(self.pod_sets, self.musts, strict=True))
            optional = list(zip(map(dict, requests), sizes, strict=True))
            for name in sorted({name for each in requests for name, _ in each}):
                left = open_places
                for amount, count in sorted((each.get(name, 0), count) for each, count in optional):
                    add(least, [(name, amount)], min(left, count))
                    left -= min(left, count)
        return least


_DIGITS = re.compile(r"\d+")


def in_binding_order(pods: Iterable[Pod]) -> list[Pod]:
    """Sort by priority, then by name with rank 2 before rank 10. An elastic job cannot run without its first ranks."""
    if len(ordered := list(pods)) > 1:
        ordered.sort(key=_binding_key)
    return ordered


def _binding_key(pod: Pod) -> tuple[bool, int, str, str]:
    traits, stem = pod.traits, pod.name.rstrip(digits)
    rank = pod.name[len(stem) :]  # The stem is the same for most members, so it is padded once for all.
    return (
        not (traits.membership and traits.membership.head),
        -traits.priority,
        _padded(stem) + (rank and rank.zfill(8)),
        pod.uid,
    )


@lru_cache(1024)
def _padded(name: str) -> str:
    return _DIGITS.sub(lambda number: number[0].zfill(8), name)
