"""Pods, reduced to what scheduling reads."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.devices import ClaimEntry
from gangsched.model.groups import OURS, Dialect, Settings
from gangsched.model.shapes import Shape
from gangsched.model.storage import Mounts


class Controller(Struct, frozen=True):
    """A pod's controlling owner. The ReplicaSets of a Deployment all have its kind and name."""

    kind: str
    name: str
    uid: str
    backs_off: bool = False
    """Whether it waits ever longer before it replaces failed pods, as a Job does."""
    looks_periodic: bool = False
    """A guess at `Workload.is_periodic` from its name, for as long as the workload has not been seen."""

    @property
    def is_per_node(self) -> bool:
        """Whether its pods belong to their node, so that a drain leaves them too. A static pod's owner is its node."""
        return self.kind in ("DaemonSet", "Node")


LEADER, WORKER = "leader", "worker"
"""The names of the templates of a replica whose pods tell its size."""


class Membership(Struct, frozen=True):
    """What a pod's own labels say of a workload whose controller makes gangs."""

    workload: Controller
    """The highest that the pod names. Its UID is empty where the pod does not show it."""
    template: str = ""
    replica: int | None = None
    """Which of the workload's independent copies it belongs to."""
    is_gang: bool = True
    """Whether the workload is a gang with no PodGroup or annotation."""
    head: bool = False
    """Whether it is a head, launcher, leader or driver. That is bound first, and is never surplus."""
    essential: bool = False
    """As `Template.essential`, for when the workload cannot be read."""
    size: int | None = None
    """How many pods its replica has, one `LEADER` and its `WORKER`s, if the pod tells."""
    topology: str | None = None
    """The other pods of its replica will be pinned to the head's domain of this label."""
    advice: str = ""
    """As `Workload.advice`, for when the workload cannot be read."""


class Traits(Struct, frozen=True, cache_hash=True):
    """What a pod says about its gang. Like a shape, it is shared by the pods of one template."""

    scheduler: str = "gangsched"
    group: str | None = None
    dialect: Dialect = OURS
    role: str = ""
    settings: Settings = Settings()
    controller: Controller | None = None
    membership: Membership | None = None
    priority: int = 0
    preempts: bool = True
    system: bool = False
    """Whether its priority class is one of Kubernetes' own."""
    finite: bool = False
    """Whether its restart policy lets it end."""
    deadline: float | None = None
    grace: float = 30

    @property
    def controllers(self) -> list[Controller]:
        """Its own controller, and the workload that its labels name."""
        return [each for each in (self.controller, self.membership.workload if self.membership else None) if each]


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
    user: str = ""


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
    finished_at: float | None = None
    """When its last container ended, if the pod has finished and says so."""
    binding_record: BindingRecord | None = None
    unscheduled: PodCondition | None = None
    """Its PodScheduled condition, while that is false."""
    reserved: PodCondition | None = None
    """Its gangsched.io/Reserved condition, while that is true."""
    version: str = ""
    mounts: Mounts | None = None
    claims: tuple[ClaimEntry, ...] = ()
    extended_claim: str | None = None
    """The claim that its status names for its extended resources."""
    rejected: bool = False
    """Whether it has failed because its node's kubelet would not admit it."""
    evicted: bool = False
    """Whether it terminates because somebody asked the Eviction API."""
    tracked: bool = False
    """Whether it has the finalizer by which a Job counts it as failed if it is evicted."""
    untracked: bool = False
    """Whether we have taken that finalizer off."""
    consumes: str | None = None
    """The ProvisioningRequest that it names."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
