"""What can be evicted: a surplus member by itself, or a gang's minimum as a whole."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from gangsched.core.records.demand import in_binding_order
from gangsched.core.records.reservations import Reservation
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, total

if TYPE_CHECKING:
    from gangsched.core.records.gang import Gang


@dataclass(slots=True, eq=False)
class Unit:
    gang: "Gang"
    pods: list[Pod]
    is_minimum: bool
    amounts: Tally


class Shelter(NamedTuple):
    """Whom one queue's guarantee covers."""

    children: list["Shelter"]
    preemptors: list[Reservation]
    """What it was worked out from, beside the gangs that run in the queue itself."""
    covered: set[Unit]
    """But for the minimums that it inherits."""
    taken: Tally
    """By all the minimums that it covers, of what the queues above it guarantee."""
    others: dict[Unit, int]
    """What its parent does not inherit, each with the depth of the deepest queue that covers it, or 0."""


def unit(gang: "Gang", pods: list[Pod], is_minimum: bool) -> Unit:
    amounts = dict(pods[0].shape.requests) if len(pods) == 1 else total(pod.shape.requests for pod in pods)
    return Unit(gang, pods, is_minimum, amounts)


def split(gang: "Gang", pods: list[Pod]) -> tuple[list[Pod], list[Pod]]:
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


def in_keeping_order(gang: "Gang") -> list[Pod]:
    """The first member of a staged gang is its driver, whatever its name."""
    pods = in_binding_order(gang.placed.values()) if len(gang.placed) > 1 else list(gang.placed.values())
    return sorted(pods, key=lambda pod: pod.created) if gang.spec.minimum == 1 else pods
