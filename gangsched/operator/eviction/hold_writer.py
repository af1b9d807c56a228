"""Writes the hold on a gang that has run for its queue's maximum. The engine evicts the gang even if that fails."""

import asyncio
import socket
import time
from contextlib import suppress

import structlog

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.holds import hold_patch, holder_path
from gangsched.manifests.writes import event_body
from gangsched.model.commands import HoldGang
from gangsched.model.groups import PodGroup
from gangsched.model.reports import GangEvent
from gangsched.model.workloads import Workload
from gangsched.operator.writer import FIELD_MANAGER, Writer

log = structlog.get_logger()

_PAUSES = (0, 0.1, 0.4, 1.5, 2)
"""Before each try. A hold that came much later would stop a gang that has been told that it queues as new."""


class HoldWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._requests = writer, asyncio.Semaphore(16)

    async def hold(self, command: HoldGang) -> None:
        log.info("holding", gang=str(command.gang))
        for holder in command.holders:
            if refusal := await self._write(holder):
                log.warning("cannot hold", gang=str(command.gang), cause=refusal)
                await self._report(holder, refusal)

    async def _write(self, holder: PodGroup | Workload) -> str | None:
        """Returns why it cannot be done, if so."""
        path, patch = f"{holder_path(holder)}?fieldManager={FIELD_MANAGER}", hold_patch(holder, for_overrun=True)
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            with suppress(*TRANSPORT_ERRORS):
                async with self._requests:
                    reply, _ = await self._writer.send("PATCH", path, patch, "application/merge-patch+json")
                if reply.status < 500:
                    return None if reply.ok or reply.status in (404, 409) else reply.message
        return "the API server did not answer"

    async def _report(self, holder: PodGroup | Workload, refusal: str) -> None:
        message = f"it ran past its queue's maxRuntimeSeconds and could not be held, so it queues as new: {refusal}"
        body = event_body(holder, GangEvent("HoldFailed", message, warning=True), socket.gethostname(), time.time())
        with suppress(*TRANSPORT_ERRORS):
            await self._writer.send("POST", f"/apis/events.k8s.io/v1/namespaces/{holder.namespace}/events", body)
