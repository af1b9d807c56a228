"""Applies a gang's constraints to the nodes one after the other, and counts the nodes that are left after each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.free import room_now, unreserved_room
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.gangs.next_demand import why_pod_is_blocked
from gangsched.engine.placement.bounds import capped_slots
from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.placement.constraints.devices import DeviceClaims
from gangsched.engine.placement.eligibility import declaring, selected
from gangsched.engine.placement.placer import Placer
from gangsched.engine.placement.topology import Topology
from gangsched.engine.state.arrays import Mask, Room, slots
from gangsched.engine.state.demand import TO_COME, Demand, PodSet, in_binding_order
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.reservations import nodes_of
from gangsched.engine.state.state import State
from gangsched.model.filter_counts import FilterCounts, FilterStep, untolerated_taints
from gangsched.model.groups import GangKey
from gangsched.model.nodes import CORDON
from gangsched.model.quantities import describe_amount, is_device
from gangsched.model.shapes import NodeFilter

_MOST_SHAPES = 5
_MOST_TAINTS = 8


class _Filter(NamedTuple):
    constraint: str
    passes: Mask
    declared: bool = False


def filter_counts(state: State, key: GangKey) -> tuple[FilterCounts, ...]:
    gang = state.gangs[key]
    demand = gang.demand
    if not isinstance(demand, Demand):
        # The gang cannot be tried yet, so the counts are for the members that it has so far.
        pods = in_binding_order(pod for pod in gang.waiting.values() if not why_pod_is_blocked(state, pod))
        demand = Demand(pods, len(pods), required=gang.spec.required, priority=gang.spec.priority)
    if not demand.pods:
        return ()
    obstacles = obstacles_now(state, gang)
    placer = Placer(state, demand.with_reserved_members(obstacles.in_the_way))
    for constraint in placer.constraints:
        constraint.reset(())
    room = room_now(state, gang, demand.resources, obstacles)
    commonest = sorted(demand.pod_sets, key=lambda pod_set: -len(pod_set.pods))[:_MOST_SHAPES]
    return tuple(_count(state, gang, placer, pod_set, room) for pod_set in commonest)


def _count(state: State, gang: Gang, placer: Placer, pod_set: PodSet, room: Room) -> FilterCounts:
    nodes = state.ledger.nodes
    left, steps = nodes.present(), []
    for each in (
        *_node_filters(nodes, placer.demand, pod_set),
        *_room_filters(state, gang, placer.constraints, pod_set, room),
    ):
        left = left & each.passes
        steps.append(FilterStep(each.constraint, int(np.count_nonzero(left)), each.declared))
    return FilterCounts(
        shape=pod_set.shape,
        members=len(pod_set.pods),
        example=TO_COME if pod_set.role == TO_COME else pod_set.pods[0].name,
        nodes=len(nodes.index),
        steps=tuple(steps),
        fit=int(capped_slots(pod_set, room, left, placer.constraints).sum()),
    )


def _node_filters(nodes: Nodes, demand: Demand, pod_set: PodSet) -> Iterator[_Filter]:
    """The constraints that depend on a node's labels and taints."""

    def all_but(names: list[str]) -> Mask:
        return np.isin(np.arange(len(nodes.rows)), [nodes.index[name] for name in names], invert=True)

    wanted = pod_set.shape.nodes
    for requirement in wanted.selector:
        yield _Filter(f"node selector {requirement}", nodes.matching((requirement,)), declared=True)
    if wanted.terms != NodeFilter().terms:
        yield _Filter("node affinity", selected(nodes, NodeFilter(terms=wanted.terms)), declared=True)
    for feature in wanted.features:
        yield _Filter(f"node feature {feature}", declaring(nodes, (feature,)), declared=True)
    taints = list(untolerated_taints(filter(None, nodes.rows), wanted).items())
    for taint, names in taints[:_MOST_TAINTS]:
        value = f"={taint.value}" if taint.value else ""
        yield _Filter("cordoned" if taint == CORDON else f"taint {taint.key}{value}:{taint.effect}", all_but(names))
    if others := [name for _, names in taints[_MOST_TAINTS:] for name in names]:
        yield _Filter("other taints", all_but(others))
    if demand.required:
        yield _Filter(f"required topology {demand.required}", Topology(nodes, demand).reach(), declared=True)


def _room_filters(
    state: State, gang: Gang, constraints: list[Constraint], pod_set: PodSet, room: Room
) -> Iterator[_Filter]:
    """The constraints that depend on a node's size, on the pods that run, and on reservations."""
    ledger, present = state.ledger, state.ledger.nodes.present()
    requests = sorted(pod_set.shape.requests, key=lambda request: not is_device(request[0]))

    def fits(amounts: Room, *asked: tuple[str, int]) -> Mask:
        return np.greater(slots(amounts, asked, present), 0)

    def named(name: str, amount: int) -> str:
        return "a pod slot" if name == "pods" else describe_amount(name, amount)

    for name, amount in requests:
        yield _Filter(f"too small for {named(name, amount)}", fits({name: ledger.allocatable(name)}, (name, amount)))
    unmatched = None
    for constraint in constraints:
        possible = constraint.possible(pod_set.pods[0])
        if isinstance(constraint, DeviceClaims):
            unmatched = possible  # It removes the full nodes too, and those are better counted as full.
        elif possible is not None:
            yield _Filter(constraint.name or "volumes", possible, declared=bool(constraint.name))
    free = unreserved_room(state, gang, [name for name, _ in requests])
    for name, amount in requests:
        yield _Filter(f"too full for {named(name, amount)}", fits(free, (name, amount)))
    if unmatched is not None:
        yield _Filter("too few free devices match its claims", unmatched)
    for booking in obstacles_now(state, gang).booked if state.bookings else ():
        yield _Filter(f"booking {booking.name}", ~nodes_of(ledger.nodes, [booking]))
    yield _Filter("reserved for other gangs", fits(room, *requests))
