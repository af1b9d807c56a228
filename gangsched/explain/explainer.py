"""Answers about one observation. They come from a pass of the engine, as if a scheduler had just started on it."""

from propcache.api import cached_property

from gangsched.core.records.gang import Gang, Standing
from gangsched.core.records.state import State
from gangsched.core.telling.queue_reports import report_queues
from gangsched.explain import recorded_status
from gangsched.explain.answers import Explanation, GangEntry, QueueTree, Status
from gangsched.explain.dry_run import DryRun
from gangsched.explain.filter_counts import sift
from gangsched.explain.gang_entries import ahead_of, entry, positions
from gangsched.explain.gang_lookup import find_gang
from gangsched.explain.queue_tree import queue_entries
from gangsched.explain.suggestions.search import suggest
from gangsched.manifests.observing.observation import Gap, Observation, absence
from gangsched.model.errors import UserError
from gangsched.model.groups import GangKey
from gangsched.model.policy import Policy
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.model.reasons import CURED_BY_NODES, Phase, Reason
from gangsched.model.text import counted
from gangsched.model.times import format_time

_VITAL = ("nodes", "pods", "podgroups.gangsched.io", "gangqueues.gangsched.io")
_MOST_AHEAD = 10
_OTHER_FLAGS = "It may be stopped or behind, or run with policy flags that were not given here."


class Explainer:
    def __init__(self, observation: Observation, policy: Policy) -> None:
        self.observation, self.at = observation, format_time(observation.at)
        # Use is counted only for queues that have a GangQueue. A real one of this name comes later, and replaces it.
        self.dry_run = DryRun.of([GangQueue(DEFAULT_QUEUE), *observation.facts], observation.at, policy)
        state = self.dry_run.state
        self.blind_spots = [gap for gap in observation.gaps if _is_blinding(gap, observation)]
        if self.blind_spots:
            self._heard = recorded_status.entries(state, observation)
            self._queues = queue_entries(state.queues, observation.told_queues)
        else:
            recorded_status.recall_setbacks(state, observation)
            self.dry_run.review()
            self._queues = queue_entries(state.queues, report_queues(state).values())
            self.dry_run.finish()

    @property
    def state(self) -> State | None:
        """After the pass. None if too little could be seen for one."""
        return None if self.blind_spots else self.dry_run.state

    @property
    def notes(self) -> list[str]:
        causes = "; ".join(dict.fromkeys(gap.cause for gap in self.blind_spots or self.observation.gaps))
        if self.blind_spots:
            return [f"This is only what the scheduler has written, without order or suggestions: {causes}."]
        return [f"The answer may be wrong: {causes}."] if causes else []

    def status(self, namespace: str | None = None, running: bool = False) -> Status:
        """`running` adds the gangs that want nothing: those that run, and those that have ended."""
        gangs = [gang for gang in self._gangs if namespace in (None, gang.key.namespace)]
        if not running and not self.blind_spots:
            gangs = [gang for gang in gangs if gang.shown or gang.key in self._line]
        entries = {gang: self._entry(gang) for gang in gangs}
        shown = [each for each in entries.values() if running or _waits(each)]
        shown.sort(key=lambda each: (not _waits(each), each.position is None, each.position or 0))
        notes = self.notes
        if differing := sum(self._dissent(gang, each) is not None for gang, each in entries.items()):
            notes.append(f"The scheduler last said otherwise of {counted(differing, 'gang')}. {_OTHER_FLAGS}")
        return Status(at=self.at, gangs=shown, notes=notes)

    def queues(self) -> QueueTree:
        return QueueTree(at=self.at, queues=self._queues, notes=self.notes)

    def explain(self, namespace: str, name: str) -> Explanation:
        state = self.dry_run.state
        try:
            gang = find_gang(state, self._gangs, self.observation.facts, namespace, name)
        except UserError as error:
            if unseen := "; ".join(gap.cause for gap in self.blind_spots if gap.plural.startswith("pod")):
                raise UserError(f"{error} (as far as can be seen: {unseen})") from None
            raise
        told, notes = self._entry(gang), self.notes
        if self.blind_spots or not told.reason:
            return Explanation(at=self.at, gang=told, notes=notes + self._remarks(gang, told))
        ahead = ahead_of(state, gang, self._line)
        suggestions = suggest(self.dry_run, gang, ahead)
        if not suggestions and told.reason in CURED_BY_NODES | {Reason.QUOTA_EXCEEDED}:
            notes.append("None of the changes that were tried would start it.")
        return Explanation(
            at=self.at,
            gang=told,
            shapes=sift(state, gang),
            ahead=[self._entry(each) for each in ahead[:_MOST_AHEAD]],
            ahead_count=len(ahead),
            suggestions=suggestions,
            notes=notes + self._remarks(gang, told),
        )

    @cached_property
    def _gangs(self) -> list[Gang]:
        if self.blind_spots:
            return list(self._heard)
        gangs = (gang for gang in self.dry_run.state.gangs.values() if gang.ours and not _is_on_its_way_out(gang))
        return sorted(gangs, key=lambda gang: gang.key)

    @cached_property
    def _line(self) -> dict[GangKey, int]:
        return positions(self.dry_run)

    def _entry(self, gang: Gang) -> GangEntry:
        return self._heard[gang] if self.blind_spots else entry(self.dry_run, gang, self._line.get(gang.key))

    def _remarks(self, gang: Gang, ours: GangEntry) -> list[str]:
        dissent = self._dissent(gang, ours)
        return [f"The scheduler last said {dissent}. {_OTHER_FLAGS}"] if dissent else []

    def _dissent(self, gang: Gang, ours: GangEntry) -> str | None:
        """What the running scheduler has said, if that is another reason."""
        told = None if self.blind_spots else recorded_status.told_of(self.dry_run.state, gang, self.observation)
        if not told or not told.reason or told.reason == ours.reason or not _waits(ours):
            return None
        # Pods of a foreign PodGroup do not tell these two apart.
        if told.reason == Reason.INSUFFICIENT_CAPACITY and ours.reason in CURED_BY_NODES and not told.queue:
            return None
        return f"{told.reason} ({told.message})"


def _is_blinding(gap: Gap, observation: Observation) -> bool:
    """A file of nodes alone is an empty cluster, unless its PodGroups speak of pods."""
    return gap.plural in _VITAL and (gap != absence("pods") or any(each.members for each in observation.told.values()))


def _waits(each: GangEntry) -> bool:
    return bool(each.reason) or each.starts_now or each.phase in (Phase.PENDING, Phase.SCHEDULING)


def _is_on_its_way_out(gang: Gang) -> bool:
    """Without a PodGroup, nothing says that members will follow those that terminate."""
    return bool(gang.pods[Standing.LEAVING]) and not (gang.group or gang.traits or gang.preempted)
