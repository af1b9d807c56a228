"""Carries out evictions, and suspends and resumes Jobs."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from msgspec.structs import replace

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.writes import evicted_patch, eviction_body, job_path, pod_path, suspension_patch
from gangsched.model.commands import EvictPods, ResumeJob
from gangsched.model.context import Job
from gangsched.model.pods import Pod
from gangsched.operator.cache import ClusterCache
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.writer import NoLongerWanted, Writer

log = structlog.get_logger()

_TIME_TO_SUSPEND = 10
"""How often to check whether somebody else has resumed the Job, as a JobSet does. Its pods are then evicted instead."""


class Evictor:
    def __init__(self, writer: Writer, runner: EngineRunner, cache: ClusterCache) -> None:
        self._writer, self._runner, self._cache = writer, runner, cache
        self._requests = asyncio.Semaphore(16)

    async def evict(self, command: EvictPods) -> None:
        wanted = partial(self._is_wanted, command)
        log.info("evicting", gang=str(command.gang), pods=len(command.pods), cause=command.cause)
        oldest = min(command.pods, key=lambda pod: (pod.created, pod.name))
        if command.job and await self._set_suspended(command.job, True, wanted):
            await self._write_cause(oldest, command.cause)
            await asyncio.sleep(_TIME_TO_SUSPEND)
            while self._cache.is_suspended(command.job) and wanted():
                await asyncio.sleep(_TIME_TO_SUSPEND)
        evicted = await asyncio.gather(*(self._evict(command, pod) for pod in command.pods))
        if evicted[command.pods.index(oldest)]:
            await self._write_cause(oldest, command.cause)

    async def resume(self, command: ResumeJob) -> None:
        log.info("resuming", job=f"{command.job.namespace}/{command.job.name}")
        pause = 1
        while not await self._set_suspended(command.job, False):
            await asyncio.sleep(pause := min(2 * pause, 60))

    async def _set_suspended(self, job: Job, suspended: bool, wanted: Callable[[], bool] = lambda: True) -> bool:
        """Returns False if the API server refuses or the change is no longer wanted, and True if the Job is gone."""
        while wanted():
            with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                patch = suspension_patch(job, suspended)
                async with self._requests:
                    reply, _ = await self._writer.send(
                        "PATCH", job_path(job), patch, "application/merge-patch+json", wanted
                    )
                if reply.ok or reply.status == 404 or "metadata.uid" in reply.message:
                    return True
                log.warning("cannot change Job", job=f"{job.namespace}/{job.name}", cause=reply.message)
                if reply.status < 500 and reply.status != 409:
                    return False
            await asyncio.sleep(1)
        return False

    def _is_wanted(self, command: EvictPods) -> bool:
        return self._runner.engine.is_wanted(command)

    async def _evict(self, command: EvictPods, pod: Pod) -> bool:
        """Returns whether the eviction was granted. A disruption budget may refuse for a while, so it is retried."""
        pause = 0.5
        path, wanted = f"{pod_path(pod)}/eviction", partial(self._is_wanted, replace(command, pods=(pod,)))
        while wanted():
            with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                async with self._requests:
                    reply, _ = await self._writer.send("POST", path, eviction_body(pod), wanted=wanted)
                if reply.ok or reply.status == 404:
                    return reply.ok
                log.warning("eviction refused", pod=str(pod), cause=reply.message)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 30)
        return False

    async def _write_cause(self, pod: Pod, cause: str) -> None:
        """Say on the pod why it was evicted, which the Eviction API does not. It is about to go, so try only once."""
        with suppress(*TRANSPORT_ERRORS):
            async with self._requests:
                path, patch = f"{pod_path(pod)}/status", evicted_patch(pod, cause, time.time())
                await self._writer.send("PATCH", path, patch, "application/strategic-merge-patch+json")
