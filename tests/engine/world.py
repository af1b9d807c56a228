"""Plays the cluster and the shell for an engine, on a virtual clock. Every run ends by checking the invariants."""

from msgspec.structs import replace

from gangsched.core.engine import Engine
from gangsched.model.commands import Bind, Evict, Resume
from gangsched.model.context import Budget, Job
from gangsched.model.events import (
    BindRefused,
    BindsWithdrawn,
    Deleted,
    Observed,
    PodBound,
    TimePassed,
)
from gangsched.model.groups import GangKey, PodGroup, Saved
from gangsched.model.nodes import Node
from gangsched.model.pods import Controller, Pod
from gangsched.model.policy import Policy
from gangsched.model.reports import Report, Unsettled
from gangsched.model.selectors import matches
from tests.engine import builders
from tests.engine.invariants import check

START = 1_800_000_000.0


def identity(fact):
    return type(fact), getattr(fact, "uid", None) or fact.name


class World:
    def __init__(self, *facts, **policy):
        self.policy = Policy(**policy)
        self.now = START
        self.facts = {}
        """What the API server holds."""
        self.binds = []
        """The name and node of each pod bound, in order."""
        self.evicted = []
        self.notices = []
        self.reports = {}
        """The latest, by gang name."""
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
        """The latest report of each."""
        self._least_healthy = {}
        self._to_replace = set()
        self._suspended = {}
        """The pods that each suspended Job will create again."""
        self._version = 0
        self.restart()
        self.put(*facts)

    def restart(self):
        """As after kill -9: a new engine, told only what the API server holds."""
        self.engine, self.pending = Engine(self.policy), []
        self._unreported, self._status_due, self._hurry = {}, None, False
        self.engine.handle(TimePassed(self.now))
        for fact in self.facts.values():
            self.engine.handle(Observed(fact))

    def put(self, *facts):
        for fact in facts:
            self._version += 1
            if isinstance(fact, Pod):
                fact = replace(fact, created=fact.created or self.now // 1, version=str(self._version))
            elif isinstance(fact, PodGroup):
                fact = replace(fact, version=self._version)
            self.facts[identity(fact)] = fact
            self.engine.handle(Observed(fact))
        return self

    def remove(self, *facts):
        """Facts, or the names of pods."""
        for fact in facts:
            self.engine.handle(Deleted(self.facts.pop(identity(self.pod(fact) if isinstance(fact, str) else fact))))
        return self

    def change(self, fact, **fields):
        """A fact, or the name of a pod."""
        return self.put(replace(self.pod(fact) if isinstance(fact, str) else self.facts[identity(fact)], **fields))

    def submit(self, name, size, minimum=None, group=None, **pod):
        """A PodGroup with the keywords in `group`, and its pods name-0, name-1..."""
        made = builders.group(name, minimum or size, **(group or {}))
        return self.put(made, *(builders.pod(f"{name}-{number}", name, **pod) for number in range(size)))

    def submit_job(self, name, size, **pod):
        """A gang that is one Job."""
        job = Job(f"job-{name}", "default", name)
        return self.put(job).submit(name, size, controller=Controller("Job", name, job.uid), **pod)

    def protect(self, name, least_healthy, **labels):
        """A disruption budget, whose status follows its pods."""
        self._least_healthy[name] = least_healthy
        self.put(Budget("default", name, builders.selector(**labels), 0))._update_budgets()
        return self

    def finish(self, gang, phase="Succeeded"):
        for each in self.pods(gang):
            if each.node and not each.finished:
                self.change(each, phase=phase)
        return self

    def all(self, kind):
        return [fact for fact in self.facts.values() if isinstance(fact, kind)]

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
        return self.engine.is_wanted(Evict(GangKey(pod.namespace, pod.name), (pod,), ""))

    def reservation(self, gang):
        return self.engine.state.ledger.reservations.get(GangKey("default", gang))

    def run(self, seconds=0.01):
        """Do all that there is to do, and whatever falls due in so many seconds."""
        end = self.now + seconds
        while True:
            self._settle()
            ends = [each.deleted for each in self.all(Pod) if each.deleted and each.node]
            due = min(
                (at for at in (self.engine.next_deadline(), self._status_due, *ends) if at is not None), default=None
            )
            self.now = end if due is None else min(end, max(due, self.now))
            self.engine.handle(TimePassed(self.now))
            for each in self.all(Pod):
                if each.deleted and each.node and each.deleted <= self.now:
                    self.on_gone(each)
            if due is None or due > end:
                break
        check(self)
        return self

    def on_gone(self, pod):
        """A terminating pod's grace period has ended."""
        self.remove(pod)
        if pod.uid in self._to_replace:
            self._replace(pod)

    def on_step(self, commands):
        for command in commands:
            self.pending.append(command) if self.manual else self.carry_out(command)

    def is_quiet(self, seconds=600):
        before = len(self.binds), len(self.evicted), self.writes
        self.run(seconds)
        return before == (len(self.binds), len(self.evicted), self.writes)

    def carry_out(self, command):
        match command:
            case Bind():
                self._bind_all(command)
            case Evict(job=Job() as job):
                self.change(job, suspended=True, marked=True).stop_job(job)
            case Evict():
                for each in command.pods:
                    if identity(each) in self.facts and self.is_evicting(each):
                        self._evict(self.facts[identity(each)])
            case Resume(job):
                self.change(job, suspended=False, marked=False)
                for each in self._suspended.pop(job.uid, ()):
                    self._replace(each)

    def stop_job(self, job):
        """The Job controller's answer to a suspension."""
        for each in self.all(Pod):
            if each.traits.controller and each.traits.controller.uid == job.uid and not each.deleted:
                self._suspended.setdefault(job.uid, []).append(each)
                self.evicted += [each.name] * bool(each.node)
                self.change(each, deleted=self.now + each.traits.grace) if each.node else self.remove(each)

    def land(self, binding, tell=True):
        """The API server's side of one bind. Without `tell`, the watch has yet to show it."""
        current = self.facts.get(identity(binding.pod))
        if current and not current.deleted and not current.node:
            self.binds.append((current.name, binding.node))
            started = {"phase": "Running", "ready_at": self.now // 1} if self.ready_at_once else {}
            bound = replace(current, node=binding.node, stamp=binding.stamp, bound_at=self.now // 1, **started)
            self.facts[identity(bound)] = bound
            self.engine.handle(PodBound(binding.command, binding.pod.uid))
            if tell:
                self.put(bound)

    def _evict(self, pod):
        if any(each.allowed < 1 and matches(each.selector, pod.labels) for each in self.all(Budget)):
            return
        self.evicted.append(pod.name)
        self.change(pod, deleted=self.now + pod.traits.grace)._update_budgets()
        if self.recreates == "at once":
            self._replace(pod)
        elif self.recreates:
            self._to_replace.add(pod.uid)

    def _replace(self, pod):
        self.put(Pod(f"{pod.name}#r{self._version}", pod.namespace, pod.name, pod.shape, pod.traits, pod.labels))

    def _update_budgets(self):
        for name, least in self._least_healthy.items():
            budget = self.facts[Budget, name]
            live = (each for each in self.all(Pod) if each.node and not each.deleted and not each.finished)
            allowed = max(0, sum(matches(budget.selector, each.labels) for each in live) - least)
            if allowed != budget.allowed:
                self.change(budget, allowed=allowed)

    def _bind_all(self, command):
        refused = [each for each in command.bindings if each.pod.name in self.refuse]
        if refused and command.dry_run_first:
            self.engine.handle(BindRefused(refused[0].command, refused[0].pod.uid, "denied by policy"))
        if not self.engine.is_wanted(command) or (refused and command.dry_run_first):
            self.engine.handle(BindsWithdrawn(command.id, tuple(each.pod.uid for each in command.bindings)))
            return
        for binding in command.bindings:
            if binding.pod.name in self.refuse:
                self.engine.handle(BindRefused(binding.command, binding.pod.uid, "denied by policy"))
            else:
                self.land(binding)

    def _settle(self):
        for _ in range(200_000):
            self._update_budgets()
            commands = self.engine.step()
            if commands is None and not self._write_reports():
                return
            self.on_step(commands or [])
        raise AssertionError("the engine does not come to rest")

    def _write_reports(self):
        """Returns whether there may be more to do now."""
        status = self.engine.pull_status(at_once=self._hurry)
        assert not status.overslept, f"{status.overslept} sleeps through its chance"
        self.queues |= {each.queue.name: each for each in status.queues}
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
            self.notices += [(key.name, notice) for notice in report.notices]
            self.writes += bool(old is None or _said(old) != _said(report) or report.verdicts or report.notices)
            for each, verdict in report.verdicts:
                self.change(each, unscheduled=verdict)
            for each, verdict in report.reserved:
                self.change(each, reserved=verdict)
            if report.group and identity(report.group) in self.facts:
                self.facts[identity(report.group)] = replace(self.facts[identity(report.group)], saved=_saved(report))
        return bool(keys)


def _said(report):
    return report.phase, report.message, report.counts, report.conditions, report.queued_since, report.estimated_start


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
    )
