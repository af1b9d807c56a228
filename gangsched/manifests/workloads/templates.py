"""Turns a workload's pod template into the pod that its controller and the API server would make of it."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import field
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Owner, Wire
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import AffinityTerm, Container, PodAffinity, PodManifest, PodSpec, Resources
from gangsched.manifests.selectors import Expression
from gangsched.model.tolerations import Toleration
from gangsched.model.workloads import Template

_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class TemplateMeta(Wire):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class PodTemplate(Wire):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: PodSpec = field(default_factory=PodSpec)


def owned_by(api_version: str, kind: str, meta: Meta) -> Owner:
    return Owner(kind, meta.name, meta.uid, True, api_version)


def draft_pod(
    written: PodTemplate,
    namespace: str,
    owner: Owner,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> PodManifest:
    """The pod as its controller would send it, with these labels, annotations and fields of the spec."""
    meta = Meta(
        name=owner.name,
        namespace=namespace,
        labels={**written.metadata.labels, **labels},
        annotations={**written.metadata.annotations, **annotations},
        owner_references=(owner,),
    )
    return PodManifest(meta, replace(written.spec, **spec))


def read_template(draft: PodManifest, count: int, varying: Collection[str] = (), **fields: Any) -> Template:
    """`varying` are labels whose values differ among the pods that it stands for. `fields` are those of `Template`.

    Its name comes from its pod's membership, so the two cannot disagree.
    """
    known = {key: value for key, value in draft.metadata.labels.items() if key not in varying}
    pod = read_pod(PodManifest(draft.metadata, _admitted(draft.spec, known)))
    count = max(0, count)
    minimum = max(0, min(count, fields.pop("minimum", count)))
    name = pod.traits.membership.template if pod.traits.membership else ""
    return Template(name, count, minimum, pod, draft.spec.priority_class_name or None, **fields)


def only_template(draft: PodManifest, count: int) -> list[Template]:
    """For a kind that has one template. An older snapshot has neither that nor its count, and so gives none."""
    return [replace(read_template(draft, count), name="")] if draft.spec.containers else []


def _admitted(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    """The API server applies these defaults to a pod, but not to a template."""
    asked = {name for each in (*spec.containers, *spec.init_containers) for name in _requests(each.resources)}
    resources, affinity = spec.resources, spec.affinity
    if resources:
        limits = {name: amount for name, amount in resources.limits.items() if name not in asked}
        resources = replace(resources, requests=limits | resources.requests)
    if affinity:
        affinity = replace(
            affinity,
            pod_affinity=_with_label_keys(affinity.pod_affinity, labels),
            pod_anti_affinity=_with_label_keys(affinity.pod_anti_affinity, labels),
        )
    tolerated = {each.key for each in spec.tolerations if each.effect in ("", "NoExecute")}
    added = [Toleration(key, "Exists", effect="NoExecute") for key in _TOLERATED if not tolerated & {key, ""}]
    return replace(
        spec,
        scheduler_name=spec.scheduler_name or "default-scheduler",
        containers=tuple(_defaulted(each, spec.host_network) for each in spec.containers),
        init_containers=tuple(_defaulted(each, spec.host_network) for each in spec.init_containers),
        resources=resources,
        affinity=affinity,
        tolerations=(*spec.tolerations, *added),
    )


def _requests(resources: Resources) -> dict[str, str | int | float]:
    return resources.limits | resources.requests


def _defaulted(container: Container, host_network: bool) -> Container:
    ports = container.ports
    if host_network:
        ports = tuple(replace(each, host_port=each.host_port or each.container_port) for each in ports)
    return replace(container, resources=Resources(_requests(container.resources)), ports=ports)


def _with_label_keys(rules: PodAffinity, labels: Mapping[str, str]) -> PodAffinity:
    """A term that needs a label which we cannot foresee is left out. Without it, it would match the wrong pods."""
    return PodAffinity(
        tuple(term for each in rules.required if (term := _merged(each, labels))),
        tuple(
            replace(each, pod_affinity_term=term)
            for each in rules.preferred
            if (term := _merged(each.pod_affinity_term, labels))
        ),
    )


def _merged(term: AffinityTerm, labels: Mapping[str, str]) -> AffinityTerm | None:
    keys = [*((key, "In") for key in term.match_label_keys), *((key, "NotIn") for key in term.mismatch_label_keys)]
    if not keys or term.label_selector is None:
        return term
    if any(key not in labels for key, _ in keys):
        return None
    added = (Expression(key, operator, (labels[key],)) for key, operator in keys)
    selector = replace(term.label_selector, match_expressions=(*term.label_selector.match_expressions, *added))
    return replace(term, label_selector=selector)
