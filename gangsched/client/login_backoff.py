"""Holds all requests back while the server refuses our credentials, and lets one through now and then.

A back-off in each caller would not do: there are dozens of them.
"""

import asyncio
from contextlib import suppress

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0


class LoginBackoff:
    def __init__(self) -> None:
        self._accepted = asyncio.Event()
        self._accepted.set()
        self._line = asyncio.Lock()
        """Callers take turns, so one whose path alone is refused cannot keep the others waiting."""
        self._pause, self._next_try = _FIRST_PAUSE, 0.0

    async def wait(self) -> None:
        if self._accepted.is_set():
            return
        async with self._line:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._next_try):
                    await self._accepted.wait()
            self._put_off(min(2 * self._pause, _LONGEST_PAUSE))

    def answered(self, status: int) -> None:
        if status != 401:
            self._accepted.set()
        elif self._accepted.is_set():
            self._accepted.clear()
            self._put_off(_FIRST_PAUSE)

    def _put_off(self, pause: float) -> None:
        self._pause, self._next_try = pause, asyncio.get_running_loop().time() + pause
