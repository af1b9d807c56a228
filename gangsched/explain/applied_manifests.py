"""Works out which objects `kubectl apply` of some manifests would create or update in an observed cluster."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.manifests.files.claim_controller import as_written
from gangsched.manifests.files.expansion import WORKLOADS
from gangsched.manifests.files.inventory import Entry, workload_key
from gangsched.manifests.files.lineage import lineage, workloads_in
from gangsched.model.devices import ClaimTemplate, DeviceClaim
from gangsched.model.facts import Fact
from gangsched.model.groups import Dialect, PodGroup, Saved
from gangsched.model.pods import Controller, Membership, Pod
from gangsched.model.workloads import Workload, WorkloadKey


class AppliedManifest(NamedTuple):
    """What applying one manifest does."""

    subject: str
    """Its kind and name, such as "Job train"."""
    facts: list[Fact]
    """The objects that it creates or updates, with the pods last."""
    existing_pods: list[Pod]
    """The pods that it stands for and that exist already."""
    workload: WorkloadKey | None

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
    # The spec of a claim or of its template cannot be changed.
    fixed = {(type(each), each.namespace, each.name) for each in facts if isinstance(each, DeviceClaim | ClaimTemplate)}
    workloads, controlled = workloads_in(facts), dict[WorkloadKey, list[Pod]]()
    for pod in pods.values():
        for owner in lineage(pod, workloads):
            controlled.setdefault(owner, []).append(pod)

    for entry in entries:
        manifest, meta, made = entry
        subject, name, existing = f"{manifest.kind} {meta.name}", (meta.namespace, meta.name), list[Pod]()
        key = workload_key(entry) if (manifest.group, manifest.kind) in WORKLOADS else None
        if manifest.kind == "Pod" and name in pods:
            made, existing = [], [pods[name]]
            notes.append(f"{subject} exists already, and is taken as it is.")
        elif made and (type(made[0]), *name) in fixed:
            made = []
            notes.append(f"{subject} exists already, and is taken as it is.")
        elif key:
            known, existing = workloads.get(key), controlled.get(key, [])
            # A workload that runs to completion is not run again, and its templates cannot be changed.
            if stays := known is not None and (known.has_ended or not known.replaces_all_successes):
                made = []
            elif existing := [pod for pod in existing if not pod.finished]:
                made = _scaled_up(made, existing, workloads)
            if stays or existing:
                notes.append(f"{subject} exists already, and its pods are taken as they are.")
            elif not any(isinstance(fact, Pod) for fact in made) and not _has_unknown_pods(made):
                notes.append(f"{subject} creates no pods, since it is suspended or asks for none.")
        yield AppliedManifest(subject, [_as_created(fact, groups) for fact in made], existing, key)


def _has_unknown_pods(made: list[Fact]) -> bool:
    """The inventory has its own note for these."""
    templates = [each for workload in workloads_in(made).values() for each in workload.templates]
    return not templates or any(each.pod is None for each in templates)


def _scaled_up(made: list[Fact], existing: list[Pod], workloads: dict[WorkloadKey, Workload]) -> list[Fact]:
    """The workload, and the pods that it adds to each template, under the controller that most of the others have."""
    have, wanted = _by_template(existing), _by_template([fact for fact in made if isinstance(fact, Pod)])
    taken, added = {pod.name for pod in existing}, list[Fact]()
    if made and isinstance(own := made[0], Workload):
        # The order in which a workload creates its pods cannot be changed.
        added.append(replace(own, starts_in_order=workloads.get(own.key, own).starts_in_order))
    for slot, pods in wanted.items():
        new = [pod for pod in pods if pod.name not in taken][: max(0, len(pods) - len(have.get(slot, ())))]
        for (controller, member), _ in Counter(map(_owners, have.get(slot, ()))).most_common(1):
            new = [replace(pod, traits=replace(pod.traits, controller=controller, membership=member)) for pod in new]
        added += new
    return added


def _owners(pod: Pod) -> tuple[Controller | None, Membership | None]:
    return pod.traits.controller, pod.traits.membership


def _by_template(pods: list[Pod]) -> dict[tuple[int | None, str], list[Pod]]:
    found: dict[tuple[int | None, str], list[Pod]] = {}
    for pod in pods:
        member = pod.traits.membership
        found.setdefault((member.replica, member.template) if member else (None, ""), []).append(pod)
    return found


def _as_created(fact: Fact, groups: dict[tuple[str, str, Dialect], PodGroup]) -> Fact:
    """A manifest that was saved from a cluster has a status, which the API server drops."""
    if isinstance(fact, PodGroup):
        if known := groups.get((fact.namespace, fact.name, fact.dialect)):
            return replace(fact, uid=known.uid, version=known.version, saved=known.saved)
        return replace(fact, saved=Saved())
    if isinstance(fact, Pod):
        kept = {name: getattr(fact, name) for name in ("labels", "node", "gated", "mounts")}
        return Pod(
            f"new {fact.uid}",
            fact.namespace,
            fact.name,
            fact.shape,
            fact.traits,
            claims=as_written(fact.claims),
            **kept,
        )
    if isinstance(fact, DeviceClaim):
        return DeviceClaim(fact.uid, fact.namespace, fact.name, fact.spec, fact.config)
    return fact
