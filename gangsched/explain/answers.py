"""What the commands print as JSON and YAML. The field names are public: never rename one.

Times are RFC 3339, and amounts are Kubernetes quantities by resource name.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gangsched.model.quantities import format_quantity


def quantities(amounts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Amounts as an answer shows them. The pod slots are left out."""
    return {name: format_quantity(name, amount) for name, amount in sorted(amounts) if name != "pods"}


class Answer(Struct, frozen=True, rename="camel"):
    pass


SchedulerState = Literal["Running", "Stopped", "Unknown", "Assumed"]


class SchedulerEntry(Answer, frozen=True, kw_only=True):
    """The scheduler from whose settings and reservations an answer starts."""

    name: str
    state: SchedulerState
    """`Assumed` is for a file that does not say, which is read as if a scheduler had just started on it."""
    message: str = ""
    """Why the state is not `Running`."""
    last_seen: str | None = None
    """When one that has stopped was last alive."""
    settings: dict[str, str] = {}
    """Its flags, such as {"reserve-after": "5m"}. Empty if it has published none."""
    what_if: dict[str, str] = {}
    """The flags that were given here and differ from those. The answer then says what would be."""


class ReservationEntry(Answer, frozen=True, kw_only=True):
    purpose: str
    nodes: int
    until: str | None
    """None for a starving gang whose start is unknown."""
    message: str
    node_names: list[str] = []
    waits_for: list[str] = []
    """The first of the gangs, or pods in no gang, that must end or leave. Each as namespace/name."""


class GangEntry(Answer, frozen=True, kw_only=True):
    namespace: str
    name: str
    position: int | None = None
    """Its place in the whole cluster's line, from 1. None if it is not in line: it runs, or cannot be tried yet."""
    phase: str
    queue: str
    priority: int = 0
    minimum: int
    members: int
    scheduled: int
    needs: dict[str, str] = {}
    """The least that it must still be given in order to start."""
    runtime_seconds: float | None = None
    queued_since: str | None = None
    wait_seconds: int | None = None
    reason: str = ""
    """Empty for a gang that runs or starts now."""
    message: str = ""
    starts_now: bool = False
    """Whether it is unbound, and the scheduler's next pass would bind it."""
    would_start: bool = False
    """In place of `starts_now`, while no scheduler is known to run."""
    expected_start: str | None = None
    guessed_start: str | None = None
    """Only where there is no `expected_start`."""
    may_reserve_at: str | None = None
    """When it will have waited long enough for room to be reserved for it. None once it has."""
    reservation: ReservationEntry | None = None
    flavors: list[str] = []
    """Those on which it runs or starts now, or else those of the room that is reserved for it."""
    preempted: str | None = None
    """Who has evicted it and why, until it starts again."""
    hidden: bool = False
    """Whether a shared dashboard hides it from this user. It then tells only its size, queue and position."""


class Status(Answer, frozen=True, kw_only=True):
    at: str
    gangs: list[GangEntry]
    """Those in line in their order, then the others that wait, then those that run."""
    notes: list[str] = []
    """What limits the answer, such as a missing permission."""
    scheduler: SchedulerEntry | None = None


class ResourceUse(Answer, frozen=True, kw_only=True):
    resource: str
    used: str
    guaranteed: str | None = None
    limit: str | None = None
    borrowed: str | None = None
    """What it uses beyond its guarantee, as in the GangQueue's status."""


class QueueEntry(Answer, frozen=True, kw_only=True):
    """Amounts and counts include the queues below."""

    name: str
    parent: str | None
    depth: int
    weight: float
    usable: bool
    reason: str
    message: str
    running: int
    waiting: int
    resources: list[ResourceUse]


class QueueTree(Answer, frozen=True, kw_only=True):
    at: str
    queues: list[QueueEntry]
    """Each is followed by those below it."""
    notes: list[str] = []
    scheduler: SchedulerEntry | None = None


class ConstraintCount(Answer, frozen=True, kw_only=True):
    constraint: str
    removes: int
    """How many it removes of the nodes that the constraints before it left."""
    left: int


class ShapeFit(Answer, frozen=True, kw_only=True):
    """Where the members of one shape could go."""

    members: int
    example: str
    """The name of one of them."""
    requests: dict[str, str]
    nodes: int
    constraints: list[ConstraintCount]
    fit: int
    """How many such members the nodes that are left hold."""


class FlavorEntry(Answer, frozen=True, kw_only=True):
    """Why the gang cannot start now if it keeps to one flavor."""

    flavors: list[str]
    """Several only where its roles need different ones. The empty name stands for the nodes without the label."""
    reason: str
    message: str


