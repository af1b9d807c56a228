"""One period as the leader. It starts with a new engine, exactly as after a crash, and its tasks all end with it."""

import asyncio
from contextlib import suppress

import structlog

from gangsched.client.api import Api
from gangsched.engine.engine import Engine
from gangsched.model.commands import Bind, BindVolumes, Command, EvictPods, ResumeJob
from gangsched.model.policy import Policy
from gangsched.model.reports import StatusChanges
from gangsched.operator import metrics
from gangsched.operator.binder import Binder
from gangsched.operator.cache import ClusterCache
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.evictor import Evictor
from gangsched.operator.status.gangs import GangStatusWriter
from gangsched.operator.status.queues import QueueStatusWriter
from gangsched.operator.volume_binder import VolumeBinder
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import Writer

log = structlog.get_logger()

_TIME_TO_FINISH = 5
"""The seconds that binds in flight are given after a signal. The next leader finishes what is left."""


class Leadership:
    def __init__(self, policy: Policy, api: Api, guard: WriteGuard, cache: ClusterCache) -> None:
        self._api, self._guard, self._cache = api, guard, cache
        self._engine = Engine(policy)
        self._binder: Binder | None = None
        self._evictions: set[asyncio.Task[None]] = set()
        self._stopping = False

    async def run(self, may_follow_another_leader: bool) -> None:
        """Load the cache into the engine, then schedule until cancelled."""
        api, guard, cache = self._api, self._guard, self._cache
        runner, writer = EngineRunner(self._engine, guard), Writer(api, guard)
        try:
            await asyncio.gather(cache.attach(runner), *([cache.catch_up()] if may_follow_another_leader else []))
            async with asyncio.TaskGroup() as tasks:
                self._binder = binder = Binder(api, guard, runner, tasks)
                evictor, volume_binder = Evictor(writer, runner, cache), VolumeBinder(writer, runner)
                gang_status = GangStatusWriter(writer, guard, runner, cache.custom_resources, binder)
                queue_status = QueueStatusWriter(writer, cache.custom_resources)

                def execute(command: Command) -> None:
                    match command:
                        case _ if self._stopping:
                            pass
                        case Bind():
                            binder.submit(command)
                        case EvictPods():
                            metrics.count_eviction(command)
                            self._evictions.add(task := tasks.create_task(evictor.evict(command)))
                            task.add_done_callback(self._evictions.discard)
                        case ResumeJob():
                            tasks.create_task(evictor.resume(command))
                        case BindVolumes():
                            tasks.create_task(volume_binder.provide(command))

                def report(changes: StatusChanges) -> None:
                    gang_status.work_queue.add(changes.gangs)
                    queue_status.add(changes.queues)

                for coroutine in (gang_status.work_queue.run(), gang_status.renew_events(), queue_status.run()):
                    tasks.create_task(coroutine)
                metrics.GANGS.summarize = self._engine.summary
                log.info("leading")
                await runner.run(execute, report)
        finally:
            metrics.GANGS.summarize = None
            cache.detach()

    async def finish(self) -> None:
        """Carry out no more commands, and wait briefly for those in flight."""
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIME_TO_FINISH):
                waits = [self._binder.finish()] if self._binder else []
                # An eviction that a budget refuses, or that waits on a suspended Job, may last long. Give it a second.
                await asyncio.gather(*waits, *([asyncio.wait(self._evictions, timeout=1)] if self._evictions else []))
