"""The ways in which a user can edit a gang: change its settings, or re-create its pods."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.trials import Case, Edit
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod


def with_settings(case: Case, **settings: Any) -> list[Fact]:
    """The settings go on the PodGroup, which overrules its members. Without one, they go on every member.

    A setting that is taken away goes from the workloads too, since theirs would then apply.
    """
    cleared = {name: None for name, value in settings.items() if value is None}
    having = (each for each in case.gang.workloads if any(getattr(each.settings, name) for name in cleared))
    workloads = [replace(each, settings=replace(each.settings, **cleared)) for each in having]
    if group := case.gang.group:
        hint = None if "queue" in settings else group.queue_hint
        return [*workloads, replace(group, settings=replace(group.settings, **settings), queue_hint=hint)]
    return [*workloads, *(annotated(pod, **settings) for pod in case.gang.members)]


def annotated(pod: Pod, **settings: Any) -> Pod:
    """The pod with these settings in its annotations."""
    return replace(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, **settings)))


def recreated(case: Case, change: Change, alter: Callable[[Pod], Pod], unblocks: bool = False) -> Edit:
    """Delete the unbound members, and create them again from a changed template."""
    pods = case.gang.unbound
    return Edit(change, [as_new(case, alter(pod)) for pod in pods], pods, unblocks)


def as_new(case: Case, pod: Pod) -> Pod:
    """The pod as if it had just been created. It keeps its UID, because that identifies the gang of a lone pod."""
    new = Pod(pod.uid, pod.namespace, pod.name, pod.shape, pod.traits, pod.labels, case.view.now)
    return replace(new, mounts=pod.mounts, claims=pod.claims)