class NewNodes(Answer, frozen=True, kw_only=True):
    count: int
    like: str | None = None
    """The node to copy. None if no existing node would do."""
    allocatable: dict[str, str] = {}
    labels: dict[str, str] = {}
    """`allocatable` and `labels` describe the node if there is none to copy."""


ChangeKind = Literal[
    "AddNodes",
    "Uncordon",
    "Tolerate",
    "DropNodeSelector",
    "DropNodeAffinity",
    "DropPodAffinity",
    "DropPodAntiAffinity",
    "DropTopologySpread",
    "PreferTopology",
    "LowerRequest",
    "LowerMinMember",
    "AddMembers",
    "Resume",
    "Release",
    "ReleaseQueue",
    "RemoveGates",
    "SetSchedulerName",
    "CreatePodGroup",
    "CreateQueue",
    "ChangeQueue",
    "RaiseLimit",
    "RaiseLimitPerUser",
    "DeclareRuntime",
    "RaisePriority",
]


class Change(Answer, omit_defaults=True, frozen=True, kw_only=True):
    kind: ChangeKind
    text: str
    min_member: int | None = None
    runtime_seconds: int | None = None
    names: list[str] = []
    """The nodes, pods, taint keys, labels, queue, class or workload that the text speaks of."""
    nodes: list[NewNodes] = []
    members: dict[str, int] = {}
    """How many to add, by role. The empty role stands for any role."""
    requests: dict[str, str] = {}
    limits: dict[str, dict[str, str]] = {}
    """By queue."""


class Suggestion(Answer, frozen=True, kw_only=True):
    """Changes that start the gang if they are made in this order, as a dry run has shown."""

    text: str
    changes: list[Change]
    evicts: int = 0
    """How many pods would be evicted for the start."""


class RunEntry(Answer, frozen=True, kw_only=True):
    start: str
    end: str
    outcome: str
    evicted_for: str | None = None
    """The gang that took its room, as namespace/name."""
    message: str | None = None


class Findings(Answer, frozen=True, kw_only=True):
    """What a search for suggestions has found so far."""

    suggestions: list[Suggestion] = []
    trials: int = 0
    done: bool = False
    cut_short: bool = False
    """Whether the budget kept a trial from being made."""
    notes: list[str] = []


class Explanation(Answer, frozen=True, kw_only=True):
    at: str
    gang: GangEntry
    runs: list[RunEntry] = []
    """The last five that have ended, the oldest first."""
    shapes: list[ShapeFit] = []
    by_flavor: list[FlavorEntry] = []
    """In the order in which it tries them."""
    ahead: list[GangEntry] = []
    """The first of those that are tried before it and compete for its nodes or its quota."""
    ahead_count: int = 0
    suggestions: list[Suggestion] = []
    cut_short: bool = False
    """Whether the budget cut the search for suggestions short."""
    notes: list[str] = []
    scheduler: SchedulerEntry | None = None

    def with_findings(self, found: Findings) -> "Explanation":
        return replace(self, suggestions=found.suggestions, cut_short=found.cut_short, notes=found.notes + self.notes)


class Eviction(Answer, frozen=True, kw_only=True):
    gang: str
    """As namespace/name."""
    pods: list[str]
    cause: str


class Outcome(Answer, frozen=True, kw_only=True):
    gang: GangEntry
    verdict: Literal["Starts", "Preempts", "Waits", "Runs", "Ended"]
    """`Runs` and `Ended` are for a gang that exists, and to which the manifests add no member."""
    placement: dict[str, str] = {}
    """The node of each pod that starts, at once or after the evictions."""
    evictions: list[Eviction] = []
    by_flavor: list[FlavorEntry] = []
    suggestions: list[Suggestion] = []


class Plan(Answer, frozen=True, kw_only=True):
    at: str
    starts_now: bool
    gangs: list[Outcome]
    unforeseen: dict[str, int] = {}
    """How many workloads of each kind would have pods made for them that the plan lacks."""
    notes: list[str] = []
    scheduler: SchedulerEntry | None = None


class UsageEntry(Answer, omit_defaults=True, frozen=True, kw_only=True):
    """Of the first four fields, only those that were asked for are set."""

    day: str | None = None
    queue: str | None = None
    namespace: str | None = None
    user: str | None = None
    resource: str
    flavor: str
    hours: float
    """Of one device, core or GiB."""


class UsageReport(Answer, frozen=True, kw_only=True):
    at: str
    since: str
    until: str
    rows: list[UsageEntry]
    notes: list[str] = []
