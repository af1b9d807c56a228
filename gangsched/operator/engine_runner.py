"""Runs the engine on the real clock. It wakes for changes and deadlines, and never polls."""

import asyncio
import time
from collections.abc import Callable, Sequence

import structlog

from gangsched.engine.engine import Engine
from gangsched.model.commands import Command
from gangsched.model.errors import GangFault
from gangsched.model.events import (
    Deleted,
    Observed,
    OutageEnded,
    RetryRequested,
    TimePassed,
)
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.model.reports import StatusChanges
from gangsched.operator.metrics import DECISION_SECONDS
from gangsched.operator.write_guard import WriteGuard

log = structlog.get_logger()

_TIME_SLICE = 0.005
"""How long the engine runs before watches and binds get their turn."""
_BETWEEN_ENDS, _ALL_ENDS = 0.012, 0.06
"""A gang's members end one by one. Room that is handed out so goes to small gangs, ahead of older ones and at a loss in
packing. So an idle engine that is woken by a pod's end waits until all that started with it have ended, for a pause
between ends, or for the longer time."""

Execute = Callable[[Sequence[Command]], None]
"""Carries out the commands of one step."""


class EngineRunner:
    def __init__(self, engine: Engine, guard: WriteGuard) -> None:
        self._engine, self._guard = engine, guard
        self._work = asyncio.Event()
        self._last_end = 0.0
        self.has_recovered = False
        """Whether the engine has decided or been idle, which it is only once it has taken up all that it was left."""

    @property
    def engine(self) -> Engine:
        """The engine, with its clock brought up to date. Reading this also wakes `run`, to act on what is changed."""
        self._engine.handle(TimePassed(time.time()))
        self._work.set()
        return self._engine

    def put(self, fact: Fact) -> None:
        if isinstance(fact, Pod) and fact.finished:
            self._note_end(fact)
        try:
            self.engine.handle(Observed(fact))
        except Exception:  # One object must not stop the watch that all others come through.
            log.exception("cannot take in object", kind=type(fact).__name__, name=getattr(fact, "name", None))

    def remove(self, fact: Fact) -> None:
        try:
            self.engine.handle(Deleted(fact))
        except Exception:
            log.exception("cannot forget object", kind=type(fact).__name__, name=getattr(fact, "name", None))

    def _note_end(self, pod: Pod) -> None:
        is_member = pod.traits.group or pod.traits.membership
        if is_member and (together := self._engine.count_started_with(pod.uid, _ALL_ENDS)):
            self._last_end = time.monotonic() if together > 1 else 0

    async def run(self, execute: Execute, report: Callable[[StatusChanges], None]) -> None:
        loop, counted = asyncio.get_running_loop(), self._guard.time_closed
        while True:
            await self._guard.until_open()
            # The guard measures outages, since one may begin, and even end, while this loop sleeps.
            if away := self._guard.time_closed - counted:
                counted = self._guard.time_closed
                self._engine.handle(OutageEnded(away))
            self._work.clear()
            deadline = self._work_a_slice(execute, report)
            if deadline is not None and deadline <= time.time():
                await asyncio.sleep(0)
                continue
            alarm = None if deadline is None else loop.call_later(max(0.001, deadline - time.time()), self._work.set)
            await self._work.wait()
            if alarm:
                alarm.cancel()
            latest = time.monotonic() + _ALL_ENDS
            while time.monotonic() < min(self._last_end + _BETWEEN_ENDS, latest):
                await asyncio.sleep(0.001)

    def _work_a_slice(self, execute: Execute, report: Callable[[StatusChanges], None]) -> float | None:
        """Step the engine and pull status for one time slice. Returns the time at which there is more to do."""
        until = time.monotonic() + _TIME_SLICE
        while True:
            self._engine.handle(TimePassed(now := time.time()))
            try:
                busy = self._step(execute)
                if busy and time.monotonic() < until:
                    continue
                report(status := self._engine.pull_status())
            except GangFault as fault:
                log.exception("the engine failed", on=str(fault))
                return now
            if status.overslept:
                log.error("a gang was not woken, which is a bug", gang=str(status.overslept))
                self._engine.handle(RetryRequested(status.overslept))
                return now
            deadlines = (now if busy else self._engine.next_deadline(), status.due)
            deadline = min((each for each in deadlines if each is not None), default=None)
            if deadline is None or deadline > now or time.monotonic() >= until:
                return deadline

    def _step(self, execute: Execute) -> bool:
        """Returns whether the engine had anything to do."""
        began, decisions = time.monotonic(), self._engine.decisions
        commands = self._engine.step()
        if self._engine.decisions != decisions:
            DECISION_SECONDS.observe(time.monotonic() - began)
        self.has_recovered |= commands is None or self._engine.decisions != decisions
        if commands:
            execute(commands)
        return commands is not None
