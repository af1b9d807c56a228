"""What the engine asks its shell to do."""

from enum import StrEnum

from msgspec import Struct

from gangsched.model.context import Job
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod, Stamp
from gangsched.model.storage import Choice


class Binding(Struct, frozen=True, gc=False):
    pod: Pod
    node: str
    stamp: Stamp


class Bind(Struct, frozen=True):
    """Bind these members. Answer each with `Engine.bound` or `Engine.refused`, or all with `Engine.withdrawn`."""

    gang: GangKey
    bindings: tuple[Binding, ...]
    group: PodGroup | None
    """Read it afresh first, and withdraw if it no longer asks the same."""
    dry_run_first: bool
    queued_since: float | None = None
    """Set if these binds start the gang."""


class Ground(StrEnum):
    """Why pods are evicted."""

    OVERRUN = "overrun"
    RECLAIM = "reclaim"
    PRIORITY = "priority"
    ROLLBACK = "rollback"


class Evict(Struct, frozen=True):
    """Evict these pods, for as long as `Engine.is_doomed` says so."""

    gang: GangKey
    pods: tuple[Pod, ...]
    cause: str
    job: Job | None = None
    """If given, suspend this Job instead: its controller then removes the pods without counting them as failed."""
    ground: Ground = Ground.PRIORITY


class Resume(Struct, frozen=True):
    """Resume a Job that we suspended, and remove our mark."""

    job: Job


class Provide(Struct, frozen=True):
    """Write these choices on their claims or volumes, while `Engine.is_wanted`. Answer each with `Engine.provided`."""

    gang: GangKey
    choices: tuple[Choice, ...]


Command = Bind | Evict | Resume | Provide
