"""What the engine asks its shell to do. Before each write, the shell asks `Engine.is_wanted`."""

from enum import StrEnum
from math import inf

from msgspec import Struct

from gangsched.model.devices import ClaimRelease, ClaimWrite
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import BindingRecord, Pod
from gangsched.model.provisioning import RequestedPods, RequestPart
from gangsched.model.storage import Choice
from gangsched.model.workloads import Workload


class Binding(Struct, frozen=True, gc=False):
    """The bind of one pod to one node."""

    command: int
    """The id of its `Bind`."""
    pod: Pod
    node: str
    binding_record: BindingRecord


class Bind(Struct, frozen=True):
    """Bind these members. Answer each with `PodBound` or `BindRefused`, or several with `BindsWithdrawn`."""

    id: int
    gang: GangKey
    bindings: tuple[Binding, ...]
    group: PodGroup | None
    """The shell reads this PodGroup again first, and withdraws the binds if its spec has changed."""
    dry_run_first: bool
    queued_since: float | None = None
    """Since when the gang has waited. It is set only if these binds start the gang."""
    absent_queue: str | None = None
    """The gang names this queue in another scheduler's words, and was placed in its namespace's for lack of it. The
    shell looks for it first, and withdraws the binds if it exists.
    """


class RehearseBinds(Struct, frozen=True):
    """Send these binds as dry runs, and answer with `BindsRehearsed`."""

    id: int
    gang: GangKey
    bindings: tuple[Binding, ...]


class EvictionReason(StrEnum):
    """Why pods are evicted."""

    OVERRUN = "overrun"
    INTERRUPTED = "interrupted"
    SCAVENGER = "scavenger"
    RECLAIM = "reclaim"
    PRIORITY = "priority"
    ROLLBACK = "rollback"
    DEGRADED = "degraded"
    BOOKING = "booking"
    MAX_RUNTIME = "max_runtime"
    DRAIN = "drain"

    @property
    def overrides_budgets(self) -> bool:
        """Whether such an eviction goes ahead in the end, if a disruption budget forbids it."""
        return self in (self.RECLAIM, self.SCAVENGER, self.INTERRUPTED, self.ROLLBACK, self.BOOKING)


class EvictPods(Struct, frozen=True):
    """Evict these pods. The command stays wanted until each of them has begun to terminate.

    Those that are `tracked` are all untracked before any is evicted, and tracked again while an eviction is refused.
    """

    gang: GangKey
    pods: tuple[Pod, ...]
    cause: str
    reason: EvictionReason = EvictionReason.PRIORITY
    max_grace: float = inf
    """No pod gets longer to leave."""
    force_at: float = inf
    """From then on, a pod whose eviction is refused is deleted."""
    is_fallback: bool = False
    """Whether these pods have been ordered to go before, in a way that has not worked."""


class ShortenGrace(Struct, frozen=True):
    """Cut the grace period of these terminating pods to so many seconds."""

    pods: tuple[Pod, ...]
    seconds: float


class SuspendWorkload(Struct, frozen=True):
    """Suspend and mark this workload, so that its controller removes these pods. Answer a refusal.

    The shell records all evictions and suspensions of one step in a single write before it begins any of them.
    """

    id: int
    gang: GangKey
    workload: Workload
    pods: tuple[Pod, ...]
    cause: str
    reason: EvictionReason
    queued_since: float | None
    """It is written with the mark, and stays when the mark is removed."""


class ResumeWorkload(Struct, frozen=True):
    """Resume a workload that we suspended, and remove our mark."""

    workload: Workload


class HoldGang(Struct, frozen=True):
    """Write a hold on these objects, because their gang has run for its queue's maximum."""

    gang: GangKey
    holders: tuple[PodGroup | Workload, ...]


class TrackPods(Struct, frozen=True):
    """Give these pods their Job's finalizer back. An earlier process took it off, and they are staying after all."""

    pods: tuple[Pod, ...]


class BindVolumes(Struct, frozen=True):
    """Write these choices on their claims or volumes. Answer each with `ChoiceWritten` or `ChoiceRefused`."""

    id: int
    gang: GangKey
    choices: tuple[Choice, ...]


class AllocateClaims(Struct, frozen=True):
    """Make these writes. Answer each with `ClaimWritten` or `ClaimRefused`, but only once its outcome is known."""

    id: int
    gang: GangKey
    writes: tuple[ClaimWrite, ...]


class ReleaseClaims(Struct, frozen=True):
    """Undo what was written for pods that will not be bound now. It is answered like `AllocateClaims`."""

    id: int
    gang: GangKey
    releases: tuple[ClaimRelease, ...]


class RequestNodes(Struct, frozen=True):
    """Create a ProvisioningRequest with a PodTemplate for each pod set. Answer a refusal with `RequestRefused`."""

    gang: GangKey
    name: str
    purpose: str
    pod_sets: tuple[RequestedPods, ...]
    owner: PodGroup | Workload | Pod | None
    """With this as their owner, the objects go even if the gang is deleted while no scheduler runs."""


class DeleteRequest(Struct, frozen=True):
    """Delete these objects in order. The command stays wanted for as long as one of them exists."""

    parts: tuple[RequestPart, ...]


Command = (
    Bind
    | RehearseBinds
    | EvictPods
    | ShortenGrace
    | SuspendWorkload
    | ResumeWorkload
    | HoldGang
    | TrackPods
    | BindVolumes
    | AllocateClaims
    | ReleaseClaims
    | RequestNodes
    | DeleteRequest
)
