"""A sequence of pods that costs the same however often each is repeated. A spec may ask for any number of stand-ins."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, repeat
from typing import overload

from gangsched.model.pods import Pod


class PodRuns(Sequence[Pod]):
    def __init__(self, runs: Iterable[tuple[Pod, int]] = ()) -> None:
        self.runs = [(pod, count) for pod, count in runs if count > 0]
        self._ends = list(accumulate(count for _, count in self.runs))

    def __len__(self) -> int:
        return self._ends[-1] if self._ends else 0

    def __iter__(self) -> Iterator[Pod]:
        return chain.from_iterable(repeat(pod, count) for pod, count in self.runs)

    @overload
    def __getitem__(self, at: int) -> Pod: ...
    @overload
    def __getitem__(self, at: slice) -> list[Pod]: ...
    def __getitem__(self, at: int | slice) -> Pod | list[Pod]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        return self.runs[bisect_right(self._ends, range(len(self))[at])][0]


def runs_of(pods: Sequence[Pod]) -> Iterable[tuple[Pod, int]]:
    return pods.runs if isinstance(pods, PodRuns) else zip(pods, repeat(1))
