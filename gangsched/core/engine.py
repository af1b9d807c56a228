"""The engine: events in, commands out.

It is synchronous and deterministic. Room is reserved with no `await` in between, which is all that "atomic" needs.
The shell hands over what happens with `handle`, and calls `step` until that has nothing to do.
"""

from itertools import islice

from sortedcontainers import SortedList

from gangsched.core import lifecycle, starvation
from gangsched.core.acting import attempts, eviction, provisioning
from gangsched.core.decide import decide
from gangsched.core.gangs.intake import take
from gangsched.core.preempting.candidates import may_have_victims
from gangsched.core.preempting.units import prepare_a_slice
from gangsched.core.queries.checkpoint import PickledCheckpoint
from gangsched.core.queries.filter_counts import filter_counts
from gangsched.core.queries.node_options import node_options
from gangsched.core.queries.view import LazyView
from gangsched.core.queries.what_if import what_if
from gangsched.core.records.decisions import BackOff, Decision, Preempt, Reserve, Start, Wait
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import PLANNED, Reservation
from gangsched.core.records.state import State
from gangsched.core.telling.feed import StatusFeed
from gangsched.core.telling.summary import summarize
from gangsched.core.waiting.line import Line
from gangsched.model.checkpoints import Checkpoint
from gangsched.model.commands import Bind, Command, Evict, Provide, Resume
from gangsched.model.errors import GangFault
from gangsched.model.events import (
    BackOffReported,
    BindRefused,
    BindsWithdrawn,
    ChoiceRefused,
    ChoiceWritten,
    Deleted,
    Event,
    Observed,
    OutageEnded,
    Overslept,
    PodBound,
    TimePassed,
)
from gangsched.model.filter_counts import FilterCounts
from gangsched.model.groups import GangKey
from gangsched.model.node_options import NodeOptions
from gangsched.model.policy import Policy
from gangsched.model.reasons import Reason
from gangsched.model.reports import MarkUnscheduled, Report, StatusChanges, Summary, Unsettled
from gangsched.model.views import EngineView
from gangsched.model.what_if import Alternative, Prospect

_REVIEWS_PER_STEP = 100
_FAULT_PAUSE = 60


