"""What `Engine.view` shows: the gangs, queues, nodes and reservations that the engine knows, as frozen values."""

from collections.abc import Container, Mapping
from typing import Protocol

from msgspec import Struct

from gangsched.model.context import PriorityClass
from gangsched.model.devices import ClaimTemplate, ResourceSlice
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts
from gangsched.model.queues import GangQueue, QueueReport
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.reports import Report
from gangsched.model.runs import RunStatus
from gangsched.model.shapes import Shape
from gangsched.model.workloads import Workload, WorkloadKey


class GangSettings(Struct, frozen=True, gc=False, kw_only=True):
    """A gang's settings, merged from its PodGroup and its members."""

    minimum: int
    roles: tuple[tuple[str, int], ...]
    """The minimum of each role."""
    queue: str
    user: str
    """Who submitted it. Empty if nothing says so."""
    priority: int
    runtime: float | None
    grace: float
    required: str | None
    preferred: tuple[str, ...]
    """`required` and `preferred` are the node labels of its topology."""
    leader_first: bool
    """Whether a leader starts before its workers exist."""


class GangView(Struct, frozen=True, gc=False, kw_only=True):
    key: GangKey
    group: PodGroup | None
    workloads: tuple[Workload, ...]
    """The known controllers of its pods, from the lowest to the top."""
    ours: bool
    settings: GangSettings
    reported_settings: GangSettings
    """The same as `settings` while the gang has a member. After that, it keeps what the ended pods asked for."""

    waiting: tuple[Pod, ...]
    gated: tuple[Pod, ...]
    wrong_scheduler: tuple[Pod, ...]
    """The unbound members that name another scheduler."""
    placed: tuple[Pod, ...]
    """The members that are bound or being bound."""
    terminating: tuple[Pod, ...]
    ended: tuple[Pod, ...]

    succeeded: int
    """How many pods have succeeded, including those that have since been deleted."""
    credited: int
    """How many of those count toward the minimum."""
    missing: int
    """How many more members must be placed to meet the minimum."""
    missing_roles: tuple[tuple[str, int], ...]
    queued_since: float | None
    preempted: str | None
    """Why it was evicted, if it has not started since."""
    runs: tuple[RunStatus, ...]
    """The latest that have ended."""
    reason: Reason | None
    """Why it cannot start now. None if it does not wait."""
    reported_reason: Reason | None
    """The reason in its status. It differs where another cause matters more to the user, such as the queue's limit."""
    lender: str | None
    """The queue whose guarantee may take the room that it would borrow, so that it is promised no start time."""

    @property
    def unbound(self) -> tuple[Pod, ...]:
        return self.waiting + self.gated + self.wrong_scheduler

    @property
    def members(self) -> tuple[Pod, ...]:
        return self.unbound + self.placed

    @property
    def pods(self) -> tuple[Pod, ...]:
        return self.members + self.terminating + self.ended


class GangRequest(Struct, frozen=True, kw_only=True):
    """What a gang asks to have placed next: `count` of these pods, in one step."""

    pods: tuple[Pod, ...]
    shapes: tuple[tuple[Shape, int], ...]
    """The shape and size of each set of interchangeable pods. Two roles may have the same shape."""
    count: int
    roles: tuple[tuple[str, int], ...]
    """How many of the count must have each role."""
    partial: bool
    """Whether fewer than the count will do."""
    is_minimum: bool
    """False for surplus members, for replacements, and for what is left of an unfinished bind."""
    extra: Amounts
    """What must be reserved beside the pods, for members that do not exist yet."""
    least: Amounts
    """No choice of pods needs less than this. It includes `extra`."""
    first_choice: Amounts
    """What the pods that the engine would choose first need. It includes `extra`."""


class AssignedPodView(Struct, frozen=True, gc=False):
    """A pod of any scheduler that uses room on a node. One of ours counts from the moment we decide to bind it."""

    pod: Pod
    node: str
    evicting: bool


class ReservationView(Struct, frozen=True, kw_only=True):
    purpose: Purpose
    amounts: Mapping[str, Amounts]
    """By node name."""
    deadline: float
    start: float | None
    """When the room will be free, if that follows from declared run times."""
    victims: Mapping[GangKey, tuple[str, ...]]
    """The UIDs of the pods that are evicted to free the room, by their gang."""
    blockers: frozenset[str] = frozenset()
    """The UIDs of the pods whose end it waits for."""


class QueueView(Struct, frozen=True, kw_only=True):
    spec: GangQueue
    path: tuple[str, ...]
    """The names of the queues from the top of the tree down to this one."""
    used: Amounts
    """What this queue and the queues below it use."""
    max_runtime: float
    """Its own or the one that it inherits. 0 means none."""
    running_priorities: tuple[int, ...]
    """The priorities at which gangs run in this queue."""
    limit_per_user: Amounts
    """Its own, or the one that it inherits."""


