"""Counts the work of searches. The engine has no clock of its own, and a count is the same in every run."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

PER_SECOND = 1_000_000
"""About so many units of work take a second."""


class TooCostlyError(Exception):
    """Abandons a decision. That is safe at any point, since deciding changes nothing."""


class Work:
    def __init__(self) -> None:
        self.done = 0
        """Status and queries add to it too, so only a difference across one decision may affect another."""
        self._stop_at = inf

    def add(self, units: int) -> None:
        self.done += units
        self.expect(0)

    def expect(self, units: int) -> None:
        """Stop now if so much more work would be too much."""
        if self.done + units > self._stop_at:
            raise TooCostlyError

    @contextmanager
    def at_most(self, units: float) -> Iterator[None]:
        self._stop_at = self.done + units
        try:
            yield
        finally:
            self._stop_at = inf
