"""What every part of a simulation shares: the clock, the one source of chance, the history and the count of faults."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

from hack.faultsim.checker.history import Entry, Fault
from hack.faultsim.clock import Clock

T = TypeVar("T")

_RATES = {
    "lag": (0.2, 0.7, 1, 1),
    "refused-write": (0, 0.05, 0.15, 0.3),
    "throttled-write": (0.1, 0.3, 0.5),
    "slow-write": (0.2, 0.5, 0.8),
    "lost-request": (0.05, 0.2, 0.35),
    "lost-reply": (0.05, 0.25, 0.5),
    "crash": (0, 0.003, 0.01, 0.02),
    "crash-in-eviction": (0, 0.03, 0.1),
}
"""The chance for each event, request or command. Each storm draws its own, so that rare mixes come up too."""


class World:
    def __init__(self, seed: int) -> None:
        self.rng, self.clock = random.Random(seed), Clock()
        self.scale = self.rng.choice((1, 2, 3, 4))
        """Multiplies the sizes of nodes, quotas and gangs alike. More pods bring more faults to each decision."""
        self.history: list[Entry] = []
        self.faults: Counter[str] = Counter()
        self._rates: dict[str, float] = {}
        self._serial = count(1)

    @property
    def is_stormy(self) -> bool:
        return bool(self._rates)

    def begin_storm(self) -> None:
        self._rates = {kind: self.rng.choice(rates) for kind, rates in _RATES.items()}

    def end_storm(self) -> None:
        self._rates = {}

    def strikes(self, kind: str) -> bool:
        return bool(self._rates) and self.rng.random() < self._rates[kind]

    def note_fault(self, kind: str, detail: str) -> None:
        """Call this only once the fault has taken effect."""
        self.faults[kind] += 1
        self.history.append(Fault(self.clock.now, kind, detail))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def between(self, least: float, most: float) -> float:
        return least + (most - least) * self.rng.random()

    def one_of(self, *choices: T) -> T:
        return self.rng.choice(choices)

    def pick(self, choices: Sequence[T]) -> T | None:
        return self.rng.choice(choices) if choices else None

    def serial(self) -> int:
        return next(self._serial)
