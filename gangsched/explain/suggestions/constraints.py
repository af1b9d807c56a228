"""Remedies that open more of the present nodes to a gang."""

import dataclasses
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from gangsched.core.judging.room import room_for
from gangsched.core.placing.eligibility import eligible
from gangsched.core.records.arrays import slots
from gangsched.core.records.decisions import Preempt, Start, Wait
from gangsched.core.records.demand import Demand
from gangsched.explain.answers import Change
from gangsched.explain.filter_counts import untolerated
from gangsched.explain.suggestions.edits import recreated, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.nodes import CORDON
from gangsched.model.pods import Pod
from gangsched.model.quantities import format_quantity, freeze, is_device
from gangsched.model.reasons import Reason
from gangsched.model.shapes import NodeFilter, Toleration
from gangsched.model.text import listed

Loosening = Callable[[Case], Edit]
_Widening = Callable[[NodeFilter], NodeFilter]

_MOST_OF_A_KIND = 4
_STEPS = {"cpu": 100, "memory": 64 * 2**20}
_POD_RULES = {
    "affinity": Change(kind="DropPodAffinity", text="drop the required pod affinity"),
    "anti_affinity": Change(kind="DropPodAntiAffinity", text="drop the required pod anti-affinity"),
    "spread": Change(kind="DropTopologySpread", text="drop the topology spread constraints"),
}


def uncordon(case: Case) -> Iterator[Trial]:
    if not (demand := case.demand):
        return
    nodes, room = case.state.ledger.nodes, room_for(case.state, case.gang, demand.resources)
    gain = np.zeros(len(nodes.rows), np.int64)
    for shape in {kind.shape for kind in demand.kinds}:
        lenient = _tolerating(CORDON.key)(shape.nodes)
        gain += slots(room, shape.requests, eligible(nodes, lenient) & ~eligible(nodes, shape.nodes))
    useful = [node for row in np.flatnonzero(gain).tolist() if (node := nodes.rows[row])]
    useful.sort(key=lambda node: (-gain[nodes.index[node.name]], node.name))

    def edit_of(count: int) -> Edit:
        names = [node.name for node in useful[:count]]
        opened = [
            replace(n, taints=tuple(t for t in n.taints if t != CORDON), bare_cordon=False) for n in useful[:count]
        ]
        return Edit(Change(kind="Uncordon", text=f"uncordon {listed(names)}", names=names), opened)

    if useful and _helps(case, _altered(demand, _with_filter(_tolerating(CORDON.key)))):
        yield case.least(len(useful), edit_of)


def widen_node_filter(case: Case) -> Iterator[Trial]:
    if not (demand := case.demand):
        return
    filters = _filters(demand.pods)
    for change, widen in (*_tolerations(case, filters), *_widenings(filters)):
        alter = _with_filter(widen)
        if _helps(case, _altered(demand, alter)):
            yield case.attempt(recreated(case, change, alter, unblocks=_exceeds_cluster(case)))


def drop_pod_rule(case: Case) -> Iterator[Trial]:
    if not (demand := case.demand):
        return
    for change, alter in _droppings(demand.pods):
        if _helps(case, _altered(demand, alter)):
            yield case.attempt(recreated(case, change, alter, unblocks=_exceeds_cluster(case)))


def prefer_topology(case: Case) -> Iterator[Trial]:
    demand = case.demand
    if not demand or not (key := demand.required) or case.gang.spec.stage:
        return
    if _helps(case, dataclasses.replace(demand, required=None, preferred=_levels(case, key))):
        yield case.attempt(_preferring(case, key)._replace(unblocks=_exceeds_cluster(case)))


def loosenings(case: Case) -> list[Loosening]:
    """Each constraint that the gang could give up and that new nodes may not meet, whether or not that alone helps."""
    pods, spec = list(case.gang.waiting.values()) or case.gang.members(), case.gang.spec
    altering = [*((change, _with_filter(widen)) for change, widen in _widenings(_filters(pods))), *_droppings(pods)]
    found: list[Loosening] = [partial(recreated, change=change, alter=alter) for change, alter in altering]
    return [*found, partial(_preferring, key=spec.required)] if spec.required and not spec.stage else found


