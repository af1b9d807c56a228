"""Suspends and resumes workloads. What follows from a refusal, a reversal or a delay is for the engine to decide.

Each patch names the version in which the cache has the workload, so it never overwrites a change that we have not seen.
"""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Reply
from gangsched.manifests.status import Json
from gangsched.manifests.workloads import kind_of
from gangsched.manifests.writes import event_body, suspension_patch, workload_path
from gangsched.model.commands import ResumeWorkload, SuspendWorkload
from gangsched.model.events import SuspensionRefused
from gangsched.model.reports import GangEvent
from gangsched.model.workloads import Workload
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.eviction.evictor import Evictor, oldest
from gangsched.operator.workload_cache import WorkloadCache
from gangsched.operator.writer import FIELD_MANAGER, NoLongerWanted, Writer

log = structlog.get_logger()

_TIME_TO_SEE_A_CHANGE = 0.05
"""The pause after a conflict, in which the watch brings the newer version."""
_RENEW_EVENT_AFTER = 45 * 60
"""Events expire after an hour."""


class Suspender:
    def __init__(self, writer: Writer, runner: EngineRunner, workloads: WorkloadCache, evictor: Evictor) -> None:
        self._writer, self._runner, self._workloads, self._evictor = writer, runner, workloads, evictor
        self._requests = asyncio.Semaphore(16)
        self._resuming: dict[str, ResumeWorkload] = {}
        """The newest command for each workload that is being resumed, by its UID. An older one gives way."""

    async def suspend(self, command: SuspendWorkload) -> None:
        log.info("suspending", workload=_name(command.workload), pods=len(command.pods), cause=command.cause)
        if refusal := await self._suspend(command):
            log.warning("suspension refused", workload=_name(command.workload), cause=refusal)
            self._runner.engine.handle(SuspensionRefused(command.id, refusal))

    async def _suspend(self, command: SuspendWorkload) -> str | None:
        """Returns why it cannot be done, if so."""
        wanted, pause = partial(self._is_wanted, command), _TIME_TO_SEE_A_CHANGE
        self._resuming.pop(command.workload.uid, None)
        while wanted():
            if not (latest := self._workloads.latest(command.workload)):
                return "it is gone, or no longer watched"
            workload, version = latest
            if workload.suspended:
                return None  # If its user did that, it must not get the mark by which we would resume it.
            if not workload.can_suspend:
                return "it can no longer be suspended"
            with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                reply = await self._patch(
                    workload, suspension_patch(workload, True, command.queued_since, version), wanted
                )
                if reply.ok:
                    if not _is_suspended(workload, reply):
                        return "the API server dropped the field, so its CRD may be too old"
                    if command.pods:
                        await self._evictor.write_cause(oldest(command.pods), command.cause)
                    return None
                if reply.status >= 500:
                    log.warning("cannot suspend yet", workload=_name(workload), cause=reply.message)
                elif reply.status != 409:
                    return reply.message
            await asyncio.sleep(pause)
            pause = min(2 * pause, 1)
        return None

    async def resume(self, command: ResumeWorkload) -> None:
        log.info("resuming", workload=_name(command.workload))
        uid = command.workload.uid
        self._resuming[uid] = command
        await self._resume(command, lambda: self._resuming.get(uid) is command and self._is_wanted(command))
        if self._resuming.get(uid) is command:
            del self._resuming[uid]

    async def _resume(self, command: ResumeWorkload, wanted: Callable[[], bool]) -> None:
        pause, back_off, report_at = _TIME_TO_SEE_A_CHANGE, 1, 0.0
        while wanted() and (latest := self._workloads.latest(command.workload)) and latest[0].marked:
            workload, version = latest
            with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                reply = await self._patch(workload, suspension_patch(workload, False, None, version), wanted)
                if reply.ok or reply.status == 404:
                    return
                if reply.status != 409:
                    log.warning("cannot resume", workload=_name(workload), cause=reply.message)
                    if time.time() >= report_at and await self._report(workload, reply.message):
                        report_at = time.time() + _RENEW_EVENT_AFTER
                    await asyncio.sleep(back_off)
                    back_off = min(2 * back_off, 60)
                    continue
            await asyncio.sleep(pause)
            pause = min(2 * pause, 1)

    def _is_wanted(self, command: SuspendWorkload | ResumeWorkload) -> bool:
        return self._runner.engine.is_wanted(command)

    async def _patch(self, workload: Workload, patch: Json, wanted: Callable[[], bool]) -> Reply:
        path = f"{workload_path(workload)}?fieldManager={FIELD_MANAGER}"
        async with self._requests:
            reply, _ = await self._writer.send("PATCH", path, patch, "application/merge-patch+json", wanted)
        return reply

    async def _report(self, workload: Workload, cause: str) -> bool:
        message = f"gangsched suspended it to evict its pods, and keeps trying to resume it: {cause}"
        path = f"/apis/events.k8s.io/v1/namespaces/{workload.namespace}/events"
        body = event_body(workload, GangEvent("ResumeFailed", message, warning=True), socket.gethostname(), time.time())
        reply, _ = await self._writer.send("POST", path, body)
        return reply.status < 500


def _is_suspended(workload: Workload, reply: Reply) -> bool:
    """An old CRD prunes the field without a word, and a webhook may set it back."""
    resource = kind_of(workload).resource
    with suppress(ValueError, msgspec.DecodeError):
        stored = resource.read(msgspec.json.decode(reply.body, type=resource.manifest))
        return isinstance(stored, Workload) and stored.suspended
    return False


def _name(workload: Workload) -> str:
    return f"{workload.kind} {workload.namespace}/{workload.name}"
