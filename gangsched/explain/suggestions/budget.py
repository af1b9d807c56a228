"""How much a search for suggestions may do."""

import time
from math import inf

from gangsched.model.views import EngineView

USUAL_SECONDS = 6
_USUAL_WORK = 500_000
_COST_OF_A_FORK = 2000
_COST_OF_A_DECISION = 150


class Budget:
    """A search ends when its time is over. Before that, its work limits the optional trials.

    Those are the trials that make a change smaller, and those for a second or later suggestion. Work is counted, so
    that a search which ends in time has the same result on every machine. One unit is the copying of one pod.
    """

    def __init__(self, seconds: float | None = None) -> None:
        """The time runs from when it is first asked for. With None there is the usual work, however long it takes."""
        self.is_abandoned = False
        self.trials = 0
        self.has_refused = False
        """Whether a trial was left out or broken off."""
        self._work = _USUAL_WORK * max(1, (seconds or 0) / USUAL_SECONDS)
        self._seconds = inf if seconds is None else seconds
        self._began: float | None = None

    def abandon(self) -> None:
        """Stop the search at its next step. Any thread may call this."""
        self.is_abandoned = True

    def is_over(self) -> bool:
        """Ask only if there is more to do, since a yes marks the search as cut short."""
        now = time.monotonic()
        self._began = self._began or now
        is_over = self.is_abandoned or now - self._began >= self._seconds
        self.has_refused |= is_over
        return is_over

    def allows_optional(self) -> bool:
        """Ask only if there is more to do, since a no marks the search as cut short."""
        self.has_refused |= self._work <= 0
        return self._work > 0 and not self.is_over()

    def charge(self, view: EngineView, decisions: int) -> None:
        copied = len(view.nodes) + len(view.assigned_pods) + len(view.gang_of)
        self._work -= _COST_OF_A_FORK + copied + _COST_OF_A_DECISION * decisions
        self.trials += 1
