"""A LeaderWorkerSet. Each of its groups is a gang, and each pod is told the size of its group."""

from msgspec import field

from gangsched.manifests.annotations import is_member_count
from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.podspec import AffinityTerm, PodManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import exclusive
from gangsched.manifests.workloads.common import read_workload
from gangsched.manifests.workloads.kind import Member, WorkloadKind
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, read_template
from gangsched.model.pods import LEADER, WORKER, Controller, Membership
from gangsched.model.workloads import Template, Workload

_KIND, _PREFIX = "LeaderWorkerSet", "leaderworkerset.sigs.k8s.io/"
_NAME, _GROUP, _KEY, _INDEX = (_PREFIX + key for key in ("name", "group-index", "group-key", "worker-index"))
_SIZE, _EXCLUSIVE = f"{_PREFIX}size", f"{_PREFIX}exclusive-topology"


class _Group(Wire):
    leader_template: PodTemplate | None = None
    worker_template: PodTemplate = field(default_factory=PodTemplate)
    size: int = 1
    restart_policy: str = "RecreateGroupOnPodRestart"


class _Spec(Wire):
    replicas: int = 1
    leader_worker_template: _Group = field(default_factory=_Group)
    startup_policy: str = "LeaderCreated"


class LeaderWorkerSetManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)


def _read(manifest: LeaderWorkerSetManifest) -> Workload:
    templates, replicas = group_templates(manifest, None), max(0, manifest.spec.replicas)
    return read_workload(
        _KIND, manifest.metadata, templates, is_gang=True, replicas=replicas, replaces_all_successes=True
    )


def group_templates(manifest: LeaderWorkerSetManifest, index: int | None) -> list[Template]:
    """The templates of one group, or with None of any group.

    Those of any group have no group key, since a leader repels pods that have another key than its own.
    """
    meta, group = manifest.metadata, manifest.spec.leader_worker_template
    name, topology = f"{meta.name}-{index or 0}", meta.annotations.get(_EXCLUSIVE)
    labels = {_NAME: meta.name, _GROUP: str(index or 0)}
    annotations = {_SIZE: str(group.size)} | ({_EXCLUSIVE: topology} if topology else {})
    if index is not None:
        labels[_KEY] = exclusive.group_key(meta.namespace, name)

    def draft(written: PodTemplate, stateful_set: str, worker: str) -> PodManifest:
        owner = Owner("StatefulSet", stateful_set, "", True, "apps/v1")
        return draft_pod(written, meta.namespace, owner, labels | {_INDEX: worker}, annotations)

    leader = draft(group.leader_template or group.worker_template, meta.name, "0")
    if topology and index is not None:
        exclusive.join(leader.spec, AffinityTerm(topology_key=topology), _KEY, labels[_KEY])
        exclusive.repel(leader.spec, AffinityTerm(topology_key=topology), _KEY, labels[_KEY])
    varying = (_GROUP,) if index is None else ()
    workers = read_template(
        draft(group.worker_template, name, "1"),
        group.size - 1,
        (*varying, _INDEX),
        role=WORKER,
        after=(LEADER,) if topology or manifest.spec.startup_policy == "LeaderReady" else (),
        essential=group.restart_policy not in ("None", "Default"),
    )
    return [read_template(leader, 1, varying, role=LEADER, essential=True), workers]


def _read_member(pod: PodManifest, _: Controller | None) -> Member | None:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    index, size = labels.get(_GROUP, ""), annotations.get(_SIZE, "")
    if not (index.isascii() and index.isdigit() and len(index) <= 10):
        return None
    role = LEADER if labels.get(_INDEX) == "0" else WORKER
    membership = Membership(
        Controller(_KIND, labels[_NAME], ""),
        role,
        replica=int(index),
        head=role == LEADER,
        essential=True,
        size=int(size) if is_member_count(size) else None,
        topology=annotations.get(_EXCLUSIVE, "")[:318] or None,
    )
    return membership, role


KIND = WorkloadKind(
    _KIND,
    Resource("leaderworkerset.x-k8s.io/v1", _KIND, "leaderworkersets", LeaderWorkerSetManifest, _read),
    label=_NAME,
    read_member=_read_member,
    annotations=(_SIZE, _EXCLUSIVE),
)
