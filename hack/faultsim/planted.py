"""Engines with one fault each, to show that every check can fail. Each is named for the check that must catch it.

A fault is planted at the engine's edge, in what it is shown, orders or says, so it outlasts changes inside.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.model.commands import Command, EvictionReason, EvictPods, ResumeWorkload
from gangsched.model.context import Budget
from gangsched.model.events import Deleted, Event, Observed, TimePassed
from gangsched.model.groups import GangKey
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.queues import GangQueue
from gangsched.model.reports import Report, Unsettled
from gangsched.model.workloads import Workload
from hack.faultsim.names import GANG


def _sees(kind: type, edit: Callable[[Any], Any]) -> type[Engine]:
    """An object for which `edit` returns None is hidden."""

    class Misled(Engine):
        def handle(self, event: Event) -> None:
            if not (isinstance(event, Observed | Deleted) and isinstance(event.fact, kind)):
                super().handle(event)
            elif fact := edit(event.fact):
                super().handle(type(event)(fact))

    return Misled


def _orders(edit: Callable[[Any], Command | None]) -> type[Engine]:
    class Careless(Engine):
        def step(self) -> list[Command] | None:
            commands = super().step()
            return commands and list(filter(None, map(edit, commands)))

    return Careless


def _says(edit: Callable[[Report], Report]) -> type[Engine]:
    class Untruthful(Engine):
        def take_report(self, key: GangKey) -> Report | Unsettled | None:
            report = super().take_report(key)
            return edit(report) if isinstance(report, Report) else report

    return Untruthful


def _spares_one(command: Command) -> Command:
    return replace(command, pods=command.pods[1:] or command.pods) if isinstance(command, EvictPods) else command


class _Restless(Engine):
    """It evicts a running pod every hour."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._pods: dict[str, Pod] = {}
        self._now = self._due = 0.0

    def handle(self, event: Event) -> None:
        super().handle(event)
        if isinstance(event, TimePassed):
            self._now = event.now
        elif isinstance(event, Observed | Deleted) and isinstance(pod := event.fact, Pod):
            self._pods.pop(pod.uid, None)
            if isinstance(event, Observed) and pod.phase == "Running" and GANG in pod.labels:
                self._pods[pod.uid] = pod

    def step(self) -> list[Command] | None:
        if self._now < self._due:
            return super().step()
        self._due, pods = self._now + 3600, list(self._pods.values())[-1:]
        return [EvictPods(GangKey(pod.namespace, pod.name), (pod,), "", EvictionReason.DEGRADED) for pod in pods]

    def next_deadline(self) -> float | None:
        return min(self._due, super().next_deadline() or self._due)


def _with_a_minimum_of_one(pod: Pod) -> Pod:
    return replace(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, min_member=1)))


def _with_no_members_to_come(workload: Workload) -> Workload:
    return replace(workload, templates=tuple(replace(each, count=0) for each in workload.templates))


PLANTED: dict[str, type[Engine]] = {
    "partial-start": _sees(Pod, _with_a_minimum_of_one),
    "left-in-part": _orders(_spares_one),
    "node-overfilled": _sees(Pod, lambda pod: pod if GANG in pod.labels else None),
    "limit-exceeded": _sees(GangQueue, lambda queue: replace(queue, limit=())),
    "forbidden-node": _sees(Node, lambda node: replace(node, taints=())),
    "devices": _sees(Pod, lambda pod: replace(pod, claims=())),
    "no-ground": _sees(Pod, lambda pod: replace(pod, traits=replace(pod.traits, priority=-pod.traits.priority))),
    "bad-plan": _sees(Budget, lambda _: None),
    "evictions-go-on": _Restless,
    "room-lost": _sees(Workload, _with_no_members_to_come),
    "workload-harmed": _orders(lambda command: None if isinstance(command, ResumeWorkload) else command),
    "gang-lost": _sees(Node, lambda node: None if node.name == "n0" else node),
    "guarantee-late": _sees(GangQueue, lambda queue: replace(queue, guaranteed=())),
    "untrue-status": _says(lambda report: replace(report, reason=report.reason and "Held")),
    "late-start": _says(lambda report: replace(report, estimated_start=report.queued_since if report.reason else None)),
    "engine-broke": _orders(lambda command: command.no_such_field),
}
