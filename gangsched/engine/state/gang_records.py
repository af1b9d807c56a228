"""What the engine remembers about a gang, by subject. `Gang` names the one module that writes each record.

A record's default is what it starts as, so resetting one is replacing it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.engine.state.causes import Wait
from gangsched.engine.state.decisions import Start
from gangsched.model.commands import Binding
from gangsched.model.pods import Pod, Stage
from gangsched.model.quantities import Amounts
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.storage import ClaimKey

DEFAULT_TIMEOUT = 60.0


class Spec(NamedTuple):
    """The gang's settings, from all their sources."""

    ours: bool = False
    """Whether we schedule it, and may write about it."""
    minimum: int = 1
    roles: tuple[tuple[str, int], ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    queue: str = DEFAULT_QUEUE
    priority: int = 0
    preempts: bool = True
    runtime: float | None = None
    """The declared one, or else the longest of the members' deadlines."""
    declared: float | None = None
    orphaned: bool = False
    """Whether its pods name a PodGroup that does not exist."""
    grace: float = 0
    required: str | None = None
    preferred: tuple[str, ...] = ()
    min_resources: Amounts = ()
    """Empty unless the gang arrives in stages."""
    stage: Stage | None = None
    """Set where a leader starts before its workers exist."""
    obstacle: Wait | None = None
    """What makes the settings unusable."""


class Run(NamedTuple):
    """A run lasts from the gang's start for as long as a member is placed."""

    id: str | None = None
    """That of the attempt that began it. Empty if another scheduler did, and None while the gang does not run."""
    started: float = 0
    peak: int = 0
    """The largest minimum that it has met. Above that, missing members are not replacements."""
    backfills_for: float | None = None
    """If it started inside a reservation, the seconds within which it promised to be gone."""
    is_staged: bool = False
    """Whether its wait for members to come is over."""


class Loss(NamedTuple):
    pod: Pod
    node: str
    at: float


class Timing(NamedTuple):
    """What the placed members' expected ends were worked out from."""

    placings: int = 0
    runtime: float | None = None
    declared: float | None = None
    orphaned: bool = False
    started: float = 0


class Age(NamedTuple):
    queued_since: float | None = None
    kept_until: float = 0
    """Until then it keeps its age without members, which are expected back."""


@dataclass(slots=True)
class Attempt:
    """One try at binding members that must start together."""

    id: str
    size: int
    deadline: float
    minimum: int = 0
    """The minimum that the gang meets with these binds. 0 for a leader that starts alone."""
    in_flight: dict[str, Binding] = field(default_factory=dict)
    """Binds that have no answer yet. Their pods are placed and charged."""
    bound: set[str] = field(default_factory=set)
    owed: dict[str, str | None] = field(default_factory=dict)
    """Pods that it meant to bind and that wait again, with the node that was planned, if known."""
    stalled: float = 0
    """How much of the current binds' time has been added to the deadline, since the API server did not serve them."""
    refusal: str | None = None
    """Why one of the current binds failed."""
    last_refusal: str | None = None
    refusals: int = 0


class BindBackOff(NamedTuple):
    """After failed binds or volumes. It outlasts its `retry_at`, so that the next binds are dry-run first."""

    wait: Wait
    why: str
    failures: int = 0


class Preparation(NamedTuple):
    """A start that waits for its members' claims."""

    start: Start
    deadline: float
    claims: dict[ClaimKey, str]
    """With their UIDs."""
    asked: object
    """The settings for which it was planned."""
    refusals: dict[ClaimKey, str]


class Evicted(NamedTuple):
    """What the gang has suffered as a victim."""

    preempted: str | None = None
    """By whom and how, until it starts again."""
    spokesman: Pod | None = None
    """The evicted member that carries the event, if no other can."""
    overran: bool = False
    """Whether it was evicted for outstaying its declared run time, which is then no longer believed."""


class UnwantedEviction(NamedTuple):
    """Members whose preemptor has given up."""

    call_off_at: float
    uids: list[str]


class EvictionBackOff(NamedTuple):
    """What the gang has done as a preemptor since it last started."""

    has_evicted: bool = False
    """Whether pods were evicted for a start that it has yet to make."""
    failures: int = 0
    until: float = 0
    why: str = ""
    """Why its last evictions did not start it."""


class Outlook(NamedTuple):
    """What a look at the whole line has said about the gang."""

    is_labelled: bool = False
    beyond_limit: Wait | None = None
    """Told in place of a wait for room, while the gangs before it would use up its queue's limit."""
    estimated_start: float | None = None
