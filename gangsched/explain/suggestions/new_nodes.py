"""The remedy of more nodes: copies of those that suit the gang best, or else nodes made to measure.

It offers plenty, sees how many are in use when the gang starts, and then tries fewer. Gangs ahead take their share
first, so the gang's own shortfall would often be too few.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gangsched.core.judging.room import room_for
from gangsched.core.placing.placement import Problem
from gangsched.core.placing.topology import Topology
from gangsched.core.records.arrays import per_domain, slots
from gangsched.core.records.demand import Demand, Kind
from gangsched.explain.answers import Change, NewNodes
from gangsched.explain.gang_entries import quantities
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, add, describe, freeze, total
from gangsched.model.reasons import CURED_BY_NODES
from gangsched.model.selectors import NODE_NAME, Requirement, as_int64
from gangsched.model.storage import Reach
from gangsched.model.text import counted

HOSTNAME = "kubernetes.io/hostname"
_MOST_MODELS = 8
_MOST_NODES = 10_000


class _Model(NamedTuple):
    node: Node
    """It has no name if it is made to measure."""
    own: int
    """Enough for the gang alone."""


def add_nodes(case: Case) -> Iterator[Trial]:
    demand, wait = case.demand, case.gang.shown
    if not demand or not wait or wait.reason not in CURED_BY_NODES:
        return
    if demand.mounting:
        demand = demand.split(partial(_reaches, case))
    problem = Problem(case.state, demand)
    for rule in problem.rules:
        rule.reset(())
    kinds = sorted(demand.kinds, key=lambda kind: -len(kind.pods))
    copies = [model for kind in kinds[:_MOST_MODELS] for model in _copies(case, problem, kind)]
    for models in (_merged(copies), _made_to_measure(case, demand, kinds)):
        if models and (trial := _fewest(case, models)):
            yield trial
            return


def _fewest(case: Case, models: list[_Model]) -> Trial | None:
    offered = [min(model.own + _for_the_others(case, model.node), _MOST_NODES // len(models)) for model in models]
    best, counts = case.attempt(_edit(models, offered)), offered
    if not best.starts:
        return None
    ledger = best.after.state.ledger
    taken = {*ledger.on_node, *(node for held in ledger.reservations.values() for node in held.held)}
    used = [sum(_name(at, number) in taken for number in range(count)) for at, count in enumerate(offered)]
    if used != offered and any(used) and (trial := case.attempt(_edit(models, used))).starts:
        best, counts = trial, used

    def edit_of(at: int, count: int) -> Edit:
        return _edit(models, [*counts[:at], count, *counts[at + 1 :]])

    for at in reversed(range(len(models))):
        fails = -1 if sum(counts) > counts[at] else 0
        fewer = counts[at] - 1
        if fewer > fails and case.allowance.lasts and (trial := case.attempt(edit_of(at, fewer))).starts:
            best = case.narrow(fails, fewer, trial, partial(edit_of, at))
            counts = [sum(n.name.startswith(_name(i, "")) for n in _nodes(best)) for i in range(len(models))]
    return _with_shares(case, best)


def _nodes(trial: Trial) -> list[Node]:
    return [fact for fact in trial.edit.put if isinstance(fact, Node)]


def _with_shares(case: Case, trial: Trial) -> Trial:
    """Say so if other gangs would start on the new nodes first, since the number is puzzling otherwise."""
    new = {node.name for node in _nodes(trial)}
    started = trial.after.started.items()
    if not (others := sum(key != case.gang.key and not new.isdisjoint(nodes.values()) for key, nodes in started)):
        return trial
    change = trial.edit.change
    told = replace(change, text=f"{change.text}, on which {counted(others, 'other gang')} would start first")
    return trial._replace(edit=trial.edit._replace(change=told))


def _name(model: int, number: int | str) -> str:
    return f"new node {model}.{number}"  # No real node has a space in its name.


def _edit(models: list[_Model], counts: list[int]) -> Edit:
    nodes, told, parts = [], [], []
    for at, ((model, _), count) in enumerate(zip(models, counts, strict=True)):
        names = [_name(at, number) for number in range(count)]
        nodes += [replace(model, name=name, labels={**model.labels, HOSTNAME: name}) for name in names]
        if count and model.name:
            told.append(NewNodes(count=count, like=model.name))
            parts.append(f"{counted(count, 'more node')} like {model.name}")
        elif count:
            told.append(NewNodes(count=count, allocatable=quantities(model.allocatable), labels=dict(model.labels)))
            labels = ", ".join(f"{key}={value}" for key, value in model.labels.items())
            parts.append(
                f"{counted(count, 'node')} with {describe(model.allocatable)}{labels and f', labelled {labels}'}"
            )
    return Edit(Change(kind="AddNodes", text=f"add {' and '.join(parts)}", nodes=told), nodes)


def _copies(case: Case, problem: Problem, kind: Kind) -> Iterator[_Model]:
    """The best node for this kind of member, in each of the domains over which it must spread."""
    state, demand = case.state, problem.demand
    requests = _whole(demand) if demand.required == HOSTNAME else kind.shape.requests
    nodes, mask = state.ledger.nodes, problem.masks[demand.kinds.index(kind)]
    holds = slots({name: state.ledger.allocatable(name) for name, _ in requests}, requests, mask)
    if not holds.any():
        return
    allowed = holds > 0
    for possible in (rule.possible(kind.pods[0]) for rule in problem.rules):
        allowed = allowed & possible if possible is not None and (allowed & possible).any() else allowed
    if demand.required:
        # All kinds must agree on the domain, so the one in which most members fit now is taken.
        codes, values = nodes.column(demand.required)
        room = room_for(state, case.gang, demand.resources)
        fit = sum(slots(room, k.shape.requests, m) for k, m in zip(demand.kinds, problem.masks, strict=True))
        merit = (per_domain(codes, np.asarray(fit), len(values)) + 1) * (per_domain(codes, allowed, len(values)) > 0)
        allowed = allowed & (codes == merit.argmax())
    apart = [each.term for each in kind.shape.spread if each.hard] + list(kind.shape.anti_affinity)
    keys = tuple(sorted({term.topology_key for term in apart} - {HOSTNAME}))
    among, codes = holds > 0 if keys and not demand.required else allowed, nodes.domains(keys).codes
    best: dict[int, Node] = {}
    for row in np.argsort(nodes.tie_break() - holds)[: np.count_nonzero(holds)].tolist():
        if among[row] and (node := nodes.rows[row]):
            best.setdefault(int(codes[row]), node)
    for node in list(best.values())[:_MOST_MODELS]:
        fresh = _with_daemons(case, node)
        yield _Model(fresh, len(kind.pods) + _enough(demand.rest, 1, fresh))


def _with_daemons(case: Case, node: Node) -> Node:
    """A new node comes with the pods of the DaemonSets, which leave less than it offers."""
    left = dict(node.allocatable)
    for tenant in case.state.ledger.on_node.get(node.name, {}).values():
        if (owner := tenant.pod.traits.controller) and owner.kind == "DaemonSet":
            add(left, tenant.pod.shape.requests, -1)
    return replace(node, allocatable=freeze(left))


def _merged(models: list[_Model]) -> list[_Model]:
    counts: Counter[str] = Counter()
    for model in models:
        counts[model.node.name] += model.own
    nodes = {model.node.name: model.node for model in models}
    return [_Model(nodes[name], count) for name, count in counts.items()][:_MOST_MODELS]


def _made_to_measure(case: Case, demand: Demand, kinds: list[Kind]) -> list[_Model]:
    """For each set of labels that members need, one that holds any of them, or all if they must share a node."""
    by_labels: dict[tuple[tuple[str, str], ...], list[Kind]] = {}
    for kind in kinds:
        labels = _labels(case, demand, kinds if demand.required == HOSTNAME else [kind])
        by_labels.setdefault(tuple(labels.items()), []).append(kind)
    models = []
    for written, alike in list(by_labels.items())[:_MOST_MODELS]:
        size = dict(_whole(demand) if demand.required == HOSTNAME else ())
        for name, amount in (request for kind in alike for request in kind.shape.requests):
            size[name] = max(amount, size.get(name, 0))
        node = Node("", freeze(dict(demand.rest) | size | {"pods": max(110, size["pods"])}), dict(written))
        models.append(_Model(node, sum(len(kind.pods) for kind in alike) + 1 + _enough(demand.rest, 1, node)))
    return models


def _whole(demand: Demand) -> Amounts:
    return freeze(total([demand.rest, *(pod.shape.requests for pod in demand.pods[: demand.total])]))


def _reaches(case: Case, pod: Pod) -> tuple[Reach, ...]:
    """Where the volumes are that it has already."""
    storage = case.state.storage
    return tuple(volume.reach for claim in storage.claims_of(pod) if (volume := storage.volume_for(claim)))


def _labels(case: Case, demand: Demand, kinds: list[Kind]) -> dict[str, str]:
    wanted: list[Requirement] = []
    for kind in kinds:
        wanted += [*kind.shape.nodes.selector, *next(iter(kind.shape.nodes.terms), ())]
        wanted += [each for reach in _reaches(case, kind.pods[0]) for each in next(iter(reach.terms), ())]
    labels = {r.key: value for r in wanted if r.key not in (NODE_NAME, HOSTNAME) and (value := _value(r)) is not None}
    if demand.required and demand.required != HOSTNAME:
        nodes = case.state.ledger.nodes
        values, home = nodes.column(demand.required).values, Topology(nodes, demand).home()
        labels.setdefault(demand.required, values[home or 0] if values else "new")
    return labels


def _value(requirement: Requirement) -> str | None:
    """One that the requirement accepts. None if the label had better be absent."""
    if requirement.operator in ("Gt", "Lt"):
        return str((as_int64(requirement.values[0]) or 0) + (1 if requirement.operator == "Gt" else -1))
    return {"In": next(iter(requirement.values), None), "Exists": "true"}.get(requirement.operator)


def _for_the_others(case: Case, node: Node) -> int:
    """For all that wait, since the order changes as gangs start."""
    others = (each for each in case.state.gangs.values() if each is not case.gang)
    demands = [each.demand for each in others if isinstance(each.demand, Demand)]
    pods = sum(_enough(kind.shape.requests, len(kind.pods), node) for each in demands for kind in each.kinds)
    return pods + sum(_enough(each.rest, 1, node) for each in demands)


def _enough(requests: Amounts, count: int, node: Node) -> int:
    """How many such nodes hold so many of these. A request that is too large for one counts as divisible."""
    offered = dict(node.allocatable)
    if not requests or any(name not in offered for name, _ in requests):
        return 0
    if holds := min(offered[name] // amount for name, amount in requests):
        return -(-count // holds)
    return count * max(-(-amount // offered[name]) for name, amount in requests)