def lower_request(case: Case) -> Iterator[Trial]:
    """By less than a half. Pods often ask for a node's nominal size, which its system pods never leave."""
    if not (demand := case.demand):
        return
    requests = dict(max(demand.kinds, key=lambda kind: len(kind.pods)).shape.requests)
    for name, asked in requests.items():
        if not (name in _STEPS or is_device(name)):
            continue

        def alter(amount: int, name: str = name) -> Callable[[Pod], Pod]:
            def lowered(pod: Pod) -> Pod:
                own = dict(pod.shape.requests)
                return replace(
                    pod, shape=replace(pod.shape, requests=freeze(own | {name: min(own.get(name, 0), amount)}))
                )

            return lowered

        def is_too_much(amount: int, alter: Callable[[int], Callable[[Pod], Pod]] = alter) -> bool:
            return not isinstance(case.decide(_altered(demand, alter(amount))), Start)

        step = _STEPS.get(name, 1)
        amounts = range((asked // 2 // step + 1) * step, min(asked, 2**62), step)
        if amounts and not is_too_much(amounts[0]):
            amount = amounts[bisect_left(amounts, True, key=is_too_much) - 1]
            written = format_quantity(name, amount)
            text = f"request at most {written} {name} a member, not {format_quantity(name, asked)}"
            change = Change(kind="LowerRequest", text=text, requests={name: written})
            yield case.attempt(recreated(case, change, alter(amount)))


def _preferring(case: Case, key: str) -> Edit:
    text, put = f"make the topology {key} preferred, not required", []
    # The members' annotations would fill the gap in the PodGroup, and may name another topology.
    if case.gang.group and (pods := [pod for pod in case.gang.members() if pod.traits.settings.required]):
        text += ", and take gangsched.io/topology-required off its members"
        put = [replace(p, traits=replace(p.traits, settings=replace(p.traits.settings, required=None))) for p in pods]
    change = Change(kind="PreferTopology", text=text, names=[key])
    return Edit(change, [*with_settings(case, required=None, preferred=_levels(case, key)), *put])


def _levels(case: Case, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((key, *case.gang.spec.preferred)))


def _droppings(pods: list[Pod]) -> Iterator[tuple[Change, Callable[[Pod], Pod]]]:
    for field, change in _POD_RULES.items():

        def alter(pod: Pod, field: str = field) -> Pod:
            return replace(pod, shape=replace(pod.shape, **{field: ()}))

        if any(getattr(pod.shape, field) for pod in pods):
            yield change, alter


def _filters(pods: list[Pod]) -> list[NodeFilter]:
    return list(dict.fromkeys(pod.shape.nodes for pod in pods))[:_MOST_OF_A_KIND]


def _tolerations(case: Case, filters: list[NodeFilter]) -> Iterator[tuple[Change, _Widening]]:
    taints = dict.fromkeys(taint.key for each in filters for taint in untolerated(case.state.ledger.nodes, each))
    # Kubernetes' own taints mark nodes that are unwell or that run the control plane.
    for key in [key for key in taints if not key.partition("/")[0].endswith("kubernetes.io")][:_MOST_OF_A_KIND]:
        yield Change(kind="Tolerate", text=f"tolerate the taint {key}", names=[key]), _tolerating(key)


def _widenings(filters: list[NodeFilter]) -> Iterator[tuple[Change, _Widening]]:
    for key in list(dict.fromkeys(r.key for each in filters for r in each.selector))[:_MOST_OF_A_KIND]:
        yield Change(kind="DropNodeSelector", text=f"drop {key} from the node selector", names=[key]), _without(key)
    if any(each.terms != NodeFilter().terms for each in filters):
        change = Change(kind="DropNodeAffinity", text="drop the required node affinity")
        yield change, lambda wanted: NodeFilter(wanted.selector, tolerations=wanted.tolerations)


def _tolerating(key: str) -> _Widening:
    return lambda wanted: replace(wanted, tolerations=(*wanted.tolerations, Toleration(key, "Exists")))


def _without(key: str) -> _Widening:
    return lambda wanted: replace(wanted, selector=tuple(each for each in wanted.selector if each.key != key))


def _with_filter(widen: _Widening) -> Callable[[Pod], Pod]:
    return lambda pod: replace(pod, shape=replace(pod.shape, nodes=widen(pod.shape.nodes)))


def _altered(demand: Demand, alter: Callable[[Pod], Pod]) -> Demand:
    shapes = {kind.shape: alter(kind.pods[0]).shape for kind in demand.kinds}
    return dataclasses.replace(demand, pods=[replace(pod, shape=shapes[pod.shape]) for pod in demand.pods])


def _exceeds_cluster(case: Case) -> bool:
    return case.gang.shown is not None and case.gang.shown.reason is Reason.EXCEEDS_CLUSTER


def _helps(case: Case, demand: Demand) -> bool:
    """Whether the gang would start, or at least could one day."""
    decision = case.decide(demand)
    still_exceeds = isinstance(decision, Wait) and decision.reason is Reason.EXCEEDS_CLUSTER
    return isinstance(decision, Start | Preempt) or (_exceeds_cluster(case) and not still_exceeds)
