"""Reads a workload's manifest, and foresees the objects that its controller would create first."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from gangsched.manifests.files import controllers, runtimes
from gangsched.manifests.files.defaults import Admission
from gangsched.manifests.files.objects import Manifest, field_name
from gangsched.manifests.files.sources import MIB
from gangsched.manifests.files.syntax import Step
from gangsched.manifests.files.templates import copied_size, first_templates, make_pods, pod_count
from gangsched.manifests.meta import Meta
from gangsched.manifests.workloads import KINDS, cronjob, kind_named
from gangsched.manifests.workloads.deployment import DeploymentManifest
from gangsched.manifests.workloads.job import JobManifest
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, only_template, owned_by
from gangsched.model.errors import UserError
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.model.text import listed
from gangsched.model.workloads import Workload

MOST_PODS = 200_000
MOST_COPIED = 512 * MIB

WATCHED = {(each.resource.group, each.resource.kind): each for each in KINDS}
_CRON_JOB = "batch", cronjob.NAME
_REPLICATORS = frozenset({("apps", "ReplicaSet"), ("", "ReplicationController")})
"""They make pods as a Deployment does, but the scheduler never sees them."""
WORKLOADS = frozenset({*WATCHED, _CRON_JOB, *_REPLICATORS})
_COUNTS = frozenset({"replicas", "parallelism", "completions", "size"})

_Path = tuple[Step, ...]


class Annotated(NamedTuple):
    """The annotations of some metadata, and where that is written."""

    manifest: Manifest
    at: _Path
    annotations: Mapping[str, str]


class _Maker(NamedTuple):
    """The object whose templates count. It may be one that the manifest's own controller would create."""

    decoded: Any
    read: Callable[[Any], Any]
    manifest: Manifest
    at: _Path = ()
    """Where its spec is written in that manifest."""
    is_child: bool = False


def read_workload(manifest: Manifest, meta: Meta) -> list[Fact]:
    """The workload itself, if the scheduler watches its kind."""
    if kind := WATCHED.get((manifest.group, manifest.kind)):
        return [kind.resource.read(_decoded(manifest, kind.resource.manifest, meta))]
    return []


class Expander:
    """Expands the workloads of one set of manifests, within one limit on their pods."""

    def __init__(
        self, manifests: Sequence[Manifest], namespace: str, admission: Admission, pods: int, most_pods: int
    ) -> None:
        self._runtimes, self._admission, self._pods = runtimes.Runtimes(manifests, namespace), admission, pods
        self._copied, self._most_pods = 0, most_pods
        self.notes: list[str] = []
        self.unforeseen: Counter[str] = Counter()
        self.annotated: dict[str, list[Annotated]] = {}

    def expand(self, manifest: Manifest, meta: Meta) -> list[Fact]:
        """The workloads below this one and other objects that it would bring, with the pods last."""
        maker = self._maker(manifest, meta)
        # The scheduler sees the templates as they are written, and only the pods get the cluster's defaults.
        children: list[Fact] = [maker.read(maker.decoded)] if maker.is_child else []
        places = self._admit(maker, meta.namespace)
        workload: Workload = maker.read(maker.decoded)
        _check(maker, workload, places)
        if workload.suspended or workload.has_ended:
            return children
        self._note_omissions(manifest, workload)
        if not (count := pod_count(workload)):
            return children
        self._pods += count
        if self._pods > self._most_pods:
            raise manifest.error(f"with it, the manifests make more than the limit of {self._most_pods:,} pods", "spec")
        self._copied += copied_size(workload)
        if self._copied > MOST_COPIED:
            cause = f"with it, the pods' names, labels and claims take more than the limit of {MOST_COPIED // MIB} MiB"
            raise manifest.error(cause, "spec")
        self._check_classes(maker, workload, places)
        written = {(*at, "metadata"): each.metadata.annotations for at, each in places.items()}
        if maker.is_child:
            written = {(*maker.at, "metadata"): maker.decoded.metadata.annotations} | written
        self.annotated[meta.uid] = [Annotated(maker.manifest, *each) for each in written.items()]
        pods: list[Pod] = []
        for replica in [None] if workload.replicas is None else range(workload.replicas):
            templates = controllers.replica_templates(maker.decoded, workload, replica)
            pods += make_pods(workload, templates, self._admission.classes, replica)
        return children + controllers.as_made(maker.decoded, workload, pods)

    def _maker(self, manifest: Manifest, meta: Meta) -> _Maker:
        key = manifest.group, manifest.kind
        if key == _CRON_JOB:
            job = cronjob.next_job(_decoded(manifest, cronjob.CronJobManifest, meta))
            return _Maker(job, kind_named("Job").resource.read, manifest, ("spec", "jobTemplate"), is_child=True)
        if key == runtimes.TRAIN_JOB:
            runtime = self._runtimes.of(manifest, meta)
            job_set = runtimes.job_set_of(manifest, meta, runtime)
            return _Maker(job_set, kind_named("JobSet").resource.read, runtime, runtimes.JOB_SET_AT, is_child=True)
        if key in _REPLICATORS:
            decoded = _decoded(manifest, DeploymentManifest, meta)
            return _Maker(decoded, lambda each: _read_replicator(manifest, each), manifest)
        resource = WATCHED[key].resource
        return _Maker(_decoded(manifest, resource.manifest, meta), resource.read, manifest)

    def _admit(self, maker: _Maker, namespace: str) -> dict[_Path, PodTemplate]:
        """Complete the object's pod templates in place, and return them by where they are written."""
        places = dict(_pod_templates(maker.manifest, maker.decoded.spec, (*maker.at, "spec")))
        for at, template in places.items():
            if template.spec.containers or not maker.manifest.from_cluster:
                self._admission.complete(maker.manifest, template.spec, namespace, *at, "spec")
        return places

    def _check_classes(self, maker: _Maker, workload: Workload, places: dict[_Path, PodTemplate]) -> None:
        for name in (each.priority_class for each in first_templates(workload.templates)):
            if name and name not in self._admission.classes:
                named = (at for at, each in places.items() if each.spec.priority_class_name == name)
                at = (*next(named, maker.at), "spec", "priorityClassName")
                raise maker.manifest.error(f"the PriorityClass {name[:64]} does not exist; add its manifest", *at)

    def _note_omissions(self, manifest: Manifest, workload: Workload) -> None:
        subject, templates = f"{manifest.kind} {workload.name}", [each for each in workload.templates if each.count]
        if later := list(dict.fromkeys(each.role or each.name for each in templates if each.is_later)):
            self.notes.append(f"{subject}: the pods of {listed(later)} are left out; they start when others finish.")
        if not workload.templates or any(each.pod is None for each in templates):
            self.unforeseen[manifest.kind] += 1
            self.notes.append(f"{subject}: its spec does not say what its pods will be, so they are left out.")


