"""How many of the requests that start gangs may be in flight at once.

A far server needs more of them than a near one to stay busy. So the limit is what the way there and back holds at the
present rate, plus a fixed number that wait in the server. Throttling halves it.
"""

import asyncio
import time
from collections import deque
from math import inf

_WAITING = 32
_FEWEST, _MOST = 4, 256
"""The API server's default flow control queues 300 requests of one user."""
_SAMPLES = 64
_CALM = 1.0
"""For so many seconds after throttling, more of it counts as the same, and the limit does not grow."""


class Limit:
    """It has no clock of its own."""

    def __init__(self) -> None:
        self.value = _WAITING
        self._ceiling = float(_MOST)
        self._unqueued: deque[float] = deque(maxlen=_SAMPLES)
        """The latest round trips that began with few requests in flight."""
        self._usual: float | None = None
        self._throttled_at = -inf

    def note_answer(self, now: float, seconds: float, in_flight: int) -> None:
        """`in_flight` counts the requests that were under way when this one began, itself included."""
        if in_flight <= _WAITING:
            self._unqueued.append(seconds)
        self._usual = seconds if self._usual is None else self._usual + (seconds - self._usual) / _SAMPLES
        if now > self._throttled_at + _CALM:
            self._ceiling = min(self._ceiling + 1 / self._ceiling, _MOST)
        # By Little's law, this share of the requests in flight is on the way, and the others wait in the server.
        on_the_way = min(min(self._unqueued, default=0) / self._usual, 1) if self._usual else 0
        self.value = int(min(_WAITING + in_flight * on_the_way, self._ceiling))

    def note_throttled(self, now: float) -> None:
        if now > self._throttled_at + _CALM:
            self._throttled_at = now
            self._ceiling = self.value = max(self.value // 2, _FEWEST)


class InFlight:
    """A semaphore whose size follows the `Limit`. Those who wait are served in order."""

    def __init__(self) -> None:
        self.limit = Limit()
        self.count = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> int:
        """Returns how many requests are now in flight."""
        if not self._waiting and self.count < self.limit.value:
            self.count += 1
            return self.count
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise
        return self.count

    async def __aexit__(self, *_: object) -> None:
        self.count -= 1
        while self._waiting and self.count < self.limit.value:
            if not (turn := self._waiting.popleft()).done():
                self.count += 1
                turn.set_result(None)

    def note_throttled(self) -> None:
        self.limit.note_throttled(time.monotonic())
