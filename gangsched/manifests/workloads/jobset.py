"""A JobSet. Each replicatedJob is one template, unless its Jobs' pods are constrained Job by Job."""

from collections.abc import Iterator
from threading import Lock

import msgspec
from cachetools import LRUCache
from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Condition, Meta, Owner, Wire, read_deadline
from gangsched.manifests.podspec import AffinityTerm, PodManifest, PodSpec
from gangsched.manifests.resources import Resource
from gangsched.manifests.selectors import Expression, LabelSelector
from gangsched.manifests.workloads import exclusive
from gangsched.manifests.workloads.common import holds, may_suspend, read_workload
from gangsched.manifests.workloads.job import COMPLETION_INDEX, JobTemplate, job_labels
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import draft_pod, read_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.tolerations import Toleration
from gangsched.model.workloads import Template, Workload

_PREFIX, _ALPHA = "jobset.sigs.k8s.io/", "alpha.jobset.sigs.k8s.io/"
_NAME, _UID, _ROLE = (_PREFIX + key for key in ("jobset-name", "jobset-uid", "replicatedjob-name"))
_INDEX, _KEY, _PRIORITY, _COORDINATOR = (_PREFIX + key for key in ("job-index", "job-key", "priority", "coordinator"))
_EXCLUSIVE, _BY_SELECTOR = f"{_ALPHA}exclusive-topology", f"{_ALPHA}node-selector"

_LEAST_WEIGHT = 4096
_MOST_TEMPLATES = 512
_MOST_WEIGHT = _MOST_TEMPLATES * _LEAST_WEIGHT
"""A template for each Job multiplies the object by a number written in it, so their weight in bytes has a limit."""
_encode = msgspec.msgpack.Encoder().encode
_split: LRUCache[bytes, tuple[int, list[Template]]] = LRUCache(20 * _MOST_WEIGHT, getsizeof=lambda entry: entry[0])
"""Each Job that becomes ready changes the JobSet's status, and none of that changes the Jobs' templates."""
_among_threads = Lock()


class _Dependency(Wire):
    name: str = ""
    status: str = ""


class ReplicatedJob(Wire):
    name: str = ""
    replicas: int = 1
    template: JobTemplate = field(default_factory=JobTemplate)
    depends_on: tuple[_Dependency, ...] = ()

    @property
    def size(self) -> int:
        return max(0, self.replicas) * self.template.spec.at_once


class _StartupPolicy(Wire):
    startup_policy_order: str = "AnyOrder"


class _Coordinator(Wire):
    replicated_job: str = ""
    job_index: int = 0
    pod_index: int = 0


class JobSetSpec(Wire):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    startup_policy: _StartupPolicy = field(default_factory=_StartupPolicy)
    coordinator: _Coordinator | None = None
    active_deadline_seconds: int | None = None
    suspend: bool = False
    managed_by: str | None = None


class _JobsStatus(Wire):
    name: str = ""
    succeeded: int = 0


class _Status(Wire):
    conditions: tuple[Condition, ...] = ()
    replicated_jobs_status: tuple[_JobsStatus, ...] = ()
    restarts: int = 0


class JobSetManifest(Wire):
    metadata: Meta
    spec: JobSetSpec = field(default_factory=JobSetSpec)
    status: _Status = field(default_factory=_Status)


