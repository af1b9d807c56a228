"""Remedies that let a gang pass others: a run time that backfills, or a higher priority."""

from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import recreated, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.groups import Dialect
from gangsched.model.reasons import Reason
from gangsched.model.times import format_duration, format_time, round_down

_TIME_TO_ACT = 60


def declare_runtime(case: Case) -> Iterator[Trial]:
    state, spec, wait = case.state, case.gang.spec, case.gang.shown
    if not wait or wait.reason not in (Reason.BEHIND_RESERVATION, Reason.QUOTA_EXCEEDED):
        return
    starts = {held.start for each in case.ahead if (held := state.starving.get(each.key)) and held.start}
    latest = [start - spec.grace for start in sorted(starts, reverse=True)]
    ends = [end for end in latest if 1 <= _round(end - state.now) < (spec.runtime or end)]

    def edit_of(step: int) -> Edit:
        runtime = _round(ends[step - 1] - state.now)
        text = f"declare a run time of at most {format_duration(runtime)}, by {format_time(ends[step - 1] - runtime)}"
        change = Change(kind="DeclareRuntime", text=text, runtime_seconds=runtime)
        return Edit(change, with_settings(case, runtime=runtime))

    if ends:
        yield case.least(len(ends), edit_of)


def raise_priority(case: Case) -> Iterator[Trial]:
    state, gang = case.state, case.gang
    if not case.demand or not case.allowance.lasts or (gang.shown and gang.shown.reason is Reason.EXCEEDS_CLUSTER):
        return
    rivals = [*state.running.get(gang.spec.queue, ()), *(each.spec.priority for each in case.ahead)]
    above = max(gang.spec.priority, min(rivals, default=2**31))
    classes = [each for each in state.priority_classes.values() if each.value > above and each.name[:7] != "system-"]
    classes.sort(key=lambda each: (each.value, each.preempts, each.name))

    def edit_of(step: int) -> Edit:
        named = classes[step - 1]
        change = Change(kind="RaisePriority", text=f"use the priority class {named.name}", names=[named.name])
        if gang.group and gang.group.dialect in (Dialect.OURS, Dialect.VOLCANO):
            return Edit(change, [replace(gang.group, priority_class=named.name)])
        fields = {"priority": named.value, "preempts": named.preempts}
        return recreated(case, change, lambda pod: replace(pod, traits=replace(pod.traits, **fields)))

    if classes:
        yield case.least(len(classes), edit_of)


def _round(seconds: float) -> int:
    """Down to a figure that is easy to read, and that leaves time to act on it."""
    return round_down(seconds - min(_TIME_TO_ACT, seconds / 4))
