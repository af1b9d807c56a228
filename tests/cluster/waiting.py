"""Waiting for an outcome, with the last failed assertion as the error."""

import asyncio
import inspect
import time

PATIENCE = 30


async def eventually(check, seconds=PATIENCE):
    """Call `check`, plain or async, until it neither fails an assertion nor returns False. Returns its result."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            result = await result if inspect.isawaitable(result) else result
            assert result is not False, f"still false after {seconds} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.1)
