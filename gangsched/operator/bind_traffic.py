"""The requests that start gangs: binds, and the writes to claims before them. Status gives way to them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

MOST_IN_FLIGHT = 32
"""The API server's default flow control queues 300 requests of one user."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class BindTraffic:
    def __init__(self) -> None:
        self.in_flight = asyncio.Semaphore(MOST_IN_FLIGHT)
        self.stopping = False
        self.idle = asyncio.Event()
        self.idle.set()
        self.last_active = -math.inf
        self._tasks = 0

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


async def for_each(items: Sequence[_Item], act: Callable[[_Item], Awaitable[_Result]]) -> list[_Result]:
    """A few tasks share the items, so that a large gang neither floods the queue nor keeps small ones waiting.

    The results are in no order.
    """
    left, results = iter(items), []

    async def work() -> None:
        for item in left:
            results.append(await act(item))

    await asyncio.gather(*(work() for _ in items[:MOST_IN_FLIGHT]))
    return results
