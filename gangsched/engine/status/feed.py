"""Hands out status when the shell pulls it. Whether and when that happens has no effect on any decision."""

from collections.abc import Callable, Collection

from gangsched.engine.gangs.order import Turn
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status import outlook
from gangsched.engine.status.gang_report import report
from gangsched.engine.status.outlook import Rounds
from gangsched.engine.status.refresh import MOST_AT_ONCE, Refresher
from gangsched.model.errors import GangFault
from gangsched.model.groups import GangKey
from gangsched.model.reasons import CURED_BY_NODES
from gangsched.model.reports import Report, StatusChanges, Unsettled

_NEW_REASONS = frozenset({Change.NODES, Change.QUEUES, Change.RESERVATIONS})


class StatusFeed:
    def __init__(self, state: State, sleepers: Collection[GangKey], turns: Callable[[], list[Turn]]) -> None:
        self._state, self._sleepers, self._turns = state, sleepers, turns
        self._refresher, self._rounds = Refresher(state, sleepers), Rounds(state)

    def note_changes(self) -> None:
        self._rounds.outdate()
        self._refresher.outdate()
        if len(self._sleepers) <= MOST_AT_ONCE and not self._state.changes.kinds.isdisjoint(_NEW_REASONS):
            self._refresher.hurry()

    def note_reconciled(self, gang: Gang) -> None:
        if not gang.wants_its_minimum:
            outlook.forget_estimate(gang)
        self._state.unreported[gang.key] = None
        self._rounds.outdate()
        self._refresher.note_decision(gang.key)

    def note_decision(self, gang: Gang) -> None:
        self._refresher.note_decision(gang.key)
        self._show(gang, gang.wait)

    def pull(self, is_idle: bool, at_once: bool) -> StatusChanges:
        """Return what has changed. Messages and estimates are updated only while the engine has nothing to decide."""
        state, missed = self._state, None
        if at_once:
            self._refresher.hurry()
            self._rounds.hurry()
        gang = self._refresher.next_gang() if is_idle else None
        try:
            if gang and (wait := self._refresher.refresh(gang)):
                self._show(gang, wait)
            elif gang:
                missed = gang.key
            elif is_idle:
                self._rounds.update(self._turns)
        except Exception as error:
            raise GangFault(gang.key if gang else "the whole line") from error
        gangs, state.unreported = list(state.unreported), {}
        queues, self._rounds.unreported = self._rounds.unreported, []
        due = min((at for at in (self._refresher.due(), self._rounds.due()) if at is not None), default=None)
        return StatusChanges(gangs, queues, due, missed)

    def take_report(self, key: GangKey) -> Report | Unsettled | None:
        gang = self._state.gangs.get(key)
        if gang and not self._is_settled(gang):
            return Unsettled()
        if gang is None or not gang.spec.ours:
            return None
        told = report(self._state, gang)
        gang.events.clear()
        return told

    def _is_settled(self, gang: Gang) -> bool:
        if gang.key in self._state.dirty:
            return False
        if gang.shown and gang.shown.reason in CURED_BY_NODES and self._state.queues.has_limits:
            return (
                gang.outlook.is_labelled
            )  # `Unschedulable` must not show even briefly on a gang beyond its queue's limit.
        return gang.shown is not None or gang.demand is None

    def _show(self, gang: Gang, wait: Wait | None) -> None:
        if wait != gang.shown:
            self._rounds.outdate()
            outlook.note_new_wait(gang, wait)
            gang.shown = wait
            self._state.unreported[gang.key] = None
