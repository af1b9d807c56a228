"""Answers `status`, `queues` and `explain` for one observation, from what the scheduler has published."""

from collections.abc import Callable, Iterator

from propcache.api import cached_property

from gangsched.explain.answers import Explanation, Findings, GangEntry, QueueTree, RunEntry, Status
from gangsched.explain.dry_run import DryRun
from gangsched.explain.filter_counts import shape_fit
from gangsched.explain.flavors import flavor_entries
from gangsched.explain.gang_entries import gang_entry
from gangsched.explain.gang_lookup import find_gang
from gangsched.explain.line import ahead_of, positions
from gangsched.explain.queue_tree import queue_entries
from gangsched.explain.recorded_status import (
    has_recorded_reservation,
    recorded_back_offs,
    recorded_entries,
    recorded_requests,
    recorded_status,
)
from gangsched.explain.scheduler import basis_of
from gangsched.explain.standstill import NO_SCHEDULER, Standstill
from gangsched.explain.suggestions.budget import Budget
from gangsched.explain.suggestions.search import search
from gangsched.explain.suggestions.trials import Origin
from gangsched.manifests.observing.observation import MissingKind, Observation, missing_from_file
from gangsched.manifests.usage.objects import Current, Unreadable, read_current
from gangsched.model.errors import UserError
from gangsched.model.groups import GangKey
from gangsched.model.policy import Policy
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Phase, Reason
from gangsched.model.runs import RunStatus
from gangsched.model.text import counted
from gangsched.model.times import format_time
from gangsched.model.views import EngineView, GangView

_VITAL_KINDS = ("nodes", "pods", "podgroups.gangsched.io", "gangqueues.gangsched.io")
_MOST_AHEAD = 10
_OTHER_FLAGS = "It may be stopped or behind, or run with policy flags that were not given here."
_BEHIND = "It may not have caught up with the latest changes."


