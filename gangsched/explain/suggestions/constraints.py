"""Suggestions that open more of the present nodes to a gang: uncordon some, relax a constraint, or ask for less."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import annotated, recreated, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.filter_counts import untolerated_taints
from gangsched.model.nodes import CORDON, Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, describe_amount, format_quantity, freeze, is_device
from gangsched.model.reasons import Reason
from gangsched.model.shapes import NodeFilter, Shape
from gangsched.model.text import listed
from gangsched.model.tolerations import Toleration
from gangsched.model.views import GangRequest
from gangsched.model.what_if import Alternative, Prospect

Relaxation = Callable[[Case], Edit]
"""Gives up one constraint. It takes the case, so that it can be applied after other edits."""
_Reshape = Callable[[Shape], Shape]

_MOST_OF_A_KIND = 4
_REQUEST_STEPS = {"cpu": 100, "memory": 64 * 2**20}
_POD_CONSTRAINTS = {
    "affinity": Change(kind="DropPodAffinity", text="drop the required pod affinity"),
    "anti_affinity": Change(kind="DropPodAntiAffinity", text="drop the required pod anti-affinity"),
    "spread": Change(kind="DropTopologySpread", text="drop the topology spread constraints"),
}
"""By the field of `Shape`."""


class _ShapeChange(NamedTuple):
    """A change to the members' pod template."""

    change: Change
    reshape: _Reshape

    def edit(self, case: Case, unblocks: bool = False) -> Edit:
        return recreated(case, self.change, lambda pod: replace(pod, shape=self.reshape(pod.shape)), unblocks)


def uncordon(case: Case) -> Iterator[Trial]:
    if not (request := case.request) or not (cordoned := case.node_options.cordoned):
        return

    def edit_of(count: int) -> Edit:
        names = [node.name for node in cordoned[:count]]
        change = Change(kind="Uncordon", text=f"uncordon {listed(names)}", names=names)
        return Edit(change, [_uncordoned(node) for node in cordoned[:count]])

    if _helps(case, _reshaped(request, partial(_tolerating, CORDON.key))):
        yield case.try_smallest(len(cordoned), edit_of)


def widen_node_filter(case: Case) -> Iterator[Trial]:
    if request := case.request:
        filters = _node_filters(request.pods)
        yield from _try_each(case, request, [*_tolerations(case, filters), *_node_filter_drops(filters)])


def drop_pod_constraint(case: Case) -> Iterator[Trial]:
    if request := case.request:
        yield from _try_each(case, request, list(_pod_constraint_drops(request.pods)))


def prefer_topology(case: Case) -> Iterator[Trial]:
    settings = case.gang.settings
    if not case.request or not (key := settings.required) or settings.leader_first:
        return
    if _helps(case, Alternative(preferred_topology=_levels(case, key))):
        yield case.try_edit(_preferring(case, key)._replace(unblocks=case.gang.reason is Reason.EXCEEDS_CLUSTER))


def lower_request(case: Case) -> Iterator[Trial]:
    """Lower one request by less than half. Pods often ask for a node's full size, part of which system pods use."""
    if not (request := case.request):
        return
    commonest, _ = max(request.shapes, key=lambda each: each[1])
    # What claims add to a request is not the pod's to lower.
    claimed = {name for shape, _ in request.shapes if shape.devices for name, _ in shape.devices.charged}
    for resource, asked in commonest.requests:
        if resource in claimed:
            continue
        if amount := _most_that_starts(case, request, resource, asked):
            written = format_quantity(resource, amount)
            text = (
                f"request at most {describe_amount(resource, amount)} a member, not {format_quantity(resource, asked)}"
            )
            change = Change(kind="LowerRequest", text=text, requests={resource: written})
            yield case.try_edit(_ShapeChange(change, partial(_capped, resource, amount)).edit(case))


def relaxations(case: Case) -> list[Relaxation]:
    """Every constraint that the gang could give up and that new nodes may not meet, even if that alone is no help."""
    pods, settings = case.gang.waiting or case.gang.members, case.gang.settings
    drops = (*_node_filter_drops(_node_filters(pods)), *_pod_constraint_drops(pods))
    found: list[Relaxation] = [each.edit for each in drops]
    if settings.required and not settings.leader_first:
        found.append(partial(_preferring, key=settings.required))
    return found


def _try_each(case: Case, request: GangRequest, changes: list[_ShapeChange]) -> Iterator[Trial]:
    for each in changes:
        if _helps(case, _reshaped(request, each.reshape)):
            yield case.try_edit(each.edit(case, unblocks=case.gang.reason is Reason.EXCEEDS_CLUSTER))


