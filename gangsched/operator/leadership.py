"""One period as the leader. It starts with a new engine, exactly as after a crash, and its tasks all end with it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import structlog

from gangsched.client.api import Api
from gangsched.engine.engine import Engine
from gangsched.manifests.bookings import booking_status_patch
from gangsched.manifests.queues import queue_status_patch
from gangsched.manifests.resources import GANG_BOOKINGS, GANG_QUEUES
from gangsched.model.commands import (
    AllocateClaims,
    Bind,
    BindVolumes,
    Command,
    DeleteRequest,
    EvictPods,
    HoldGang,
    RehearseBinds,
    ReleaseClaims,
    RequestNodes,
    ResumeWorkload,
    ShortenGrace,
    SuspendWorkload,
    TrackPods,
)
from gangsched.model.events import HoldingsPublished
from gangsched.model.published import Published
from gangsched.model.reports import StatusChanges
from gangsched.operator import metrics
from gangsched.operator.bind_traffic import BindTraffic
from gangsched.operator.binder import Binder
from gangsched.operator.cache import ClusterCache
from gangsched.operator.claims.claim_writer import ClaimWriter
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.eviction.evictor import Evictor
from gangsched.operator.eviction.hold_writer import HoldWriter
from gangsched.operator.eviction.job_tracking import JobTracking
from gangsched.operator.eviction.record import EvictionRecord, RecordName, Removal
from gangsched.operator.eviction.suspender import Suspender
from gangsched.operator.provisioner import Provisioner
from gangsched.operator.publisher import Publisher
from gangsched.operator.status.cluster_objects import ObjectStatusWriter
from gangsched.operator.status.gangs import GangStatusWriter
from gangsched.operator.usage_recorder import UsageRecorder
from gangsched.operator.usage_store import UsageStore
from gangsched.operator.volume_binder import VolumeBinder
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import Writer

log = structlog.get_logger()

_TIME_TO_BIND = 0.1
_TIME_TO_FINISH = 5
"""The seconds that binds in flight are given after a signal. The next leader finishes what is left."""


class Leadership:
    def __init__(self, own: Published, api: Api, guard: WriteGuard, cache: ClusterCache, record: RecordName) -> None:
        self._api, self._guard, self._cache, self._record_name = api, guard, cache, record
        self._traffic = BindTraffic(api, guard)
        self._policy, self._engine = own.policy, Engine(own.policy)
        self._publisher = Publisher(api, guard, self._traffic, own, self._engine.holdings)
        self._has_recovered = False
        self._evictions: set[asyncio.Task[None]] = set()
        self._usage: UsageRecorder | None = None
        self._stopping = False

    async def run(self, may_follow_another_leader: bool) -> None:
        """Load the cache into the engine, then schedule until cancelled."""
        api, guard, cache = self._api, self._guard, self._cache
        runner, writer = EngineRunner(self._engine, guard), Writer(api, guard)
        record = EvictionRecord(api, writer, self._record_name, self._engine.is_wanted)
        usage = UsageRecorder(UsageStore(api, writer, self._policy.scheduler_names[0]), guard, runner)
        try:
            catching_up = [cache.catch_up()] if may_follow_another_leader else []
            loads = record.load(), usage.load(), cache.attach(runner), *catching_up
            holdings, _ = await asyncio.gather(self._publisher.load(), asyncio.gather(*loads))
            runner.engine.handle(HoldingsPublished(holdings))
            for recovered in record.recovered:
                runner.engine.handle(recovered)
            async with asyncio.TaskGroup() as tasks:
                binder = Binder(api, guard, runner, self._traffic, tasks)
                claim_writer = ClaimWriter(api, runner, self._traffic)
                tracking, volume_binder = JobTracking(writer, cache, tasks), VolumeBinder(writer, runner)
                evictor, hold_writer = Evictor(writer, runner, tracking), HoldWriter(writer)
                suspender = Suspender(writer, runner, cache.workloads, evictor)
                gang_status = GangStatusWriter(
                    writer, guard, runner, cache.custom_resources, self._traffic, self._policy.provisioning_class
                )
                provisioner = Provisioner(self._policy, writer, runner)
                queue_status = ObjectStatusWriter(writer, cache.custom_resources, GANG_QUEUES, queue_status_patch)
                booking_status = ObjectStatusWriter(writer, cache.custom_resources, GANG_BOOKINGS, booking_status_patch)

                async def remove(removals: list[Removal]) -> None:
                    await record.add(removals)
                    await asyncio.gather(
                        evictor.evict([each for each in removals if isinstance(each, EvictPods)]),
                        *(suspender.suspend(each) for each in removals if isinstance(each, SuspendWorkload)),
                    )

                def execute(commands: Sequence[Command]) -> None:
                    removals: list[Removal] = []
                    for command in () if self._stopping else commands:
                        match command:
                            case Bind():
                                binder.submit(command)
                            case EvictPods() | SuspendWorkload():
                                metrics.count_eviction(command)
                                removals.append(command)
                            case RehearseBinds():
                                tasks.create_task(binder.rehearse(command))
                            case ShortenGrace():
                                tasks.create_task(evictor.shorten(command))
                            case ResumeWorkload():
                                tasks.create_task(suspender.resume(command))
                            case HoldGang():
                                tasks.create_task(hold_writer.hold(command))
                            case TrackPods():
                                tracking.put_back(command.pods)
                            case BindVolumes():
                                tasks.create_task(volume_binder.provide(command))
                            case AllocateClaims():
                                tasks.create_task(claim_writer.allocate(command))
                            case ReleaseClaims():
                                tasks.create_task(claim_writer.release(command))
                            case RequestNodes():
                                tasks.create_task(provisioner.request(command))
                            case DeleteRequest():
                                tasks.create_task(provisioner.delete(command))
                    if removals:
                        self._evictions.add(task := tasks.create_task(remove(removals)))
                        task.add_done_callback(self._evictions.discard)

                def report(changes: StatusChanges) -> None:
                    if runner.has_recovered:
                        record.review_soon()
                        if changes.has_new_holdings or not self._has_recovered:
                            self._publisher.note_change()
                        if not self._has_recovered:
                            delay = 0 if self._traffic.idle.is_set() else _TIME_TO_BIND
                            asyncio.get_running_loop().call_later(delay, cache.watch_order.begin)
                        self._has_recovered = True
                    gang_status.work_queue.add(changes.gangs)
                    usage.note(changes)
                    queue_status.add((each.queue, each) for each in changes.queues)
                    booking_status.add((each.booking, each) for each in changes.bookings)

                tasks.create_task(record.run())
                tasks.create_task(self._publisher.run())
                tasks.create_task(booking_status.run())
                tasks.create_task(usage.run())
                self._usage = usage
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
                waits = [
                    self._traffic.finish(),
                    self._publisher.finish(),
                    *([self._usage.finish()] if self._usage else []),
                ]
                # An eviction that a budget refuses may last long. Give it a second.
                await asyncio.gather(*waits, *([asyncio.wait(self._evictions, timeout=1)] if self._evictions else []))
