"""Hands out status when the shell pulls it. Whether and when that happens has no effect on any decision."""

from collections.abc import Callable, Collection

from gangsched.engine.gangs.order import Turn
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status import line_scan
from gangsched.engine.status.gang_report import report
from gangsched.engine.status.line_scan import LineScan
from gangsched.engine.status.refresh import MOST_AT_ONCE, Refresher
from gangsched.model.errors import GangFault
from gangsched.model.groups import GangKey
from gangsched.model.reasons import UNSCHEDULABLE_REASONS
from gangsched.model.reports import Report, StatusChanges, Unsettled

_NEW_REASONS = frozenset({Change.NODES, Change.QUEUES, Change.RESERVATIONS})


class StatusReporter:
    def __init__(self, state: State, sleepers: Collection[GangKey], turns: Callable[[], list[Turn]]) -> None:
        self._state, self._sleepers, self._turns = state, sleepers, turns
        self._refresher, self._scan = Refresher(state, sleepers), LineScan(state)
        self._reservations_seen = 0

    def note_changes(self, concern_sleepers: Callable[[], bool]) -> None:
        self._scan.outdate()
        self._refresher.outdate()
        if len(self._sleepers) <= MOST_AT_ONCE and self._state.changes.kinds & _NEW_REASONS and concern_sleepers():
            self._refresher.hurry()

    def note_reconciled(self, gang: Gang) -> None:
        if not gang.wants_its_minimum:
            line_scan.forget_estimate(gang)
        self._state.unreported[gang.key] = None
        self._scan.outdate()
        self._refresher.note_decision(gang.key)

    def note_decision(self, gang: Gang) -> None:
        self._refresher.note_decision(gang.key)
        self._show(gang, gang.wait)

    def pull(self, is_idle: bool, at_once: bool) -> StatusChanges:
        """Return what has changed. Messages and estimates are updated only while the engine has nothing to decide."""
        state, missed = self._state, None
        if at_once:
            self._refresher.hurry()
            self._scan.hurry()
        gang = self._refresher.next_gang() if is_idle else None
        try:
            if gang and (wait := self._refresher.refresh(gang)):
                self._show(gang, wait)
            elif gang:
                missed = gang.key
            elif is_idle:
                self._scan.update(self._turns)
        except Exception as error:
            raise GangFault(gang.key if gang else "the whole line") from error
        gangs, state.unreported = list(state.unreported), {}
        queues, self._scan.unreported = self._scan.unreported, []
        bookings, self._scan.unreported_bookings = self._scan.unreported_bookings, []
        due = min((at for at in (self._refresher.due(), self._scan.due()) if at is not None), default=None)
        runs, state.ended_runs = state.ended_runs, []
        has_ended_use = state.meter.has_ended_use or state.meter.history_read != state.history.version
        held, seen = state.reservations, self._reservations_seen
        self._reservations_seen = held.version
        has_new_holdings = held.version != seen or any(key in held for key in gangs)
        return StatusChanges(gangs, queues, bookings, due, missed, runs, has_ended_use, has_new_holdings)

    def take_report(self, key: GangKey) -> Report | Unsettled | None:
        gang = self._state.gangs.get(key)
        if gang and not self._is_settled(gang):
            return Unsettled()
        if gang is None or not gang.spec.ours:
            return None
        result = report(self._state, gang)
        gang.events.clear()
        return result

    def _is_settled(self, gang: Gang) -> bool:
        if gang.key in self._state.dirty or gang.key in self._state.requests.to_review:
            return False
        if (
            gang.refreshed_wait
            and gang.refreshed_wait.reason in UNSCHEDULABLE_REASONS
            and self._state.queues.has_limits
        ):
            # `Unschedulable` must not show even briefly on a gang beyond its queue's limit.
            return gang.outlook.is_limit_checked
        return gang.refreshed_wait is not None or gang.demand is None

    def _show(self, gang: Gang, wait: Wait | None) -> None:
        if wait != gang.refreshed_wait:
            self._scan.outdate()
            line_scan.note_new_wait(gang, wait)
            gang.refreshed_wait = wait
            self._state.unreported[gang.key] = None
