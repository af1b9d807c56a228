"""What some controllers make beyond the pods of their templates. A kind that is not named here needs nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.manifests.files.templates import parts_named_by
from gangsched.manifests.meta import Meta
from gangsched.manifests.workloads import kind_named, leaderworkerset
from gangsched.manifests.workloads.job import COMPLETION_INDEX, JobManifest, job_labels
from gangsched.manifests.workloads.jobset import JobSetManifest
from gangsched.manifests.workloads.templates import owned_by
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup, Settings
from gangsched.model.pods import Controller, Pod
from gangsched.model.workloads import Template, Workload

_JOB_INDEX = "jobset.sigs.k8s.io/job-index"


def replica_templates(decoded: object, workload: Workload, replica: int | None) -> Sequence[Template]:
    """The groups of a LeaderWorkerSet differ in the labels by which they keep together and apart."""
    if isinstance(decoded, leaderworkerset.LeaderWorkerSetManifest):
        return leaderworkerset.group_templates(decoded, replica)
    return workload.templates


def as_made(decoded: object, workload: Workload, pods: list[Pod]) -> list[Fact]:
    """The pods with what their controller adds to each, after the other objects that it creates."""
    maker = _MAKERS.get(workload.kind)
    return list(maker(decoded, workload, pods)) if maker else [*parts_named_by(workload, pods), *pods]


def _job(decoded: JobManifest, _: Workload, pods: list[Pod]) -> Iterator[Fact]:
    indexed = decoded.spec.completion_mode == "Indexed"
    for index, pod in enumerate(pods):
        yield replace(pod, labels={**pod.labels, COMPLETION_INDEX: str(index)}) if indexed else pod


def _stateful_set(_decoded: object, _: Workload, pods: list[Pod]) -> Iterator[Fact]:
    for index, pod in enumerate(pods):
        added = {"statefulset.kubernetes.io/pod-name": pod.name, "apps.kubernetes.io/pod-index": str(index)}
        yield replace(pod, labels={**pod.labels, **added})


def _job_set(decoded: JobSetManifest, workload: Workload, pods: list[Pod]) -> Iterator[Fact]:
    """One template stands for the pods of several Jobs, each of which may be a gang of its own."""
    roles = {each.name: each.role for each in workload.templates}
    by_role: dict[str, list[Pod]] = {}
    for pod in pods:
        by_role.setdefault(roles[pod.traits.membership.template] if pod.traits.membership else "", []).append(pod)
    parent, made = owned_by(kind_named("JobSet").resource.api_version, "JobSet", decoded.metadata), []
    for jobs in decoded.spec.replicated_jobs:
        members, own, size = by_role.pop(jobs.name, []), jobs.template.metadata, jobs.template.spec.at_once
        for index in range(len(members) // size if members else 0):
            name = f"{workload.name}-{jobs.name}-{index}"
            meta = Meta(name, workload.namespace, f"{workload.uid}/{name}", owner_references=(parent,))
            meta.labels, meta.annotations = own.labels, own.annotations
            yield kind_named("Job").resource.read(JobManifest(meta, jobs.template.spec))
            labels = job_labels(owned_by("batch/v1", "Job", meta)) | {_JOB_INDEX: str(index)}
            for rank, pod in enumerate(members[index * size : (index + 1) * size]):
                traits = replace(pod.traits, controller=Controller("Job", name, meta.uid, backs_off=True))
                added = labels | {COMPLETION_INDEX: str(rank)}
                made.append(replace(pod, name=f"{name}-{rank}", labels={**pod.labels, **added}, traits=traits))
    yield from made


def _volcano_job(_: object, workload: Workload, pods: list[Pod]) -> Iterator[Fact]:
    if pods and (name := pods[0].traits.group):
        roles = tuple(sorted((each.name, each.minimum) for each in workload.templates if each.minimum))
        settings = Settings(sum(count for _, count in roles) or None)
        yield PodGroup(workload.namespace, name, f"{workload.uid}/group", VOLCANO, settings, roles)
    yield from pods


_MAKERS: dict[str, Callable[[Any, Workload, list[Pod]], Iterator[Fact]]] = {
    "Job": _job,
    "StatefulSet": _stateful_set,
    "JobSet": _job_set,
    "VolcanoJob": _volcano_job,
}
