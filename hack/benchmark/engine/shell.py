"""Drives an engine as kube/driver.py and kube/reporter.py do, on a virtual clock, and times every call into it.

It also plays the cluster: a bind lands and an evicted pod leaves at once, and a watch brings both back.
"""

from collections.abc import Callable
from types import UnionType
from typing import ParamSpec, TypeVar

from msgspec.structs import replace

from gangsched.core.engine import Engine
from gangsched.model.commands import Bind, Command, Evict
from gangsched.model.events import (
    BindsWithdrawn,
    Deleted,
    Observed,
    PodBound,
    TimePassed,
)
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reports import Report, Unsettled
from hack.benchmark.engine.timing import Lap

START = 1_800_000_000.0

P = ParamSpec("P")
T = TypeVar("T")


class Shell:
    def __init__(self) -> None:
        self.engine = Engine(Policy())
        self.now = START
        self.engine.handle(TimePassed(self.now))
        self.longest: dict[str, Lap] = {}
        """The call of each name that took the most CPU."""
        self.cpu = 0.0
        """Of all calls together."""
        self.bound: list[Pod] = []
        self.evicted: list[Pod] = []
        """Both are the caller's to empty."""
        self._commands: list[Command] = []
        self._unreported: dict[GangKey, None] = {}

    def call(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        began = Lap.start()
        result = method(*args, **kwargs)
        lap, longest = began.stop(), self.longest.get(method.__name__)
        self.cpu += lap.cpu
        if longest is None or lap.cpu > longest.cpu:
            self.longest[method.__name__] = lap
        return result

    def put(self, *facts: Fact) -> None:
        for fact in facts:
            self.call(self.engine.handle, Observed(fact))

    def remove(self, *facts: Fact) -> None:
        for fact in facts:
            self.call(self.engine.handle, Deleted(fact))

    def until(self, kind: type | UnionType) -> None:
        """Until a command of this kind, or until there is nothing left to do. `settle` carries out the commands."""
        while not any(isinstance(command, kind) for command in self._commands):
            if (commands := self.call(self.engine.step)) is None:
                return
            self._commands += commands

    def settle(self) -> None:
        while True:
            self._carry_out()
            commands = self.call(self.engine.step)
            if commands is None and not self._report():
                break
            self._commands += commands or ()
        self.call(self.engine.next_deadline)

    def pass_time(self, seconds: float) -> None:
        self.now += seconds
        self.engine.handle(TimePassed(self.now))
        self.settle()

    def _carry_out(self) -> None:
        engine, commands, self._commands = self.engine, self._commands, []
        for command in commands:
            if isinstance(command, Bind) and not self.call(engine.is_wanted, command):
                self.call(engine.handle, BindsWithdrawn(command.id, tuple(each.pod.uid for each in command.bindings)))
            elif isinstance(command, Bind):
                for each in command.bindings:
                    self.call(engine.handle, PodBound(command.id, each.pod.uid))
                    self.bound.append(
                        replace(each.pod, node=each.node, stamp=each.stamp, bound_at=self.now, phase="Running")
                    )
                    self.put(self.bound[-1])
            elif isinstance(command, Evict):
                self.put(*(replace(pod, deleted=self.now) for pod in command.pods))
                self.remove(*command.pods)
                self.evicted += command.pods

    def _report(self) -> bool:
        """Returns whether there is more to do now, as when a pod was patched, which the watch tells the engine."""
        engine, patched = self.engine, False
        status = self.call(engine.pull_status)
        self._unreported.update(dict.fromkeys(status.gangs))
        if status.due is not None and status.due <= self.now:
            return True
        for key in list(self._unreported):
            if not isinstance(report := self.call(engine.take_report, key), Unsettled):
                del self._unreported[key]
            if isinstance(report, Report):
                self.put(*(replace(pod, unscheduled=verdict) for pod, verdict in report.verdicts))
                patched = patched or bool(report.verdicts)
        return patched
