"""The facts that a user's edit of a gang would change."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from gangsched.core.records.gang import Standing
from gangsched.explain.answers import Change
from gangsched.explain.suggestions.trials import Case, Edit
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod


def with_settings(case: Case, **settings: Any) -> list[Fact]:
    """On the PodGroup, which overrules its members, or else in every member's annotations."""
    if group := case.gang.group:
        hint = None if "queue" in settings else group.queue_hint
        return [replace(group, settings=replace(group.settings, **settings), queue_hint=hint)]
    return [
        replace(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, **settings)))
        for pod in case.gang.members()
    ]


def recreated(case: Case, change: Change, alter: Callable[[Pod], Pod], unblocks: bool = False) -> Edit:
    """The unbound members, deleted and created anew from a changed template."""
    pods = [pod for some in case.gang.pods[: Standing.PLACED] for pod in some.values()]
    return Edit(change, [as_new(case, alter(pod)) for pod in pods], pods, unblocks)


def as_new(case: Case, pod: Pod) -> Pod:
    """It keeps its UID, by which a lone pod's gang is known."""
    return Pod(pod.uid, pod.namespace, pod.name, pod.shape, pod.traits, pod.labels, case.state.now, mounts=pod.mounts)
