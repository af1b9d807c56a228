"""Decides what should happen to one gang now. It leaves no trace: only the engine commits a decision."""

from dataclasses import replace

import numpy as np

from gangsched.core import starvation
from gangsched.core.changes import Change
from gangsched.core.decisions import Decision, Placement, Reserve, Start, Wait
from gangsched.core.demand import Demand
from gangsched.core.diagnosis import diagnose
from gangsched.core.gang import Gang
from gangsched.core.ordering import pool_of
from gangsched.core.placement import Problem
from gangsched.core.room import backfill_nodes, in_the_way, room_for, with_promises
from gangsched.core.starvation import Refusal
from gangsched.core.state import State
from gangsched.model.reasons import Reason


def decide(state: State, gang: Gang, demand: Demand | Wait) -> Decision:
    if isinstance(demand, Wait):
        return demand
    if gang.setback and gang.setback.retry_at and state.now < gang.setback.retry_at:
        return gang.setback

    obstacles = in_the_way(state, gang)
    problem = Problem(state, with_promises(demand, obstacles))
    room = room_for(state, gang, demand.resources, obstacles)
    inside = backfill_nodes(state, gang, obstacles)
    # A gang that may backfill does, which leaves the unreserved room to those that may not.
    found = problem.solve(room, bias=None if inside is None else np.where(inside, -1.5, 0.0))
    if isinstance(found, Placement):
        nodes = {node for _, node in found.members}
        backfills = inside is not None and any(inside[state.ledger.nodes.index[node]] for node in nodes)
        return Start(found, backfills, starvation.displaced(state, gang, nodes))

    wait = diagnose(state, gang, problem, found, room, obstacles)
    if demand.partial or wait.reason is Reason.EXCEEDS_CLUSTER:
        return wait
    return _reserve(state, gang, problem, wait)


def _reserve(state: State, gang: Gang, problem: Problem, wait: Wait) -> Reserve | Wait:
    planned = starvation.plan(state, gang, problem)
    if planned is Refusal.NOT_YET:
        entitled_at = starvation.entitled_at(state, gang, problem)
        return replace(wait, retry_at=min(entitled_at, wait.retry_at or entitled_at))
    if planned is Refusal.NOT_ITS_TURN:
        return replace(wait, cures=wait.cures | {Change.RESERVATIONS})
    cures = wait.cures | {Change.ROOM, Change.DEPARTURES, Change.RESERVATIONS}
    if isinstance(planned, Refusal):
        return replace(wait, cures=cures, contends=planned is Refusal.NODES_TAKEN)
    displaces = starvation.displaced(state, gang, planned.held, pool_of(state, gang))
    return Reserve(planned, replace(wait, cures=cures), displaces)
