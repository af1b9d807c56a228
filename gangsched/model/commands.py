"""What the engine asks its shell to do."""

from msgspec import Struct

from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod, Stamp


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


class Evict(Struct, frozen=True):
    """Evict these pods, for as long as `Engine.is_doomed` says so."""

    gang: GangKey
    pods: tuple[Pod, ...]
    cause: str


Command = Bind | Evict
