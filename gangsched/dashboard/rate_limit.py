"""Shares the engine's time among viewers, with a token bucket of seconds for each."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import NamedTuple

from cachetools import LRUCache

from gangsched.dashboard.refusals import Refusal

_MOST_VIEWERS = 10_000


class Allowance(NamedTuple):
    what: str
    burst: float
    """The seconds that a viewer who has rested may use at once."""
    share: float
    """The seconds that each second gives back."""
    least_cost: float
    at_once: int
    """Work is charged as it ends, so without this a viewer could begin any amount."""
    at_once_in_all: int


TRIALS = Allowance("trials", burst=60, share=0.25, least_cost=0.5, at_once=4, at_once_in_all=32)
QUESTIONS = Allowance("questions", burst=60, share=0.5, least_cost=0.02, at_once=16, at_once_in_all=256)


class RateLimit:
    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._rested_at: LRUCache[str, float] = LRUCache(_MOST_VIEWERS)
        """When each viewer's bucket will be full again."""
        self._running = Counter[str]()

    @contextmanager
    def charging(self, viewer: str | None) -> Iterator[None]:
        """Charges for the time spent within. None is the owner of a dashboard that is not shared, who has no limit."""
        if viewer is None:
            yield
            return
        allowance, began = self._allowance, time.monotonic()
        early = self._rested_at.get(viewer, began) - began - (allowance.burst - allowance.least_cost) / allowance.share
        if early > 0:
            raise Refusal(429, f"you are at the rate limit for {allowance.what}; try again in {ceil(early)} s", early)
        if self._running[viewer] >= allowance.at_once:
            raise Refusal(429, f"you are at the limit of {allowance.at_once} {allowance.what} at once; try again", 1)
        if self._running.total() >= allowance.at_once_in_all:
            raise Refusal(429, f"the server is at its limit of {allowance.what} at once; try again", 5)
        self._charge(viewer, allowance.least_cost)
        self._running[viewer] += 1
        try:
            yield
        finally:
            self._running -= Counter([viewer])
            self._charge(viewer, max(0, time.monotonic() - began - allowance.least_cost))

    def _charge(self, viewer: str, seconds: float) -> None:
        now = time.monotonic()
        self._rested_at[viewer] = max(now, self._rested_at.get(viewer, now)) + seconds / self._allowance.share
