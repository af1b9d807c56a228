"""All that can happen to the engine. Given the same events between the same steps, it returns the same commands."""

from msgspec import Struct

from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Reason
from gangsched.model.storage import ClaimKey


class TimePassed(Struct, frozen=True, gc=False):
    now: float


class Observed(Struct, frozen=True, gc=False):
    """An object was listed, created or changed."""

    fact: Fact


class Deleted(Struct, frozen=True, gc=False):
    fact: Fact


class PodBound(Struct, frozen=True, gc=False):
    command: int
    pod: str
    """Its UID."""


class BindRefused(Struct, frozen=True):
    """The pod is known to be unbound."""

    command: int
    pod: str
    why: str
    stalled: float = 0
    """For how long the API server throttled the bind or was away, which the attempt's timeout does not count."""


class BindsWithdrawn(Struct, frozen=True):
    """The binds of these pods were never sent, unless they have been answered already."""

    command: int
    pods: tuple[str, ...]
    stalled: float = 0


class ChoiceWritten(Struct, frozen=True):
    command: int
    claim: ClaimKey


class ChoiceRefused(Struct, frozen=True):
    command: int
    claim: ClaimKey
    why: str


class OutageEnded(Struct, frozen=True):
    """Nothing could be written for so long, which no timeout of a bind or a volume counts."""

    seconds: float


class BackOffReported(Struct, frozen=True):
    """A running scheduler says that this gang backs off. A dry run would otherwise take it to be about to start."""

    gang: GangKey
    reason: Reason
    message: str


class RetryRequested(Struct, frozen=True):
    """A sleeping gang is to be decided again now, though none of its requeue hints has happened."""

    gang: GangKey


Event = (
    TimePassed
    | Observed
    | Deleted
    | PodBound
    | BindRefused
    | BindsWithdrawn
    | ChoiceWritten
    | ChoiceRefused
    | OutageEnded
    | BackOffReported
    | RetryRequested
)
