"""Turns manifests into the changes that applying them to an observed cluster would bring."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.manifests.files.inventory import Entry
from gangsched.manifests.files.templates import WORKLOADS
from gangsched.model.context import Job, StatefulSet
from gangsched.model.facts import Fact
from gangsched.model.groups import Dialect, PodGroup, Saved
from gangsched.model.pods import Controller, Pod


class Arrival(NamedTuple):
    """What one manifest brings."""

    subject: str
    facts: list[Fact]
    """Its pods are last."""
    present: list[Pod]
    """The pods that it stands for and that exist already."""
    in_turn: bool
    """Whether each pod is created only once the one before runs."""

    @property
    def pods(self) -> list[Pod]:
        return [fact for fact in self.facts if isinstance(fact, Pod)]

    @property
    def gang(self) -> Hashable:
        """The same for manifests that make up one gang."""
        match self.facts[-1:]:
            case [PodGroup() as group]:
                return group.namespace, group.name
            case [Pod() as pod]:
                return pod.namespace, pod.traits.group or self.subject
        return None


def arrivals(entries: list[Entry], facts: list[Fact], notes: list[str]) -> Iterator[Arrival]:
    """As with `kubectl apply`, an object that exists is updated, and keeps the pods that it has."""
    pods = {(fact.namespace, fact.name): fact for fact in facts if isinstance(fact, Pod)}
    groups = {(each.namespace, each.name, each.dialect): each for each in facts if isinstance(each, PodGroup)}
    jobs = {(fact.namespace, fact.name) for fact in facts if isinstance(fact, Job)}
    in_order = {fact.uid for fact in facts if isinstance(fact, StatefulSet) and fact.ordered}
    controlled: dict[tuple[str, str, str], list[Pod]] = {}
    for pod in pods.values():
        if owner := pod.traits.controller:
            controlled.setdefault((pod.namespace, owner.kind, owner.name), []).append(pod)

    for manifest, meta, made in entries:
        subject, name = f"{manifest.kind} {meta.name}", (meta.namespace, meta.name)
        present: list[Pod] = []
        in_turn = any(isinstance(fact, StatefulSet) and fact.ordered for fact in made)
        if manifest.kind == "Pod" and name in pods:
            made, present = [], [pods[name]]
        elif manifest.kind == "Job" and name in jobs:
            made, present = [], controlled.get((meta.namespace, "Job", meta.name), [])
        elif (manifest.group, manifest.kind) in WORKLOADS:
            present = [p for p in controlled.get((meta.namespace, manifest.kind, meta.name), ()) if not p.finished]
            if not present and not any(isinstance(fact, Pod) for fact in made):
                notes.append(f"{subject} creates no pods, since it is suspended or asks for none.")
            if present:
                # A StatefulSet's policy cannot be changed.
                in_turn = any(pod.traits.controller and pod.traits.controller.uid in in_order for pod in present)
                made = [] if in_turn and not all(pod.node for pod in present) else _scaled_up(made, present)
        if present or (manifest.kind == "Job" and name in jobs):
            kept = "is taken as it is" if manifest.kind == "Pod" else "its pods are taken as they are"
            notes.append(f"{subject} exists already, and {kept}.")
        made = [_as_created(fact, groups) for fact in made]
        yield Arrival(subject, made, present, in_turn)


def _scaled_up(made: list[Fact], present: list[Pod]) -> list[Fact]:
    owners: Counter[Controller | None] = Counter(pod.traits.controller for pod in present)
    owner, taken = owners.most_common(1)[0][0], {pod.name for pod in present}
    wanted = [fact for fact in made if isinstance(fact, Pod)]
    new = [pod for pod in wanted if pod.name not in taken][: max(0, len(wanted) - len(present))]
    return [replace(pod, traits=replace(pod.traits, controller=owner)) for pod in new]


def _as_created(fact: Fact, groups: dict[tuple[str, str, Dialect], PodGroup]) -> Fact:
    """A manifest that was saved from a cluster has a status, which the API server drops."""
    if isinstance(fact, PodGroup):
        if known := groups.get((fact.namespace, fact.name, fact.dialect)):
            return replace(fact, uid=known.uid, version=known.version, saved=known.saved)
        return replace(fact, saved=Saved())
    if isinstance(fact, Pod):
        kept = {name: getattr(fact, name) for name in ("labels", "node", "gated", "mounts")}
        return Pod(f"new {fact.uid}", fact.namespace, fact.name, fact.shape, fact.traits, **kept)
    return fact
