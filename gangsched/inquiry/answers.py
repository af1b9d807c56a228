"""What the commands print as JSON and YAML. The field names are public: never rename one.

Times are RFC 3339, and amounts are Kubernetes quantities by resource name.
"""

from typing import Literal

from msgspec import Struct


class Answer(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Hold(Answer):
    """A reservation."""

    purpose: str
    nodes: int
    until: str
    message: str


class GangEntry(Answer):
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
    expected_start: str | None = None
    reservation: Hold | None = None


class Status(Answer):
    at: str
    gangs: list[GangEntry]
    """Those in line in their order, then the others that wait, then those that run."""
    notes: list[str] = []
    """What limits the answer, such as a missing permission."""


class Use(Answer):
    resource: str
    used: str
    guaranteed: str | None = None
    limit: str | None = None


class QueueEntry(Answer):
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
    resources: list[Use]


class QueueTree(Answer):
    at: str
    queues: list[QueueEntry]
    """Each is followed by those below it."""
    notes: list[str] = []


class Sieve(Answer):
    constraint: str
    removes: int
    """Of the nodes that the constraints before it left."""
    left: int


class ShapeFit(Answer):
    """Where the members of one shape could go."""

    members: int
    example: str
    """The name of one of them."""
    requests: dict[str, str]
    nodes: int
    constraints: list[Sieve]
    fit: int
    """How many such members the nodes that are left hold."""


class Suggestion(Answer):
    """One change that would start the gang by itself, as a pass of the engine has shown."""

    kind: Literal[
        "AddNodes",
        "Uncordon",
        "Tolerate",
        "DropNodeSelector",
        "DropTopology",
        "LowerMinMember",
        "AddMembers",
        "RemoveGates",
        "SetSchedulerName",
        "CreatePodGroup",
        "CreateQueue",
        "DeclareRuntime",
        "RaiseLimit",
        "ChangeQueue",
        "RaisePriority",
        "EndGangs",
    ]
    text: str
    count: int | None = None
    """Nodes or members to add, the new minMember, or the run time in seconds."""
    names: list[str] = []
    """The nodes, taint keys, labels, queues, class or gangs that the text speaks of."""
    limits: dict[str, dict[str, str]] = {}
    """New limits by queue."""
    evicts: int = 0
    """How many pods would be evicted for the start."""


class Explanation(Answer):
    at: str
    gang: GangEntry
    shapes: list[ShapeFit] = []
    ahead: list[GangEntry] = []
    """The first of those that are tried before it and compete for its nodes or its quota."""
    ahead_count: int = 0
    suggestions: list[Suggestion] = []
    notes: list[str] = []


class Eviction(Answer):
    gang: str
    """As namespace/name."""
    pods: list[str]
    cause: str


class Outcome(Answer):
    gang: GangEntry
    verdict: Literal["Starts", "Preempts", "Waits", "Runs"]
    """`Runs` is for a gang that has started already."""
    placement: dict[str, str] = {}
    """The node of each pod that starts, at once or after the evictions."""
    evictions: list[Eviction] = []
    suggestions: list[Suggestion] = []


class Plan(Answer):
    at: str
    starts_now: bool
    gangs: list[Outcome]
    notes: list[str] = []
