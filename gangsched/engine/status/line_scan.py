"""Scans all waiting gangs to update their limit checks and start estimates, and the status of queues and bookings.

A round of the scan runs only when there is nothing to decide, and less often the more gangs wait. It is done in slices,
between which the cluster may change. Such a change may make results stale, but it also asks for a new round.
"""

from collections.abc import Callable
from dataclasses import dataclass

from gangsched.engine.gangs.order import Turn
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Outlook
from gangsched.engine.state.state import State
from gangsched.engine.status.beyond_limit import LimitChecker
from gangsched.engine.status.booking_reports import BookingScan
from gangsched.engine.status.queue_reports import report_queues
from gangsched.engine.status.start_estimates import Estimator, is_waiting
from gangsched.engine.status.start_guesses import Guesser
from gangsched.engine.status.start_order import by_turn
from gangsched.model.bookings import BookingReport
from gangsched.model.queues import QueueReport
from gangsched.model.reasons import UNSCHEDULABLE_REASONS
from gangsched.model.reports import is_same_guess

_LEAST_PAUSE = 1.0
_GANGS_PER_SECOND = 1000
_GANGS_PER_SLICE = 200
_SLACK, _SLACK_SHARE = 2.0, 0.02
"""An estimate is replaced only if it is off by more than these seconds, and by more than this share of the time left.
"""


def note_new_wait(gang: Gang, wait: Wait | None) -> None:
    """Invalidate the gang's limit check, unless the gang was already waiting for room."""
    if wait is None:
        gang.outlook = Outlook()
    elif not (gang.refreshed_wait and gang.refreshed_wait.reason in UNSCHEDULABLE_REASONS):
        gang.outlook = gang.outlook._replace(is_limit_checked=False)


def forget_estimate(gang: Gang) -> None:
    if gang.outlook.estimated_start or gang.outlook.lender or gang.outlook.guessed_start:
        gang.outlook = gang.outlook._replace(estimated_start=None, lender=None, guessed_start=None)


@dataclass(slots=True)
class _Round:
    waiting: list[Gang]
    """The waiting gangs, in the order of their turns."""
    checker: LimitChecker
    bookings: list[str]
    """Those whose status is still to be built."""
    checked: int = 0
    booking: BookingScan | None = None
    estimator: Estimator | None = None
    guesser: Guesser | None = None


class LineScan:
    """Decides when a round of the scan is due, and runs it one slice at a time."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._outdated = False
        self._not_before = 0.0
        self._round: _Round | None = None
        self._expires_at: float | None = None
        """When an estimate will be so far in the past that the pods which it waits for count as overrunning."""
        self._queue_reports: dict[str, QueueReport] = {}
        self.unreported: list[QueueReport] = []
        self._booking_reports: dict[str, BookingReport] = {}
        self.unreported_bookings: list[BookingReport] = []

    def outdate(self) -> None:
        self._outdated = True

    def hurry(self) -> None:
        """Let the next round begin without the usual pause."""
        self._not_before = 0

    def due(self) -> float | None:
        if self._round:
            return self._state.now
        if self._outdated:
            return self._not_before
        return self._expires_at and max(self._expires_at, self._not_before)

    def update(self, sleepers: Callable[[], list[Turn]]) -> None:
        """Do one slice, if a round is due or under way."""
        state = self._state
        current, self._round = self._round, None  # A round that fails is given up.
        if current is None:
            if (due := self.due()) is None or state.now < due:
                return
            waiting = by_turn(state, [state.gangs[place.gang] for place in sorted(sleepers())])
            self._outdated, self._not_before = False, state.now + max(_LEAST_PAUSE, len(waiting) / _GANGS_PER_SECOND)
            current = _Round(waiting, LimitChecker(state), self._bookings_to_report())
        elif current.booking or current.bookings:
            self._scan_booking(current)
        elif current.checked < len(current.waiting):
            self._check_limits(current.checker, current.waiting[current.checked : current.checked + _GANGS_PER_SLICE])
            current.checked += _GANGS_PER_SLICE
        elif current.estimator is None:
            self._report_queues()
            current.estimator = Estimator(state, current.waiting)
        elif current.guesser is None:
            if not (estimator := current.estimator).advance():
                self._publish_estimates(current.waiting, estimator)
                current.guesser = Guesser(state, current.waiting, estimator.starts | estimator.unsure)
        elif not current.guesser.advance():
            self._publish_guesses(current.waiting, current.guesser.starts)
            return
        self._round = current

    def _report_queues(self) -> None:
        reports = report_queues(self._state) if self._state.queues.specs else {}
        self.unreported += [report for name, report in reports.items() if report != self._queue_reports.get(name)]
        self._queue_reports = reports

    def _bookings_to_report(self) -> list[str]:
        """One that has ended or is invalid has its last report, until it is edited."""
        specs = self._state.booking_specs.by_name
        self._booking_reports = {name: each for name, each in self._booking_reports.items() if name in specs}
        return [
            name
            for name, spec in specs.items()
            if not ((last := self._booking_reports.get(name)) and last.booking == spec and last.phase.is_final)
        ]

    def _scan_booking(self, current: _Round) -> None:
        if not current.booking and (spec := self._state.booking_specs.by_name.get(current.bookings.pop())):
            current.booking = BookingScan(self._state, spec)
        if current.booking and (report := current.booking.advance()):
            current.booking = None
            if report != self._booking_reports.get(report.booking.name):
                self._booking_reports[report.booking.name] = report
                self.unreported_bookings.append(report)

    def _publish_estimates(self, waiting: list[Gang], estimator: Estimator) -> None:
        state, starts = self._state, estimator.starts
        expiries = (start + gang.spec.timeout + _LEAST_PAUSE / 2 for gang, start in starts.items())
        self._expires_at = min((at for at in expiries if at > state.now), default=None)
        for gang in waiting:
            old, new = gang.outlook.estimated_start, starts.get(gang) if is_waiting(gang) else None
            if old != new and not (old and new and abs(old - new) <= max(_SLACK, _SLACK_SHARE * (new - state.now))):
                gang.outlook = gang.outlook._replace(estimated_start=new)
                state.unreported[gang.key] = None
            if gang.outlook.lender != (lender := estimator.lenders.get(gang) if is_waiting(gang) else None):
                gang.outlook = gang.outlook._replace(lender=lender)
                state.unreported[gang.key] = None

    def _publish_guesses(self, waiting: list[Gang], starts: dict[Gang, float]) -> None:
        state = self._state
        for gang in waiting:
            new = starts.get(gang) if is_waiting(gang) and not gang.outlook.estimated_start else None
            if not (gang.outlook.is_guessed and is_same_guess(gang.outlook.guessed_start, new, state.now)):
                gang.outlook = gang.outlook._replace(is_guessed=True, guessed_start=new)
                state.unreported[gang.key] = None

    def _check_limits(self, checker: LimitChecker, gangs: list[Gang]) -> None:
        for gang in gangs:
            beyond = checker.beyond_limit(gang)
            if gang.outlook.beyond_limit != beyond:
                self._state.unreported[gang.key] = None
            gang.outlook = gang.outlook._replace(is_limit_checked=True, beyond_limit=beyond)
