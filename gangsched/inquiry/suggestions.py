"""The smallest changes that would start a gang. Where one is not enough, such as more quota, a second follows it."""

from collections.abc import Iterator

from gangsched.core.records.gang import Gang
from gangsched.inquiry.answers import Change, Suggestion
from gangsched.inquiry.entries import ahead_of, positions
from gangsched.inquiry.rehearsal import Rehearsal
from gangsched.inquiry.remedies import REMEDIES, Remedy
from gangsched.inquiry.trials import Allowance, Case, Trial
from gangsched.model.text import counted

_MOST_STEPS = 4


def suggest(rehearsal: Rehearsal, gang: Gang, ahead: list[Gang]) -> list[Suggestion]:
    if not gang.wait or gang.key in rehearsal.started or rehearsal.promised(gang.key):
        return []
    return list(_search(Case(rehearsal, gang, ahead, Allowance()), REMEDIES, []))


def _search(case: Case, remedies: tuple[Remedy, ...], before: list[Change]) -> Iterator[Suggestion]:
    found, first_steps = set[Remedy](), []
    for remedy in remedies:
        for trial in remedy(case):
            if trial.starts:
                found.add(remedy)
                yield _suggestion(case, trial, before)
            elif trial.edit.unblocks and len(before) + 1 < _MOST_STEPS:
                first_steps.append((remedy, trial))
    for remedy, (edit, _, after) in first_steps:
        if remedy in found:
            continue
        if (gang := after.state.gangs.get(case.gang.key)) and (not found or case.allowance.lasts):
            following = Case(after, gang, ahead_of(after.state, gang, positions(after)), case.allowance)
            others = tuple(each for each in remedies if each is not remedy and each not in found)
            if suggestion := next(_search(following, others, [*before, edit.change]), None):
                found.add(remedy)
                yield suggestion


def _suggestion(case: Case, trial: Trial, before: list[Change]) -> Suggestion:
    changes = [*before, trial.edit.change]
    evicts = sum(map(len, trial.after.victims(case.gang.key).values()))
    text = ", then ".join(change.text for change in changes)
    return Suggestion(
        text=text + f"; that evicts {counted(evicts, 'pod')}" * bool(evicts), changes=changes, evicts=evicts
    )
