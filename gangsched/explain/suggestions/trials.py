"""Tries a change for one gang on a fork of the engine.

A trial schedules every gang, not just this one, because the gangs ahead of it may take whatever the change adds.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from propcache.api import cached_property

from gangsched.engine.engine import Engine
from gangsched.explain.answers import Change
from gangsched.explain.dry_run import DryRun
from gangsched.explain.suggestions.budget import Budget
from gangsched.manifests.files.claim_controller import ClaimController
from gangsched.model.checkpoints import Checkpoint
from gangsched.model.events import Deleted, Observed, RetryRequested
from gangsched.model.facts import Fact
from gangsched.model.node_options import NodeOptions
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.reasons import Reason
from gangsched.model.views import GangView
from gangsched.model.what_if import Alternative, Prospect


class Edit(NamedTuple):
    """A change as the user is told it, with what it does to the cluster's objects."""

    change: Change
    put: Sequence[Fact]
    deleted: Sequence[Fact] = ()
    """These are deleted first. Most of a pod's spec can change only in this way, and the gang then loses its age."""
    unblocks: bool = False
    """Whether it removes a cause of the wait, so that it is a first step even if the gang still does not start."""


class Trial(NamedTuple):
    edit: Edit
    starts: bool
    after: DryRun


class _OutOfTime(Exception):
    pass


class _TimedRun(DryRun):
    def __init__(self, engine: Engine, budget: Budget) -> None:
        super().__init__(engine)
        self._budget = budget

    def check_the_time(self) -> None:
        if self._budget.is_over():
            raise _OutOfTime

    def step(self) -> bool:
        self.check_the_time()
        return super().step()


class Origin:
    """An engine that has nothing left to do, and from which trials are forked."""

    def __init__(self, engine: Engine) -> None:
        self._engine: Engine | None = engine
        self._checkpoint: Checkpoint[Engine] | None = None

    def set_apart(self) -> Self:
        """From now on it does without the engine that it was given, which another thread may then use."""
        self._checkpoint, self._engine = self.engine.checkpoint(), None
        return self

    @property
    def engine(self) -> Engine:
        self._engine = self._engine or self.fork()
        return self._engine

    def fork(self) -> Engine:
        self._checkpoint = self._checkpoint or self.engine.checkpoint()
        return self._checkpoint.fork()


class Case:
    """A waiting gang in an engine that has nothing left to do. Trials run on forks, so that engine never changes."""

    def __init__(self, origin: Origin, gang: GangView, ahead: list[GangView], budget: Budget) -> None:
        self._origin, self._engine, self.view = origin, origin.engine, origin.engine.view()
        self.gang, self.ahead, self.budget = gang, ahead, budget
        self.request = self.view.requests.get(gang.key)

    @cached_property
    def node_options(self) -> NodeOptions:
        return self._engine.node_options(self.gang.key)

    def what_if(self, alternative: Alternative) -> Prospect:
        """This ignores the gangs ahead, but is far cheaper than a trial. Use it to find what is worth trying."""
        return self._engine.what_if(self.gang.key, alternative)

    def try_edit(self, edit: Edit) -> Trial:
        """A trial for which the time does not suffice has changed nothing, and does not start the gang."""
        if not self.budget.is_over():
            with suppress(_OutOfTime):
                return self._try(edit)
        return Trial(edit, False, DryRun(self._engine))

    def _try(self, edit: Edit) -> Trial:
        key, after = self.gang.key, _TimedRun(self._origin.fork(), self.budget)
        if edit.deleted:
            for fact in edit.deleted:
                after.engine.handle(Deleted(fact))
            after.settle()
        for fact in edit.put:
            after.check_the_time()
            for made in self._claim_controller.with_claims(fact) if isinstance(fact, Pod) and fact.claims else (fact,):
                after.engine.handle(Observed(made))
        after.settle_until_it_starts(key)
        if not after.starts(key) and any(isinstance(fact, Node | GangQueue) for fact in edit.put):
            _end_search_pauses(after.engine)
            after.settle_until_it_starts(key)
        self.budget.charge(self.view, after.engine.decisions - self._engine.decisions)
        return Trial(edit, after.starts(key) or self._is_made_whole(after), after)

    def try_smallest(self, most: int, edit_of: Callable[[int], Edit]) -> Trial:
        """The edits 1 to `most` grow in size. Returns the smallest that starts the gang, or else the largest."""
        first = self.try_edit(edit_of(1))
        if first.starts or most == 1:
            return first
        last = self.try_edit(edit_of(most))
        return self.bisect(1, most, last, edit_of) if last.starts else last

    def bisect(
        self,
        fails: int,
        works: int,
        best: Trial,
        edit_of: Callable[[int], Edit],
        suffices: Callable[[Trial], bool] = lambda trial: trial.starts,
    ) -> Trial:
        """Look for a smaller edit between one that fails and one that works. `best` is the trial of the latter."""
        while works - fails > 1 and self.budget.allows_optional():
            middle = (fails + works) // 2
            if suffices(trial := self.try_edit(edit_of(middle))):
                works, best = middle, trial
            else:
                fails = middle
        return best

    @cached_property
    def _claim_controller(self) -> ClaimController:
        return ClaimController(self.view.claim_templates)

    def _is_made_whole(self, after: DryRun) -> bool:
        """An edit such as a lower minimum can complete a gang with the members that are placed already."""
        gang = after.engine.view().gangs.get(self.gang.key)
        return bool(gang and gang.placed and self.gang.missing and not gang.missing)


def _end_search_pauses(engine: Engine) -> None:
    """A gang whose search gave up ignores new room for a few seconds. No time passes in a trial, so wake it."""
    view = engine.view()
    for key in [key for key in view.requests if view.gangs[key].reason is Reason.NO_PLACEMENT_FOUND]:
        engine.handle(RetryRequested(key))
