"""Keeps the garbage collector's pauses short, however large the cluster, and the heap from creeping up.

A full collection visits every live object, which takes most of a second with 50,000 pods. So once one has taken long,
its survivors are frozen: later collections skip them, and reference counting still frees them. Only a reference cycle
among frozen objects would leak, so a gang or a pod that has ended must not be part of one.
"""

import asyncio
import ctypes
import gc
import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LONG_PAUSE = 0.025
_PERIOD = 20
_MOST_NEW_OBJECTS = 1000
"""Each event through kopf leaves cycles. If they pile up among live objects, the heap fragments."""
_OLDEST_GENERATION = 2


class _Freezer:
    began = 0.0

    def __call__(self, phase: str, details: dict[str, Any]) -> None:
        if phase == "start":
            self.began = time.thread_time()
        elif details["generation"] == _OLDEST_GENERATION and time.thread_time() - self.began > _LONG_PAUSE:
            gc.freeze()


@contextmanager
def short_pauses() -> Iterator[None]:
    """Freeze the survivors of long collections. This also enables the collector, which is off during the imports."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(25_000, 0, 0)
    gc.callbacks.append(freezer := _Freezer())
    gc.enable()
    try:
        yield
    finally:
        gc.callbacks.remove(freezer)
        gc.set_threshold(*thresholds)


async def collect_in_short_pauses() -> None:
    """Collect garbage regularly, until cancelled."""
    # glibc keeps the free pages between live blocks, so as buffers come and go the process would seem to leak.
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    with short_pauses():
        for second in itertools.count(1):
            await asyncio.sleep(1)
            # Python collects only when objects grow in number, so steady churn could replace them all unseen.
            if second % _PERIOD == 0 or gc.get_count()[0] > _MOST_NEW_OBJECTS:
                gc.collect()
            if second % _PERIOD == 0 and malloc_trim:
                malloc_trim(0)


def collect_everything() -> None:
    """Collect frozen objects too, in one long pause. A discarded engine is full of cycles, and needs this."""
    gc.unfreeze()
    gc.collect()
