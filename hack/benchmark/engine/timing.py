"""Wall and CPU time, side by side: on a busy machine only the second means much."""

import gc
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

LONGEST_CALL = 0.25
"""Seconds for which one call into the engine may hold up the event loop."""


class Lap(NamedTuple):
    wall: float
    cpu: float

    @classmethod
    def start(cls) -> "Lap":
        return cls(time.perf_counter(), time.process_time())

    def stop(self) -> "Lap":
        return Lap(time.perf_counter() - self.wall, time.process_time() - self.cpu)


@contextmanager
def timed(laps: list[Lap]) -> Iterator[None]:
    began = Lap.start()
    yield
    laps.append(began.stop())


@contextmanager
def collections() -> Iterator[list[Lap]]:
    """Times the garbage collector's pauses."""
    laps: list[Lap] = []

    def note(phase: str, _: dict[str, int]) -> None:
        laps.append(Lap.start() if phase == "start" else laps.pop().stop())

    gc.callbacks.append(note)
    try:
        yield laps
    finally:
        gc.callbacks.remove(note)


def percentile(laps: Sequence[Lap], share: float) -> Lap:
    return Lap(*(sorted(times)[min(int(share * len(laps)), len(laps) - 1)] for times in zip(*laps, strict=True)))


def show(label: str, lap: Lap, remark: str = "") -> None:
    print(f"  {label:<34} {lap.wall * 1000:9.1f} ms wall {lap.cpu * 1000:9.1f} ms CPU  {remark}".rstrip(), flush=True)


def show_runs(laps: Sequence[Lap], what: str = "") -> None:
    show(f"{what}first (cold caches)", laps[0])
    show(f"{what}median of {len(laps)}", Lap(*map(statistics.median, zip(*laps, strict=True))))


def judge(claim: str, holds: bool) -> bool:
    print(f"  {'holds' if holds else 'MISSED'}: {claim}", flush=True)
    return holds
