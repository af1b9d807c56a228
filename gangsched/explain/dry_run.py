"""Runs the engine on an observed cluster without writing anything. Every bind is taken to succeed at once."""

from collections.abc import Callable, Iterable, Mapping

from gangsched.core.engine import Engine
from gangsched.model.commands import Bind, Command, Evict
from gangsched.model.errors import GangFault
from gangsched.model.events import Observed, PodBound, TimePassed
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy


class DryRun:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.started: dict[GangKey, dict[str, str]] = {}
        """The gangs that this run has bound members of, in that order. Each has its members' nodes by pod name."""
        self.evictions: list[Evict] = []

    @classmethod
    def of(cls, facts: Iterable[Fact], at: float, policy: Policy) -> "DryRun":
        """Like a scheduler that has just started: it knows the facts, and has not yet looked at any gang."""
        engine = Engine(policy)
        engine.handle(TimePassed(at))
        # Pods go last, because a pod that comes before its node has to be indexed twice.
        for fact in sorted(facts, key=lambda fact: isinstance(fact, Pod)):
            engine.handle(Observed(fact))
        return cls(engine)

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Step the engine until it has nothing left to do, or `until` is true."""
        while not until():
            try:
                commands = self.engine.step()
            except GangFault:
                continue  # As in the real scheduler, that gang's status tells of the fault and the others go on.
            if commands is None and not self._pull_status():
                return
            for command in commands or ():
                self._carry_out(command)

    def reconcile(self) -> None:
        """Bring the changed gangs up to date, and stop before any gang is decided."""
        self.run(until=lambda: not self.engine.view().has_changed_gangs)

    def finish(self) -> None:
        """Run to the end, and bring messages and estimates up to date without a live scheduler's pauses."""
        self.run()
        self._pull_status(at_once=True)
        self.run()

    def starts(self, gang: GangKey) -> bool:
        """Whether the gang has started, or has its nodes and waits only for victims to leave or for volumes."""
        return gang in self.started or bool(self.engine.view().planned_placement(gang))

    def victims(self, gang: GangKey) -> Mapping[GangKey, tuple[str, ...]]:
        """The UIDs of the pods that are evicted for this gang, by their own gang."""
        reservation = self.engine.view().reservations.get(gang)
        return reservation.victims if reservation else {}

    def _carry_out(self, command: Command) -> None:
        if isinstance(command, Evict):
            self.evictions.append(command)
        elif isinstance(command, Bind):
            for binding in command.bindings:
                self.started.setdefault(command.gang, {})[binding.pod.name] = binding.node
                self.engine.handle(PodBound(binding.command, binding.pod.uid))

    def _pull_status(self, at_once: bool = False) -> bool:
        """Returns whether more work on messages is due now."""
        try:
            due = self.engine.pull_status(at_once).due
        except GangFault:
            return True
        return due is not None and due <= self.engine.view().now
