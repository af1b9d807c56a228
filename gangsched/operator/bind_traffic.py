"""The requests that start gangs: binds, and the writes to claims before them. Status gives way to them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from gangsched.client.api import Api, Reply
from gangsched.operator.in_flight import InFlight
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import Writer

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class BindTraffic:
    def __init__(self, api: Api, guard: WriteGuard) -> None:
        self._api, self.in_flight = api, InFlight()
        self._writer = Writer(api, guard, self.in_flight.note_throttled)
        self.stopping = False
        self.idle = asyncio.Event()
        self.idle.set()
        self.last_active = -math.inf
        self._tasks = 0

    @property
    def is_saturated(self) -> bool:
        return self.in_flight.count >= self.in_flight.limit.value

    def begin(self) -> None:
        self._tasks += 1
        self.idle.clear()

    def end(self) -> None:
        self._tasks, self.last_active = self._tasks - 1, time.monotonic()
        if not self._tasks:
            self.idle.set()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()

    async def finish(self) -> None:
        """Begin no more attempts, and wait for those that have begun."""
        self.stopping = True
        await self.idle.wait()

    async def send(
        self,
        method: str,
        path: str,
        body: Any,
        content_type: str = "application/json",
        wanted: Callable[[], bool] = lambda: True,
    ) -> tuple[Reply, float]:
        """As `Writer.send`, once the limit allows another request."""
        async with self.in_flight as count:
            reply, began = await self._writer.send(method, path, body, content_type, wanted)
            if reply.ok:
                self.in_flight.limit.note_answer(now := time.monotonic(), now - began, count)
        return reply, began

    async def read(self, path: str) -> Reply:
        """As `Api.read`. It shares the limit, and with that the connections, each of which costs a TLS handshake."""
        async with self.in_flight:
            return await self._api.read(path)

    async def for_each(self, items: Sequence[_Item], act: Callable[[_Item], Awaitable[_Result]]) -> list[_Result]:
        """A few tasks share the items, so that a large gang neither floods the queue nor keeps small ones waiting.

        The results are in no order.
        """
        left, results, workers = iter(items), [], 0

        def add_workers() -> None:
            nonlocal workers
            while workers < min(self.in_flight.limit.value, len(items)):
                workers += 1
                tasks.create_task(work())

        async def work() -> None:
            for item in left:
                results.append(await act(item))
                add_workers()

        async with asyncio.TaskGroup() as tasks:
            add_workers()
        return results
