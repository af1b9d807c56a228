"""A virtual clock that runs tasks. Whatever is due at one instant runs in the order in which it was scheduled."""

import heapq
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")

Task = Generator[Any, Any, T]
"""It yields seconds to sleep, or a list of tasks to run side by side, and then gets their results."""

START = 1_800_000_000.0


class Clock:
    def __init__(self) -> None:
        self.now = START
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = count()

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        self.at(self.now + seconds, action)

    def at(self, time: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._due, (max(time, self.now), next(self._serial), action))

    def run(self, seconds: float) -> None:
        end, due = self.now + seconds, self._due
        while due and due[0][0] <= end:
            self.now, _, action = heapq.heappop(due)
            action()
        self.now = end


class Tasks:
    """The tasks of one process. Once that has died, none of them goes on."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.is_alive = True

    def start(self, task: Task[Any], then: Callable[[Any], None] | None = None) -> None:
        self._clock.after(0, partial(self._resume, task, then, None))

    def _resume(self, task: Task[Any], then: Callable[[Any], None] | None, value: object) -> None:
        if not self.is_alive:
            return
        try:
            awaited = task.send(value)
        except StopIteration as stop:
            if then:
                then(stop.value)
            return
        if isinstance(awaited, list):
            self._join(awaited, partial(self._resume, task, then))
        else:
            self._clock.after(awaited, partial(self._resume, task, then, None))

    def _join(self, tasks: list[Task[Any]], then: Callable[[list[Any]], None]) -> None:
        results: dict[int, object] = {}

        def note(number: int, result: object) -> None:
            results[number] = result
            if len(results) == len(tasks):
                then([results[each] for each in range(len(tasks))])

        for number, task in enumerate(tasks):
            self.start(task, partial(note, number))


def gather(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    some = list(tasks)
    if len(some) < 2:
        return [(yield from some[0])] if some else []
    results: list[T] = yield some
    return results
