"""`gangsched run`: wires watches, the engine and the writers together, and runs them until a signal."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from gangsched.core.engine import Engine
from gangsched.kube.api import Api
from gangsched.kube.binder import Binder
from gangsched.kube.claims import ClaimWriter
from gangsched.kube.customs import Customs
from gangsched.kube.driver import Driver
from gangsched.kube.evictor import Evictor
from gangsched.kube.gate import Gate, Writer
from gangsched.kube.operator import operate
from gangsched.kube.preflight import check_permissions, served_custom_resources
from gangsched.kube.queue_reporter import QueueReporter
from gangsched.kube.reporter import Reporter
from gangsched.kube.watch import Watch
from gangsched.manifests.resources import RESOURCES
from gangsched.model.commands import Bind, Command, Evict, Provide, Resume
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy

log = structlog.get_logger()

_STARTING = "start-up"
_TIME_TO_FINISH = 5
"""Seconds for binds under way at a signal. What is left then is finished by the next process."""


class _Stopped(Exception):
    """Ends the task group."""


@asynccontextmanager
async def _without_strays() -> AsyncIterator[None]:
    """kopf can leave tasks behind, which must not outlive the connections that they use."""
    try:
        yield
    finally:
        strays = asyncio.all_tasks() - {asyncio.current_task()}
        for task in strays:
            task.cancel()
        await asyncio.gather(*strays, return_exceptions=True)


async def run(policy: Policy, kubeconfig: str | None, context: str | None) -> None:
    # The default looks for cycles after every 700 allocations, which a list of pods makes very often.
    gc.set_threshold(50_000, 20, 20)
    stop = asyncio.Event()

    def catch_signals() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

    catch_signals()
    try:
        async with Api(kubeconfig, context) as api, _without_strays(), asyncio.TaskGroup() as tasks:
            gate = Gate()
            gate.hold(_STARTING)
            driver = Driver(Engine(policy), gate)
            customs, writer = Customs(api, gate, driver), Writer(api, gate)
            binder, evictor = Binder(api, gate, driver, tasks), Evictor(writer, driver)
            claims = ClaimWriter(writer, driver)
            reporter = Reporter(writer, gate, driver, customs, binder.idle)
            queue_reporter = QueueReporter(writer, customs)

            def execute(command: Command) -> None:
                match command:
                    case Bind():
                        binder.submit(command)
                    case Evict():
                        tasks.create_task(evictor.evict(command))
                    case Resume():
                        tasks.create_task(evictor.resume(command))
                    case Provide():
                        tasks.create_task(claims.provide(command))

            async def start() -> None:
                served = await served_custom_resources(api)
                for custom in served:
                    customs.expect(custom)
                for resource in RESOURCES:
                    tasks.create_task(Watch(api, gate, resource, driver).run())
                tasks.create_task(operate(api, customs, catch_signals))
                tasks.create_task(customs.drop_removed_kinds())
                await gate.until(lambda objections: objections == {_STARTING})
                await check_permissions(api, served)
                gate.release(_STARTING)
                log.info("ready", server=api.server, scheduler_names=list(policy.scheduler_names))

            for work in (
                start(),
                driver.run(execute, reporter.lane.note, queue_reporter.note),
                queue_reporter.run(),
                reporter.lane.run(),
                reporter.renew_events(),
            ):
                tasks.create_task(work)
            await stop.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(binder.finish(), _TIME_TO_FINISH)
            raise _Stopped
    except* _Stopped:
        log.info("stopped")
    except* UserError as errors:
        raise errors.exceptions[0] from None
