"""What `decide` can answer. A decision is data, and only `commit` acts on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.engine.state.causes import Wait
from gangsched.engine.state.reservations import AmountsByNode, Reservation, sum_by_node
from gangsched.model.commands import EvictionReason
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import add
from gangsched.model.storage import Choice


@dataclass(frozen=True, slots=True)
class Placement:
    members: list[tuple[Pod, str]]
    """Pods with their nodes."""
    to_come: AmountsByNode = field(default_factory=dict)
    """Room for members that do not exist yet."""

    def amounts(self) -> AmountsByNode:
        amounts = sum_by_node((node, pod.shape.requests) for pod, node in self.members)
        for node, more in self.to_come.items():
            add(amounts.setdefault(node, {}), more.items())
        return amounts


@dataclass(frozen=True, slots=True)
class Start:
    """Bind these members now."""

    placement: Placement
    backfills: bool = False
    """Whether it runs inside a reservation, on the strength of its declared run time."""
    displaces: tuple[GangKey, ...] = ()
    """Starving gangs whose reservations have yielded to it."""


@dataclass(frozen=True, slots=True)
class Prepare:
    """It could start, but its claims must be made ready first. Its room is reserved meanwhile."""

    start: Start
    choices: tuple[Choice, ...]
    """For the claims that have neither a volume nor a node yet."""
    deadline: float


class Victim(NamedTuple):
    gang: GangKey
    pods: list[Pod]
    cause: str
    reason: EvictionReason


@dataclass(frozen=True, slots=True)
class Evict:
    """Evict these victims and reserve their room. Without victims, it keeps the room of pods that leave anyway."""

    victims: tuple[Victim, ...]
    reservation: Reservation
    wait: Wait
    displaces: tuple[GangKey, ...] = ()


@dataclass(frozen=True, slots=True)
class Reserve:
    """Make, move or keep a reservation for its start."""

    reservation: Reservation
    wait: Wait
    displaces: tuple[GangKey, ...] = ()


Decision = Start | Prepare | Evict | Reserve | Wait
