"""Writes the status of GangQueues."""

import asyncio
import time

import structlog

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.queues import queue_status_patch
from gangsched.manifests.resources import GANG_QUEUES
from gangsched.model.queues import QueueReport
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.writer import Writer

log = structlog.get_logger()


class QueueStatusWriter:
    def __init__(self, writer: Writer, custom_resources: CustomResourceCache) -> None:
        self._writer, self._custom_resources = writer, custom_resources
        self._latest: dict[str, QueueReport] = {}
        self._arrived = asyncio.Event()

    def add(self, reports: list[QueueReport]) -> None:
        for report in reports:
            self._latest[report.queue.name] = report
            self._arrived.set()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            for name in list(self._latest):
                if not await self._write(report := self._latest.pop(name)):
                    self.add([self._latest.get(name, report)])
                    await asyncio.sleep(1)

    async def _write(self, report: QueueReport) -> bool:
        """Returns False if the write failed and is worth trying again."""
        queue = report.queue
        current = self._custom_resources.status(GANG_QUEUES, queue.uid)
        if current is None or not (patch := queue_status_patch(report, current, time.time())):
            return True
        path, body = f"{GANG_QUEUES.path}/{queue.name}/status", {"metadata": {"uid": queue.uid}, "status": patch}
        try:
            reply, _ = await self._writer.send("PATCH", path, body, "application/merge-patch+json")
        except TRANSPORT_ERRORS:
            return False
        if reply.ok:
            self._custom_resources.note_status(GANG_QUEUES, reply.json())
        elif reply.status not in (404, 409):
            log.warning("cannot write status", queue=queue.name, cause=reply.message)
        return reply.status < 500
