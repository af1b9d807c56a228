"""A cache of results that stay valid until its owner clears it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """A cache that drops everything when it is full. That keeps `clear`, which runs at every change, cheap."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The cached result for the key, computed if it is missing. Callers must not alter it."""
        if key not in self._results:
            if len(self._results) >= self._most:
                self.clear()
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    def get(self, key: Hashable) -> Any:
        return self._results.get(key)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results

    def clear(self) -> None:
        self._results.clear()
