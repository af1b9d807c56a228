"""Manifests in a line. Keywords that a builder does not know go into the spec as they are."""

from dataclasses import dataclass

from gangsched.sandbox.nodes import GPU, node_manifest

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
MIN_MEMBER = "gangsched.io/min-member"
QUEUE = "gangsched.io/queue"
RUNTIME = "gangsched.io/expected-runtime"
# How the harness finds a gang's pods, whichever way they join it. The scheduler never reads it.
TAG = "test/gang"


@dataclass(frozen=True)
class Dialect:
    api_version: str
    key: str
    joins_by: str = "labels"

    @property
    def kind(self):
        return f"{self.api_version}/PodGroup"


OURS = Dialect("gangsched.io/v1alpha1", GROUP_LABEL)
COSCHEDULING = Dialect("scheduling.x-k8s.io/v1alpha1", GROUP_LABEL)
OLD_COSCHEDULING = Dialect("scheduling.sigs.k8s.io/v1alpha1", "pod-group.scheduling.sigs.k8s.io")
VOLCANO = Dialect("scheduling.volcano.sh/v1beta1", "scheduling.k8s.io/group-name", "annotations")


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def node(name, cpu=4, *, gpu=0, memory="64Gi", resources=None, labels=None, **spec):
    room = {"cpu": cpu, "memory": memory, **({GPU: gpu} if gpu else {}), **(resources or {})}
    return node_manifest(name, room, labels or {}) | {"spec": spec}


def nodes(count, cpu=4, **options):
    return [node(f"node-{index}", cpu, **options) for index in range(count)]


def container(name="main", cpu=1, *, gpu=0, resources=None, **fields):
    amounts = {"cpu": str(cpu), **({GPU: str(gpu)} if gpu else {}), **(resources or {})}
    return {"name": name, "image": "example.com/app", "resources": {"requests": amounts, "limits": amounts}, **fields}


def template(tag, cpu=1, *, group=None, dialect=OURS, gpu=0, resources=None, labels=None, annotations=None, **spec):
    metadata = {"labels": {TAG: tag, **(labels or {})}, "annotations": dict(annotations or {})}
    if group:
        metadata[dialect.joins_by][dialect.key] = group
    containers = [container(cpu=cpu, gpu=gpu, resources=resources)]
    defaults = {"schedulerName": "gangsched", "restartPolicy": "Never", "containers": containers}
    return {"metadata": metadata, "spec": defaults | spec}


def pod(name, cpu=1, *, group=None, finalizers=(), **options):
    """The harness knows it by its group's name, or else by its own."""
    body = template(group or name, cpu, group=group, **options)
    body["metadata"] |= {"name": name, "finalizers": list(finalizers)}
    return {"apiVersion": "v1", "kind": "Pod", **body}


def squatter(name, on, cpu=4, **options):
    """A pod that another scheduler has bound."""
    return pod(name, cpu, nodeName=on, schedulerName="default-scheduler", **options)


def members(group, count, cpu=1, *, first=0, **options):
    return [pod(f"{group}-{index}", cpu, group=group, **options) for index in range(first, first + count)]


def pod_group(name, min_member, *, dialect=OURS, annotations=None, timeout=None, **spec):
    if timeout is not None:
        spec["scheduleTimeoutSeconds"] = timeout
    body = manifest(dialect.api_version, "PodGroup", name, spec={"minMember": min_member, **spec})
    body["metadata"]["annotations"] = annotations or {}
    return body


def gang(name, size, cpu=1, *, min_member=None, dialect=OURS, timeout=None, spec=None, **options):
    """A PodGroup with `spec`, and the pods NAME-0, NAME-1, ... with the other options."""
    group = pod_group(name, min_member or size, dialect=dialect, timeout=timeout, **(spec or {}))
    return [group, *members(name, size, cpu, dialect=dialect, **options)]


def job(name, size, cpu=1, *, spec=None, **options):
    """An indexed Job, whose pods join the group of its own name unless `group` says otherwise."""
    pods = template(name, cpu, **{"group": name, **options})
    fields = {"completionMode": "Indexed", "completions": size, "parallelism": size, "template": pods}
    return manifest("batch/v1", "Job", name, spec=fields | (spec or {}))


def deployment(name, size, cpu=1, **options):
    return _replicated("Deployment", name, size, cpu, **options)


def stateful_set(name, size, cpu=1, **options):
    return _replicated("StatefulSet", name, size, cpu, **options)


def _replicated(kind, name, size, cpu, *, spec=None, **options):
    pods = template(name, cpu, restartPolicy="Always", **options)
    fields = {"replicas": size, "selector": {"matchLabels": {TAG: name}}, "template": pods}
    return manifest("apps/v1", kind, name, spec=fields | (spec or {}))


def owned_by(owner, body):
    """`owner` is as the server returned it, with a UID."""
    named = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **named}
    return body | {"metadata": body["metadata"] | {"ownerReferences": [reference]}}


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def queue(name, **spec):
    return manifest(OURS.api_version, "GangQueue", name, spec=spec)


def budget(gang, **spec):
    return manifest("policy/v1", "PodDisruptionBudget", gang, spec={"selector": {"matchLabels": {TAG: gang}}, **spec})


def foreign_crd(dialect, *, status_subresource=True):
    """Keeps every field, so that a test sees all that the scheduler wrote and can store what a schema would refuse."""
    group, version = dialect.api_version.split("/")
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if status_subresource else {},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    names = {"kind": "PodGroup", "plural": "podgroups"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
    body = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"podgroups.{group}", spec=spec)
    body["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return body