class Explainer:
    def __init__(self, observation: Observation, flags: Policy) -> None:
        self.basis = basis_of(observation, flags)
        policy = self.basis.policy
        self.observation, self.at = observation, format_time(observation.at)
        self.vital_gaps = [gap for gap in observation.gaps if _is_vital(gap, observation)]
        """With any of these a dry run would mislead, so the answers repeat the recorded status instead."""
        stored, self._unread = Current(), []
        try:
            stored = read_current(policy.scheduler_names[0], observation.usage)
        except Unreadable as error:  # The scheduler does without it too.
            self._unread = [f"Past use is left out, since {error}."]
        # The engine reports only on queues that have a GangQueue, so the default queue is given one.
        # If the cluster has its own, that comes later among the facts and replaces this one.
        restoring = [*stored.restoring(), *self.basis.restoring()]
        self.dry_run = DryRun.of([GangQueue(DEFAULT_QUEUE), *observation.facts], observation.at, policy, restoring)
        self._holders: set[GangKey] = set()
        engine = self.dry_run.engine
        if self.vital_gaps:
            queue_reports = observation.queue_status
        else:
            for event in recorded_back_offs(engine.view(), observation):
                engine.handle(event)
            for request in recorded_requests(engine.view(), observation):
                engine.handle(request)
            # The queues are reported before any gang starts, so that they show what is in use in the cluster.
            self.dry_run.reconcile()
            queue_reports = list(engine.view().queue_reports())
            self.dry_run.recover()
            self._holders = set(engine.view().reservations)
            self.dry_run.finish()
        self.view = engine.view()
        self._queues = queue_entries(self.view.queues.values(), queue_reports)

    @cached_property
    def present(self) -> EngineView:
        """Like `view`, but nothing in it starts, leaves or is reserved unless a scheduler is there to do that."""
        return self.standstill.view if self.standstill else self.view

    @cached_property
    def standstill(self) -> Standstill | None:
        if self.basis.acts or self.vital_gaps:
            return None
        holders = self._holders
        if self.basis.holdings is None:
            holders = {key for key in self.view.reservations if has_recorded_reservation(self.view.gangs[key])}
        return Standstill(self.dry_run, holders, is_certain=self.basis.entry.state == "Stopped")

    @property
    def notes(self) -> list[str]:
        causes = "; ".join(dict.fromkeys(gap.cause for gap in self.vital_gaps or self.observation.gaps))
        if self.vital_gaps:
            only = f"This is only what the scheduler has written, without order or suggestions: {causes}."
            # Settings make no difference to that, and a user of one namespace is rarely allowed to read them.
            return [only, *[self.basis.entry.message] * (self.basis.entry.state == "Stopped")]
        return [f"The answer may be wrong: {causes}."] * bool(causes) + self._unread + self.basis.notes

    def status(self, namespace: str | None = None, running: bool = False) -> Status:
        """`running` adds the gangs that wait for nothing: those that run, and those that have ended."""
        gangs = [gang for gang in self._gangs if namespace in (None, gang.key.namespace)]
        if not running and not self.vital_gaps:
            gangs = [gang for gang in gangs if gang.reason or gang.key in self._line]
        entries = [self._entry(gang) for gang in gangs]
        shown = [entry for entry in entries if running or _waits(entry)]
        shown.sort(key=lambda entry: (not _waits(entry), entry.position is None, entry.position or 0))
        notes = self.notes
        if differing := sum(map(bool, map(self._disagreement, gangs, entries))):
            notes.append(f"The scheduler last said otherwise of {counted(differing, 'gang')}. {self._why_it_differs}")
        return Status(at=self.at, gangs=shown, notes=notes, scheduler=self.basis.entry)

    def queues(self) -> QueueTree:
        return QueueTree(at=self.at, queues=self._queues, notes=self.notes, scheduler=self.basis.entry)

    def explain(self, namespace: str, name: str) -> Explanation:
        """The reason, position and start. This makes no trial: `suggest` does."""
        gang = self._find(namespace, name)
        entry, notes = self._entry(gang), self.notes
        disagreement = self._disagreement(gang, entry)
        last_notes = [f"The scheduler last said {disagreement}. {self._why_it_differs}"] if disagreement else []
        runs = [_run_entry(each) for each in gang.runs or (gang.group.saved.runs if gang.group else ())]
        if self.vital_gaps or entry.reason in ("", NO_SCHEDULER):
            return Explanation(at=self.at, gang=entry, runs=runs, notes=notes + last_notes, scheduler=self.basis.entry)
        ahead = ahead_of(self.view, gang, self._line)
        if gang.lender:
            notes.append(
                f"Gangs of queue {gang.lender} may take its room again and again. To let it through, an administrator "
                f"can set that queue's reclaimAfterSeconds to more than the time that its room takes to drain."
            )
        return Explanation(
            at=self.at,
            gang=entry,
            runs=runs,
            shapes=[shape_fit(counts) for counts in self.dry_run.engine.filter_counts(gang.key)],
            by_flavor=flavor_entries(self.view, gang.key),
            ahead=[self._entry(each) for each in ahead[:_MOST_AHEAD]],
            ahead_count=len(ahead),
            notes=notes + last_notes,
            scheduler=self.basis.entry,
        )

    def suggest(self, namespace: str, name: str, budget: Budget, origin: Origin | None = None) -> Iterator[Findings]:
        """The trials are made as the iterator is read. Its last value is `done`, and completes the explanation."""
        gang = self._find(namespace, name)
        if self.vital_gaps or self._entry(gang).reason in ("", NO_SCHEDULER):
            return iter([Findings(done=True)])
        return search(self.dry_run, gang, ahead_of(self.view, gang, self._line), budget, origin)

    def locate(self, namespace: str, name: str, may_read: Callable[[str], bool]) -> tuple[str, str]:
        """Look a gang up, hints included, in some namespaces alone. The result names it for `explain` and `suggest`."""
        found = self._find(namespace, name, may_read).key.namespace
        return found, f"{found}/{name.removeprefix(f'{found}/')}"

    @cached_property
    def _gangs(self) -> list[GangView]:
        if self.vital_gaps:
            return [self.view.gangs[key] for key in self._recorded_entries]
        gangs = (gang for gang in self.view.gangs.values() if gang.ours and not _is_being_deleted(gang))
        return sorted(gangs, key=lambda gang: gang.key)

    @cached_property
    def _line(self) -> dict[GangKey, int]:
        return positions(self.dry_run)

    @cached_property
    def _recorded_entries(self) -> dict[GangKey, GangEntry]:
        return recorded_entries(self.view, self.observation)

    def _find(self, namespace: str, name: str, may_read: Callable[[str], bool] = lambda _: True) -> GangView:
        gangs = [gang for gang in self._gangs if may_read(gang.key.namespace)]
        try:
            return find_gang(gangs, self.observation.facts, self.view.policy, namespace, name)
        except UserError as error:
            if unseen := "; ".join(gap.cause for gap in self.vital_gaps if gap.plural.startswith("pod")):
                raise UserError(f"{error} (as far as can be seen: {unseen})") from None
            raise

    def _entry(self, gang: GangView) -> GangEntry:
        if self.vital_gaps:
            return self._recorded_entries[gang.key]
        entry = gang_entry(self.dry_run, self.view, gang, self._line.get(gang.key))
        return self.standstill.entry(gang, entry) if self.standstill else entry

    @property
    def _why_it_differs(self) -> str:
        return _BEHIND if self.basis.entry.settings else _OTHER_FLAGS

    def _disagreement(self, gang: GangView, entry: GangEntry) -> str | None:
        """The reason and message that the running scheduler has recorded, if the dry run found another reason."""
        if self.vital_gaps or self.basis.entry.what_if or self.basis.entry.state == "Stopped":
            return None  # Another note has said why.
        recorded = recorded_status(gang, self.observation)
        if not recorded or not recorded.reason or recorded.reason == entry.reason or not _waits(entry):
            return None
        # A status without a queue was read from a pod, and pods say InsufficientCapacity for other waits for room too.
        if (
            recorded.reason == Reason.INSUFFICIENT_CAPACITY
            and entry.reason in UNSCHEDULABLE_REASONS
            and not recorded.queue
        ):
            return None
        return f"{recorded.reason} ({recorded.message})"


def _is_vital(gap: MissingKind, observation: Observation) -> bool:
    if gap == missing_from_file("pods"):
        # A file without pods shows an empty cluster, unless the status of its PodGroups says that they have members.
        return any(status.members for status in observation.told.values())
    return gap.plural in _VITAL_KINDS


def _run_entry(run: RunStatus) -> RunEntry:
    start, end = format_time(run.start), format_time(run.end)
    return RunEntry(start=start, end=end, outcome=run.outcome.value, evicted_for=run.evicted_for, message=run.message)


def _waits(entry: GangEntry) -> bool:
    return bool(entry.reason) or entry.starts_now or entry.phase in (Phase.PENDING, Phase.SCHEDULING)


def _is_being_deleted(gang: GangView) -> bool:
    """Whether its last pods terminate, and neither a PodGroup nor a preemption suggests that new ones will follow."""
    return bool(gang.terminating) and not (gang.group or gang.members or gang.preempted)
