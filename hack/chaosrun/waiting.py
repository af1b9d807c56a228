"""Waiting for what may never come."""

import asyncio
import time
from collections.abc import Callable


async def until(holds: Callable[[], object], seconds: float, step: float = 0.05) -> bool:
    """Says whether it came to hold in time."""
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(step)
    return True
