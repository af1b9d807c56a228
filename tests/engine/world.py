"""The fake cluster with faults to switch on and status written back. Every run ends by checking the invariants."""

from itertools import compress
from math import inf

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.fake_cluster import FakeCluster, identity
from gangsched.manifests.scheduler_object import published_body, read_published
from gangsched.model.commands import EvictPods, RehearseBinds
from gangsched.model.context import Budget
from gangsched.model.events import BindRefused, BindsRehearsed, HoldingsPublished, Observed, TimePassed
from gangsched.model.groups import GangKey, PodGroup, Saved
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.published import Holdings, LeaseName, Published
from gangsched.model.queues import GangQueue
from gangsched.model.reports import Report, Unsettled
from gangsched.model.selectors import matches
from tests.engine import builders
from tests.engine.invariants import check

START = 1_800_000_000.0
_MOST_STEPS, _MOST_INSTANTS = 200_000, 200


class World(FakeCluster):
    def __init__(self, *facts, **policy):
        self.policy = Policy(**policy)
        super().__init__(Engine(self.policy), START)
        self.binds = []
        """The name and node of each pod bound, in order."""
        self.evicted = []
        self.events = []
        self.reports = {}
        """The latest report of each gang, by name."""
        self.writes = 0
        """How many reports said something new."""
        self.refuse = set()
        """Names of pods whose binds are refused."""
        self.manual = False
        """If set, commands wait in `pending` until the test carries them out."""
        self.pending = []
        self.ready_at_once = True
        self.recreates = None
        """When an evicted pod is replaced: "at once", as by a ReplicaSet, or "when gone", as by a StatefulSet."""
        self.queues = {}
        """The latest report of each queue, by name."""
        self.bookings = {}
        """The latest report of each booking, by name."""
        self._least_healthy = {}
        self._to_replace = set()
        self._to_force = []
        self._version = self._steps = self._instants = 0
        self._unreported, self._status_due, self._hurry = {}, None, False
        self.put(*facts)

    @property
    def state(self):
        """The engine's private state, for the checks that its public methods do not allow."""
        return self.engine._state

    def restart(self, published=False):
        """Restart as after kill -9, with a new engine that knows only what the API server stores."""
        holdings = self.published().holdings if published else Holdings()
        self.engine, self.pending, self._to_force = Engine(self.policy), [], []
        self._unreported, self._status_due, self._hurry = {}, None, False
        self.engine.handle(TimePassed(self.now))
        self.engine.handle(HoldingsPublished(holdings))
        for fact in self.facts.values():
            is_reported = isinstance(fact, GangQueue) and fact.name in self.queues
            self.engine.handle(Observed(replace(fact, saved_use=self.queues[fact.name].used) if is_reported else fact))

    def published(self):
        """What a reader of its GangScheduler would get."""
        body = published_body(Published(self.policy, LeaseName("system", "gangsched"), self.engine.holdings()))
        return read_published(body["spec"], body["status"])

    def put(self, *facts):
        for fact in facts:
            self._version += 1
            if isinstance(fact, Pod):
                fact = replace(fact, created=fact.created or self.now // 1, version=str(self._version))
            elif isinstance(fact, PodGroup):
                fact = replace(fact, version=self._version)
            super().put(fact)
        return self

    def remove(self, *facts):
        """Delete these objects. A pod may be given by its name."""
        for fact in facts:
            super().remove(self.pod(fact) if isinstance(fact, str) else self.facts[identity(fact)])
        return self

    def change(self, fact, **fields):
        """Change fields of an object. A pod may be given by its name."""
        return super().change(self.pod(fact) if isinstance(fact, str) else fact, **fields)

    def submit(self, name, size, minimum=None, group=None, **pod):
        """A PodGroup with the keywords in `group`, and its pods name-0, name-1..."""
        made = builders.group(name, minimum or size, **(group or {}))
        return self.put(made, *(builders.pod(f"{name}-{number}", name, **pod) for number in range(size)))

    def submit_job(self, name, size, **pod):
        """A gang that is one Job."""
        job = builders.job(name, size)
        return self.put(job).submit(name, size, controller=builders.controller(job), **pod)

    def protect(self, name, least_healthy, **labels):
        """A disruption budget, whose status follows its pods."""
        self._least_healthy[name] = least_healthy
        self.put(Budget("default", name, builders.selector(**labels), 0))._update_budgets()
        return self

    def finish(self, gang, phase="Succeeded"):
        for each in self.pods(gang):
            if each.node and not each.finished:
                self.change(each, phase=phase, finished_at=self.now // 1)
        return self

    def pod(self, name):
        return next(each for each in reversed(self.all(Pod)) if each.name == name)

    def node(self, name):
        return self.facts[Node, name]

    def group(self, name):
        return next(each for each in self.all(PodGroup) if each.name == name)

    def pods(self, gang):
        return [each for each in self.all(Pod) if gang in (each.traits.group, each.name)]

    def nodes_of(self, gang):
        """Where its live members are, sorted."""
        return sorted(each.node for each in self.pods(gang) if each.node and not each.finished and not each.deleted)

    def bound(self, gang):
        return len(self.nodes_of(gang))

    def report(self, gang):
        return self.reports.get(gang) or self.reports[f"Pod/{gang}"]

    def reason(self, gang):
        return self.report(gang).reason

    def condition(self, gang, kind):
        return next(each for each in self.report(gang).conditions if each.type == kind)

    def is_evicting(self, pod):
        return self.engine.is_wanted(EvictPods(GangKey(pod.namespace, pod.name), (pod,), ""))

    def reservation(self, gang):
        return self.state.reservations.of(GangKey("default", gang))

    def is_quiet(self, seconds=600):
        before = len(self.binds), len(self.evicted), self.writes
        self.run(seconds)
        return before == (len(self.binds), len(self.evicted), self.writes)

    def run(self, seconds=0.01):
        check(super().run(seconds))
        return self

    def next_deadline(self):
        times = super().next_deadline(), self._status_due, *(each.force_at for each in self._to_force)
        return min((at for at in times if at is not None), default=None)

    def advance(self, now):
        wakes_itself = 0 < now - self.now < 0.002 and now == self.engine.next_deadline()
        self._instants = self._instants + 1 if wakes_itself else 0
        assert self._instants <= _MOST_INSTANTS, "the engine wakes itself again and again"
        super().advance(now)
        for command in [each for each in self._to_force if each.force_at <= now]:
            self._to_force.remove(command)
            self.evict(command)

    def settle(self, until=None):
        self._steps = 0
        super().settle(until)

    def step(self):
        self._steps += 1
        assert self._steps <= _MOST_STEPS, "the engine does not come to rest"
        self._update_budgets()
        return super().step()

    def on_step(self, commands):
        waits = [self.manual and not isinstance(each, RehearseBinds) for each in commands]
        self.pending += compress(commands, waits)
        super().on_step([each for each, later in zip(commands, waits, strict=True) if not later])

    def bind(self, command):
        refused = [each for each in command.bindings if each.pod.name in self.refuse]
        if refused and command.dry_run_first:
            self._refuse(refused[0])
            self.withdraw(command)
        elif refused and self.is_wanted(command):
            for binding in command.bindings:
                self._refuse(binding) if binding in refused else self.land(binding)
        else:
            super().bind(command)

    def land(self, binding, echo=True):
        """Bind one pod, unless it was deleted or bound while the bind was delayed."""
        current = self.get(binding.pod)
        if current and not current.deleted and not current.node:
            self.binds.append((current.name, binding.node))
            super().land(binding, echo)

    def as_bound(self, pod, binding):
        """The API server keeps times in whole seconds."""
        started = {"ready_at": self.now // 1} if self.ready_at_once else {"phase": pod.phase}
        return replace(super().as_bound(pod, binding), bound_at=self.now // 1, **started)

    def rehearse(self, command):
        refused = [each.pod.name for each in command.bindings if each.pod.name in self.refuse]
        refusal = f"the bind of pod {refused[0]} was refused: denied by policy" if refused else None
        self.engine.handle(BindsRehearsed(command.id, command.gang, refusal))

    def evict_pod(self, pod, command):
        is_refused = any(each.allowed < 1 and matches(each.selector, pod.labels) for each in self.all(Budget))
        if is_refused and self.now < command.force_at:
            if command.force_at < inf:
                self._to_force.append(replace(command, pods=(pod,)))
            return
        super().evict_pod(pod, command)
        self._update_budgets()
        if self.recreates == "at once":
            self.recreate(pod)
        elif self.recreates:
            self._to_replace.add(pod.uid)

    def terminate(self, pod, gone_at):
        self.evicted.append(pod.name)
        super().terminate(pod, gone_at)

    def terminating(self):
        """Tests also delete pods themselves, by setting `deleted`."""
        return [each for each in self.all(Pod) if each.deleted and each.node]

    def on_gone(self, pod):
        super().on_gone(pod)
        if pod.uid in self._to_replace:
            self.recreate(pod)

    def replacement(self, pod):
        return replace(super().replacement(pod), uid=f"{pod.name}#r{self._version}", created=self.now // 1)

    def write_status(self):
        status = self.engine.pull_status(at_once=self._hurry)
        assert not status.overslept, f"{status.overslept} sleeps through its chance"
        self.queues |= {each.queue.name: each for each in status.queues}
        self.bookings |= {each.booking.name: each for each in status.bookings}
        self.writes += len(status.bookings)
        self._unreported |= dict.fromkeys(status.gangs)
        self._status_due, self._hurry = status.due, False
        if status.due is not None and status.due <= self.now:
            return True
        keys, self._unreported = self._unreported, {}
        for key in keys:
            if isinstance(report := self.engine.take_report(key), Unsettled):
                self._unreported[key], self._hurry = None, True
            if not isinstance(report, Report):
                continue
            old, self.reports[key.name] = self.reports.get(key.name), report
            self.events += [(key.name, event) for event in report.events]
            self.writes += bool(old is None or _said(old) != _said(report) or report.unscheduled or report.events)
            for each, condition in report.unscheduled:
                self.change(each, unscheduled=condition)
            for each, condition in report.reserved:
                self.change(each, reserved=condition)
            for each, node in report.nominated:
                self.change(each, nominated=node)
            for each, request in report.consumers:
                self.change(each, consumes=request)
            if report.group and identity(report.group) in self.facts:
                self.facts[identity(report.group)] = replace(self.facts[identity(report.group)], saved=_saved(report))
        return bool(keys)

    def _refuse(self, binding):
        self.engine.handle(BindRefused(binding.command, binding.pod.uid, "denied by policy"))

    def _update_budgets(self):
        for name, least in self._least_healthy.items():
            budget = self.facts[Budget, name]
            live = (each for each in self.all(Pod) if each.node and not each.deleted and not each.finished)
            allowed = max(0, sum(matches(budget.selector, each.labels) for each in live) - least)
            if allowed != budget.allowed:
                self.change(budget, allowed=allowed)


def _said(report):
    return (
        report.phase,
        report.message,
        report.counts,
        report.conditions,
        report.guessed_start,
        report.queued_since,
        report.estimated_start,
    )


def _saved(report):
    holding = {each.type: each for each in report.conditions if each.holds}
    reserved, preempted = holding.get("Reserved"), holding.get("Preempted")
    return Saved(
        report.queued_since,
        report.successes,
        report.queue if report.counts.scheduled else None,
        reserved and reserved.reason,
        preempted and preempted.message,
        "Scheduled" in holding,
        "Degraded" in holding,
        report.runs,
        report.phase in ("Finished", "Failed"),
    )
