"""What the engine remembers about a gang, by subject. `Gang` names the one module that writes each record.

The defaults are the initial values, so a record is reset by replacing it with a new one.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf
from typing import NamedTuple

from gangsched.engine.state.causes import Wait
from gangsched.engine.state.decisions import Start
from gangsched.engine.state.run_history import RunClass
from gangsched.model.commands import Binding, EvictionReason
from gangsched.model.devices import AllocatedDevice
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, Tally
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.runs import Outcome
from gangsched.model.storage import ClaimKey
from gangsched.model.usage import Payer
from gangsched.model.workloads import WorkloadKey

DEFAULT_TIMEOUT = 60.0
ANY_RESERVER = GangKey("", "")
"""After a restart it is not known to whom an interruptible gang yields."""


class Owner(NamedTuple):
    """A workload of the gang's members."""

    top: WorkloadKey
    source: WorkloadKey
    """The one that the pods name, whose templates they are made from."""
    replica: int | None
    uid: str | None
    """The top's. None if it has never been seen."""


class SuccessCount(NamedTuple):
    """What a controller says of its own pods that have succeeded."""

    controller: str
    role: str
    succeeded: int
    replaced: int
    """So many of its successes are followed by another pod, and so do not count toward the minimum."""


class Suspension(IntEnum):
    """Why the gang's workload is suspended. Of several workloads, the lowest value counts."""

    BY_ITS_USER = 1
    BY_US = 2
    PARKED = 3
    """By us, and its pods are gone. It is resumed once room is reserved for it."""


