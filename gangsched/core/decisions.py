"""What `decide` can answer. A decision is data; only the engine acts on it."""

from dataclasses import dataclass, field

from gangsched.core.changes import Cures
from gangsched.core.reservations import Held
from gangsched.model.pods import Pod
from gangsched.model.reasons import Reason


@dataclass(frozen=True, slots=True)
class Placement:
    members: list[tuple[Pod, str]]
    """Pods with their nodes."""
    to_come: Held = field(default_factory=dict)
    """Room for members that do not exist yet."""


@dataclass(frozen=True, slots=True)
class Start:
    placement: Placement


@dataclass(frozen=True, slots=True)
class Wait:
    reason: Reason
    message: str
    cures: Cures = frozenset()
    """Beside these, any change to the gang itself brings a new decision."""
    retry_at: float | None = None


Decision = Start | Wait
