"""A gang: its pods, and one record for each subject on which the engine remembers something about it.

Only the module that is named beside a field may assign it. `tests/engine/test_writers.py` checks that.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from gangsched.engine.state.causes import Wait
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang_pods import GangPods, Standing
from gangsched.engine.state.gang_records import (
    Age,
    Attempt,
    BindBackOff,
    BookingAhead,
    Evicted,
    EvictionBackOff,
    Loss,
    Outlook,
    Owner,
    Preparation,
    Rehearsal,
    ReleaseBackOff,
    Run,
    RunTotals,
    Spec,
    Stop,
    Timing,
    UnwantedEviction,
)
from gangsched.engine.state.provisioning import Provisioning
from gangsched.model.groups import GangKey, PodGroup, Success
from gangsched.model.pods import Pod
from gangsched.model.reasons import Purpose
from gangsched.model.reports import GangEvent
from gangsched.model.runs import RunStatus
from gangsched.model.usage import Payer

_MOST_EVENTS = 8


class Events:
    """The Kubernetes events of a gang that have not been reported yet."""

    __slots__ = ("unsent",)

    def __init__(self) -> None:
        self.unsent: tuple[GangEvent, ...] = ()

    def add(self, reason: str, message: str, warning: bool = False) -> None:
        self.unsent = (*self.unsent[1 - _MOST_EVENTS :], GangEvent(reason, message, warning))

    def clear(self) -> None:
        self.unsent = ()


@dataclass(slots=True)
class History:
    """The records that start afresh when a new PodGroup takes over the gang's name."""

    age: Age = Age()  # gangs/age.py
    bind_back_off: BindBackOff | None = None  # binding/back_off.py
    evicted: Evicted = Evicted()  # eviction/evict.py
    runs: tuple[RunStatus, ...] = ()  # gangs/past_runs.py
    warned: frozenset[str] = frozenset()  # gangs/warnings.py


@dataclass(slots=True, eq=False)
class Gang:
    key: GangKey
    pods: GangPods = field(default_factory=GangPods)  # gangs/membership.py
    successes: Mapping[Success, int] = field(default_factory=dict)  # gangs/succeeded_members.py
    lost: dict[str, Loss] = field(default_factory=dict)  # gangs/lost_members.py
    owners: tuple[Owner, ...] = ()  # gangs/owners.py

    group: PodGroup | None = None  # gangs/spec.py
    last_group_uid: str | None = None  # gangs/spec.py
    spec: Spec = Spec()  # gangs/spec.py
    queue: str | None = None  # quota/accounts.py
    """The queue to which its placed members are charged."""
    run: Run = Run()  # gangs/runs.py
    totals: dict[str, RunTotals] = field(default_factory=dict)  # gangs/past_runs.py
    """By the id of each run of which some pods have ended, and others not yet."""
    timing: Timing = Timing()  # gangs/expected_ends.py
    history: History = field(default_factory=History)  # reconcile.py
    reserved_before: frozenset[Purpose] = frozenset()  # recovery.py
    """What the gang had reserved for before a restart. The first decision after the restart clears it."""

    demand: Demand | Wait | None = None  # gangs/next_demand.py
    """What the gang needs placed next, or a `Wait` that says why it cannot be tried. It is None if it needs nothing."""
    wait: Wait | None = None  # commit.py
    """The last decision, if that was to wait."""
    is_costly: bool = False  # pending/costly.py
    """Whether its last decision took much work."""
    attempt: Attempt | None = None  # binding/attempts.py
    rehearsal: Rehearsal | None = None  # binding/rehearsal.py
    preparation: Preparation | None = None  # claims/preparation.py
    release_back_off: ReleaseBackOff = ReleaseBackOff()  # claims/device_release.py
    eviction_back_off: EvictionBackOff = EvictionBackOff()  # eviction/back_off.py
    provisioning: Provisioning = Provisioning()  # provisioning/requests.py
    booking_ahead: BookingAhead | None = None  # eviction/booked_nodes.py
    stalls_at: float | None = None  # eviction/stalled.py
    stop: Stop = Stop()  # eviction/stops.py
    unwanted: tuple[UnwantedEviction, ...] = ()  # eviction/cancel.py

    refreshed_wait: Wait | None = None  # status/reporter.py
    """A version of `wait` whose numbers are kept up to date for status. No decision reads it."""
    outlook: Outlook = Outlook()  # status/line_scan.py
    events: Events = field(default_factory=Events)

    waiting: dict[str, Pod] = field(init=False)
    placed: dict[str, Pod] = field(init=False)
    """`waiting` and `placed` are the very dicts that `pods` keeps for those two standings."""

    def __post_init__(self) -> None:
        self.waiting, self.placed = self.pods[Standing.WAITING], self.pods[Standing.PLACED]

    @property
    def queued_since(self) -> float | None:
        return self.history.age.queued_since

    @property
    def payer(self) -> Payer:
        return Payer(self.spec.queue, self.key.namespace, self.spec.user)

    @property
    def wants_its_minimum(self) -> bool:
        """Whether it has a demand that must be placed whole. Only such a gang evicts or reserves."""
        return isinstance(self.demand, Demand) and not self.demand.partial

    @property
    def degraded(self) -> bool:
        """Whether the gang met its minimum, and now runs with fewer members than that."""
        return bool(self.placed) and self.run.peak >= self.spec.minimum and self.missing()[0] > 0

    def succeeded(self) -> dict[Success, int]:
        """The successes of the current run and of its controllers. A controller's own count wins if it is higher."""
        counts = self.spec.success_counts
        if not self.successes and not counts:
            return {}
        controllers = {traits.controller.uid for traits in self.pods.traits if traits.controller}
        found = {
            success: count
            for success, count in self.successes.items()
            if (self.placed and success.run == self.run.id) or success.controller in controllers
        }
        for each in counts:
            own = [success for success in found if success.controller == each.controller]
            if count := max(sum(map(found.pop, own)), each.succeeded):
                found[max(own, default=Success(self.run.id or "", each.controller, each.role))] = count
        return found

    def credited(self) -> dict[Success, int]:
        """The successes that count toward the minimum, which are those that their controller will not replace."""
        found = self.succeeded()
        if not found or not (replaced := {each.controller: each.replaced for each in self.spec.success_counts}):
            return found
        return {each: max(0, count - replaced.get(each.controller, 0)) for each, count in found.items()}

    def is_essential(self, pod: Pod) -> bool:
        membership = pod.traits.membership
        return membership is not None and (membership.head or membership.template in self.spec.essential)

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