class Spec(NamedTuple):
    """The gang's settings, merged from its PodGroup and its members."""

    ours: bool = False
    """Whether we schedule the gang and may write its status."""
    minimum: int = 1
    roles: tuple[tuple[str, int], ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    queue: str = DEFAULT_QUEUE
    user: str = ""
    """Who submitted the gang. It is empty if nothing says so."""
    priority: int = 0
    preempts: bool = True
    hold: bool = False
    """Whether its PodGroup, a member or a workload says that it must not start."""
    held_for_overrun: bool = False
    interruptible: bool = False
    """Whether it checkpoints, so that an eviction costs it little. A scavenger always counts as such."""
    scavenger: bool = False
    runtime: float | None = None
    """`declared` or, if there is none, the longest of the members' deadlines, or else its queue's maximum."""
    declared: float | None = None
    """The run time that the user declared, or else its queue's default."""
    orphaned: bool = False
    """Whether its pods name a PodGroup that does not exist."""
    grace: float = 0
    required: str | None = None
    preferred: tuple[str, ...] = ()
    min_resources: Amounts = ()
    is_staged: bool = False
    """Whether some pods of its workload are created only once members of it run."""
    essential: frozenset[str] = frozenset()
    """The templates whose pods are never surplus."""
    success_counts: tuple[SuccessCount, ...] = ()
    suspension: Suspension | None = None
    queue_hint: str | None = None
    """A queue that it names in another scheduler's words."""
    ends_by: frozenset[float | None] | None = None
    """When its members' workloads reach their deadlines."""
    why_blocked: Wait | None = None
    """Why the gang cannot be tried with these settings, or None if it can."""


class Run(NamedTuple):
    """A run lasts from the gang's start for as long as a member is placed."""

    id: str | None = None
    """The id of the attempt that began the run. It is empty if another scheduler did, and None if there is no run."""
    started: float = 0
    peak: int = 0
    """The largest minimum that the gang has met. Members that are missing beyond that are not replacements."""
    backfills_for: float | None = None
    """If the gang was backfilled, the number of seconds after its start by which it must be gone."""
    yields_to: tuple[GangKey, ...] = ()
    """The starving gangs in whose room it runs only because it is interruptible."""
    run_class: RunClass | None = None
    """None if the run says nothing of run times, as when it was not expected to end."""
    is_staged: bool = False
    """Whether the gang has stopped reserving room for members that do not exist yet."""


@dataclass(slots=True)
class RunTotals:
    """What a run's ended pods add up to."""

    payer: Payer | None = None
    """None until one has ended."""
    workload: str | None = None
    priority: int = 0
    minimum: int = 0
    queued_since: float | None = None
    start: float = inf
    end: float = 0
    nodes: set[str] = field(default_factory=set)
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    seconds: dict[str, Tally] = field(default_factory=dict)
    """Resource-seconds by flavor."""
    eviction: tuple[EvictionReason | None, str] | None = None
    """If we evicted the last of its members: why, and the same in words."""
    is_recovered: bool = False
    """Whether it had ended before this process started."""


class Loss(NamedTuple):
    """A member that a running gang has lost, with its node and the time of the loss."""

    pod: Pod
    node: str
    left_at: float
    """When the pod left its node, or is to."""
    minimum: int
    """What the gang had met when it lost the pod."""
    devices: tuple[AllocatedDevice, ...] = ()


class Timing(NamedTuple):
    """The inputs from which the placed members' expected ends were last computed."""

    placings: int = 0
    runtime: float | None = None
    declared: float | None = None
    orphaned: bool = False
    started: float = 0
    ends_by: frozenset[float | None] | None = None


class Age(NamedTuple):
    """Since when the gang has waited, which gives it its place in line."""

    queued_since: float | None = None
    kept_until: float = 0
    """The gang keeps its age until this time even if it has no members, because they are expected back."""
    is_suspended: bool = False
    """Whether its workload is suspended, which keeps the age for as long as that lasts."""

    def is_kept(self, now: float) -> bool:
        return self.is_suspended or now < self.kept_until


@dataclass(slots=True)
class Attempt:
    """One try at binding members that must start together."""

    id: str
    size: int
    deadline: float
    minimum: int = 0
    """The minimum that the gang meets with these binds. It is 0 for a leader that starts alone."""
    in_flight: dict[str, Binding] = field(default_factory=dict)
    """The binds that have no answer yet, by pod UID. Their pods count as placed and are charged."""
    bound: set[str] = field(default_factory=set)
    owed: dict[str, str | None] = field(default_factory=dict)
    """The pods of this attempt that are waiting again, each with its planned node if that is known."""
    stalled: float = 0
    """How many seconds were added to the deadline because the API server throttled the current binds or was away."""
    refusal: str | None = None
    """Why one of the current binds failed."""
    last_refusal: str | None = None
    refusals: int = 0


class BindBackOff(NamedTuple):
    """The pause after failed binds or volumes. The record outlasts the pause, so that the next binds are dry-run."""

    wait: Wait
    why: str
    failures: int = 0


class Rehearsal(NamedTuple):
    """The dry run of a preemptor's binds."""

    command: int
    has_passed: bool = False


class Preparation(NamedTuple):
    """A planned start that waits for its members' volumes and devices."""

    start: Start
    deadline: float
    claims: dict[ClaimKey, str]
    """The UID of each of their volume claims."""
    asked: object
    """The gang's settings when the start was planned. The plan is dropped if they change."""
    refusals: dict[ClaimKey, str]
    device_refusals: list[str]


class ReleaseBackOff(NamedTuple):
    """The pause after the API server has refused to release a device claim."""

    until: float = 0
    failures: int = 0


class Evicted(NamedTuple):
    """What is remembered about the gang's evictions as a victim."""

    preempted: str | None = None
    """Says who preempted the gang and how. It is cleared when the gang starts again."""
    representative: Pod | None = None
    """The evicted pod to which events are attached if the gang has no PodGroup and no member left."""
    overran: bool = False
    """Whether the gang was evicted for exceeding its declared run time. It may then no longer backfill."""


class BookingAhead(NamedTuple):
    """A running gang has members on nodes that are booked for others."""

    evicts_at: float
    notice: str | None
    """What it is told, unless its declared end comes in time."""


class RunLimit(NamedTuple):
    """When a gang will have run for the maximum of this queue."""

    ends: float
    seconds: float
    queue: str


class Stop(NamedTuple):
    """What its queue's maximum run time and stop policy have in store for a gang."""

    limit: RunLimit | None = None
    warned_of: float | None = None
    """The end of which it has been told."""
    hold_due: float | None = None
    """Set once its hold has been ordered. From then on it is evicted without one."""
    drained: tuple[str, ...] = ()
    """The UIDs of the pods that a drain has evicted, for as long as the drain lasts."""
    due: float | None = None
    """When to look at it again."""


class UnwantedEviction(NamedTuple):
    """Evictions that their preemptor no longer needs, and the time at which to cancel them."""

    cancel_at: float
    uids: list[str]


class EvictionBackOff(NamedTuple):
    """What the gang has done as a preemptor since it last started."""

    has_evicted: bool = False
    """Whether pods were evicted for a start that it has yet to make."""
    has_lost_room: bool = False
    failures: int = 0
    until: float = 0
    why: str = ""
    """Why its last evictions did not start it."""


class Outlook(NamedTuple):
    """What the last scan of all waiting gangs found for this one. It affects status only."""

    is_limit_checked: bool = False
    """Whether a scan has worked out `beyond_limit` since the gang began to wait for room."""
    beyond_limit: Wait | None = None
    """This is reported instead of a wait for room while the gangs ahead would use up the queue's limit."""
    estimated_start: float | None = None
    lender: str | None = None
    """The queue whose guarantee may take the room that the gang would borrow. It then has no estimated start."""
    is_guessed: bool = False
    """Whether a scan has worked out `guessed_start`."""
    guessed_start: float | None = None
