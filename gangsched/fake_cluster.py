"""A cluster in memory that runs an engine on a virtual clock.

It plays the API server, the kubelets and the workloads' controllers. A bind lands at once, an evicted pod terminates
and is gone after its grace period, and a suspended workload's pods go and come back when it is resumed. Subclasses
override the method for the behaviour that they want to change.
"""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.fake_claims import FakeClaims
from gangsched.model.commands import (
    AllocateClaims,
    Bind,
    Binding,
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
)
from gangsched.model.events import (
    BindsRehearsed,
    BindsWithdrawn,
    ChoiceRefused,
    ChoiceWritten,
    Deleted,
    Observed,
    PodBound,
    TimePassed,
)
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.model.provisioning import ProvisioningRequest, RequestTemplate
from gangsched.model.storage import Choice
from gangsched.model.workloads import Workload

F = TypeVar("F", bound=Fact)

Identity = tuple[type, str]
_MOST_LEVELS = 3


def identity(fact: Any) -> Identity:
    """What stays the same across the versions of one object: its kind, and its UID or else its name."""
    return type(fact), getattr(fact, "uid", None) or fact.name


class FakeCluster:
    echoes_binds = True
    """Whether the engine is shown each pod again once it is bound, as a watch would show it."""

    def __init__(self, engine: Engine, now: float) -> None:
        """The engine may already know objects. They are not in `facts`, so they can be bound but not evicted."""
        self.engine, self.now = engine, now
        self.facts: dict[Identity, Fact] = {}
        """What the API server holds."""
        self._terminating: dict[Identity, Pod] = {}
        self._suspended: dict[str, list[Pod]] = {}
        """The pods that each suspended workload will create again, by its UID."""
        self.claims = FakeClaims(self)
        engine.handle(TimePassed(now))

    # Objects

    def put(self, *facts: Fact) -> Self:
        for fact in facts:
            self.facts[identity(fact)] = fact
            self.engine.handle(Observed(fact))
            self.claims.note(fact, exists=True)
        return self

    def remove(self, *facts: Fact) -> Self:
        for fact in facts:
            self._terminating.pop(key := identity(fact), None)
            self.engine.handle(Deleted(stored := self.facts.pop(key, fact)))
            self.claims.note(stored, exists=False)
        return self

    def change(self, fact: Fact, **fields: Any) -> Self:
        return self.put(replace(self.facts[identity(fact)], **fields))

    def get(self, fact: F) -> F | None:
        """The version that the API server holds now."""
        stored = self.facts.get(identity(fact))
        return stored if isinstance(stored, type(fact)) else None

    def all(self, kind: type[F]) -> list[F]:
        return [fact for fact in self.facts.values() if isinstance(fact, kind)]

    # The clock and the engine's steps

    def run(self, seconds: float) -> Self:
        """Do all that there is to do now, and whatever falls due within so many seconds."""
        end = self.now + seconds
        while True:
            self.settle()
            due = self.next_deadline()
            self.advance(end if due is None else min(end, max(due, self.now)))
            if due is None or due > end:
                return self

    def next_deadline(self) -> float | None:
        """When the engine has work again or a grace period ends, if nothing else happens."""
        times = (self.engine.next_deadline(), *(pod.deleted for pod in self.terminating()))
        return min((at for at in times if at is not None), default=None)

    def advance(self, now: float) -> None:
        """Set the clock and remove the pods whose grace period has ended. The engine takes no step."""
        self.now = now
        self.engine.handle(TimePassed(now))
        for pod in self.terminating():
            if pod.deleted and pod.deleted <= now:
                self.on_gone(pod)

    def settle(self, until: Callable[[], bool] | None = None) -> None:
        """Step the engine, without moving the clock, until nothing is left to do or the condition holds."""
        while not (until and until()) and (self.step() or self.write_status()):
            pass

    def step(self) -> bool:
        """Returns whether the engine had anything to do."""
        commands = self.engine.step()
        if commands:
            self.on_step(commands)
        return commands is not None

    def write_status(self) -> bool:
        """Called whenever the engine is idle. Returns whether there may be more to do. By default no status is read."""
        return False

    # Commands

    def on_step(self, commands: list[Command]) -> None:
        for command in commands:
            self.carry_out(command)

    def carry_out(self, command: Command) -> None:
        match command:
            case Bind():
                self.bind(command)
            case EvictPods():
                self.evict(command)
            case RehearseBinds():
                self.rehearse(command)
            case ShortenGrace():
                self.shorten(command)
            case SuspendWorkload():
                self.suspend(command)
            case ResumeWorkload():
                self.resume(command)
            case HoldGang():
                self.hold(command)
            case BindVolumes():
                self.provide(command)
            case AllocateClaims():
                self.claims.allocate(command)
            case ReleaseClaims():
                self.claims.release(command)
            case RequestNodes():
                self.request_nodes(command)
            case DeleteRequest():
                self.remove(*command.parts)

    def is_wanted(self, command: Command) -> bool:
        """A subclass that never delays a command may skip this question, since the answer is then always yes."""
        return self.engine.is_wanted(command)

    def bind(self, command: Bind) -> None:
        if self.is_wanted(command):
            for binding in command.bindings:
                self.land(binding)
        else:
            self.withdraw(command)

    def withdraw(self, command: Bind) -> None:
        self.engine.handle(BindsWithdrawn(command.id, tuple(each.pod.uid for each in command.bindings)))

    def land(self, binding: Binding, echo: bool = True) -> None:
        """Bind one pod and answer the engine. If `echo` is false, the watch does not show the bound pod yet."""
        key = (Pod, binding.pod.uid)
        stored = self.facts.get(key)
        self.facts[key] = bound = self.as_bound(stored if isinstance(stored, Pod) else binding.pod, binding)
        self.engine.handle(PodBound(binding.command, binding.pod.uid))
        if echo and self.echoes_binds:
            self.put(bound)

    def as_bound(self, pod: Pod, binding: Binding) -> Pod:
        return replace(
            pod, node=binding.node, binding_record=binding.binding_record, bound_at=self.now, phase="Running"
        )

    def evict(self, command: EvictPods) -> None:
        for pod in command.pods:
            if (stored := self.get(pod)) and self.is_wanted(replace(command, pods=(pod,))):
                self.evict_pod(stored, command)

    def suspend(self, command: SuspendWorkload) -> None:
        self.change(command.workload, suspended=True, marked=True, queued_since=command.queued_since)
        self.stop_workload(command.workload)

    def hold(self, command: HoldGang) -> None:
        for holder in filter(None, map(self.get, command.holders)):
            for_overrun = isinstance(holder, Workload) or None
            self.change(holder, settings=replace(holder.settings, hold=True, held_for_overrun=for_overrun))

    def rehearse(self, command: RehearseBinds) -> None:
        self.engine.handle(BindsRehearsed(command.id, command.gang))

    def shorten(self, command: ShortenGrace) -> None:
        for pod in filter(None, map(self.get, command.pods)):
            self._terminating[identity(pod)] = shortened = replace(pod, deleted=self.now + command.seconds)
            self.put(shortened)

    def evict_pod(self, pod: Pod, command: EvictPods) -> None:
        """Handle one request to the Eviction API."""
        self.terminate(replace(pod, evicted=True), self.now + min(pod.traits.grace, command.max_grace))

    def resume(self, command: ResumeWorkload) -> None:
        if self.get(command.workload):
            self.change(command.workload, suspended=False, marked=False).restart_workload(command.workload)

    def provide(self, command: BindVolumes) -> None:
        """Write each choice of a volume or node, or refuse it, and answer the engine."""
        for choice in command.choices:
            refusal = self.refusal_of(choice)
            if refusal or not self.is_wanted(replace(command, choices=(choice,))):
                self.engine.handle(ChoiceRefused(command.id, choice.claim.key, refusal or "unwanted"))
            else:
                self.engine.handle(ChoiceWritten(command.id, choice.claim.key))
                self.write_choice(choice)

    def request_nodes(self, command: RequestNodes) -> None:
        """Store the request and its templates. No autoscaler answers it."""
        namespace, name, count = command.gang.namespace, command.name, len(command.pod_sets)
        scheduler = self.engine.view().policy.scheduler_names[0]
        for each in (f"{name}-{number}" for number in range(count)):
            self.put(RequestTemplate(each, namespace, each, scheduler, name))
        made = ProvisioningRequest(name, namespace, name, scheduler, command.purpose, count, self.now // 1)
        self.put(replace(made, gang=command.gang.name))

    def refusal_of(self, choice: Choice) -> str | None:
        """The write names a version of its claim or volume, so it is refused if that has changed."""
        target = choice.volume or choice.claim
        return None if self.facts.get(identity(target)) == target else "conflict"

    def write_choice(self, choice: Choice) -> None:
        if choice.volume:
            self.change(choice.volume, claim=choice.claim.key, claim_uid=choice.claim.uid)
        else:
            self.change(choice.claim, selected_node=choice.node)

    # Kubelets and controllers

    def terminate(self, pod: Pod, gone_at: float) -> None:
        self._terminating[identity(pod)] = terminating = replace(pod, deleted=gone_at)
        self.put(terminating)

    def terminating(self) -> list[Pod]:
        return list(self._terminating.values())

    def on_gone(self, pod: Pod) -> None:
        """Called when a terminating pod's grace period has ended."""
        self.remove(pod)

    def stop_workload(self, workload: Workload) -> None:
        """Delete the pods of a suspended workload, as its controllers do."""
        names, known = {(workload.kind, workload.name)}, [each for each in self.all(Workload) if each.owner]
        for _ in range(_MOST_LEVELS):
            names |= {
                (each.kind, each.name) for each in known if each.owner and (each.owner.kind, each.owner.name) in names
            }
        for pod in self.all(Pod):
            owners = pod.traits.controllers
            is_its = pod.namespace == workload.namespace and any((each.kind, each.name) in names for each in owners)
            if is_its and not pod.deleted and not pod.finished:
                self._suspended.setdefault(workload.uid, []).append(pod)
                if pod.node:
                    self.terminate(pod, self.now + pod.traits.grace)
                else:
                    self.remove(pod)

    def restart_workload(self, workload: Workload) -> None:
        for pod in self._suspended.pop(workload.uid, ()):
            self.recreate(pod)

    def recreate(self, pod: Pod) -> None:
        self.put(self.claims.made_for(self.replacement(pod)))

    def replacement(self, pod: Pod) -> Pod:
        """The pending pod that a controller creates in place of this one."""
        return Pod(
            f"{pod.uid}+", pod.namespace, pod.name, pod.shape, pod.traits, pod.labels, self.now, claims=pod.claims
        )
