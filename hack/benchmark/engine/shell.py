"""The fake cluster, with every call into its engine timed.

It pulls and writes status as the operator does. An evicted pod is gone at once.
"""

from collections.abc import Callable
from types import UnionType
from typing import ParamSpec, TypeVar

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.fake_cluster import FakeCluster
from gangsched.model.commands import Binding, Command, EvictPods, RehearseBinds
from gangsched.model.events import Event
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reports import MarkUnscheduled, Report, StatusChanges, Summary, Unsettled
from hack.benchmark.engine.timing import Lap

START = 1_800_000_000.0

P = ParamSpec("P")
T = TypeVar("T")


class TimedEngine(Engine):
    def __init__(self) -> None:
        super().__init__(Policy())
        self.longest: dict[str, Lap] = {}
        """The call of each name that took the most CPU."""
        self.cpu = 0.0
        """The CPU time of all calls together."""

    def handle(self, event: Event) -> None:
        self._time(super().handle, event)

    def step(self) -> list[Command] | None:
        return self._time(super().step)

    def next_deadline(self) -> float | None:
        return self._time(super().next_deadline)

    def is_wanted(self, write: Command | MarkUnscheduled) -> bool:
        return self._time(super().is_wanted, write)

    def pull_status(self, at_once: bool = False) -> StatusChanges:
        return self._time(super().pull_status, at_once)

    def take_report(self, key: GangKey) -> Report | Unsettled | None:
        return self._time(super().take_report, key)

    def summary(self) -> Summary:
        return self._time(super().summary)

    def _time(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        began = Lap.start()
        result = method(*args, **kwargs)
        lap, longest = began.stop(), self.longest.get(method.__name__)
        self.cpu += lap.cpu
        if longest is None or lap.cpu > longest.cpu:
            self.longest[method.__name__] = lap
        return result


class Shell(FakeCluster):
    engine: TimedEngine

    def __init__(self) -> None:
        super().__init__(TimedEngine(), START)
        self.bound: list[Pod] = []
        self.evicted: list[Pod] = []
        """The caller empties both lists."""
        self._held: list[Command] | None = None
        """The commands since `until` was called. None while commands are carried out at once."""
        self._unreported: dict[GangKey, None] = {}

    def until(self, kind: type | UnionType) -> None:
        """Step until a command of this kind, or until nothing is left to do. The next `settle` carries them all out."""
        held = self._held = self._held or []
        super().settle(until=lambda: any(isinstance(command, kind) for command in held))

    def release(self) -> None:
        """Carry out the commands that `until` has held back. The engine takes no step."""
        held, self._held = self._held or [], None
        self.on_step(held)

    def settle(self, until: Callable[[], bool] | None = None) -> None:
        self.release()
        super().settle(until)
        self.engine.next_deadline()  # The operator asks for it after every pass, so it is timed too.

    def pass_time(self, seconds: float) -> None:
        self.advance(self.now + seconds)
        self.settle()

    def on_step(self, commands: list[Command]) -> None:
        if self._held is None or all(isinstance(each, RehearseBinds) for each in commands):
            super().on_step(commands)
        else:
            self._held += commands

    def as_bound(self, pod: Pod, binding: Binding) -> Pod:
        self.bound.append(super().as_bound(pod, binding))
        return self.bound[-1]

    def evict_pod(self, pod: Pod, command: EvictPods) -> None:
        self.terminate(pod, self.now)
        self.on_gone(pod)
        self.evicted.append(pod)

    def write_status(self) -> bool:
        """A pod whose condition is patched comes back through the watch, which gives the engine more to do."""
        if self._held is not None:
            return False
        status, patched = self.engine.pull_status(), False
        self._unreported.update(dict.fromkeys(status.gangs))
        if status.due is not None and status.due <= self.now:
            return True
        for key in list(self._unreported):
            if not isinstance(report := self.engine.take_report(key), Unsettled):
                del self._unreported[key]
            if isinstance(report, Report):
                self.put(*(replace(pod, unscheduled=condition) for pod, condition in report.unscheduled))
                patched = patched or bool(report.unscheduled)
        return patched
