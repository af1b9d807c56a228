"""Pods, reduced to what scheduling reads."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.groups import Dialect, Settings
from gangsched.model.shapes import Shape
from gangsched.model.storage import Mounts


class Controller(Struct, frozen=True):
    """A pod's controlling owner. The ReplicaSets of a Deployment all have its kind and name."""

    kind: str
    name: str
    uid: str


class Stage(Struct, frozen=True):
    """Membership of a group whose leader may have to start before the others are created."""

    size: int
    leader: bool
    lineage: str
    """An id that the group shares with every group that replaces it."""
    topology: str | None = None
    """The workers will be pinned to the leader's domain of this label."""


class Traits(Struct, frozen=True, cache_hash=True):
    """What a pod says about its gang. Like a shape, it is shared by the pods of one template."""

    scheduler: str = "gangsched"
    group: str | None = None
    dialect: Dialect = Dialect.OURS
    role: str = ""
    settings: Settings = Settings()
    controller: Controller | None = None
    stage: Stage | None = None
    priority: int = 0
    preempts: bool = True
    system: bool = False
    """Whether its priority class is one of Kubernetes' own."""
    finite: bool = False
    """Whether its restart policy lets it end."""
    deadline: float | None = None
    grace: float = 30


class BindingRecord(Struct, frozen=True, gc=False):
    """What we record on a pod when we bind it, to recover from a restart. Users can forge it."""

    attempt: str
    size: int
    next: str
    """The UID of the next pod in a ring of all the pods that the attempt meant to bind.

    If that pod still waits, the attempt never finished. A pod that is bound by itself is in no ring.
    """
    run: str
    """The id of the attempt that started the gang."""
    minimum: int
    queue: str
    backfilled: bool = False


class PodCondition(Struct, frozen=True, gc=False):
    """A condition on a pod."""

    reason: str
    message: str


class Pod(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    shape: Shape
    traits: Traits = Traits()
    labels: Mapping[str, str] = {}
    created: float = 0
    node: str | None = None
    phase: str = "Pending"
    gated: bool = False
    nominated: str | None = None
    deleted: float | None = None
    """If the pod is terminating, the time at which its grace period ends."""
    bound_at: float | None = None
    ready_at: float | None = None
    binding_record: BindingRecord | None = None
    unscheduled: PodCondition | None = None
    """Its PodScheduled condition, while that is false."""
    reserved: PodCondition | None = None
    """Its gangsched.io/Reserved condition, while that is true."""
    version: str = ""
    mounts: Mounts | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
