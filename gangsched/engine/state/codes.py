"""Gives each distinct value a small integer code, so that a numeric array can stand for the values."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from gangsched.engine.state.arrays import Ints

K = TypeVar("K", bound=Hashable)


class Codes(Generic[K]):
    def __init__(self) -> None:
        self.values: list[K] = []
        """The value of each code. A code that is no longer in use keeps its last value until it is given out again."""
        self._codes: dict[K, int] = {}
        self._vacant: list[int] = []
        self._sweep_at = 16

    def find(self, value: K) -> int | None:
        return self._codes.get(value)

    def of(self, value: K, in_use: Ints) -> int:
        """The value's code. `in_use` is the array that stores the codes; any that it lacks may be reused."""
        if (code := self._codes.get(value)) is not None:
            return code
        if len(self._codes) >= self._sweep_at:
            used = set(in_use.tolist())
            self._codes = {each: code for each, code in self._codes.items() if code in used}
            self._vacant = [code for code in range(len(self.values)) if code not in used]
            self._sweep_at = 2 * len(self._codes) + 16
        if not self._vacant:
            self._vacant.append(len(self.values))
            self.values.append(value)
        code = self._codes[value] = self._vacant.pop()
        self.values[code] = value
        return code