def _read(manifest: JobSetManifest) -> Workload:
    meta, spec = manifest.metadata, manifest.spec
    succeeded = {each.name: each.succeeded for each in manifest.status.replicated_jobs_status}
    left = [each for each in spec.replicated_jobs if each.size and succeeded.get(each.name, 0) < each.replicas]
    deadlines = [spec.active_deadline_seconds, *(each.template.spec.active_deadline_seconds for each in left)]
    may_split = sum(_weight(manifest, each) for each in left if _is_split(meta, each)) <= _MOST_WEIGHT
    pods = [each.template.spec.template for each in spec.replicated_jobs]
    workload = read_workload(
        "JobSet",
        meta,
        _staged(manifest, left, may_split),
        is_gang=True,
        has_ended=holds(manifest.status.conditions, "Completed", "Failed"),
        failed=manifest.status.restarts,
        deadline=min(filter(None, map(read_deadline, deadlines)), default=None),
        can_suspend=may_suspend(meta, pods, spec.managed_by, f"{_PREFIX}jobset-controller"),
        suspended=spec.suspend,
    )
    if may_split or workload.settings.invalid:
        return workload
    invalid = (
        f"JobSet {meta.name} has too many Jobs, or too large ones, to place each by its own constraints; "
        f"the most is {_MOST_TEMPLATES // 2} Jobs with a spec of {_LEAST_WEIGHT // 1024} KiB"
    )
    return replace(workload, settings=replace(workload.settings, invalid=invalid))


def _weight(manifest: JobSetManifest, jobs: ReplicatedJob) -> int:
    """Each template has a copy of the pod, and its name may be in the `after` of every other replicatedJob."""
    each = len(_encode(jobs)) + 64 * len(manifest.spec.replicated_jobs)
    return min(jobs.size, 2 * jobs.replicas) * max(each, _LEAST_WEIGHT)


def _staged(manifest: JobSetManifest, left: list[ReplicatedJob], may_split: bool) -> Iterator[Template]:
    """A replicatedJob can depend only on earlier ones, so one pass finds all that wait for another to finish."""
    in_order = manifest.spec.startup_policy.startup_policy_order == "InOrder"
    names: dict[str, tuple[str, ...]] = {}
    later: set[str] = set()
    previous: tuple[str, ...] = ()
    for jobs in left:
        awaited = {each.name: each.status for each in jobs.depends_on if each.name in names}
        if any(status == "Complete" or name in later for name, status in awaited.items()):
            later.add(jobs.name)
        ready = tuple(each for name, status in awaited.items() if status != "Complete" for each in names[name])
        after = previous if in_order else ready
        if may_split and _is_split(manifest.metadata, jobs):
            made = _templates_by_job(manifest, jobs)
        else:
            made = [read_template(_draft(manifest, jobs, 0, 0, jobs.size), jobs.size, role=jobs.name)]
        names[jobs.name] = previous = tuple(each.name for each in made)
        yield from (replace(each, after=each.after or after, is_later=jobs.name in later) for each in made)


def _templates_by_job(manifest: JobSetManifest, jobs: ReplicatedJob) -> list[Template]:
    meta = manifest.metadata
    key = _encode((meta.namespace, meta.name, meta.uid, _placement(meta, jobs), manifest.spec.coordinator, jobs))
    with _among_threads:
        if (entry := _split.get(key)) is None:
            entry = _split[key] = _weight(manifest, jobs), list(_each_job(manifest, jobs))
    return entry[1]


def _each_job(manifest: JobSetManifest, jobs: ReplicatedJob) -> Iterator[Template]:
    count, placement = jobs.template.spec.at_once, _placement(manifest.metadata, jobs)
    for index in range(jobs.replicas):
        if _EXCLUSIVE not in placement or _BY_SELECTOR in placement:
            yield read_template(_draft(manifest, jobs, index, 0, count), count, role=jobs.name)
            continue
        leader = read_template(_draft(manifest, jobs, index, 0, 1), 1, role=jobs.name)
        yield leader
        if count > 1:
            followers = _draft(manifest, jobs, index, 1, count - 1)
            yield read_template(followers, count - 1, role=jobs.name, after=(leader.name,))


