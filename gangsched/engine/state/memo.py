"""Results that hold until their owner changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """It forgets everything when full: that keeps `clear`, which runs at every change, as cheap as a dict's."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Callers must not alter the result."""
        if key not in self._results:
            if len(self._results) >= self._most:
                self.clear()
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    def clear(self) -> None:
        self._results.clear()
