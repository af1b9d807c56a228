"""Tells whether a watch is up to date, and blocks writes while it is not."""

import asyncio
from typing import Protocol

import structlog

log = structlog.get_logger()


class Guard(Protocol):
    """Keeps the names of all that blocks writes, such as a stale watch."""

    blockers: set[str]

    def block(self, name: str) -> None: ...
    def unblock(self, name: str) -> None: ...


class WatchHealth:
    """The health of one watch. A dead connection looks like a quiet cluster, so each watch is asked to end soon.

    A watch that ends on time has delivered every change. One that fails or is late is stale until a later one ends.
    """

    _SLACK = 3

    def __init__(self, guard: Guard, name: str, period: int) -> None:
        self._guard, self.name, self._period = guard, name, period
        self._timer: asyncio.TimerHandle | None = None
        self.read_timeout = period + 7
        """After so many silent seconds, the connection is given up."""

    @property
    def stale(self) -> bool:
        return self.name in self._guard.blockers

    def opening(self, hurry: bool = False) -> int:
        """Note that a watch is being opened. Returns the `timeoutSeconds` to ask for."""
        seconds = 1 if self.stale or hurry else self._period
        self._disarm()
        self._timer = asyncio.get_running_loop().call_later(seconds + self._SLACK, self.failed, "no sign of life")
        return seconds

    def caught_up(self) -> None:
        self._disarm()
        self._guard.unblock(self.name)

    def failed(self, cause: str) -> None:
        self._disarm()
        if not self.stale:
            log.warning("watch is stale; nothing is written until it recovers", watch=self.name, cause=cause)
        self._guard.block(self.name)

    def _disarm(self) -> None:
        if self._timer:
            self._timer.cancel()
