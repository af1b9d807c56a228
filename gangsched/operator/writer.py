"""Sends a write once the write guard allows it, and only if it is still wanted by then."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from gangsched.client.api import Api, Reply
from gangsched.operator.write_guard import WriteGuard

FIELD_MANAGER = "gangsched"
"""It is public, since tools such as Argo CD are told by this name to leave our fields alone."""


class NoLongerWanted(Exception):
    """A write was not sent, since the cluster changed while it waited."""


class Writer:
    """Every write but the Lease's goes through here."""

    def __init__(self, api: Api, guard: WriteGuard, on_throttled: Callable[[], None] = lambda: None) -> None:
        self._api, self._guard, self._on_throttled = api, guard, on_throttled
        self.sent = 0

    async def send(
        self,
        method: str,
        path: str,
        body: Any,
        content_type: str = "application/json",
        wanted: Callable[[], bool] = lambda: True,
    ) -> tuple[Reply, float]:
        """Send the write, and retry while it is throttled. Returns the reply, and when its request began.

        Raises `TRANSPORT_ERRORS`, or `NoLongerWanted` if `wanted` is false by the time the write could be sent.
        """
        pause = 0.25
        while True:
            if not self._guard.is_open:
                await self._guard.until_open()
            if not wanted():
                raise NoLongerWanted
            began, self.sent = time.monotonic(), self.sent + 1
            reply = await self._api.send(method, path, body, content_type, may_send=lambda: self._guard.has_lease)
            if not reply.busy:
                return reply, began
            if reply.status == 429:
                self._on_throttled()
            await asyncio.sleep(max(pause, reply.retry_after))
            pause = min(2 * pause, 2)
