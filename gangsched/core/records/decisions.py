"""What `decide` can answer. A decision is data; only the engine acts on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.core.records.changes import Cures
from gangsched.core.records.reservations import Held, Reservation, hold
from gangsched.model.commands import Ground
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import add
from gangsched.model.reasons import Reason


@dataclass(frozen=True, slots=True)
class Placement:
    members: list[tuple[Pod, str]]
    """Pods with their nodes."""
    to_come: Held = field(default_factory=dict)
    """Room for members that do not exist yet."""

    def held(self) -> Held:
        held = hold((node, pod.shape.requests) for pod, node in self.members)
        for node, amounts in self.to_come.items():
            add(held.setdefault(node, {}), amounts.items())
        return held


@dataclass(frozen=True, slots=True)
class Start:
    placement: Placement
    backfills: bool = False
    """Whether it runs inside a reservation, on the strength of its declared run time."""
    displaces: tuple[GangKey, ...] = ()
    """Starving gangs whose reservations have yielded to it."""


@dataclass(frozen=True, slots=True)
class Wait:
    reason: Reason
    message: str
    cures: Cures = frozenset()
    """Beside these, any change to the gang itself brings a new decision."""
    retry_at: float | None = None
    paused_until: float | None = None
    """Until then no cure wakes it. `retry_at` is no later."""
    contends: bool = False
    """Whether it is next to reserve the nodes that it needs."""
    local: bool = field(default=False, compare=False)
    """If set, freed room and changed departures are cures only on the gang's nodes or in its queues' quota."""


@dataclass(frozen=True, slots=True)
class Reserve:
    reservation: Reservation
    wait: Wait
    displaces: tuple[GangKey, ...] = ()


class Victim(NamedTuple):
    gang: GangKey
    pods: list[Pod]
    cause: str
    ground: Ground


@dataclass(frozen=True, slots=True)
class Preempt:
    """Without victims, it only keeps the room of pods that are leaving already."""

    victims: tuple[Victim, ...]
    reservation: Reservation
    wait: Wait


@dataclass(frozen=True, slots=True)
class BackOff:
    """Its evictions have turned out to be in vain."""

    cause: str


Decision = Start | Preempt | Reserve | BackOff | Wait
