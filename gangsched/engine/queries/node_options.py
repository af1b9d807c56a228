"""Finds the nodes that would give a gang more room: the cordoned ones that it fits, and the best ones to copy."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from gangsched.engine.capacity.free import room_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.placement.placer import Placer
from gangsched.engine.placement.topology import Topology
from gangsched.engine.state.arrays import Mask, Room, per_domain, slots
from gangsched.engine.state.demand import Demand, PodSet
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.node_options import HOSTNAME, NodeOptions, PodSetOptions
from gangsched.model.nodes import CORDON, Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, freeze, total
from gangsched.model.storage import Reach
from gangsched.model.tolerations import Toleration

_MOST_POD_SETS = 8
_MOST_DOMAINS = 8


def node_options(state: State, key: GangKey) -> NodeOptions:
    gang, nodes = state.gangs[key], state.ledger.nodes
    if not isinstance(demand := gang.demand, Demand):
        raise ValueError(f"gang {key} has no request")
    if demand.mounting:
        demand = demand.split(partial(_volumes, state))
    placer, room = Placer(state, demand), room_now(state, gang, demand.resources, obstacles_now(state, gang))
    for constraint in placer.constraints:
        constraint.reset(())
    pod_sets = tuple(
        PodSetOptions(
            shape=pod_set.shape,
            members=len(pod_set.pods),
            volumes=_volumes(state, pod_set.pods[0]),
            best_nodes=_best_nodes(state, placer, pod_set, room) if rank < _MOST_POD_SETS else (),
        )
        for rank, pod_set in enumerate(sorted(demand.pod_sets, key=lambda pod_set: -len(pod_set.pods)))
    )
    domains = nodes.column(demand.required).values if demand.required else []
    domain = domains[Topology(nodes, demand).home() or 0] if domains else None
    return NodeOptions(cordoned=_cordoned(nodes, demand, room), pod_sets=pod_sets, total=_total(demand), domain=domain)


def _volumes(state: State, pod: Pod) -> tuple[Reach, ...]:
    storage = state.storage
    return tuple(volume.reach for claim in storage.claims_of(pod) if (volume := storage.volume_for(claim)))


def _total(demand: Demand) -> Amounts:
    return freeze(total([demand.rest, *(pod.shape.requests for pod in demand.pods[: demand.total])]))


def _cordoned(nodes: Nodes, demand: Demand, room: Room) -> tuple[Node, ...]:
    gain = np.zeros(len(nodes.rows), np.int64)
    for shape in {pod_set.shape for pod_set in demand.pod_sets}:
        tolerant = replace(shape.nodes, tolerations=(*shape.nodes.tolerations, Toleration(CORDON.key, "Exists")))
        gain += slots(room, shape.requests, eligible(nodes, tolerant) & ~eligible(nodes, shape.nodes))
    useful = [node for row in np.flatnonzero(gain).tolist() if (node := nodes.rows[row])]
    return tuple(sorted(useful, key=lambda node: (-gain[nodes.index[node.name]], node.name)))


def _best_nodes(state: State, placer: Placer, pod_set: PodSet, room: Room) -> tuple[Node, ...]:
    nodes, demand = state.ledger.nodes, placer.demand
    requests = _total(demand) if demand.required == HOSTNAME else pod_set.shape.requests
    allocatable = {name: state.ledger.allocatable(name) for name, _ in requests}
    capacity = slots(allocatable, requests, placer.masks[demand.pod_sets.index(pod_set)])
    if not capacity.any():
        return ()
    apart = [each.term for each in pod_set.shape.spread if each.hard] + list(pod_set.shape.anti_affinity)
    spread_keys = tuple(sorted({term.topology_key for term in apart} - {HOSTNAME}))
    candidates = capacity > 0
    # Members that must spread may need a new node in any domain, even in one that their constraints bar for now.
    if demand.required or not spread_keys:
        candidates = _narrowed(nodes, placer, pod_set, room, candidates)
    codes = nodes.domains(spread_keys).codes
    best: dict[tuple[int, str | None], Node] = {}
    for row in np.argsort(nodes.tie_break() - capacity)[: np.count_nonzero(capacity)].tolist():
        if candidates[row] and (node := nodes.rows[row]):
            # A limit may bar the flavor of the best node.
            flavor = nodes.flavor_of(node.name) if state.queues.has_flavor_limits else None
            best.setdefault((int(codes[row]), flavor), node)
    return tuple(best.values())[:_MOST_DOMAINS]


def _narrowed(nodes: Nodes, placer: Placer, pod_set: PodSet, room: Room, candidates: Mask) -> Mask:
    """Keep the candidates that the other constraints allow. A constraint that would leave none is skipped."""
    demand = placer.demand
    for constraint in placer.constraints:
        if (possible := constraint.possible(pod_set.pods[0])) is not None and (candidates & possible).any():
            candidates = candidates & possible
    if not demand.required:
        return candidates
    # All pod sets must agree on the required domain, so each takes the one in which most members fit now.
    codes, values = nodes.column(demand.required)
    fit = sum(slots(room, each.shape.requests, mask) for each, mask in zip(demand.pod_sets, placer.masks, strict=True))
    merit = (per_domain(codes, np.asarray(fit), len(values)) + 1) * (per_domain(codes, candidates, len(values)) > 0)
    in_best_domain: Mask = codes == merit.argmax()
    return candidates & in_best_domain
