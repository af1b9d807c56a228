"""Suggests the lowest priority class with which the gang would pass or preempt others."""

from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import recreated
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.reasons import Reason


def raise_priority(case: Case) -> Iterator[Trial]:
    view, gang = case.view, case.gang
    if not case.request or gang.reason is Reason.EXCEEDS_CLUSTER:
        return
    rivals = [*view.queues[gang.settings.queue].running_priorities, *(each.settings.priority for each in case.ahead)]
    # A class can help only if it is above the gang's own priority and above that of some rival.
    floor = max(gang.settings.priority, min(rivals, default=2**31))
    classes = [each for each in view.priority_classes.values() if each.value > floor and each.name[:7] != "system-"]
    classes.sort(key=lambda each: (each.value, each.preempts, each.name))

    def edit_of(step: int) -> Edit:
        named = classes[step - 1]
        change = Change(kind="RaisePriority", text=f"use the priority class {named.name}", names=[named.name])
        if gang.group and gang.group.dialect.has_priority_class:
            return Edit(change, [replace(gang.group, priority_class=named.name, priority=None, preempts=True)])
        fields = {"priority": named.value, "preempts": named.preempts}
        return recreated(case, change, lambda pod: replace(pod, traits=replace(pod.traits, **fields)))

    if classes and case.budget.allows_optional():
        yield case.try_smallest(len(classes), edit_of)