def _helps(case: Case, alternative: Alternative) -> bool:
    """Whether the gang would start, or would at least no longer be too large for the cluster."""
    prospect = case.what_if(alternative)
    if case.gang.reason is Reason.EXCEEDS_CLUSTER:
        return prospect is not Prospect.EXCEEDS_CLUSTER
    return prospect in (Prospect.STARTS, Prospect.PREEMPTS)


def _reshaped(request: GangRequest, reshape: _Reshape) -> Alternative:
    return Alternative(shapes={shape: reshape(shape) for shape, _ in request.shapes})


def _most_that_starts(case: Case, request: GangRequest, resource: str, asked: int) -> int | None:
    if resource not in _REQUEST_STEPS and not is_device(resource):
        return None

    def is_too_much(amount: int) -> bool:
        return case.what_if(_reshaped(request, partial(_capped, resource, amount))) is not Prospect.STARTS

    step = _REQUEST_STEPS.get(resource, 1)
    amounts = range((asked // 2 // step + 1) * step, min(asked, 2**62), step)  # The length must fit in 64 bits.
    if not amounts or is_too_much(amounts[0]):
        return None
    return amounts[bisect_left(amounts, True, key=is_too_much) - 1]


def _preferring(case: Case, key: str) -> Edit:
    text, members = f"make the topology {key} preferred, not required", []
    # Once the PodGroup requires no topology, one in the members' annotations would apply. So that must go too.
    if case.gang.group and (requiring := [pod for pod in case.gang.members if pod.traits.settings.required]):
        text += ", and take gangsched.io/topology-required off its members"
        members = [annotated(pod, required=None) for pod in requiring]
    change = Change(kind="PreferTopology", text=text, names=[key])
    return Edit(change, [*with_settings(case, required=None, preferred=_levels(case, key)), *members])


def _levels(case: Case, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((key, *case.gang.settings.preferred)))


def _node_filters(pods: Sequence[Pod]) -> list[NodeFilter]:
    return list(dict.fromkeys(pod.shape.nodes for pod in pods))[:_MOST_OF_A_KIND]


def _tolerations(case: Case, filters: list[NodeFilter]) -> Iterator[_ShapeChange]:
    keys = dict.fromkeys(taint.key for each in filters for taint in untolerated_taints(case.view.nodes, each))
    # Kubernetes' own taints mark nodes that are unhealthy or that run the control plane, so they are never suggested.
    for key in [key for key in keys if not key.partition("/")[0].endswith("kubernetes.io")][:_MOST_OF_A_KIND]:
        change = Change(kind="Tolerate", text=f"tolerate the taint {key}", names=[key])
        yield _ShapeChange(change, partial(_tolerating, key))


def _node_filter_drops(filters: list[NodeFilter]) -> Iterator[_ShapeChange]:
    keys = dict.fromkeys(requirement.key for each in filters for requirement in each.selector)
    for key in list(keys)[:_MOST_OF_A_KIND]:
        change = Change(kind="DropNodeSelector", text=f"drop {key} from the node selector", names=[key])
        yield _ShapeChange(change, partial(_without_selector, key))
    if any(each.terms != NodeFilter().terms for each in filters):
        change = Change(kind="DropNodeAffinity", text="drop the required node affinity")
        yield _ShapeChange(change, _without_node_affinity)


def _pod_constraint_drops(pods: Sequence[Pod]) -> Iterator[_ShapeChange]:
    for field, change in _POD_CONSTRAINTS.items():
        if any(getattr(pod.shape, field) for pod in pods):
            yield _ShapeChange(change, partial(_without_pod_constraint, field))


def _tolerating(key: str, shape: Shape) -> Shape:
    tolerations = (*shape.nodes.tolerations, Toleration(key, "Exists"))
    return replace(shape, nodes=replace(shape.nodes, tolerations=tolerations))


def _without_selector(key: str, shape: Shape) -> Shape:
    selector = tuple(each for each in shape.nodes.selector if each.key != key)
    return replace(shape, nodes=replace(shape.nodes, selector=selector))


def _without_node_affinity(shape: Shape) -> Shape:
    return replace(shape, nodes=replace(shape.nodes, terms=NodeFilter().terms))


def _without_pod_constraint(field: str, shape: Shape) -> Shape:
    return replace(shape, **{field: ()})


def _capped(resource: str, most: int, shape: Shape) -> Shape:
    def capped(amounts: Amounts) -> Amounts:
        return freeze({name: min(amount, most) if name == resource else amount for name, amount in amounts})

    devices = shape.devices and replace(shape.devices, extended=capped(shape.devices.extended))
    return replace(shape, requests=capped(shape.requests), devices=devices)


def _uncordoned(node: Node) -> Node:
    return replace(node, taints=tuple(taint for taint in node.taints if taint != CORDON), bare_cordon=False)
