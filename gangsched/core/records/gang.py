"""A gang: its pods sorted by standing, and what the engine remembers about it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gangsched.core.records.decisions import Wait
from gangsched.core.records.demand import Demand
from gangsched.core.records.reservations import Reservation
from gangsched.model.commands import Binding
from gangsched.model.groups import GangKey, PodGroup, Success
from gangsched.model.pods import Pod, Stage, Traits
from gangsched.model.quantities import Amounts
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.reasons import Purpose
from gangsched.model.reports import Notice
from gangsched.model.storage import ClaimKey

DEFAULT_TIMEOUT = 60.0


class Standing(IntEnum):
    """The first four are members."""

    WAITING = 0
    GATED = 1
    STRAY = 2
    """Unbound, and it names another scheduler."""
    PLACED = 3
    """Bound by anyone, or being bound by us."""
    LEAVING = 4
    SUCCEEDED = 5
    FAILED = 6


class Spec(NamedTuple):
    """The gang's settings, from all their sources."""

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


@dataclass(slots=True)
class Attempt:
    """One try at binding members that must start together."""

    id: str
    size: int
    deadline: float
    minimum: int = 0
    """The minimum that the gang meets with these binds. 0 for a leader that starts alone."""
    flying: dict[str, Binding] = field(default_factory=dict)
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


@dataclass(slots=True)
class Preparation:
    """A placement that waits for its members' volumes."""

    reservation: Reservation
    claims: dict[ClaimKey, str]
    """With their UIDs."""
    asked: object
    """The settings for which it was planned."""
    backfills: bool
    refusals: dict[ClaimKey, str] = field(default_factory=dict)


class Loss(NamedTuple):
    pod: Pod
    node: str
    at: float


