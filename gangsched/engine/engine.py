"""The engine, which turns events into commands.

It is synchronous and deterministic. A gang's room is taken with no `await` in between, so that is atomic. The shell
passes in what happens with `handle`, and calls `step` until that has nothing to do.
"""

from contextlib import suppress
from itertools import islice
from math import inf

from gangsched.engine import reconcile
from gangsched.engine.binding import attempts
from gangsched.engine.claims import device_allocation, device_release, device_selectors, volume_binding
from gangsched.engine.claims.device_supply import apply_device_edits
from gangsched.engine.commit import commit, set_wait
from gangsched.engine.decide import decide
from gangsched.engine.eviction import evict, stops, suspension
from gangsched.engine.gangs import next_demand
from gangsched.engine.intake import take_in
from gangsched.engine.pending.alarms import Alarms
from gangsched.engine.pending.costly import WAITS_FOR_ITS_TURN, CostlyGangs
from gangsched.engine.pending.line import Line
from gangsched.engine.pending.requeue_hints import hints_of
from gangsched.engine.preemption.candidates import prepare_victim_table
from gangsched.engine.provisioning import new_nodes, requests, review
from gangsched.engine.queries.checkpoint import PickledCheckpoint
from gangsched.engine.queries.filter_counts import filter_counts
from gangsched.engine.queries.node_options import node_options
from gangsched.engine.queries.view import LazyView
from gangsched.engine.queries.what_if import what_if
from gangsched.engine.queue_intake import apply_queue_edits
from gangsched.engine.recovery import Recovery
from gangsched.engine.reservation import bookings, published
from gangsched.engine.state.causes import Blocked, Wait
from gangsched.engine.state.decisions import Decision, Evict, Reserve
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.state.work import TooCostlyError
from gangsched.engine.status.reporter import StatusReporter
from gangsched.engine.status.summary import summarize
from gangsched.model.checkpoints import Checkpoint
from gangsched.model.commands import (
    AllocateClaims,
    Bind,
    BindVolumes,
    Command,
    DeleteRequest,
    EvictPods,
    HoldGang,
    RehearseBinds,
    ReleaseClaims,
    RequestNodes,
    ResumeWorkload,
    ShortenGrace,
    SuspendWorkload,
    TrackPods,
)
from gangsched.model.errors import GangFault
from gangsched.model.events import Event
from gangsched.model.filter_counts import FilterCounts
from gangsched.model.groups import GangKey
from gangsched.model.node_options import NodeOptions
from gangsched.model.policy import Policy
from gangsched.model.published import Holdings
from gangsched.model.reasons import Reason
from gangsched.model.reports import MarkUnscheduled, Report, StatusChanges, Summary, Unsettled
from gangsched.model.usage import Reading
from gangsched.model.views import EngineView
from gangsched.model.what_if import Alternative, Prospect

_RECONCILED_PER_STEP = 100
_FAULT_PAUSE = 60


