"""The run times of past gangs, by class, and the guess that follows for each class."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from gangsched.engine.state.changes import Changes
from gangsched.model.groups import GangKey
from gangsched.model.history import PastRun
from gangsched.model.quantities import Amounts

_RUNS_PER_CLASS, _FEWEST_RUNS, _PERCENTILE = 50, 5, 0.8
_LATEST_RUNS = 200
_MOST_CLASSES, _MOST_EXPORTED = 20_000, 8_000


class RunClass(NamedTuple):
    """What a gang asks for in total, and whose it is. The wider classes leave out the user, and then the queue too."""

    amounts: Amounts
    queue: str = ""
    user: tuple[str, ...] = ()
    """Its namespace and its user's name, since anybody can give any name."""

    def with_wider(self) -> list["RunClass"]:
        wider = [RunClass(self.amounts, self.queue), RunClass(self.amounts)]
        return [RunClass(self.amounts, "", self.user), *wider] if self.user else wider


@dataclass(slots=True)
class _Record:
    ended: deque[PastRun] = field(default_factory=lambda: deque(maxlen=_RUNS_PER_CLASS))
    starts: deque[tuple[GangKey, float]] = field(default_factory=lambda: deque(maxlen=_FEWEST_RUNS))
    """Its latest starts."""
    guess: float | None = None
    median: float = 0


class RunHistory:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._records: dict[RunClass, _Record] = {}
        """The one that was used last comes last."""
        self._running: dict[GangKey, float] = {}
        self._latest: deque[PastRun] = deque(maxlen=_LATEST_RUNS)
        self.version = 0
        """Counts the runs that have ended, so that a shell can tell whether there is anything new to store."""

    def guess(self, of: RunClass) -> float | None:
        return record.guess if (record := self._narrowest(of)) else None

    def median(self, of: RunClass) -> float | None:
        """From the same class as `guess`, which errs on the long side."""
        return record.median if (record := self._narrowest(of)) else None

    def has_own_guess(self, of: RunClass) -> bool:
        """Whether the user's own runs give the guess."""
        record = self._records.get(of.with_wider()[0]) if of.user else None
        return record is not None and record.guess is not None

    def longest(self) -> float:
        """Of the latest runs in the cluster."""
        return max((each.seconds for each in self._latest), default=0)

    def note_start(self, gang: GangKey, of: RunClass, at: float) -> None:
        self._running[gang] = at
        for each in of.with_wider():
            self._record(each).starts.append((gang, at))

    def note_end(self, gang: GangKey, run: PastRun | None) -> None:
        """`run` is None if it was cut short, which says nothing of its run time."""
        self._running.pop(gang, None)
        if run:
            self.version += 1
            for each in self._file(run):
                self._update(each, run.ended)

    def restore(self, runs: Iterable[PastRun]) -> None:
        """Add the runs that an earlier process had stored."""
        known = sorted({*runs, *self.export()}, key=_in_order)
        self._latest.clear()
        for record in self._records.values():
            record.ended.clear()
        for each in dict.fromkeys([each for run in known for each in self._file(run)]):
            self._update(each, known[-1].ended)

    def export(self) -> tuple[PastRun, ...]:
        """The runs to store, the oldest first. If they are too many, every class keeps its latest."""
        depths = dict.fromkeys(self._latest, 0)
        for record in self._records.values():
            for depth, run in enumerate(reversed(record.ended)):
                depths[run] = min(depth // _FEWEST_RUNS, depths.get(run, depth))
        return tuple(sorted(sorted(depths, key=lambda run: (depths[run], -run.ended))[:_MOST_EXPORTED], key=_in_order))

    def _narrowest(self, of: RunClass) -> _Record | None:
        """Among the classes that have enough runs."""
        records = (self._records.get(each) for each in of.with_wider())
        return next((each for each in records if each and each.guess is not None), None)

    def _file(self, run: PastRun) -> list[RunClass]:
        self._latest.append(run)
        classes = RunClass(run.amounts, run.queue, (run.namespace, run.user) if run.user else ()).with_wider()
        for each in classes:
            self._record(each).ended.append(run)
        return classes

    def _record(self, of: RunClass) -> _Record:
        self._records[of] = record = self._records.pop(of) if of in self._records else _Record()
        if len(self._records) > _MOST_CLASSES:
            self._changes.note_guess((oldest := next(iter(self._records))).amounts, oldest.user)
            del self._records[oldest]
        return record

    def _update(self, of: RunClass, now: float) -> None:
        """Short runs end first, so after a change of habits the ended ones mislead. The latest starts correct that."""
        if (record := self._records.get(of)) is None or len(record.ended) < _FEWEST_RUNS:
            return
        seconds = sorted(each.seconds for each in record.ended)
        so_far = (now - at for gang, at in record.starts if self._running.get(gang) == at)
        guess = max([seconds[ceil(_PERCENTILE * len(seconds)) - 1], *so_far])
        record.median = seconds[len(seconds) // 2]
        if guess != record.guess:
            record.guess = guess
            self._changes.note_guess(of.amounts, of.user)


def _in_order(run: PastRun) -> tuple[float, float, str, str]:
    return run.ended, run.seconds, run.namespace, run.user
