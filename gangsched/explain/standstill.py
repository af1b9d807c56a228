"""While no scheduler is known to run, what a dry run has done is not about to happen. This takes it out of answers."""

from collections.abc import Container, Mapping
from typing import Any, cast

from msgspec.structs import replace
from propcache.api import cached_property

from gangsched.explain.answers import GangEntry
from gangsched.explain.dry_run import DryRun
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.reasons import Phase, Reason
from gangsched.model.views import AssignedPodView, EngineView, GangView, ReservationView

NO_SCHEDULER = "NoScheduler"
"""A reason that only answers give, since no scheduler is there to write it."""


class Standstill:
    def __init__(self, dry_run: DryRun, holders: Container[GangKey], is_certain: bool) -> None:
        """`holders` are the gangs for which a scheduler did reserve. `is_certain` says that none runs."""
        self._view, self._holders, self._is_certain = dry_run.engine.view(), holders, is_certain
        self._victims = {
            self._view.gang_of[pod.uid]: command.cause for command in dry_run.evictions for pod in command.pods
        }

    @property
    def view(self) -> EngineView:
        return cast(EngineView, _Present(self._view, self._holders))

    def entry(self, gang: GangView, entry: GangEntry) -> GangEntry:
        once = "once a scheduler runs" if self._is_certain else "if a scheduler runs"
        reason = NO_SCHEDULER if self._is_certain else ""
        if entry.starts_now:
            message = f"would start {once}: {entry.message}"
            entry = replace(entry, starts_now=False, would_start=True, reason=reason, message=message)
        elif gang.key in self._victims and (bound := sum(map(_runs, gang.pods))):
            members = bound + len(gang.unbound)
            message = f"{bound} of {members} members are bound; {once}, it is evicted: {self._victims[gang.key]}"
            counts = replace(entry, members=members, scheduled=bound, wait_seconds=None, position=None, preempted=None)
            entry = replace(counts, phase=Phase.RUNNING.value, reason="", message=message)
        elif entry.reason == Reason.PREEMPTING and gang.key not in self._holders:
            entry = replace(entry, reason=reason or entry.reason, message=f"{once}, it {entry.message}")
        if entry.reservation and gang.key not in self._holders:
            entry = replace(entry, reservation=None, message=entry.message.replace("; room is reserved for it", ""))
        if self._is_certain and (entry.expected_start or entry.guessed_start or entry.may_reserve_at):
            message = entry.message.partition("; expected to start at ")[0]
            entry = replace(entry, expected_start=None, guessed_start=None, may_reserve_at=None, message=message)
        return entry


def _runs(pod: Pod) -> bool:
    return bool(pod.node) and not (pod.deleted or pod.finished)


class _Present:
    """An engine's view with only the room that is really used or held."""

    def __init__(self, view: EngineView, holders: Container[GangKey]) -> None:
        self._view, self._holders = view, holders

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)

    @cached_property
    def assigned_pods(self) -> Mapping[str, AssignedPodView]:
        found = self._view.assigned_pods.items()
        return {uid: replace(each, evicting=False) for uid, each in found if each.pod.node}

    @cached_property
    def reservations(self) -> Mapping[GangKey, ReservationView]:
        return {key: self._view.reservations[key] for key in self._view.reservations if key in self._holders}

    def pods_on(self, node: str) -> tuple[Pod, ...]:
        return tuple(pod for pod in self._view.pods_on(node) if pod.node)
