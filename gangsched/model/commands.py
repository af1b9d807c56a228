"""What the engine asks its shell to do. Before each write, the shell asks `Engine.is_wanted`."""

from enum import StrEnum

from msgspec import Struct

from gangsched.model.context import Job
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import BindingRecord, Pod
from gangsched.model.storage import Choice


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


class EvictionReason(StrEnum):
    """Why pods are evicted."""

    OVERRUN = "overrun"
    RECLAIM = "reclaim"
    PRIORITY = "priority"
    ROLLBACK = "rollback"


class EvictPods(Struct, frozen=True):
    """Evict these pods. The command stays wanted until each of them has begun to terminate."""

    gang: GangKey
    pods: tuple[Pod, ...]
    cause: str
    job: Job | None = None
    """If given, suspend this Job instead: its controller then removes the pods without counting them as failed."""
    reason: EvictionReason = EvictionReason.PRIORITY


class ResumeJob(Struct, frozen=True):
    """Resume a Job that we suspended, and remove our mark."""

    job: Job


class BindVolumes(Struct, frozen=True):
    """Write these choices on their claims or volumes. Answer each with `ChoiceWritten` or `ChoiceRefused`."""

    id: int
    gang: GangKey
    choices: tuple[Choice, ...]


Command = Bind | EvictPods | ResumeJob | BindVolumes
