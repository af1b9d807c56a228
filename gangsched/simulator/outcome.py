"""What a replay records: when each job waited and ran, and what it used."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.model.quantities import Tally
from gangsched.simulator.workload import Job


@dataclass(slots=True)
class Span:
    """A period in which a job used the same amount of resources."""

    start: float
    end: float
    amounts: Tally
    lost: bool = False
    """Whether the work was thrown away, or the time went to restoring a checkpoint."""


class ShownStart(NamedTuple):
    shown_at: float
    start: float
    is_guess: bool


@dataclass(slots=True, eq=False)
class JobHistory:
    """When one job started and ended, and what it used meanwhile."""

    job: Job
    start: float | None = None
    """The start of the run that was not evicted."""
    end: float | None = None
    spans: list[Span] = field(default_factory=list)
    evictions: int = 0
    reason: str | None = None
    """Why it had not started when the simulation ended."""
    message: str | None = None
    kept: float = 0
    """How much of its work before `start` was saved by checkpoints."""
    restore: float = 0
    """How long after `start` it began to do work."""
    is_blocked: bool = False
    """Whether it had not started at the end, and no other job's end would change that."""
    first_start: float | None = None
    shown: ShownStart | None = None
    """The first start that its status showed, if starts were checked."""

    @property
    def wait(self) -> float | None:
        """How much later it ends than if it had run undisturbed from its submission."""
        return None if self.start is None else self.start + self.restore - self.kept - self.job.submit

    def wait_until(self, end: float) -> float | None:
        """Its wait or, if it is still in line at the end, the least that this will be."""
        if self.start is None and not self.is_blocked and self.job.submit <= end:
            return end + self.restore - self.kept - self.job.submit
        return self.wait

    def times_in_line(self, end: float) -> list[tuple[float, float]]:
        """The periods in which it was submitted and used no room: before its first run, and after each eviction."""
        if self.is_blocked and not self.spans:
            return []
        since = [self.job.submit, *(span.end for span in self.spans)]
        last = self.start if self.start is not None else since[-1] if self.is_blocked else end
        until = [*(span.start for span in self.spans), last]
        return [period for period in zip(since, until, strict=True) if period[1] > period[0]]


@dataclass(slots=True)
class Outcome:
    histories: list[JobHistory]
    """One for each job, in the order of submission."""
    end: float
