"""The engine: changes in, commands out.

It is synchronous and deterministic. Room is reserved with no `await` in between, which is all that "atomic" needs.
The shell sets the clock with `advance`, hands over what it sees, and calls `step` until that has nothing to do.
"""

from itertools import islice

from sortedcontainers import SortedList

from gangsched.core import lifecycle, starvation
from gangsched.core.acting import attempts, eviction, provisioning
from gangsched.core.decide import decide
from gangsched.core.gangs.intake import take
from gangsched.core.preempting.candidates import may_have_victims
from gangsched.core.preempting.units import prepare_a_slice
from gangsched.core.records.decisions import BackOff, Decision, Preempt, Reserve, Start, Wait
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import PLANNED, Reservation
from gangsched.core.records.state import State
from gangsched.core.telling.outlook import Outlook
from gangsched.core.telling.reporting import report
from gangsched.core.telling.summary import summarize
from gangsched.core.waiting.line import Line
from gangsched.model.commands import Bind, Binding, Command
from gangsched.model.context import Job
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.queues import QueueReport
from gangsched.model.reasons import CURED_BY_NODES, Reason
from gangsched.model.reports import Report, Summary
from gangsched.model.storage import Choice

_REVIEWS_PER_STEP = 100
_FAULT_PAUSE = 60


class GangFault(Exception):
    """A bug after which the engine can go on. If it was met while handling one gang, that gang has been set aside."""


class Engine:
    def __init__(self, policy: Policy, explains: bool = True) -> None:
        """Without `explains`, messages are not kept up to date between decisions, which suits a simulation."""
        self.state = State(policy, explains)
        self._outlook = Outlook(self.state)
        self.decisions = 0
        self._line = Line(self.state)
        self._alarms: SortedList[tuple[float, GangKey]] = SortedList()
        self._alarm_of: dict[GangKey, float] = {}

    def advance(self, now: float) -> None:
        self.state.now = max(now, self.state.now)

    def put(self, fact: Fact) -> None:
        take(self.state, fact, exists=True)

    def remove(self, fact: Fact) -> None:
        take(self.state, fact, exists=False)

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
                gang = self._line.pop() or (self._line.pop_for_refresh() if state.explains else None)
                if gang is None:
                    if not self._keep_up() and not state.commands:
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
        upkeep = (self._line.refresh_at(), self._outlook.due()) if self.state.explains else ()
        resumptions = [eviction.resumes_at(self.state, job) for job in self.state.suspended.values()]
        return min((each for each in (alarm, *upkeep, *resumptions) if each is not None), default=None)

    def hurry(self) -> None:
        """Have the next steps bring every message and estimate up to date, without the usual pauses."""
        self._line.hurry()
        self._outlook.hurry()

    def still_stands(self, bind: Bind) -> bool:
        return attempts.still_stands(self.state, bind)

    def bound(self, binding: Binding) -> None:
        attempts.bound(self.state, binding)

    def refused(self, binding: Binding, why: str, stalled: float = 0) -> None:
        attempts.not_bound(self.state, binding, why, stalled)

    def withdrawn(self, bind: Bind, stalled: float = 0) -> None:
        """None of its unanswered binds was sent."""
        for binding in bind.bindings:
            attempts.not_bound(self.state, binding, None, stalled)

    def is_wanted(self, choice: Choice) -> bool:
        return provisioning.is_wanted(self.state, choice)

    def provided(self, choice: Choice, refusal: str | None = None) -> None:
        provisioning.provided(self.state, choice, refusal)

    def resume(self, away: float) -> None:
        """The API server was out of reach for so long, which no bind attempt's timeout counts."""
        for gang in self.state.gangs.values():
            provisioning.extend(self.state, gang, away)
            if gang.attempt and not gang.attempt.flying:
                gang.attempt.deadline += away
                self.state.touch(gang)

    def waits(self, pod: Pod) -> bool:
        gang = self.state.gang_of.get(pod.uid)
        return gang is not None and pod.uid in gang.waiting

    def is_doomed(self, pod: Pod) -> bool:
        """Whether its eviction is still wanted and has not yet begun."""
        tenant = self.state.ledger.tenants.get(pod.uid)
        return tenant is not None and tenant.doomed and not tenant.pod.deleted

    def is_suspended(self, job: Job) -> bool:
        return job.uid in self.state.jobs and self.state.jobs[job.uid].suspended

    def summary(self) -> Summary:
        return summarize(self.state)

    def take_queue_reports(self) -> list[QueueReport]:
        reports, self._outlook.unreported = self._outlook.unreported, []
        return reports

    def take_unreported(self) -> list[GangKey]:
        """The gangs whose report may have changed since the last call."""
        keys, self.state.unreported = list(self.state.unreported), {}
        return keys

    def take_report(self, key: GangKey) -> Report | None:
        """None for a gang that is gone or not ours. Its notices are handed out once."""
        gang = self.state.gangs.get(key)
        if gang is None or not gang.ours:
            return None
        told = report(self.state, gang)
        gang.notices = ()
        return told

    def is_settled(self, key: GangKey) -> bool:
        """False while a gang awaits a review or its first decision, so that a report would be out of date at once."""
        gang = self.state.gangs.get(key)
        if gang is None or key in self.state.changed:
            return gang is None
        if gang.wait and gang.wait.reason in CURED_BY_NODES and self.state.queues.has_limits:
            return gang.labelled  # `Unschedulable` must not show even briefly on a gang beyond its queue's limit.
        return gang.wait is not None or gang.demand is None

    def _keep_up(self) -> bool:
        try:
            return self._outlook.update(self._line.sleepers)
        except Exception as error:  # Estimates and labels decide nothing, so scheduling goes on without them.
            raise GangFault("the whole line") from error

    def _review(self, gang: Gang) -> None:
        lifecycle.review(self.state, gang)
        self.state.unreported[gang.key] = None
        self._outlook.outdate()
        if gang.key not in self.state.changed and lifecycle.forget_if_over(self.state, gang):
            self._line.drop(gang)
            self._set_alarm(gang, None)
            return
        if isinstance(gang.demand, Demand):
            self._line.wake(gang)
        else:
            gang.wait = gang.demand
            self._line.drop(gang)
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
            self._outlook.outdate()
            self._line.stir()

    def _wait(self, gang: Gang, wait: Wait) -> None:
        starvation.contend(self.state, gang, wait.contends)
        if wait != gang.wait:
            self._outlook.outdate()
            gang.labelled = gang.labelled and gang.wait is not None and gang.wait.reason in CURED_BY_NODES
            gang.wait = wait
            self.state.unreported[gang.key] = None
        self._line.sleep(gang, wait)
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
