"""Foresees the ResourceClaims that Kubernetes' claim controller makes from templates for a new pod."""

from collections.abc import Iterable

from msgspec.structs import replace

from gangsched.model.devices import ClaimEntry, ClaimTemplate, DeviceClaim
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod


class ClaimController:
    def __init__(self, facts: Iterable[Fact]) -> None:
        self.templates = {(each.namespace, each.name): each for each in facts if isinstance(each, ClaimTemplate)}

    def with_claims(self, pod: Pod) -> list[Fact]:
        """The pod's new claims, and then the pod, which names them."""
        made, pod = self.make(pod, pod.name)
        return [*made, pod]

    def make(self, pod: Pod, prefix: str) -> tuple[list[DeviceClaim], Pod]:
        """The claims' names start with the prefix. For a missing template there is no claim."""
        made = []
        entries = list(pod.claims)
        for number, entry in enumerate(entries):
            if not entry.claim and (template := self.templates.get((pod.namespace, entry.template or ""))):
                name = f"{prefix}-{template.name}-{number}"
                made.append(DeviceClaim(f"{pod.uid}/claim/{number}", pod.namespace, name, template.spec, owner=pod.uid))
                entries[number] = ClaimEntry(name, entry.template)
        return made, replace(pod, claims=tuple(entries)) if made else pod


def as_written(entries: tuple[ClaimEntry, ...]) -> tuple[ClaimEntry, ...]:
    """A pod's entries before any claim has been made for it."""
    return tuple(ClaimEntry(None, each.template) if each.template else each for each in entries)
