"""Searches for the smallest changes that would start a gang.

Where one change is not enough, further ones follow it: more quota, for example, and then more nodes.
"""

from collections.abc import Iterator

from gangsched.explain.answers import Change, Findings, Suggestion
from gangsched.explain.dry_run import DryRun
from gangsched.explain.line import ahead_of, positions
from gangsched.explain.suggestions import FOR_THE_WHOLE_LINE, SUGGESTERS, Suggester
from gangsched.explain.suggestions.budget import Budget
from gangsched.explain.suggestions.constraints import Relaxation, relaxations
from gangsched.explain.suggestions.trials import Case, Origin, Trial
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Reason
from gangsched.model.text import counted
from gangsched.model.views import GangView

_MOST_STEPS = 4
_LONG_LINE = 200


def suggest(dry_run: DryRun, gang: GangView, ahead: list[GangView], budget: Budget | None = None) -> list[Suggestion]:
    *_, last = search(dry_run, gang, ahead, budget or Budget())
    return last.suggestions


def search(
    dry_run: DryRun, gang: GangView, ahead: list[GangView], budget: Budget, origin: Origin | None = None
) -> Iterator[Findings]:
    """All that has been found so far, after each suggestion and at the end.

    The trials are made as the iterator is read. They use only the `origin`, which is by default the dry run's engine.
    """
    if not gang.reason or dry_run.starts(gang.key):
        return iter([Findings(done=True)])
    return _findings(origin or Origin(dry_run.engine), gang, ahead, budget)


def _findings(origin: Origin, gang: GangView, ahead: list[GangView], budget: Budget) -> Iterator[Findings]:
    found: list[Suggestion] = []
    if not budget.is_over():
        case = Case(origin, gang, ahead, budget)
        # Behind a long line, one trial of a change that serves all gangs ahead first may use up the whole budget.
        order = sorted(SUGGESTERS, key=lambda each: len(ahead) > _LONG_LINE and each in FOR_THE_WHOLE_LINE)
        for suggestions in (_search(case, tuple(order), [], _MOST_STEPS), _last_resort(case)):
            for suggestion in () if found else suggestions:
                found = [*found, suggestion]
                yield Findings(suggestions=found, trials=budget.trials)
    notes = _notes(gang, found, budget)
    yield Findings(suggestions=found, trials=budget.trials, done=True, cut_short=budget.has_refused, notes=notes)


def _notes(gang: GangView, found: list[Suggestion], budget: Budget) -> list[str]:
    if budget.has_refused:
        missed = "There may be other changes, or smaller ones" if found else "Some change may yet start it"
        spent = f"The search for suggestions used up its budget after {counted(budget.trials, 'trial')}."
        return [f"{spent} {missed}: `gangsched explain --budget` allows more."]
    if not found and gang.reported_reason in UNSCHEDULABLE_REASONS | {Reason.QUOTA_EXCEEDED}:
        return ["None of the changes that were tried would start it."]
    return []


def _search(case: Case, suggesters: tuple[Suggester, ...], before: list[Change], steps: int) -> Iterator[Suggestion]:
    """`before` are the changes that have led to this case, and at most `steps` more may follow them."""
    succeeded, first_steps = set[Suggester](), []
    for suggester in suggesters:
        if case.budget.is_over():
            return
        for trial in suggester(case):
            if trial.starts:
                succeeded.add(suggester)
                yield _suggestion(case, trial, before)
            elif trial.edit.unblocks and steps > 1:
                first_steps.append((suggester, trial))
    for suggester, trial in first_steps:
        if suggester in succeeded or (succeeded and not case.budget.allows_optional()):
            continue
        if next_case := _case_after(case, trial):
            others = tuple(each for each in suggesters if each is not suggester and each not in succeeded)
            if suggestion := next(_search(next_case, others, [*before, trial.edit.change], steps - 1), None):
                succeeded.add(suggester)
                yield suggestion


def _last_resort(case: Case) -> Iterator[Suggestion]:
    """When several constraints each block the gang, dropping one of them shows no progress.

    So drop them all, and then put back each one that the gang can start with.
    """
    dropped = relaxations(case)
    if not dropped or not (best := _after_relaxing(case, dropped)):
        return
    for each in list(dropped):
        fewer = [other for other in dropped if other is not each]
        if fewer and case.budget.allows_optional() and (shorter := _after_relaxing(case, fewer)):
            dropped, best = fewer, shorter
    yield best


def _after_relaxing(case: Case, dropped: list[Relaxation]) -> Suggestion | None:
    before: list[Change] = []
    for relax in dropped:
        if (trial := case.try_edit(relax(case))).starts:
            return _suggestion(case, trial, before)
        if not (next_case := _case_after(case, trial)):
            return None
        case, before = next_case, [*before, trial.edit.change]
    return next(_search(case, SUGGESTERS, before, _MOST_STEPS), None)


def _case_after(case: Case, trial: Trial) -> Case | None:
    """The same gang, still waiting after the trial's edit. None if the edit has removed it, or the time is over."""
    if case.budget.is_over():
        return None
    view = trial.after.engine.view()
    if not (gang := view.gangs.get(case.gang.key)):
        return None
    return Case(Origin(trial.after.engine), gang, ahead_of(view, gang, positions(trial.after)), case.budget)


def _suggestion(case: Case, trial: Trial, before: list[Change]) -> Suggestion:
    changes = [*before, trial.edit.change]
    text = ", then ".join(change.text for change in changes)
    if evicts := sum(map(len, trial.after.victims(case.gang.key).values())):
        text += f"; that evicts {counted(evicts, 'pod')}"
    return Suggestion(text=text, changes=changes, evicts=evicts)