class QuotaLeft(Struct, frozen=True):
    """One limit on a gang, from its own queue or from one above."""

    queue: str
    resource: str
    limit: int
    left: int
    """What is neither used nor reserved for other gangs."""
    is_per_user: bool = False


class CommonDevices(Struct, frozen=True):
    """Devices that several nodes reach. Each of those nodes has the whole count in its allocatable."""

    resource: str
    count: int
    nodes: tuple[str, ...]


class FlavorWait(Struct, frozen=True):
    """Why a gang cannot start if it keeps to one flavor."""

    flavors: tuple[str, ...]
    """There are several only if some of its pods can go to no other flavor than their own."""
    reason: Reason
    message: str


class EngineView(Protocol):
    """A read-only picture of an engine. Each part is built when it is first read, so an unread part costs nothing.

    The view itself is valid only until the engine next handles an event, steps or has its status pulled. Take a new
    one after that. The values that were read from it stay as they are.
    """

    @property
    def now(self) -> float: ...

    @property
    def policy(self) -> Policy: ...

    @property
    def has_changed_gangs(self) -> bool:
        """Whether the next step brings changed gangs up to date. No gang is decided before all of them are."""

    @property
    def gangs(self) -> Mapping[GangKey, GangView]:
        """All gangs. Their group, settings and pods are right even before the engine has taken a step."""

    @property
    def gang_of(self) -> Mapping[str, GangKey]:
        """The gang of each pod, by the pod's UID."""

    @property
    def requests(self) -> Mapping[GangKey, GangRequest]:
        """The requests of the gangs that can be tried. A gang that lacks members, for example, has none."""

    @property
    def reservations(self) -> Mapping[GangKey, ReservationView]: ...

    @property
    def nodes(self) -> tuple[Node, ...]: ...

    @property
    def common_devices(self) -> tuple[CommonDevices, ...]: ...

    @property
    def counted_in_shares(self) -> frozenset[str]:
        """The resources with shareable devices, each of which counts as the most requests that it could serve."""

    @property
    def claim_templates(self) -> tuple[ClaimTemplate, ...]: ...

    @property
    def assigned_pods(self) -> Mapping[str, AssignedPodView]:
        """The pods that use room on a node, by UID."""

    @property
    def queues(self) -> Mapping[str, QueueView]:
        """The queues by name, in alphabetical order."""

    @property
    def priority_classes(self) -> Mapping[str, PriorityClass]: ...

    @property
    def workloads(self) -> Mapping[WorkloadKey, Workload]:
        """All that are known, at every level."""

    def gangs_named(self, namespace: str, name: str) -> tuple[GangKey, ...]:
        """The gangs with this name. There are several only where a CronJob's runs overlap."""

    def pods_on(self, node: str) -> tuple[Pod, ...]: ...

    def local_slices(self, node: str) -> tuple[ResourceSlice, ...]:
        """The slices of the pools that only this node reaches."""

    def deadline_of(self, namespace: str, traits: Traits) -> float | None:
        """The activeDeadlineSeconds of a pod with these traits or of its Job, whichever is sooner."""

    def line(self, without: Container[GangKey]) -> tuple[GangKey, ...]:
        """The order in which the gangs that have a request will start, as far as that is known."""

    def report(self, gang: GangKey) -> Report:
        """The gang's status. Unlike `Engine.take_report`, this does not use up its events."""

    def queue_reports(self) -> tuple[QueueReport, ...]: ...

    def planned_placement(self, gang: GangKey) -> Mapping[str, str]:
        """The node of each member, by pod name, if the gang waits only for victims to leave or for its claims."""

    def reservers_in_the_way(self, gang: GangKey) -> tuple[GangKey, ...]:
        """The gangs whose reservations this gang may not use, on whichever nodes they are."""

    def booking_deadlines(self, gang: GangKey) -> tuple[float, ...]:
        """By when the gang would have to end to enter the nodes of each booking that keeps it out."""

    def eligible_nodes(self, gang: GangKey) -> frozenset[str]:
        """The nodes that some pod of the gang's request may use, going by selectors, node affinity and taints."""

    def share_nodes(self, gang: GangKey, other: GangKey) -> bool:
        """Whether some node is eligible for both."""

    def quota_left(self, gang: GangKey) -> tuple[QuotaLeft, ...]:
        """The limits on the resources in the gang's request."""

    def flavors_of(self, gang: GangKey) -> tuple[str, ...]:
        """The flavors on which it runs, or else those of its reserved room."""

    def flavor_waits(self, gang: GangKey) -> tuple[FlavorWait, ...]:
        """What keeps a gang that has a request from each flavor, in the order in which it tries them."""

    def stopped_by(self, queue: str) -> str | None:
        """The queue, at or above this one, whose stop policy holds its gangs."""

    def home(self, namespace: str) -> str:
        """The queue of the namespace's gangs that name none, or the default queue."""

    def admits(self, queue: str, namespace: str) -> bool:
        """Whether the queue exists, is usable, and takes gangs from this namespace."""
