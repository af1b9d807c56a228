"""All that the checker knows: what the API server stored, what the scheduler was shown, and what it ordered and said.

Every object has a name that is unique in its kind. A gang's PodGroup, workload and disruption budget have its name.
"""

from typing import Literal

from msgspec import Struct

Amounts = dict[str, int]
"""Of `cpu`, `gpu` and `device`. A queue may also name a flavor, as in `gpu:h100`."""

SCHEDULER = "gangsched"


class Gang(Struct, frozen=True, kw_only=True):
    """What a user has submitted. Its pods are all alike."""

    name: str
    queue: str
    """The only queue that admits its namespace."""
    kind: Literal["pods", "Job", "JobSet", "StatefulSet"]
    size: int
    minimum: int
    has_group: bool
    """Whether it has a PodGroup, whose minimum then counts."""
    requests: Amounts
    flavor: str | None = None
    """The only one that it accepts."""
    priority: int = 0
    timeout: float = 60
    grace: float = 0
    declared: float | None = None
    deadline: float | None = None
    """Its workload's activeDeadlineSeconds."""
    is_staged: bool = False
    """Whether its other pods are created only once its leader is Ready."""
    is_interruptible: bool = False
    repels: bool = False
    """Whether its anti-affinity keeps all other namespaces' gangs off its nodes."""
    is_hostile: bool = False
    """Nothing is promised to its owner, who may have written anything else on its objects."""


class Pod(Struct, frozen=True, gc=False):
    name: str
    """Its UID."""
    gang: str
    """It is empty for another scheduler's pod."""
    requests: Amounts
    node: str | None = None
    phase: str = "Pending"
    is_terminating: bool = False
    is_untracked: bool = False
    is_told_why: bool = False

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Node(Struct, frozen=True):
    name: str
    allocatable: Amounts
    flavor: str
    rack: str
    is_cordoned: bool = False


class Group(Struct, frozen=True, gc=False):
    name: str
    uid: str
    version: int
    minimum: int
    is_held: bool = False


class Workload(Struct, frozen=True, gc=False):
    name: str
    is_suspended: bool = False
    is_marked: bool = False
    is_held: bool = False
    has_ended: bool = False
    succeeded: int = 0


class Queue(Struct, frozen=True, kw_only=True):
    name: str
    parent: str | None = None
    guaranteed: Amounts = {}
    limit: Amounts = {}
    stop_policy: str = "None"
    is_scavenger: bool = False
    max_grace: float = 600
    reclaim_after: float = 0
    min_runtime: float = 0
    max_runtime: float = 0


class Booking(Struct, frozen=True):
    name: str
    rack: str
    start: float
    end: float
    queues: tuple[str, ...]


class Budget(Struct, frozen=True):
    name: str
    allowed: int


class Claim(Struct, frozen=True, gc=False):
    name: str
    """The UID of its pod."""
    devices: tuple[str, ...]
    """Each as `node/device`."""


Object = Pod | Node | Group | Workload | Queue | Booking | Budget | Claim


class Entry(Struct, frozen=True, gc=False):
    at: float


class Submitted(Entry, frozen=True):
    gang: Gang


class Stored(Entry, frozen=True):
    object: Object
    exists: bool
    by: str


class Shown(Entry, frozen=True):
    """The engine has been given this version of an object."""

    object: Object
    exists: bool


class Counted(Entry, frozen=True):
    """A Job has counted a pod as failed."""

    gang: str
    pod: str
    by: str
    """Who ended the pod."""


class Started(Entry, frozen=True):
    """A new engine, which has been shown nothing yet."""


class BindsOrdered(Entry, frozen=True):
    gang: str
    nodes: dict[str, str]
    """By pod."""


class BindsUndone(Entry, frozen=True):
    """The engine has been told that these binds were refused or never sent."""

    pods: tuple[str, ...]


class Victim(Struct, frozen=True):
    gang: str
    pods: tuple[str, ...]
    reason: str
    preemptor: str | None = None
    may_override_budgets: bool = False


class EvictionsOrdered(Entry, frozen=True):
    """All evictions and suspensions of one step."""

    victims: tuple[Victim, ...]
    reservers: tuple[str, ...] = ()
    """The gangs for which the engine says that it reserves room."""


class EvictionsCancelled(Entry, frozen=True):
    pods: tuple[str, ...]


class EvictionRefused(Entry, frozen=True):
    """By a disruption budget."""

    gang: str


class Said(Entry, frozen=True):
    """A gang's status."""

    gang: str
    reason: str
    message: str
    scheduled: int
    is_whole: bool
    reserved_for: str | None = None
    start: float | None = None
    """The start that it is promised."""


class Fault(Entry, frozen=True):
    """One that took effect."""

    kind: str
    detail: str


class Broke(Entry, frozen=True):
    """The engine raised an exception, did not come to rest, or reported a bug of its own."""

    how: str


class Phase(Entry, frozen=True):
    """In a `storm` faults strike. In a `calm` none does, though the hostile tenant goes on for a while.

    By the `rest` that ends a calm, all that could happen has. In the `drain` each gang that runs finishes.
    """

    name: Literal["storm", "calm", "rest", "drain", "end"]


class Violation(Struct, frozen=True):
    at: float
    check: str
    text: str
    gangs: tuple[str, ...] = ()
