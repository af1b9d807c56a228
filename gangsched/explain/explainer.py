"""Answers `status`, `queues` and `explain` for one observation, as if a scheduler had just started on that cluster."""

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
from gangsched.explain.recorded_status import recorded_back_offs, recorded_entries, recorded_requests, recorded_status
from gangsched.explain.suggestions.budget import Budget
from gangsched.explain.suggestions.search import search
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
from gangsched.model.views import GangView

_VITAL_KINDS = ("nodes", "pods", "podgroups.gangsched.io", "gangqueues.gangsched.io")
_MOST_AHEAD = 10
_OTHER_FLAGS = "It may be stopped or behind, or run with policy flags that were not given here."


class Explainer:
    def __init__(self, observation: Observation, policy: Policy) -> None:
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
        self.dry_run = DryRun.of(
            [GangQueue(DEFAULT_QUEUE), *observation.facts], observation.at, policy, stored.restoring()
        )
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
            self.dry_run.finish()
        self.view = engine.view()
        self._queues = queue_entries(self.view.queues.values(), queue_reports)

    @property
    def notes(self) -> list[str]:
        causes = "; ".join(dict.fromkeys(gap.cause for gap in self.vital_gaps or self.observation.gaps))
        if self.vital_gaps:
            return [f"This is only what the scheduler has written, without order or suggestions: {causes}."]
        return [f"The answer may be wrong: {causes}."] * bool(causes) + self._unread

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
            notes.append(f"The scheduler last said otherwise of {counted(differing, 'gang')}. {_OTHER_FLAGS}")
        return Status(at=self.at, gangs=shown, notes=notes)

    def queues(self) -> QueueTree:
        return QueueTree(at=self.at, queues=self._queues, notes=self.notes)

    def explain(self, namespace: str, name: str) -> Explanation:
        """The reason, position and start. This makes no trial: `suggest` does."""
        gang = self._find(namespace, name)
        entry, notes = self._entry(gang), self.notes
        disagreement = self._disagreement(gang, entry)
        last_notes = [f"The scheduler last said {disagreement}. {_OTHER_FLAGS}"] if disagreement else []
        runs = [_run_entry(each) for each in gang.runs or (gang.group.saved.runs if gang.group else ())]
        if self.vital_gaps or not entry.reason:
            return Explanation(at=self.at, gang=entry, runs=runs, notes=notes + last_notes)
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
        )

    def suggest(self, namespace: str, name: str, budget: Budget) -> Iterator[Findings]:
        """The trials are made as the iterator is read. Its last value is `done`, and completes the explanation."""
        gang = self._find(namespace, name)
        if self.vital_gaps or not self._entry(gang).reason:
            return iter([Findings(done=True)])
        return search(self.dry_run, gang, ahead_of(self.view, gang, self._line), budget)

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
        return gang_entry(self.dry_run, self.view, gang, self._line.get(gang.key))

    def _disagreement(self, gang: GangView, entry: GangEntry) -> str | None:
        """The reason and message that the running scheduler has recorded, if the dry run found another reason."""
        recorded = None if self.vital_gaps else recorded_status(gang, self.observation)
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
