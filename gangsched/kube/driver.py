"""Drives the engine on the real clock: on changes and deadlines, never on a poll."""

import asyncio
import time
from collections.abc import Callable

import structlog

from gangsched.core.engine import Engine, GangFault
from gangsched.kube.gate import Gate
from gangsched.kube.metrics import DECISION_SECONDS
from gangsched.model.commands import Command
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.queues import QueueReport

log = structlog.get_logger()

_TIME_SLICE = 0.005
"""How long the engine runs before watches and binds get their turn."""


class Driver:
    def __init__(self, engine: Engine, gate: Gate) -> None:
        self._engine, self._gate = engine, gate
        self._work = asyncio.Event()

    @property
    def engine(self) -> Engine:
        """With its clock set. Whatever the caller does to it is followed by a pass."""
        self._engine.advance(time.time())
        self._work.set()
        return self._engine

    def put(self, fact: Fact) -> None:
        try:
            self.engine.put(fact)
        except Exception:  # One object must not stop the watch that all others come through.
            log.exception("cannot take in object", kind=type(fact).__name__, name=getattr(fact, "name", None))

    def remove(self, fact: Fact) -> None:
        try:
            self.engine.remove(fact)
        except Exception:
            log.exception("cannot forget object", kind=type(fact).__name__, name=getattr(fact, "name", None))

    async def run(
        self,
        execute: Callable[[Command], None],
        report: Callable[[list[GangKey]], None],
        report_queues: Callable[[list[QueueReport]], None],
    ) -> None:
        engine, loop = self._engine, asyncio.get_running_loop()
        counted = self._gate.time_closed
        while True:
            await self._gate.opened()
            # The gate keeps the time, since an outage may begin, and even end, while this loop sleeps.
            if away := self._gate.time_closed - counted:
                counted = self._gate.time_closed
                engine.resume(away)
            self._work.clear()
            busy = self._work_a_slice(execute)
            report(engine.take_unreported())
            report_queues(engine.take_queue_reports())
            if busy:
                await asyncio.sleep(0)
                continue
            deadline = engine.next_deadline()
            alarm = None if deadline is None else loop.call_later(max(0.001, deadline - time.time()), self._work.set)
            await self._work.wait()
            if alarm:
                alarm.cancel()

    def _work_a_slice(self, execute: Callable[[Command], None]) -> bool:
        """Returns whether there is more to do."""
        until = time.monotonic() + _TIME_SLICE
        while (began := time.monotonic()) < until:
            self._engine.advance(time.time())
            decisions = self._engine.decisions
            try:
                commands = self._engine.step()
            except GangFault as fault:
                log.exception("the engine failed", on=str(fault))
                continue
            if self._engine.decisions != decisions:
                DECISION_SECONDS.observe(time.monotonic() - began)
            if commands is None:
                return False
            for command in commands:
                execute(command)
        return True
