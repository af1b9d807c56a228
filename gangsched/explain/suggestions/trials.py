"""Tries changes for one gang, each in a whole pass on a copy of the engine: gangs ahead may take what is added."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gangsched.core.decide import decide
from gangsched.core.records.decisions import Decision
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.state import State
from gangsched.explain.answers import Change
from gangsched.explain.dry_run import Checkpoint, DryRun
from gangsched.model.events import Deleted, Observed
from gangsched.model.facts import Fact

_BASE_PRICE, _PER_DECISION = 2000, 150


class Edit(NamedTuple):
    change: Change
    put: Sequence[Fact]
    gone: Sequence[Fact] = ()
    """Deleted first. Most of a pod's spec can change only in this way, and the gang then loses its age."""
    unblocks: bool = False
    """Whether it removes a cause of the wait, so that it is a first step even if the gang still does not start."""


class Trial(NamedTuple):
    edit: Edit
    starts: bool
    after: DryRun


@dataclass
class Allowance:
    """Work that may be spent on making a change smaller, or on one that is not the first to work.

    It is counted, not timed, so that an answer does not depend on the machine. Its unit is copying one pod.
    """

    left: int = 500_000

    @property
    def lasts(self) -> bool:
        return self.left > 0

    def charge(self, state: State, decisions: int) -> None:
        copied = len(state.ledger.nodes.index) + len(state.ledger.tenants) + len(state.gang_of)
        self.left -= _BASE_PRICE + copied + _PER_DECISION * decisions


class Case:
    """A gang that waits, in an engine that is at rest."""

    def __init__(self, dry_run: DryRun, gang: Gang, ahead: list[Gang], allowance: Allowance) -> None:
        self.state, self.gang, self.ahead, self.allowance = dry_run.state, gang, ahead, allowance
        self.demand = gang.demand if isinstance(gang.demand, Demand) else None
        self._engine = dry_run.engine
        self._checkpoint: Checkpoint | None = None

    def decide(self, demand: Demand) -> Decision:
        """What the gang would be told now if it asked for this. Far cheaper than a trial, and so finds what to try."""
        return decide(self.state, self.gang, demand)

    def attempt(self, edit: Edit) -> Trial:
        self._checkpoint = self._checkpoint or Checkpoint(self._engine)
        key, after = self.gang.key, self._checkpoint.resume()
        if edit.gone:
            for fact in edit.gone:
                after.engine.handle(Deleted(fact))
            after.run()
        for fact in edit.put:
            after.engine.handle(Observed(fact))

        def starts() -> bool:
            return key in after.started or bool(after.promised(key))

        after.run(until=starts)
        self.allowance.charge(self.state, after.engine.decisions - self._engine.decisions)
        gang = after.state.gangs.get(key)
        made_whole = bool(gang and gang.placed and self.gang.missing()[0] and not gang.missing()[0])
        return Trial(edit, starts() or made_whole, after)

    def least(self, most: int, edit_of: Callable[[int], Edit]) -> Trial:
        """The first of the edits 1 to `most` that starts the gang, each larger than the last. Else the last, failed."""
        first = self.attempt(edit_of(1))
        if first.starts or most == 1:
            return first
        last = self.attempt(edit_of(most))
        return self.narrow(1, most, last, edit_of) if last.starts else last

    def narrow(self, fails: int, works: int, best: Trial, edit_of: Callable[[int], Edit]) -> Trial:
        while works - fails > 1 and self.allowance.lasts:
            middle = (fails + works) // 2
            if (trial := self.attempt(edit_of(middle))).starts:
                works, best = middle, trial
            else:
                fails = middle
        return best
