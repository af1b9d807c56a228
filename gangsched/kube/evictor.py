"""Carries out evictions."""

import asyncio
from contextlib import suppress

import structlog

from gangsched.kube.api import TRANSPORT_ERRORS
from gangsched.kube.driver import Driver
from gangsched.kube.gate import Writer
from gangsched.manifests.writes import eviction_body, pod_path
from gangsched.model.commands import Evict
from gangsched.model.pods import Pod

log = structlog.get_logger()


class Evictor:
    def __init__(self, writer: Writer, driver: Driver) -> None:
        self._writer, self._driver = writer, driver
        self._requests = asyncio.Semaphore(16)

    async def evict(self, command: Evict) -> None:
        log.info("evicting", gang=str(command.gang), pods=len(command.pods), cause=command.cause)
        await asyncio.gather(*map(self._evict, command.pods))

    async def _evict(self, pod: Pod) -> None:
        """A disruption budget may refuse for a while, so keep asking."""
        pause = 0.5
        while self._driver.engine.is_doomed(pod):
            with suppress(*TRANSPORT_ERRORS):
                async with self._requests:
                    reply, _ = await self._writer.send("POST", f"{pod_path(pod)}/eviction", eviction_body(pod))
                if reply.ok or reply.status == 404:
                    return
                log.warning("eviction refused", pod=str(pod), cause=reply.message)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 30)