@dataclass(slots=True, eq=False)
class Gang:
    key: GangKey
    group: PodGroup | None = None
    group_uid: str | None = None
    """That of its last PodGroup, which may be gone."""
    spec: Spec = Spec()  # noqa: RUF009 (immutable)
    ours: bool = False
    """Whether we may write about it."""

    pods: tuple[dict[str, Pod], ...] = field(default_factory=lambda: ({}, {}, {}, {}, {}, {}, {}))
    """By standing, then UID."""
    waiting: dict[str, Pod] = field(init=False)
    placed: dict[str, Pod] = field(init=False)
    """Two of `pods`, by name."""
    standing: dict[str, Standing] = field(default_factory=dict)
    traits: dict[Traits, int] = field(default_factory=dict)
    """Of the members, with how many share each."""
    successes: dict[Success, int] = field(default_factory=dict)
    """Outlives the pods. At most one entry per controller and role."""

    run: str | None = None
    """Names the current run while a member is placed; empty for a run that another scheduler started."""
    started: float = 0
    peak: int = 0
    """The largest minimum that this run has met. Above it, missing members are not replacements."""
    queued_since: float | None = None
    kept_until: float = 0
    """Until then it keeps its age without members, which are expected back."""
    lost: dict[str, Loss] = field(default_factory=dict)
    lineage: str | None = None
    staged: bool = False
    """Whether this run's wait for members to come is over."""

    timing: Hashable = None
    """What the placed members' expected ends were worked out from."""
    overran: bool = False
    """Whether it was evicted for outstaying its declared run time, which is then no longer believed."""
    lapses: int = 0
    estimated_start: float | None = None

    queue: str | None = None
    """Where its placed members are charged."""
    backfilled: float | None = None
    """If this run started inside a reservation: for how many seconds."""
    beyond_limit: Wait | None = None
    """Told in place of a wait for room, while the gangs before it would use up its queue's limit."""
    labelled: bool = False
    preempted: str | None = None
    evicted: Pod | None = None
    """The member that carries the event of an eviction, if no other can."""
    unwanted: tuple[tuple[float, list[str]], ...] = ()
    """The UIDs of members whose preemptor has given up, with when their evictions may be called off."""
    was_preempting: bool = False
    """Whether the last process was waiting for its victims, and this one has yet to decide it."""
    was_starving: bool = False
    """The same for a reservation that the last process held for its start."""
    has_evicted: bool = False
    """Whether pods were evicted for a start that it has yet to make."""
    evicts_after: float = 0
    spoilings: int = 0
    spoiled: str = ""
    """Why its last evictions did not start it."""

    attempt: Attempt | None = None
    preparation: Preparation | None = None
    setback: Wait | None = None
    """Why the last attempt failed. Its `retry_at` ends the back-off."""
    setbacks: int = 0

    demand: Demand | Wait | None = None
    """What it would have placed now, or why that cannot be said. None if it wants nothing."""
    wait: Wait | None = None
    """The last decision, if that was to wait."""
    shown: Wait | None = None
    """The same, with its message brought up to date."""
    notices: tuple[Notice, ...] = ()
    warned: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.waiting, self.placed = self.pods[Standing.WAITING], self.pods[Standing.PLACED]

    def members(self) -> list[Pod]:
        return [pod for some in self.pods[: Standing.LEAVING] for pod in some.values()]

    def all_pods(self) -> list[Pod]:
        """Also those that terminate or have ended."""
        return [pod for some in self.pods for pod in some.values()]

    def pod(self, uid: str) -> Pod:
        return self.pods[self.standing[uid]][uid]

    def file(self, pod: Pod, standing: Standing) -> None:
        self.standing[pod.uid] = standing
        self.pods[standing][pod.uid] = pod
        if standing is Standing.PLACED:
            self.timing = None
        if standing < Standing.LEAVING:
            self.traits[pod.traits] = self.traits.get(pod.traits, 0) + 1

    def unfile(self, uid: str) -> Standing:
        standing = self.standing.pop(uid)
        traits = self.pods[standing].pop(uid).traits
        if standing < Standing.LEAVING:
            self.traits[traits] -= 1
            if not self.traits[traits]:
                del self.traits[traits]
        return standing

    def record(self, success: Success, count: int) -> int:
        """Add successes, merged with their controller's earlier ones. Returns how many there were before."""
        before = 0
        for old in list(self.successes):
            if old == success or (success.controller and old[1:] == success[1:]):
                before, success = self.successes.pop(old), max(old, success)
        self.successes[success] = before + count
        return before

    def credited(self) -> dict[Success, int]:
        """The successes that count: this run's while a member is placed, and those of the members' controllers."""
        if not self.successes:
            return {}
        controllers = {traits.controller.uid for traits in self.traits if traits.controller}
        return {
            success: count
            for success, count in self.successes.items()
            if (self.placed and success.run == self.run) or success.controller in controllers
        }

    def missing(self) -> tuple[int, dict[str, int]]:
        """How many more members must be placed to meet the minimum: in all, and of each role that is short."""
        credited = self.credited()
        total = max(0, self.spec.minimum - len(self.placed) - sum(credited.values()))
        if not self.spec.roles:
            return total, {}
        have = Counter(pod.traits.role for pod in self.placed.values())
        for success, count in credited.items():
            have[success.role] += count
        roles = {role: minimum - have[role] for role, minimum in self.spec.roles if minimum > have[role]}
        return max(total, sum(roles.values())), roles

    @property
    def degraded(self) -> bool:
        return bool(self.placed) and self.peak >= self.spec.minimum and self.missing()[0] > 0

    def was_reserved_for(self, purpose: Purpose) -> bool:
        """Whether the last process said so, on the PodGroup or on a member."""
        if self.group and self.group.saved.reserved_for == purpose:
            return True
        return any(pod.reserved and pod.reserved.reason == purpose for pod in self.members())

    def tell(self, reason: str, message: str, warning: bool = False) -> None:
        self.notices = (*self.notices[-7:], Notice(reason, message, warning))

    def warn_once(self, reason: str, message: str) -> None:
        if reason not in self.warned:
            self.warned |= {reason}
            self.tell(reason, message, warning=True)
