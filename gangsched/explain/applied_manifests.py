"""Works out which objects `kubectl apply` of some manifests would create or update in an observed cluster."""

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


class AppliedManifest(NamedTuple):
    """What applying one manifest does."""

    subject: str
    """Its kind and name, such as "Job train"."""
    facts: list[Fact]
    """The objects that it creates or updates, with the pods last."""
    existing_pods: list[Pod]
    """The pods that it stands for and that exist already."""
    ordered: bool
    """Whether each pod is created only once the one before runs."""

    @property
    def new_pods(self) -> list[Pod]:
        return [fact for fact in self.facts if isinstance(fact, Pod)]

    @property
    def gang(self) -> Hashable:
        """A value that is equal for the manifests that make up one gang."""
        match self.facts[-1:]:
            case [PodGroup() as group]:
                return group.namespace, group.name
            case [Pod() as pod]:
                return pod.namespace, pod.traits.group or self.subject
        return None


def apply_manifests(entries: list[Entry], facts: list[Fact], notes: list[str]) -> Iterator[AppliedManifest]:
    """As with `kubectl apply`, an object that exists is updated, and keeps the pods that it has."""
    pods = {(fact.namespace, fact.name): fact for fact in facts if isinstance(fact, Pod)}
    groups = {(each.namespace, each.name, each.dialect): each for each in facts if isinstance(each, PodGroup)}
    jobs = {(fact.namespace, fact.name) for fact in facts if isinstance(fact, Job)}
    ordered_sets = {fact.uid for fact in facts if isinstance(fact, StatefulSet) and fact.ordered}
    controlled: dict[tuple[str, str, str], list[Pod]] = {}
    for pod in pods.values():
        if owner := pod.traits.controller:
            controlled.setdefault((pod.namespace, owner.kind, owner.name), []).append(pod)

    for manifest, meta, made in entries:
        subject, name = f"{manifest.kind} {meta.name}", (meta.namespace, meta.name)
        existing: list[Pod] = []
        ordered = any(isinstance(fact, StatefulSet) and fact.ordered for fact in made)
        if manifest.kind == "Pod" and name in pods:
            made, existing = [], [pods[name]]
        elif manifest.kind == "Job" and name in jobs:
            made, existing = [], controlled.get((meta.namespace, "Job", meta.name), [])
        elif (manifest.group, manifest.kind) in WORKLOADS:
            existing = [p for p in controlled.get((meta.namespace, manifest.kind, meta.name), ()) if not p.finished]
            if not existing and not any(isinstance(fact, Pod) for fact in made):
                notes.append(f"{subject} creates no pods, since it is suspended or asks for none.")
            if existing:
                # A StatefulSet's podManagementPolicy cannot be changed, so the existing one applies.
                ordered = any(pod.traits.controller and pod.traits.controller.uid in ordered_sets for pod in existing)
                made = [] if ordered and not all(pod.node for pod in existing) else _scaled_up(made, existing)
        if existing or (manifest.kind == "Job" and name in jobs):
            kept = "is taken as it is" if manifest.kind == "Pod" else "its pods are taken as they are"
            notes.append(f"{subject} exists already, and {kept}.")
        made = [_as_created(fact, groups) for fact in made]
        yield AppliedManifest(subject, made, existing, ordered)


def _scaled_up(made: list[Fact], existing: list[Pod]) -> list[Fact]:
    """The pods that a workload adds to its existing ones, under the controller that most of those have."""
    owners: Counter[Controller | None] = Counter(pod.traits.controller for pod in existing)
    owner, taken = owners.most_common(1)[0][0], {pod.name for pod in existing}
    wanted = [fact for fact in made if isinstance(fact, Pod)]
    new = [pod for pod in wanted if pod.name not in taken][: max(0, len(wanted) - len(existing))]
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
