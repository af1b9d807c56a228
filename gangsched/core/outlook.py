"""Upkeep that looks at the whole line. It runs when there is nothing to decide, and the rarer the longer the line."""

from collections.abc import Collection

from gangsched.core.estimates import estimate
from gangsched.core.gang import Gang
from gangsched.core.labelling import beyond_limits
from gangsched.core.queue_reports import report_queues
from gangsched.core.state import State
from gangsched.model.groups import GangKey
from gangsched.model.queues import QueueReport

_LEAST_PAUSE = 1.0
_GANGS_PER_SECOND = 1000
_SLACK, _SLACK_SHARE = 2.0, 0.02
"""An estimate stands until it is off by so many seconds, and by this share of the time that is left."""


class Outlook:
    def __init__(self, state: State) -> None:
        self._state = state
        self._outdated = False
        self._not_before = 0.0
        self._expires_at: float | None = None
        """When an estimate will be so far in the past that the pods which it waits for count as overrunning."""
        self._queue_reports: dict[str, QueueReport] = {}
        self.unreported: list[QueueReport] = []

    def outdate(self) -> None:
        self._outdated = True

    def hurry(self) -> None:
        self._not_before = 0

    def due(self) -> float | None:
        if self._outdated:
            return self._not_before
        return self._expires_at and max(self._expires_at, self._not_before)

    def update(self, sleepers: Collection[GangKey]) -> None:
        state = self._state
        if not state.explains or (due := self.due()) is None or state.now < due:
            return
        self._outdated, self._not_before = False, state.now + max(_LEAST_PAUSE, len(sleepers) / _GANGS_PER_SECOND)
        waiting = [state.gangs[key] for key in sleepers]
        self._estimate(waiting)
        self._label(waiting)
        reports = report_queues(state) if state.queues.specs else {}
        self.unreported += [report for name, report in reports.items() if report != self._queue_reports.get(name)]
        self._queue_reports = reports

    def _estimate(self, waiting: list[Gang]) -> None:
        state = self._state
        starts = estimate(state, waiting) if waiting else {}
        expiries = (start + state.gangs[key].spec.timeout + _LEAST_PAUSE / 2 for key, start in starts.items())
        self._expires_at = min((at for at in expiries if at > state.now), default=None)
        for gang in waiting:
            old, new = gang.estimated_start, starts.get(gang.key)
            if old != new and not (old and new and abs(old - new) <= max(_SLACK, _SLACK_SHARE * (new - state.now))):
                gang.estimated_start = new
                state.unreported[gang.key] = None

    def _label(self, waiting: list[Gang]) -> None:
        beyond = beyond_limits(self._state, waiting) if self._state.queues.has_limits else {}
        for gang in waiting:
            gang.labelled = True
            if gang.beyond_limit != beyond.get(gang.key):
                gang.beyond_limit = beyond.get(gang.key)
                self._state.unreported[gang.key] = None