class Engine:
    def __init__(self, policy: Policy) -> None:
        self.state = State(policy)
        self.decisions = 0
        self._line = Line(self.state)
        self._status = StatusFeed(self.state, self._line.sleeping, self._line.turns)
        self._alarms: SortedList[tuple[float, GangKey]] = SortedList()
        self._alarm_of: dict[GangKey, float] = {}

    def handle(self, event: Event) -> None:
        """Take note of what has happened. Nothing is decided before the next step."""
        state = self.state
        match event:
            case Observed():
                take(state, event.fact, exists=True)
            case TimePassed():
                state.now = max(event.now, state.now)
            case Deleted():
                take(state, event.fact, exists=False)
            case PodBound():
                attempts.bound(state, event.command, event.pod)
            case BindRefused():
                attempts.not_bound(state, event.command, event.pod, event.why, event.stalled)
            case BindsWithdrawn():
                for uid in event.pods:
                    attempts.not_bound(state, event.command, uid, None, event.stalled)
            case ChoiceWritten():
                provisioning.provided(state, event.command, event.claim, None)
            case ChoiceRefused():
                provisioning.provided(state, event.command, event.claim, event.why)
            case OutageEnded():
                for gang in state.gangs.values():
                    provisioning.extend(state, gang, event.seconds)
                    if gang.attempt and not gang.attempt.flying:
                        gang.attempt.deadline += event.seconds
                        state.touch(gang)
            case Overslept():
                state.touch(state.gangs[event.gang])
            case BackOffReported():
                gang = state.gangs[event.gang]
                gang.setback = Wait(event.reason, event.message, retry_at=state.now + gang.spec.timeout)

    def step(self) -> list[Command] | None:
        """Review some changed gangs or, once none is left, decide one. None means that there is nothing to do."""
        state = self.state
        while self._alarms and self._alarms[0][0] <= state.now:
            key = self._alarms.pop(0)[1]
            del self._alarm_of[key]
            state.touch(state.gangs[key])
        gang = None
        try:
            if state.changed:
                for gang in list(islice(state.changed.values(), _REVIEWS_PER_STEP)):
                    del state.changed[gang.key]
                    self._review(gang)
            else:
                state.recovering = False
                eviction.resume_jobs(state)
                self._stir()
                gang = self._line.pop()
                if gang is None:
                    if not state.commands:
                        return None
                elif may_have_victims(state, gang) and prepare_a_slice(state):
                    self._line.wake(gang)
                elif gang.demand:
                    self.decisions += 1
                    self._commit(gang, decide(state, gang, gang.demand))
        except Exception as error:
            culprit, self._line.suspect = self._line.suspect or gang, None
            if culprit is None:
                raise
            if gang and gang is not culprit:
                state.touch(gang)
            self._set_aside(culprit, error)
            raise GangFault(culprit.key) from error
        commands, state.commands = state.commands, []
        return commands

    def next_deadline(self) -> float | None:
        """When `step` has work again if nothing else happens."""
        alarm = self._alarms[0][0] if self._alarms else None
        resumptions = [eviction.resumes_at(self.state, job) for job in self.state.suspended.values()]
        return min((each for each in (alarm, *resumptions) if each is not None), default=None)

    def is_wanted(self, write: Command | MarkUnscheduled) -> bool:
        """Whether a write that has waited for its turn should still be sent. A command may be cut down to one pod."""
        state = self.state
        match write:
            case Bind():
                return attempts.still_stands(state, write)
            case Evict():
                tenants = (state.assigned.get(pod.uid) for pod in write.pods)
                return any(tenant and tenant.evicting and not tenant.pod.deleted for tenant in tenants)
            case Provide():
                return all(provisioning.is_wanted(state, write.id, choice) for choice in write.choices)
            case MarkUnscheduled():
                return write.pod.uid in state.gang_of and write.pod.uid in state.gang_of[write.pod.uid].waiting
            case Resume():
                return True

    def pull_status(self, at_once: bool = False) -> StatusChanges:
        """Do a slice of the work on messages and estimates. `at_once` skips the pauses that spare a busy scheduler."""
        state = self.state
        is_idle = self._line.is_idle and not (state.changed or state.ledger.changes)
        is_idle = is_idle and not (self._alarms and self._alarms[0][0] <= state.now)
        return self._status.pull(is_idle, at_once)

    def take_report(self, key: GangKey) -> Report | Unsettled | None:
        """None for a gang that is gone or not ours. Its events are handed out once."""
        return self._status.take_report(key)

    def summary(self) -> Summary:
        return summarize(self.state)

    def view(self) -> EngineView:
        """A read-only picture of gangs, queues, nodes and reservations. It is valid until the engine next changes."""
        return LazyView(self.state)

    def checkpoint(self) -> Checkpoint["Engine"]:
        """The engine as it is now, from which any number of independent copies can be forked."""
        return PickledCheckpoint(self)

    def what_if(self, gang: GangKey, alternative: Alternative) -> Prospect:
        """What a gang that has a request would be told now if it asked for something else."""
        return what_if(self.state, gang, alternative)

    def filter_counts(self, gang: GangKey) -> tuple[FilterCounts, ...]:
        """How many nodes each constraint leaves, for the commonest shapes among the gang's waiting members."""
        return filter_counts(self.state, gang)

    def node_options(self, gang: GangKey) -> NodeOptions:
        """Which nodes would give more room to a gang that has a request, if they were uncordoned or copied."""
        return node_options(self.state, gang)

    def _review(self, gang: Gang) -> None:
        lifecycle.review(self.state, gang)
        if gang.key not in self.state.changed and lifecycle.forget_if_over(self.state, gang):
            self._line.drop(gang)
            self._set_alarm(gang, None)
            self._status.note_review(gang)
            return
        if isinstance(gang.demand, Demand):
            self._line.wake(gang)
        else:
            gang.wait = gang.demand
            self._line.drop(gang)
            self._status.note_decision(gang, gang.wait)
        self._status.note_review(gang)
        self._set_alarm(gang, lifecycle.next_deadline(self.state, gang))

    def _commit(self, gang: Gang, decision: Decision) -> None:
        state = self.state
        gang.was_preempting = gang.was_starving = False
        match provisioning.settle(state, gang, decision), gang.demand:
            case Start() as start, Demand() as demand:
                eviction.drop_plan(state, gang)
                attempts.start(state, gang, demand, start)
                starvation.contend(state, gang, False)
                for key in start.displaces:
                    state.touch(state.gangs[key])
                gang.wait = None
                self._line.drop(gang)
                self._status.note_decision(gang, None)
            case Reserve(reservation, wait, displaces), _:
                for key in displaces:
                    state.ledger.reserve(key, None)
                    state.touch(state.gangs[key])
                self._reserve(gang, reservation)
                self._wait(gang, wait)
            case Preempt(_, reservation, wait) as preempt, _:
                for key in starvation.displaced(state, gang, None):
                    state.touch(state.gangs[key])
                eviction.preempt(state, gang, preempt)
                if preempt.victims:
                    # Victims may be gone before the wait is ever reported.
                    gang.tell(wait.reason, wait.message)
                self._reserve(gang, reservation)
                self._wait(gang, wait)
            case BackOff(cause), _:
                eviction.drop_plan(state, gang)
                eviction.spoil(state, gang, cause)
                state.touch(gang)
            case Wait() as wait, _:
                if (held := state.ledger.reservations.get(gang.key)) and held.purpose in PLANNED:
                    eviction.drop_plan(state, gang)
                    state.touch(gang)
                self._wait(gang, wait)

    def _reserve(self, gang: Gang, reservation: Reservation) -> None:
        if reservation != self.state.ledger.reservations.get(gang.key):
            self.state.ledger.reserve(gang.key, reservation)
            self.state.unreported[gang.key] = None
            # Others are woken now, so that the gang is not woken by its own change.
            self._line.drop(gang)
            self._stir()

    def _stir(self) -> None:
        if self.state.ledger.changes:
            self._status.note_changes()
            self._line.stir()

    def _wait(self, gang: Gang, wait: Wait) -> None:
        starvation.contend(self.state, gang, wait.contends)
        gang.wait = wait
        self._line.sleep(gang, wait)
        self._status.note_decision(gang, wait)
        self._set_alarm(gang, lifecycle.next_deadline(self.state, gang))

    def _set_aside(self, gang: Gang, error: Exception) -> None:
        message = f"gangsched failed on this gang, which is a bug: {type(error).__name__}: {error}"
        gang.demand = None
        self._wait(gang, Wait(Reason.INVALID_SPEC, message, retry_at=self.state.now + _FAULT_PAUSE))

    def _set_alarm(self, gang: Gang, at: float | None) -> None:
        if at != (old := self._alarm_of.get(gang.key)):
            if old is not None:
                self._alarms.remove((self._alarm_of.pop(gang.key), gang.key))
            if at is not None:
                self._alarms.add((at, gang.key))
                self._alarm_of[gang.key] = at
