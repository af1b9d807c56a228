"""Nothing is written without the Lease, or on an incomplete view. The gate is open when nothing objects."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any

import structlog

from gangsched.kube.api import Api, Reply

log = structlog.get_logger()


STARTING = "start-up"
LEASE = "the Lease"
"""All other objections are the names of watches."""


class Gate:
    def __init__(self) -> None:
        self.objections: set[str] = set()
        self._open = asyncio.Event()
        self._changed = asyncio.Event()
        self._lease_until = math.inf
        self._closed_at = time.monotonic()
        self.time_closed = 0.0
        """In all, up to when it last opened."""

    @property
    def has_lease(self) -> bool:
        """Asks the clock, since a process that was frozen goes on before any of its timers has fired."""
        return time.monotonic() < self._lease_until

    @property
    def is_open(self) -> bool:
        if not self.has_lease:
            self.hold(LEASE)
        return self._open.is_set()

    def lease_until(self, moment: float) -> None:
        self._lease_until = moment
        (self.release if self.has_lease else self.hold)(LEASE)

    def stale_watches(self) -> list[str]:
        return [] if STARTING in self.objections else sorted(self.objections - {LEASE})

    def hold(self, who: str) -> None:
        if self._open.is_set():
            self._closed_at = time.monotonic()
        self.objections.add(who)
        self._open.clear()
        self._changed.set()

    def release(self, who: str) -> None:
        if who in self.objections:
            self.objections.remove(who)
            self._changed.set()
            if not self.objections:
                self.time_closed += time.monotonic() - self._closed_at
                self._open.set()

    async def opened(self) -> None:
        while not self.is_open:
            await self._open.wait()

    async def until(self, holds: Callable[[set[str]], object]) -> None:
        """Wait for a condition on the objections."""
        while not holds(self.objections):
            self._changed.clear()
            await self._changed.wait()


class Outdated(Exception):
    """A write was not sent, since the cluster changed while it waited."""


class Writer:
    """Every write goes through here."""

    def __init__(self, api: Api, gate: Gate) -> None:
        self._api, self._gate = api, gate
        self.sent = 0

    async def send(
        self,
        method: str,
        path: str,
        body: Any,
        content_type: str = "application/json",
        wanted: Callable[[], bool] = lambda: True,
    ) -> tuple[Reply, float]:
        """Waits out throttling. Also returns when the request that was answered began.

        Raises `TRANSPORT_ERRORS`, or `Outdated` if `wanted` no longer holds when the write could go.
        """
        pause = 0.25
        while True:
            if not self._gate.is_open:
                await self._gate.opened()
            if not wanted():
                raise Outdated
            began, self.sent = time.monotonic(), self.sent + 1
            reply = await self._api.send(method, path, body, content_type, fence=lambda: self._gate.has_lease)
            if not reply.busy:
                return reply, began
            await asyncio.sleep(max(pause, reply.retry_after))
            pause = min(2 * pause, 2)


class Pulse:
    """Judges one watch. A silent connection looks like a quiet cluster, so each watch is asked to end soon.

    One that ends in time has delivered all that there was. One that fails or is late is stale, until another ends.
    """

    _SLACK = 3

    def __init__(self, gate: Gate, name: str, period: int) -> None:
        self._gate, self.name, self._period = gate, name, period
        self._timer: asyncio.TimerHandle | None = None
        self.patience = period + 7
        """After so many silent seconds, the connection is given up."""

    @property
    def stale(self) -> bool:
        return self.name in self._gate.objections

    def opening(self, hurry: bool = False) -> int:
        """Returns the seconds for which to ask."""
        seconds = 1 if self.stale or hurry else self._period
        self._disarm()
        self._timer = asyncio.get_running_loop().call_later(seconds + self._SLACK, self.failed, "no sign of life")
        return seconds

    def caught_up(self) -> None:
        self._disarm()
        self._gate.release(self.name)

    def failed(self, cause: str) -> None:
        self._disarm()
        if not self.stale:
            log.warning("watch is stale; nothing is written until it recovers", watch=self.name, cause=cause)
        self._gate.hold(self.name)

    def _disarm(self) -> None:
        if self._timer:
            self._timer.cancel()
