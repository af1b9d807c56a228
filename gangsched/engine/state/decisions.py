"""The answers that `decide` can give. A decision is only data, and `commit` acts on it."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from gangsched.engine.state.causes import Wait
from gangsched.engine.state.demand import TO_COME
from gangsched.engine.state.reservations import AmountsByNode, Reservation, sum_by_node
from gangsched.model.commands import EvictionReason
from gangsched.model.devices import ClaimWrite
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import add
from gangsched.model.storage import Choice


@dataclass(frozen=True, slots=True)
class Placement:
    """A node for each pod that is to start."""

    members: list[tuple[Pod, str]]
    """Each pod with the name of its node."""
    to_come: AmountsByNode = field(default_factory=dict)
    """The room to reserve for members that do not exist yet."""
    planned: list[tuple[Pod, str]] = field(default_factory=list)
    """The members and stand-ins that need devices, in the order of their placing. Empty if that is `members`."""

    @property
    def stand_ins(self) -> list[tuple[Pod, str]]:
        """Those that need devices."""
        return [(pod, node) for pod, node in self.planned if pod.traits.role == TO_COME]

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
    """Whether the gang uses reserved room, which it may because its declared run time ends early enough."""
    displaces: tuple[GangKey, ...] = ()
    """The starving gangs whose reservations yield to this gang, and which must therefore plan again."""
    yields_to: tuple[GangKey, ...] = ()
    """The starving gangs whose room it uses only because it is interruptible."""


@dataclass(frozen=True, slots=True)
class Prepare:
    """The gang fits, but its claims must be prepared before it starts. Its room is reserved meanwhile."""

    start: Start
    choices: tuple[Choice, ...]
    """A choice for each claim that has neither a volume nor a selected node yet."""
    writes: tuple[ClaimWrite, ...]
    deadline: float


class Victim(NamedTuple):
    """The pods to evict from one gang, and why."""

    gang: GangKey
    pods: list[Pod]
    cause: str
    reason: EvictionReason
    force_at: float = inf
    """From when disruption budgets no longer keep them."""


@dataclass(frozen=True, slots=True)
class Evict:
    """Evict these victims and reserve their room. With no victims, reserve the room of pods that are leaving anyway."""

    victims: tuple[Victim, ...]
    reservation: Reservation
    wait: Wait
    displaces: tuple[GangKey, ...] = ()
    takes: tuple[GangKey, ...] = ()
    """The gangs whose reserved room becomes this one's."""

    @property
    def is_due(self) -> bool:
        """If not, the room is only reserved and the victims are told."""
        return self.reservation.evicts_at is None


@dataclass(frozen=True, slots=True)
class Reserve:
    """Make, move or keep the reservation of a starving gang."""

    reservation: Reservation
    wait: Wait
    displaces: tuple[GangKey, ...] = ()


Decision = Start | Prepare | Evict | Reserve | Wait
