"""Makes the pods that a workload's templates stand for, whatever its kind. Their claims are not made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from gangsched.manifests.files.defaults import default_class
from gangsched.model.context import PriorityClass
from gangsched.model.pods import Controller, Pod
from gangsched.model.workloads import Template, Workload

_BYTES_AN_ENTRY = 32
_BYTES_A_DEVICE_CLAIM = 500


def first_templates(templates: Iterable[Template]) -> list[Template]:
    """Those whose pods are known, and run before any other has finished."""
    return [each for each in templates if each.pod and each.count and not each.is_later]


def pod_count(workload: Workload) -> int:
    copies = 1 if workload.replicas is None else workload.replicas
    return copies * sum(each.count for each in first_templates(workload.templates))


def copied_size(workload: Workload) -> int:
    """About how many bytes its pods take for what they cannot share: their names, labels and claims."""

    def of(template: Template, pod: Pod) -> int:
        name = len(workload.name) + len(workload.uid) + 2 * len(template.name)
        claims = pod.mounts.claims if pod.mounts else ()
        own = name + _BYTES_AN_ENTRY * len(pod.labels) + (_BYTES_A_DEVICE_CLAIM + name) * len(pod.claims)
        return own + sum(_BYTES_AN_ENTRY + name + len(each) for each in claims)

    copies = 1 if workload.replicas is None else workload.replicas
    return copies * sum(each.count * of(each, each.pod) for each in first_templates(workload.templates) if each.pod)


def make_pods(
    workload: Workload, templates: Iterable[Template], classes: Mapping[str, PriorityClass], replica: int | None = None
) -> Iterator[Pod]:
    """The pods of one replica, of all its stages. Each is named for its workload, replica, template and index."""
    default = default_class(classes)
    for template in first_templates(templates):
        if not (model := template.pod):
            continue
        traits = model.traits
        if named := classes.get(template.priority_class) if template.priority_class else default:
            traits = replace(traits, priority=named.value, preempts=traits.preempts and named.preempts)
        if traits.membership:
            traits = replace(traits, membership=replace(traits.membership, replica=replica))
        parts = (workload.name, "" if replica is None else str(replica), template.name.replace("/", "-"))
        model, prefix = replace(model, traits=traits), "-".join(filter(None, parts))
        for index in range(template.count):
            yield _named(model, f"{prefix}-{index}", f"{workload.uid}/{prefix}/{index}")


def parts_named_by(workload: Workload, pods: Sequence[Pod]) -> list[Workload]:
    """Pods may name a workload below theirs, as a RayJob's name its RayCluster. It then has the same templates."""
    member = pods[0].traits.membership if pods else None
    if not member or member.workload.kind == workload.kind:
        return []
    part, parent = member.workload, Controller(workload.kind, workload.name, workload.uid)
    uid = f"{workload.uid}/{part.kind}"
    return [Workload(uid, workload.namespace, part.kind, part.name, workload.templates, parent)]


def _named(model: Pod, name: str, uid: str) -> Pod:
    """The claim of an ephemeral volume is named for its pod."""
    if mounts := model.mounts:
        claims = {each: name + each.removeprefix(model.name) for each in mounts.ephemeral}
        mounts = replace(
            mounts, claims=tuple(claims.get(each, each) for each in mounts.claims), ephemeral=tuple(claims.values())
        )
    return replace(model, uid=uid, name=name, mounts=mounts)