def _decoded(manifest: Manifest, into: type, meta: Meta) -> Any:
    decoded: Any = manifest.decode(into)
    decoded.metadata = meta
    return decoded


def _read_replicator(manifest: Manifest, decoded: DeploymentManifest) -> Workload:
    meta, owner = decoded.metadata, owned_by(manifest.body["apiVersion"], manifest.kind, decoded.metadata)
    templates = only_template(draft_pod(decoded.spec.template, meta.namespace, owner), decoded.spec.replicas)
    return Workload(meta.uid, meta.namespace, manifest.kind, meta.name, tuple(templates))


def _pod_templates(manifest: Manifest, part: object, at: _Path) -> Iterator[tuple[_Path, PodTemplate]]:
    """Each kind has its templates somewhere else, so the whole spec is searched. A negative count is an error."""
    if isinstance(part, PodTemplate):
        yield at, part
    elif isinstance(part, msgspec.Struct):
        for name, value in zip(part.__struct_encode_fields__, msgspec.structs.astuple(part), strict=True):
            if name in _COUNTS and isinstance(value, int) and value < 0:
                raise manifest.error(f"{field_name((*at, name))} is negative", *at, name)
            yield from _pod_templates(manifest, value, (*at, name))
    elif isinstance(part, dict | tuple):
        for step, value in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _pod_templates(manifest, value, (*at, step))


def _check(maker: _Maker, workload: Workload, places: dict[_Path, PodTemplate]) -> None:
    """A fault in what a user wrote is an error, while one in a cluster's object affects only that object."""
    if maker.manifest.from_cluster:
        return

    def error(cause: str, *at: Step) -> UserError:
        """The fault's line is known only if there is one pod template."""
        return maker.manifest.error(cause, *((*next(iter(places)), *at) if len(places) == 1 else (*maker.at, "spec")))

    if workload.settings.invalid:
        raise maker.manifest.error(workload.settings.invalid, *maker.at, "metadata")
    for pod in (each.pod for each in workload.templates if each.pod):
        if isinstance(maker.decoded, JobManifest) and not pod.traits.finite:
            raise error("a Job's pods need restartPolicy: Never or OnFailure", "spec", "restartPolicy")
        if pod.shape.invalid:
            raise error(pod.shape.invalid, "spec")
        if pod.traits.settings.invalid:
            raise error(pod.traits.settings.invalid, "metadata", "annotations")