class Engine:
    def __init__(self, policy: Policy) -> None:
        self._state = State(policy)
        self.decisions = 0
        self._recovery: Recovery | None = Recovery()
        self._line, self._alarms, self._costly = Line(self._state), Alarms(), CostlyGangs(self._state)
        self._status = StatusReporter(self._state, self._line.sleeping, self._line.turns)

    @property
    def has_recovered(self) -> bool:
        """Whether it has taken up all that the first lists and an earlier process have left."""
        return self._recovery is None or self._recovery.is_finished

    def handle(self, event: Event) -> None:
        """Take note of what has happened. Nothing is decided before the next step."""
        take_in(self._state, event)

    def step(self) -> list[Command] | None:
        """Reconcile some changed gangs or, once none is left, decide the next in line. None if nothing is due."""
        state, gang = self._state, None
        apply_queue_edits(state)
        apply_device_edits(state)
        self._update_bookings()
        for key in self._alarms.take_due(state.now):
            state.mark_dirty(state.gangs[key])
        try:
            if state.dirty:
                for gang in list(islice(state.dirty.values(), _RECONCILED_PER_STEP)):
                    self._reconcile(gang)
            elif self._recovery and not self._recovery.is_finished:
                self._recovery.finish(state)
            else:
                self._recovery = None
                stops.advance(state)
                suspension.advance(state)
                if state.dirty:
                    return self._take_commands()
                if gang := new_nodes.next_gang(state):
                    new_nodes.hold(state, gang)
                    return self._take_commands()
                self._line.note_time()
                self._requeue()
                if called := self._costly.call_next():
                    self._line.wake(called)
                if gang := self._line.pop():
                    self._schedule(gang)
                elif gang := review.next_gang(state):
                    review.review(state, gang)
                    self._alarms.set(gang.key, reconcile.next_deadline(state, gang))
                elif not state.commands:
                    return None
        except Exception as error:
            raise self._set_aside(gang, error) from error
        return self._take_commands()

    def next_deadline(self) -> float | None:
        """When `step` has work again if nothing else happens."""
        deadlines = (
            self._alarms.next(),
            self._line.next_opening(),
            self._costly.next_turn(),
            self._state.booking_specs.next_change,
            suspension.next_deadline(self._state),
        )
        return min((each for each in (*deadlines, review.next_deadline(self._state)) if each is not None), default=None)

    def is_wanted(self, write: Command | MarkUnscheduled) -> bool:
        """Whether a write that has waited for its turn should still be sent. A command may be cut down to one pod."""
        state = self._state
        match write:
            case Bind():
                return attempts.is_wanted(state, write)
            case EvictPods() | SuspendWorkload():
                return evict.is_wanted(state, write)
            case BindVolumes():
                return volume_binding.is_wanted(state, write)
            case AllocateClaims():
                return device_allocation.is_wanted(state, write)
            case ReleaseClaims():
                return device_release.is_wanted(state, write)
            case RequestNodes() | DeleteRequest():
                return requests.is_wanted(state, write)
            case MarkUnscheduled():
                return write.pod.uid in state.gang_of and write.pod.uid in state.gang_of[write.pod.uid].waiting
            case RehearseBinds() | ShortenGrace() | ResumeWorkload() | HoldGang() | TrackPods():
                return True

    def count_started_with(self, pod: str, within: float) -> int:
        """How many pods use room that started within so many seconds of this one. It is 0 if that one uses none."""
        assigned = self._state.assigned.get(pod)
        return self._state.assigned.count_started_with(assigned, within) if assigned else 0

    def pull_status(self, at_once: bool = False) -> StatusChanges:
        """Do a slice of the work on messages and estimates, and return what has changed.

        `at_once` skips the pauses that keep this work from slowing a busy scheduler.
        """
        state = self._state
        is_busy = (
            state.devices.is_edited
            or bookings.is_outdated(state)
            or state.dirty
            or state.changes
            or not self._line.is_idle
            or self._alarms.is_due(state.now)
            or (self._line.next_opening() or inf) <= state.now
        )
        return self._status.pull(not is_busy, at_once)

    def take_report(self, key: GangKey) -> Report | Unsettled | None:
        """The gang's status, or None if it is gone or not ours. Each of its events is returned only once."""
        return self._status.take_report(key)

    def read_usage(self) -> Reading:
        """All use since the last reading, or since what `UsageRestored` covered. Each second is returned only once."""
        state, meter = self._state, self._state.meter
        since, steps = meter.read_through, meter.take_steps()
        history = state.history.export() if meter.history_read != state.history.version else None
        meter.history_read = state.history.version
        return Reading(since, meter.read_through, steps, state.usage.averages(meter.read_through), history)

    def holdings(self) -> Holdings:
        """All room that is reserved for gangs, in the form that `HoldingsPublished` brings to another engine."""
        return published.holdings(self._state)

    def summary(self) -> Summary:
        return summarize(self._state)

    def view(self) -> EngineView:
        """A read-only picture of gangs, queues, nodes and reservations. It is valid until the engine next changes."""
        apply_queue_edits(self._state)
        apply_device_edits(self._state)
        self._update_bookings()
        return LazyView(self._state)

    def checkpoint(self) -> Checkpoint["Engine"]:
        """The engine as it is now, from which any number of independent copies can be forked."""
        return PickledCheckpoint(self)

    def what_if(self, gang: GangKey, alternative: Alternative) -> Prospect:
        """What would be decided now for a gang that has a request, if it asked for something else."""
        return what_if(self._state, gang, alternative)

    def filter_counts(self, gang: GangKey) -> tuple[FilterCounts, ...]:
        """How many nodes each constraint leaves, for the commonest shapes among the gang's waiting members."""
        return filter_counts(self._state, gang)

    def node_options(self, gang: GangKey) -> NodeOptions:
        """Which nodes would give more room to a gang that has a request, if they were uncordoned or copied."""
        return node_options(self._state, gang)

    def _update_bookings(self) -> None:
        if bookings.update(self._state):
            review.note_bookings(self._state)

    def _take_commands(self) -> list[Command]:
        commands, self._state.commands = self._state.commands, []
        return commands

    def _reconcile(self, gang: Gang) -> None:
        state = self._state
        del state.dirty[gang.key]
        (self._recovery or reconcile).reconcile(state, gang)
        if gang.key not in state.dirty and reconcile.forget_if_over(state, gang):
            set_wait(state, gang, None)
            self._line.drop(gang)
            self._costly.remove(gang.key)
            self._alarms.set(gang.key, None)
        elif isinstance(gang.demand, Demand):
            self._line.wake(gang)
            self._alarms.set(gang.key, reconcile.next_deadline(state, gang))
        else:
            set_wait(state, gang, gang.demand)
            self._file(gang)
        self._status.note_reconciled(gang)

    def _schedule(self, gang: Gang) -> None:
        state, demand = self._state, gang.demand
        if prepare_victim_table(state, gang) or device_selectors.evaluate_some(state, demand):
            self._line.wake(gang)
        elif isinstance(demand, Demand) and (decision := self._decide(gang, demand)):
            peer = self._line.overdue_peer(gang, demand) if isinstance(decision, Reserve) else None
            if peer and isinstance(theirs := peer.demand, Demand):
                self.decisions += 1
                if isinstance(instead := decide(state, peer, theirs), Reserve):
                    self._line.wake(gang)
                    gang, demand, decision = peer, theirs, instead
            self._line.note_decision(gang, demand, decision)
            commit(state, gang, demand, decision)
            if isinstance(decision, Evict | Reserve) and state.changes:
                # Others are woken now, so that the gang is not woken by its own reservation.
                self._line.drop(gang)
                self._requeue()
            self._file(gang)

    def _decide(self, gang: Gang, demand: Demand) -> Decision | None:
        """None if the decision is costly, and the gang must wait for its turn among such gangs."""
        work, before, decision = self._state.work, self._state.work.done, None
        if allowance := self._costly.allowance(gang):
            self.decisions += 1
            with suppress(TooCostlyError), work.at_most(allowance):
                decision = decide(self._state, gang, demand)
        if decision is None:
            self._put_off(gang, work.done - before)
        else:
            self._costly.note_decision(gang, work.done - before)
        return decision

    def _put_off(self, gang: Gang, work: int) -> None:
        wait = gang.wait if gang.wait and hints_of(gang.wait) else WAITS_FOR_ITS_TURN
        set_wait(self._state, gang, wait)
        self._costly.put_off(gang, work)
        self._line.park(gang, wait)
        self._status.note_decision(gang)

    def _requeue(self) -> None:
        if self._state.changes:
            self._status.note_changes(self._line.is_concerned)
            review.note_changes(self._state)
            self._line.requeue()

    def _file(self, gang: Gang) -> None:
        """Put the gang to sleep until its wait may have ended, or take it out of the line if it has no wait."""
        self._line.sleep(gang)
        self._costly.remove(gang.key)
        self._alarms.set(gang.key, reconcile.next_deadline(self._state, gang))
        self._status.note_decision(gang)

    def _set_aside(self, gang: Gang | None, error: Exception) -> Exception:
        """Confine a bug to the gang that met it: report it in that gang's status, and try the gang again later."""
        state, culprit, self._line.suspect = self._state, self._line.suspect or gang, None
        if culprit is None:
            return RuntimeError("the engine failed, and no gang is to blame")
        if gang and gang is not culprit:
            state.mark_dirty(gang)
        detail = f"gangsched failed on this gang, which is a bug: {type(error).__name__}: {error}"
        next_demand.withdraw(culprit)
        set_wait(state, culprit, Wait(Blocked(Reason.INVALID_SPEC, detail), retry_at=state.now + _FAULT_PAUSE))
        self._file(culprit)
        return GangFault(culprit.key)
