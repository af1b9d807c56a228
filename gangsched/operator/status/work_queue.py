"""The queue of gangs whose status must be written. Changes to one gang are merged, and binds go first."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

import structlog
from sortedcontainers import SortedList

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.model.groups import GangKey
from gangsched.operator.writer import Writer

log = structlog.get_logger()

_QUIET = 0.25
"""A gang's status is written once it has not changed for this long."""
_LONGEST_DELAY = 2.0
"""A gang that keeps changing is written after this long in any case."""
_OVERDUE = 5.0
"""Once a status is this late, all workers write beside the binds. If those queue for their turn, only one does."""
_PACE_BESIDE_BINDS = 0.5
"""While binds are in flight, that worker pauses this long after each gang."""
_AFTER_A_BIND = 1.0
"""This soon after a bind, more are likely. Only one worker writes, and it rests twice as long as its writes took."""
_WORKERS = 6


class BinderActivity(Protocol):
    idle: asyncio.Event
    last_active: float
    """When a bind last ended, on the monotonic clock."""

    @property
    def is_saturated(self) -> bool: ...


class WorkQueue:
    """Holds at most one entry per gang. What to write is worked out only when its turn comes."""

    def __init__(
        self, write: Callable[[GangKey], Awaitable[float | None]], writer: Writer, binder: BinderActivity
    ) -> None:
        """`write` writes one gang's status. It may return the seconds after which to queue the gang again."""
        self._write, self._writer, self._binder = write, writer, binder
        self._due: SortedList[tuple[float, GangKey]] = SortedList()
        self._times: dict[GangKey, tuple[float, float]] = {}
        """When each waiting gang was first and last added."""
        self._writing: set[GangKey] = set()
        self._arrived = asyncio.Event()

    def __len__(self) -> int:
        return len(self._times) + len(self._writing)

    def add(self, keys: list[GangKey], delay: float = _QUIET) -> None:
        now = time.monotonic()
        for key in keys:
            if key in self._times:
                self._times[key] = (self._times[key][0], now)
            else:
                self._times[key] = (now, now - _QUIET + delay)
                self._due.add((now + delay, key))
                self._arrived.set()

    async def run(self) -> None:
        await asyncio.gather(*(self._work(first=number == 0) for number in range(_WORKERS)))

    async def _work(self, first: bool) -> None:
        while True:
            key = await self._next(first)
            self._writing.add(key)
            began, sent = time.monotonic(), self._writer.sent
            try:
                again = await self._write(key)
            except TRANSPORT_ERRORS:
                again = 1
            except Exception:
                log.exception("cannot report on gang", gang=str(key))
                again = None
            self._writing.remove(key)
            if again is not None:
                self.add([key], again)
            if self._writer.sent == sent or self._must_catch_up():
                await asyncio.sleep(0)  # No rest is due, but other tasks need a turn.
                continue
            if (now := time.monotonic()) < self._binder.last_active + _AFTER_A_BIND:
                await asyncio.sleep(min(2 * (now - began), _AFTER_A_BIND))
            if not self._binder.idle.is_set():
                await _wait(self._binder.idle, _PACE_BESIDE_BINDS)

    async def _next(self, first: bool) -> GangKey:
        while True:
            now = time.monotonic()
            if not self._due or self._due[0][0] > now:
                self._arrived.clear()
                await _wait(self._arrived, self._due[0][0] - now if self._due else None)
            elif pause := self._pause_for_binds(first, now):
                await (asyncio.sleep(pause) if self._binder.idle.is_set() else _wait(self._binder.idle, pause))
            else:
                key = self._due.pop(0)[1]
                first_added, last_added = self._times[key]
                due = now + 0.05 if key in self._writing else min(last_added + _QUIET, first_added + _LONGEST_DELAY)
                if due <= now:
                    del self._times[key]
                    return key
                self._due.add((due, key))

    def _pause_for_binds(self, first: bool, now: float) -> float:
        overdue_in = self._due[0][0] + _OVERDUE - now
        if overdue_in <= 0 and (first or not self._binder.is_saturated):
            return 0
        if not self._binder.idle.is_set():
            return overdue_in if overdue_in > 0 else _PACE_BESIDE_BINDS
        after_a_bind = self._binder.last_active + _AFTER_A_BIND - now
        return 0 if first or after_a_bind <= 0 else max(after_a_bind, 0.001)

    def _must_catch_up(self) -> bool:
        return bool(self._due) and time.monotonic() >= self._due[0][0] + _OVERDUE and not self._binder.is_saturated


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(None if seconds is None else max(seconds, 0.001)):
            await event.wait()
