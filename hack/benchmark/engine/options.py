"""What the command line may change about a benchmark."""

from typing import NamedTuple


class Options(NamedTuple):
    runs: int = 11
    scale: float = 1

    def of(self, count: int) -> int:
        return max(1, round(count * self.scale))