def _draft(manifest: JobSetManifest, jobs: ReplicatedJob, job: int, pod: int, count: int) -> PodManifest:
    """The first of `count` pods, which has the index `pod` in the Job that has the index `job`."""
    meta, written = manifest.metadata, jobs.template.spec.template
    owner = Owner("Job", f"{meta.name}-{jobs.name}-{job}", "", True, "batch/v1")
    key, placement = exclusive.group_key(meta.namespace, owner.name), _placement(meta, jobs)
    labels = {_NAME: meta.name, _UID: meta.uid, _ROLE: jobs.name, _INDEX: str(job), _KEY: key}
    labels |= job_labels(owner) | {COMPLETION_INDEX: str(pod)}
    if count == 1 and manifest.spec.coordinator == _Coordinator(jobs.name, job, pod):
        labels[_COORDINATOR] = f"{owner.name}-{pod}.{meta.name}"
    # A class's value is not known here. A leader without it repels every priority, which errs on the safe side.
    if not written.spec.priority_class_name:
        labels[_PRIORITY] = "0"
    policy = "Never" if written.spec.restart_policy == "Never" else "OnFailure"
    draft = draft_pod(written, meta.namespace, owner, labels, placement, restart_policy=policy)
    spec = draft.spec
    if _EXCLUSIVE in placement and _BY_SELECTOR in placement:
        spec.node_selector = (spec.node_selector or {}) | {f"{_ALPHA}namespaced-job": f"{meta.namespace}_{owner.name}"}
        spec.tolerations += (Toleration(f"{_ALPHA}no-schedule", "Exists", effect="NoSchedule"),)
    elif _EXCLUSIVE in placement:
        # A real follower gets a node selector for its leader's domain. Until that is known, affinity says the same.
        domain = AffinityTerm(topology_key=placement[_EXCLUSIVE], namespace_selector=LabelSelector())
        exclusive.join(spec, domain, _KEY, key)
        if pod == 0:
            peers = [Expression(_PRIORITY, "In", (labels[_PRIORITY],))] if _PRIORITY in labels else []
            exclusive.repel(spec, domain, _KEY, key, *peers)
    return draft


def _placement(meta: Meta, jobs: ReplicatedJob) -> dict[str, str]:
    """The annotations for exclusive placement that these Jobs' pods get."""
    own = jobs.template.spec.template.metadata.annotations
    asking = [own, *(each for each in (meta.annotations, jobs.template.metadata.annotations) if _EXCLUSIVE in each)]
    return {key: each[key][:318] for each in asking for key in (_EXCLUSIVE, _BY_SELECTOR) if key in each}


def _is_split(meta: Meta, jobs: ReplicatedJob) -> bool:
    """Whether each of its Jobs needs templates of its own."""
    return _EXCLUSIVE in _placement(meta, jobs) or _selects_by_own_labels(jobs.template.spec.template.spec)


def _selects_by_own_labels(spec: PodSpec) -> bool:
    if spec.affinity is None:
        return False
    terms = (*spec.affinity.pod_affinity.required, *spec.affinity.pod_anti_affinity.required)
    return any(each.match_label_keys or each.mismatch_label_keys for each in terms)


def _read_member(pod: PodManifest, controller: Controller | None) -> Member | None:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    if controller is None or controller.kind != "Job":
        return None
    template = role = labels.get(_ROLE, "")
    index = labels.get(COMPLETION_INDEX) or annotations.get(COMPLETION_INDEX)
    leads = _EXCLUSIVE in annotations and _BY_SELECTOR not in annotations and index == "0"
    if _EXCLUSIVE in annotations or _selects_by_own_labels(pod.spec):
        template = f"{role}/{labels.get(_INDEX, '')}{'/leader' if leads else ''}"
    head = leads or labels.get(_COORDINATOR, "").startswith(f"{controller.name}-{index}.")
    return Membership(Controller("JobSet", labels[_NAME], labels.get(_UID, "")), template, head=head), role


KIND = WorkloadKind(
    "JobSet",
    Resource("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets", JobSetManifest, _read),
    suspend=("spec", "suspend"),
    is_parent=True,
    label=_NAME,
    read_member=_read_member,
    annotations=(_EXCLUSIVE, _BY_SELECTOR, COMPLETION_INDEX),
)
