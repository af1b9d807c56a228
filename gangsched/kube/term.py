"""One term as the leader. It starts with a new engine, exactly as after a crash, and ends with all that it began."""

import asyncio
from contextlib import suppress

import structlog

from gangsched.core.engine import Engine
from gangsched.kube import metrics
from gangsched.kube.api import Api
from gangsched.kube.binder import Binder
from gangsched.kube.claims import ClaimWriter
from gangsched.kube.driver import Driver
from gangsched.kube.evictor import Evictor
from gangsched.kube.gate import Gate, Writer
from gangsched.kube.queue_reporter import QueueReporter
from gangsched.kube.reporter import Reporter
from gangsched.kube.view import View
from gangsched.model.commands import Bind, Command, Evict, Provide, Resume
from gangsched.model.policy import Policy
from gangsched.model.reports import StatusChanges

log = structlog.get_logger()

_TIME_TO_FINISH = 5
"""Seconds for binds under way at a signal. What is left then is finished by the next leader."""


class Term:
    def __init__(self, policy: Policy, api: Api, gate: Gate, view: View) -> None:
        self._api, self._gate, self._view = api, gate, view
        self._engine = Engine(policy)
        self._binder: Binder | None = None
        self._evictions: set[asyncio.Task[None]] = set()
        self._stopping = False

    async def run(self, after_another: bool) -> None:
        """Until cancelled."""
        api, gate, view = self._api, self._gate, self._view
        driver, writer = Driver(self._engine, gate), Writer(api, gate)
        try:
            await asyncio.gather(view.attach(driver), *([view.catch_up()] if after_another else []))
            async with asyncio.TaskGroup() as tasks:
                self._binder = binder = Binder(api, gate, driver, tasks)
                evictor, claims = Evictor(writer, driver, view), ClaimWriter(writer, driver)
                reporter = Reporter(writer, gate, driver, view.customs, binder)
                queue_reporter = QueueReporter(writer, view.customs)

                def execute(command: Command) -> None:
                    match command:
                        case _ if self._stopping:
                            pass
                        case Bind():
                            binder.submit(command)
                        case Evict():
                            metrics.count_eviction(command)
                            self._evictions.add(task := tasks.create_task(evictor.evict(command)))
                            task.add_done_callback(self._evictions.discard)
                        case Resume():
                            tasks.create_task(evictor.resume(command))
                        case Provide():
                            tasks.create_task(claims.provide(command))

                def report(changes: StatusChanges) -> None:
                    reporter.lane.note(changes.gangs)
                    queue_reporter.note(changes.queues)

                for lane in (reporter.lane.run(), reporter.renew_events(), queue_reporter.run()):
                    tasks.create_task(lane)
                metrics.GANGS.summarize = self._engine.summary
                log.info("leading")
                await driver.run(execute, report)
        finally:
            metrics.GANGS.summarize = None
            view.detach()

    async def finish(self) -> None:
        """Begin nothing more, and give what has begun a moment."""
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIME_TO_FINISH):
                waits = [self._binder.finish()] if self._binder else []
                # Evictions take a moment, unless a budget refuses them or they watch over a suspended Job.
                await asyncio.gather(*waits, *([asyncio.wait(self._evictions, timeout=1)] if self._evictions else []))
