"""Everything that can happen to the engine. The same events between the same steps give the same commands."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.commands import EvictionReason
from gangsched.model.devices import DeviceClaimKey
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.history import PastRun
from gangsched.model.published import Holdings
from gangsched.model.reasons import Reason
from gangsched.model.storage import ClaimKey
from gangsched.model.usage import Payer, Sums


class TimePassed(Struct, frozen=True, gc=False):
    now: float


class Observed(Struct, frozen=True, gc=False):
    """An object was listed, created or changed."""

    fact: Fact


class Deleted(Struct, frozen=True, gc=False):
    fact: Fact


class PodBound(Struct, frozen=True, gc=False):
    """A bind has succeeded."""

    command: int
    pod: str
    """The pod's UID."""


class BindRefused(Struct, frozen=True):
    """A bind has failed, and the pod is known to be unbound."""

    command: int
    pod: str
    why: str
    stalled: float = 0
    """For how long the API server throttled the bind or was away, which the attempt's timeout does not count."""


class BindsWithdrawn(Struct, frozen=True):
    """The binds of these pods were never sent. A pod whose bind has been answered already is ignored."""

    command: int
    pods: tuple[str, ...]
    stalled: float = 0


class ChoiceWritten(Struct, frozen=True):
    """The volume or node that was chosen for a claim has been written to the API server."""

    command: int
    claim: ClaimKey


class ChoiceRefused(Struct, frozen=True):
    command: int
    claim: ClaimKey
    why: str


class ClaimWritten(Struct, frozen=True, gc=False):
    """A device claim has been allocated, reserved or released."""

    command: int
    claim: DeviceClaimKey
    version: int
    """The claim's resource version after the write. The engine waits until the watch has shown that much."""


class ClaimRefused(Struct, frozen=True):
    """The write is known not to have happened, or not whole."""

    command: int
    claim: DeviceClaimKey
    why: str


class BindsRehearsed(Struct, frozen=True):
    command: int
    gang: GangKey
    refusal: str | None = None


class SuspensionRefused(Struct, frozen=True):
    """The API server refused it for good, or dropped the field."""

    command: int
    why: str


class EvictionsRecovered(Struct, frozen=True):
    """An earlier process recorded that it would evict these pods, and may not have finished. It precedes all steps."""

    pods: tuple[str, ...]
    """Their UIDs."""
    cause: str
    reason: EvictionReason


class HoldingsPublished(Struct, frozen=True):
    """What a scheduler has published that it holds. It precedes all steps."""

    holdings: Holdings = Holdings()
    is_mirror: bool = False
    """Whether this engine is to show what that scheduler does, and not to succeed it."""


class HistoryRestored(Struct, frozen=True):
    """The runs that an earlier process had stored."""

    runs: tuple[PastRun, ...]


class UsageRestored(Struct, frozen=True):
    """What earlier processes have stored of usage. It precedes all steps."""

    through: int = 0
    """Until this second all use has been counted."""
    averages: Mapping[Payer, Sums] = {}
    """Decayed use at that time."""
    is_metered: bool = False
    """Whether the shell will take readings, and the runs that end."""


class OutageEnded(Struct, frozen=True):
    """Nothing could be written for this many seconds. The timeouts of binds and volumes do not count that time."""

    seconds: float


class BackOffReported(Struct, frozen=True):
    """The running scheduler reports that this gang is backing off. Without this, a dry run would start the gang."""

    gang: GangKey
    reason: Reason
    message: str


class RequestRefused(Struct, frozen=True):
    """A ProvisioningRequest, or one of its templates, could not be created."""

    gang: GangKey
    name: str
    why: str


class ProvisioningReported(Struct, frozen=True):
    """The running scheduler reports that this gang waits for new nodes. A dry run sees no requests and makes none."""

    gang: GangKey
    message: str
    holds_nodes: bool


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
    | BindsRehearsed
    | ChoiceWritten
    | ChoiceRefused
    | ClaimWritten
    | ClaimRefused
    | SuspensionRefused
    | EvictionsRecovered
    | HoldingsPublished
    | HistoryRestored
    | UsageRestored
    | OutageEnded
    | BackOffReported
    | RequestRefused
    | ProvisioningReported
    | RetryRequested
)
