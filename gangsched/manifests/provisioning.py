"""ProvisioningRequests and their PodTemplates: what we read of them, and the bodies that we send."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import field

from gangsched.manifests.meta import Meta, Wire, instant
from gangsched.manifests.pods import CONSUMES
from gangsched.manifests.podspec import ConditionManifest
from gangsched.manifests.resources import Resource
from gangsched.manifests.status import Json
from gangsched.manifests.writes import reference_to
from gangsched.model.commands import RequestNodes
from gangsched.model.pods import Pod
from gangsched.model.provisioning import REQUEST_LABEL, ProvisioningRequest, RequestPart, RequestTemplate
from gangsched.model.quantities import format_quantity, is_device
from gangsched.model.selectors import NODE_NAME, NOTHING, Selector
from gangsched.model.shapes import PodTerm, Shape, Spread

_CLASS = "autoscaling.x-k8s.io/provisioning-class-name"
_SCHEDULER = "internal.gangsched.io/scheduler"
_PURPOSE = "internal.gangsched.io/purpose"
_GANG = "gangsched.io/gang"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ENDINGS = {"Failed": "has failed", "CapacityRevoked": "has had its nodes taken back", "BookingExpired": "has expired"}
_LONGEST_MESSAGE = 200


class _Spec(Wire):
    pod_sets: tuple[Wire, ...] = ()


class _Status(Wire):
    conditions: tuple[ConditionManifest, ...] = ()


class RequestManifest(Wire):
    metadata: Meta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class TemplateManifest(Wire):
    metadata: Meta


def read_request(manifest: RequestManifest) -> ProvisioningRequest:
    meta, conditions = manifest.metadata, {each.type: each for each in manifest.status.conditions}
    holding = {kind: each for kind, each in conditions.items() if each.status == "True"}
    ended = next((_quoting(words, holding[kind]) for kind, words in _ENDINGS.items() if kind in holding), None)
    provisioned, trying = holding.get("Provisioned"), conditions.get("Provisioned")
    return ProvisioningRequest(
        meta.uid,
        meta.namespace,
        meta.name,
        scheduler=meta.annotations.get(_SCHEDULER, ""),
        purpose=meta.annotations.get(_PURPOSE, "")[:64],
        gang=meta.annotations.get(_GANG, "")[:512],
        pod_sets=len(manifest.spec.pod_sets),
        created=instant(meta.creation_timestamp) or 0,
        accepted="Accepted" in holding or trying is not None,
        retrying=_said(trying) if trying and not provisioned else None,
        provisioned_at=instant(provisioned.last_transition_time or meta.creation_timestamp) if provisioned else None,
        ended="was deleted" if meta.deletion_timestamp else ended,
    )


def read_template(manifest: TemplateManifest) -> RequestTemplate:
    meta = manifest.metadata
    scheduler, request = meta.annotations.get(_SCHEDULER, ""), meta.labels.get(REQUEST_LABEL, "")
    return RequestTemplate(meta.uid, meta.namespace, meta.name, scheduler, request)


REQUESTS = Resource(
    "autoscaling.x-k8s.io/v1", "ProvisioningRequest", "provisioningrequests", RequestManifest, read_request
)
TEMPLATES = Resource("v1", "PodTemplate", "podtemplates", TemplateManifest, read_template)


def part_path(part: RequestPart) -> str:
    resource = REQUESTS if isinstance(part, ProvisioningRequest) else TEMPLATES
    return f"{_collection(resource, part.namespace)}/{part.name}"


def request_bodies(command: RequestNodes, scheduler: str, provisioning_class: str) -> Iterator[tuple[str, Json]]:
    """Each object to create, with its collection. The request is last, since it is no use without its templates."""
    namespace = command.gang.namespace
    meta: Json = {
        "labels": {REQUEST_LABEL: command.name},
        "annotations": {_SCHEDULER: scheduler, _PURPOSE: command.purpose, _GANG: command.gang.name},
    }
    if command.owner:
        meta["ownerReferences"] = [reference_to(command.owner)]
    pod_sets = []
    for number, pods in enumerate(command.pod_sets):
        name = f"{command.name}-{number}"
        pod_sets.append({"podTemplateRef": {"name": name}, "count": pods.count})
        template = {"metadata": {"labels": pods.labels}, "spec": _pod_spec(pods.shape)}
        yield _body(TEMPLATES, namespace, meta | {"name": name}, template=template)
    spec = {"provisioningClassName": provisioning_class, "podSets": pod_sets}
    yield _body(REQUESTS, namespace, meta | {"name": command.name}, spec=spec)


def consumer_patch(pod: Pod, request: str | None, provisioning_class: str | None) -> Json:
    return {"metadata": {"uid": pod.uid, "annotations": {CONSUMES: request, _CLASS: request and provisioning_class}}}


def _said(condition: ConditionManifest) -> str:
    return " ".join((condition.message or condition.reason)[:_LONGEST_MESSAGE].split())


def _quoting(words: str, condition: ConditionManifest) -> str:
    return f"{words} ({said})" if (said := _said(condition)) else words


def _collection(resource: Resource, namespace: str) -> str:
    return f"{resource.path.rpartition('/')[0]}/namespaces/{namespace}/{resource.plural}"


def _body(resource: Resource, namespace: str, meta: Json, **fields: Any) -> tuple[str, Json]:
    body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta, **fields}
    return _collection(resource, namespace), body


def _pod_spec(shape: Shape) -> Json:
    """A pod that asks of a node what the shape does. None is ever made from it, so it has nothing of the real pods."""
    requests = {name: format_quantity(name, amount) for name, amount in shape.requests if name != "pods"}
    limits = {name: amount for name, amount in requests.items() if is_device(name) or name.startswith("hugepages-")}
    ports = [
        {"containerPort": each.number, "hostPort": each.number, "protocol": each.protocol, "hostIP": each.address}
        for each in dict.fromkeys(shape.ports)
    ]
    resources = {"requests": requests, "limits": limits}
    nodes, affinity = shape.nodes, dict[str, Json]()
    if nodes.terms != ((),):
        affinity["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": [_node_term(each) for each in nodes.terms]}}
    for kind, terms in (("podAffinity", shape.affinity), ("podAntiAffinity", shape.anti_affinity)):
        if terms:
            affinity[kind] = {_REQUIRED: [_pod_term(each) for each in terms]}
    return {
        "containers": [{"name": "member", "image": "none", "resources": resources, "ports": ports}],
        "nodeSelector": {each.key: each.values[0] for each in nodes.selector},
        "tolerations": [{k: v for k, v in msgspec.to_builtins(each).items() if v} for each in nodes.tolerations],
        "affinity": affinity or None,
        "topologySpreadConstraints": [_spread(each) for each in shape.spread],
    }


def _node_term(term: Selector) -> Json:
    """An empty term matches no node."""
    if NOTHING[0] in term:
        return {}
    names = tuple(each for each in term if each.key == NODE_NAME)
    return {
        "matchExpressions": _expressions(tuple(each for each in term if each not in names)),
        "matchFields": [each | {"key": "metadata.name"} for each in _expressions(names)],
    }


def _expressions(selector: Selector) -> list[Json]:
    return [{"key": each.key, "operator": each.operator, "values": each.values} for each in selector]


def _label_selector(selector: Selector | None) -> Json | None:
    return None if selector is None or NOTHING[0] in selector else {"matchExpressions": _expressions(selector)}


def _pod_term(term: PodTerm) -> Json:
    return {
        "labelSelector": _label_selector(term.selector),
        "topologyKey": term.topology_key,
        "namespaces": sorted(term.namespaces),
        "namespaceSelector": _label_selector(term.namespace_selector),
    }


def _spread(spread: Spread) -> Json:
    return {
        "labelSelector": _label_selector(spread.term.selector),
        "topologyKey": spread.term.topology_key,
        "maxSkew": spread.max_skew,
        "whenUnsatisfiable": "DoNotSchedule",
        "minDomains": spread.min_domains if spread.min_domains > 1 else None,
        "nodeAffinityPolicy": "Honor" if spread.honor_affinity else "Ignore",
        "nodeTaintsPolicy": "Honor" if spread.honor_taints else "Ignore",
    }
