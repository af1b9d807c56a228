"""Blocks all writes during start-up, without the Lease, and while a watch is stale. It is open if nothing blocks it."""

import asyncio
import math
import time
from collections.abc import Callable

STARTING = "start-up"
LEASE = "the Lease"
"""Every blocker other than these two is the name of a stale watch."""


class WriteGuard:
    def __init__(self) -> None:
        self.blockers: set[str] = set()
        self._open = asyncio.Event()
        self._changed = asyncio.Event()
        self._lease_until = math.inf
        self._closed_at = time.monotonic()
        self.time_closed = 0.0
        """For how many seconds it has been closed in total, up to when it last opened."""

    @property
    def has_lease(self) -> bool:
        """This reads the clock, because a process that was frozen resumes before any of its timers has fired."""
        return time.monotonic() < self._lease_until

    @property
    def is_open(self) -> bool:
        if not self.has_lease:
            self.block(LEASE)
        return self._open.is_set()

    def lease_until(self, moment: float) -> None:
        self._lease_until = moment
        (self.unblock if self.has_lease else self.block)(LEASE)

    def stale_watches(self) -> list[str]:
        return [] if STARTING in self.blockers else sorted(self.blockers - {LEASE})

    def block(self, name: str) -> None:
        if self._open.is_set():
            self._closed_at = time.monotonic()
        self.blockers.add(name)
        self._open.clear()
        self._changed.set()

    def unblock(self, name: str) -> None:
        if name in self.blockers:
            self.blockers.remove(name)
            self._changed.set()
            if not self.blockers:
                self.time_closed += time.monotonic() - self._closed_at
                self._open.set()

    async def until_open(self) -> None:
        while not self.is_open:
            await self._open.wait()

    async def until(self, holds: Callable[[set[str]], object]) -> None:
        """Wait until a condition on the blockers is true."""
        while not holds(self.blockers):
            self._changed.clear()
            await self._changed.wait()
