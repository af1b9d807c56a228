"""How many nodes each of a gang's constraints removes, one after the other."""

from collections.abc import Iterator

import numpy as np

from gangsched.core.gangs.needs import obstacle
from gangsched.core.judging.room import in_the_way, room_for, unreserved_room, with_promises
from gangsched.core.placing.bounds import capped_slots
from gangsched.core.placing.constraints.rule import Rule
from gangsched.core.placing.eligibility import selected
from gangsched.core.placing.placement import Problem
from gangsched.core.placing.topology import Topology
from gangsched.core.records.arrays import Mask, Room, slots
from gangsched.core.records.demand import TO_COME, Demand, Kind, in_binding_order
from gangsched.core.records.gang import Gang
from gangsched.core.records.nodes import Nodes
from gangsched.core.records.state import State
from gangsched.explain.answers import ShapeFit, Sieve
from gangsched.explain.gang_entries import quantities
from gangsched.model.nodes import CORDON, Taint
from gangsched.model.quantities import format_quantity, is_device
from gangsched.model.shapes import NodeFilter

_MOST_SHAPES = 5
_MOST_TAINTS = 8


def sift(state: State, gang: Gang) -> list[ShapeFit]:
    """For the commonest shapes among the members that wait."""
    demand = gang.demand
    if not isinstance(demand, Demand):
        pods = in_binding_order(pod for pod in gang.waiting.values() if not obstacle(state, pod))
        demand = Demand(pods, len(pods), required=gang.spec.required, priority=gang.spec.priority)
    if not demand.pods:
        return []
    problem = Problem(state, with_promises(demand, in_the_way(state, gang)))
    for rule in problem.rules:
        rule.reset(())
    room, kinds = room_for(state, gang, demand.resources), sorted(demand.kinds, key=lambda kind: -len(kind.pods))
    return [_sift(state, gang, problem, kind, room) for kind in kinds[:_MOST_SHAPES]]


def untolerated(nodes: Nodes, wanted: NodeFilter) -> dict[Taint, Mask]:
    """The taints that keep such pods off nodes, each with its nodes. The commonest is first."""
    rows: dict[Taint, list[int]] = {}
    for row, node in enumerate(nodes.rows):
        for taint in node.taints if node else ():
            rows.setdefault(taint, []).append(row)
    hard = (t for t in rows if t.effect != "PreferNoSchedule" and not any(x.tolerates(t) for x in wanted.tolerations))
    everyone = np.arange(len(nodes.rows))
    return {taint: np.isin(everyone, rows[taint]) for taint in sorted(hard, key=lambda t: (-len(rows[t]), t.key))}


def _sift(state: State, gang: Gang, problem: Problem, kind: Kind, room: Room) -> ShapeFit:
    left, sieves = state.ledger.nodes.present(), []
    steps = (*_by_node(state.ledger.nodes, problem.demand, kind), *_by_room(state, gang, problem.rules, kind, room))
    for constraint, passes, is_declared in steps:
        removes, left = int(np.count_nonzero(left & ~passes)), left & passes
        if removes or is_declared:
            sieves.append(Sieve(constraint=constraint, removes=removes, left=int(np.count_nonzero(left))))
    return ShapeFit(
        members=len(kind.pods),
        example=TO_COME if kind.role == TO_COME else kind.pods[0].name,
        requests=quantities(kind.shape.requests),
        nodes=len(state.ledger.nodes.index),
        constraints=sieves,
        fit=int(capped_slots(kind, room, left, problem.rules).sum()),
    )


def _by_node(nodes: Nodes, demand: Demand, kind: Kind) -> Iterator[tuple[str, Mask, bool]]:
    """Each with the nodes that pass it, and whether the user wrote it, so that it shows even if it removes none."""
    wanted = kind.shape.nodes
    for requirement in wanted.selector:
        yield f"node selector {requirement}", nodes.matching((requirement,)), True
    if wanted.terms != NodeFilter().terms:
        yield "node affinity", selected(nodes, NodeFilter(terms=wanted.terms)), True
    taints = list(untolerated(nodes, wanted).items())
    for taint, tainted in taints[:_MOST_TAINTS]:
        value = f"={taint.value}" if taint.value else ""
        yield "cordoned" if taint == CORDON else f"taint {taint.key}{value}:{taint.effect}", ~tainted, False
    if others := [tainted for _, tainted in taints[_MOST_TAINTS:]]:
        yield "other taints", ~np.any(others, axis=0), False
    if demand.required:
        yield f"required topology {demand.required}", Topology(nodes, demand).reach(), True


def _by_room(state: State, gang: Gang, rules: list[Rule], kind: Kind, room: Room) -> Iterator[tuple[str, Mask, bool]]:
    ledger, present = state.ledger, state.ledger.nodes.present()
    requests = sorted(kind.shape.requests, key=lambda request: not is_device(request[0]))

    def holds(amounts: Room, *asked: tuple[str, int]) -> Mask:
        return np.greater(slots(amounts, asked, present), 0)

    def named(name: str, amount: int) -> str:
        return "a pod slot" if name == "pods" else f"{format_quantity(name, amount)} {name}"

    for name, amount in requests:
        yield f"too small for {named(name, amount)}", holds({name: ledger.allocatable(name)}, (name, amount)), False
    for rule in rules:
        if (possible := rule.possible(kind.pods[0])) is not None:
            yield rule.name or "volumes", possible, bool(rule.name)
    free = unreserved_room(state, gang, [name for name, _ in requests])
    for name, amount in requests:
        yield f"too full for {named(name, amount)}", holds(free, (name, amount)), False
    yield "reserved for other gangs", holds(room, *requests), False
