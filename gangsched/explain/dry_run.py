"""Runs the engine on an observed cluster without writing anything. Every bind is taken to succeed at once."""

import time
from collections.abc import Iterable, Mapping
from math import inf

from gangsched.engine.engine import Engine
from gangsched.fake_cluster import FakeCluster
from gangsched.model.commands import (
    AllocateClaims,
    Bind,
    Command,
    EvictPods,
    RehearseBinds,
    ReleaseClaims,
    SuspendWorkload,
)
from gangsched.model.errors import GangFault
from gangsched.model.events import Event, Observed, TimePassed
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy


class DryRun(FakeCluster):
    """Evicted pods stay, and nothing happens to workloads, volumes or binding conditions, since no time passes."""

    echoes_binds = False

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, engine.view().now)
        self.claims.has_drivers = False
        self.started: dict[GangKey, dict[str, str]] = {}
        """The gangs that this run has bound members of, in that order. Each has its members' nodes by pod name."""
        self.evictions: list[EvictPods | SuspendWorkload] = []
        self.deadline = inf
        """By the monotonic clock. A step after it raises `TimeoutError`."""
        self._rehearsed: set[GangKey] = set()

    @classmethod
    def of(cls, facts: Iterable[Fact], at: float, policy: Policy, restoring: Iterable[Event] = ()) -> "DryRun":
        """Like a scheduler that has just started: it knows the facts, and has not yet looked at any gang."""
        engine = Engine(policy)
        engine.handle(TimePassed(at))
        for event in restoring:
            engine.handle(event)
        # Pods go last, because a pod that comes before its node has to be indexed twice.
        for fact in sorted(facts, key=lambda fact: isinstance(fact, Pod)):
            engine.handle(Observed(fact))
        return cls(engine)

    def reconcile(self) -> None:
        """Bring the changed gangs up to date, and stop before any gang is decided."""
        self.settle(until=lambda: not self.engine.view().has_changed_gangs)

    def recover(self) -> None:
        """Take up what the scheduler was left with, such as its plans, and stop before any gang is decided."""
        self.settle(until=lambda: self.engine.has_recovered)

    def finish(self) -> None:
        """Run to the end, and bring messages and estimates up to date without a live scheduler's pauses."""
        self.settle()
        self.write_status(at_once=True)
        self.settle()

    def starts(self, gang: GangKey) -> bool:
        """Whether the gang has started, or has its nodes and waits only for victims to leave or for its claims."""
        return gang in self.started or bool(self.engine.view().planned_placement(gang))

    def settle_until_it_starts(self, gang: GangKey) -> None:
        """A preemptor has its nodes while its binds are rehearsed, and names its victims only after that."""
        self.settle(until=lambda: self.starts(gang) and (gang not in self._rehearsed or bool(self.victims(gang))))

    def victims(self, gang: GangKey) -> Mapping[GangKey, tuple[str, ...]]:
        """The UIDs of the pods that are evicted for this gang, by their own gang."""
        reservation = self.engine.view().reservations.get(gang)
        return reservation.victims if reservation else {}

    def step(self) -> bool:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        try:
            return super().step()
        except GangFault:
            return True  # As in the real scheduler, that gang's status tells of the fault and the others go on.

    def carry_out(self, command: Command) -> None:
        if isinstance(command, EvictPods | SuspendWorkload):
            self.evictions.append(command)
        elif isinstance(command, RehearseBinds):
            self._rehearsed.add(command.gang)
            self.rehearse(command)
        elif isinstance(command, AllocateClaims | ReleaseClaims):
            super().carry_out(command)
        elif isinstance(command, Bind):
            for binding in command.bindings:
                self.started.setdefault(command.gang, {})[binding.pod.name] = binding.node
                self.land(binding)

    def write_status(self, at_once: bool = False) -> bool:
        """Returns whether more work on messages is due now."""
        try:
            due = self.engine.pull_status(at_once).due
        except GangFault:
            return True
        return due is not None and due <= self.engine.view().now
