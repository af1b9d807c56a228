"""The smallest changes that would start a gang. Where one is not enough, such as more quota, a second follows it."""

from collections.abc import Iterator

from gangsched.core.records.gang import Gang
from gangsched.explain.answers import Change, Suggestion
from gangsched.explain.dry_run import DryRun
from gangsched.explain.gang_entries import ahead_of, positions
from gangsched.explain.suggestions import REMEDIES, Remedy
from gangsched.explain.suggestions.constraints import Loosening, loosenings
from gangsched.explain.suggestions.trials import Allowance, Case, Trial
from gangsched.model.text import counted

_MOST_STEPS = 4


def suggest(dry_run: DryRun, gang: Gang, ahead: list[Gang]) -> list[Suggestion]:
    if not gang.shown or gang.key in dry_run.started or dry_run.promised(gang.key):
        return []
    case = Case(dry_run, gang, ahead, Allowance())
    return list(_search(case, REMEDIES, [], _MOST_STEPS)) or list(_last_resort(case))


def _search(case: Case, remedies: tuple[Remedy, ...], before: list[Change], steps: int) -> Iterator[Suggestion]:
    found, first_steps = set[Remedy](), []
    for remedy in remedies:
        for trial in remedy(case):
            if trial.starts:
                found.add(remedy)
                yield _suggestion(case, trial, before)
            elif trial.edit.unblocks and steps > 1:
                first_steps.append((remedy, trial))
    for remedy, trial in first_steps:
        if remedy not in found and (not found or case.allowance.lasts) and (following := _following(case, trial)):
            others = tuple(each for each in remedies if each is not remedy and each not in found)
            if suggestion := next(_search(following, others, [*before, trial.edit.change], steps - 1), None):
                found.add(remedy)
                yield suggestion


def _last_resort(case: Case) -> Iterator[Suggestion]:
    """Where causes hide each other, no single change shows progress. So give up all constraints, then fewer."""
    given_up = loosenings(case)
    if not given_up or not (best := _after_loosening(case, given_up)):
        return
    for each in list(given_up):
        fewer = [other for other in given_up if other is not each]
        if fewer and case.allowance.lasts and (shorter := _after_loosening(case, fewer)):
            given_up, best = fewer, shorter
    yield best


def _after_loosening(case: Case, given_up: list[Loosening]) -> Suggestion | None:
    before: list[Change] = []
    for loosen in given_up:
        if (trial := case.attempt(loosen(case))).starts:
            return _suggestion(case, trial, before)
        if not (following := _following(case, trial)):
            return None
        case, before = following, [*before, trial.edit.change]
    return next(_search(case, REMEDIES, before, _MOST_STEPS), None)


def _following(case: Case, trial: Trial) -> Case | None:
    after = trial.after
    if not (gang := after.state.gangs.get(case.gang.key)):
        return None
    return Case(after, gang, ahead_of(after.state, gang, positions(after)), case.allowance)


def _suggestion(case: Case, trial: Trial, before: list[Change]) -> Suggestion:
    changes = [*before, trial.edit.change]
    evicts = sum(map(len, trial.after.victims(case.gang.key).values()))
    text = ", then ".join(change.text for change in changes)
    return Suggestion(
        text=text + f"; that evicts {counted(evicts, 'pod')}" * bool(evicts), changes=changes, evicts=evicts
    )
