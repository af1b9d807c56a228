"""A line on a terminal that says what a command is doing, and for how long it has."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gangsched.cli.text import write

_TICK = 0.5
_CLEAR = b"\r\x1b[K"


@contextmanager
def progress(doing: str, since: float | None = None) -> Iterator[None]:
    """It shows on standard error once the work has taken a while, and is erased afterwards. Print nothing meanwhile."""
    if not sys.stderr or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    began, is_over = since or time.monotonic(), threading.Event()

    def tick() -> None:
        is_shown = False
        while not is_over.wait(_TICK):
            write(_CLEAR + f"{doing}... {time.monotonic() - began:.0f}s".encode(), err=True)
            is_shown = True
        if is_shown:
            write(_CLEAR, err=True)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        is_over.set()
        ticker.join()
