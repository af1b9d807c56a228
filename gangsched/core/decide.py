"""Decides what should happen to one gang now. It leaves no trace: only the engine commits a decision."""

from dataclasses import replace

import numpy as np

from gangsched.core import starvation
from gangsched.core.judging import quota
from gangsched.core.judging.diagnosis import diagnose
from gangsched.core.judging.ordering import pool_of
from gangsched.core.judging.room import backfill_nodes, in_the_way, room_for, with_promises
from gangsched.core.placing.placement import Problem
from gangsched.core.preempting import candidates, preemption
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Decision, Placement, Reserve, Start, Wait
from gangsched.core.records.demand import TO_COME, Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.core.starvation import Refusal
from gangsched.model.reasons import Purpose, Reason

_FOR_GOOD = frozenset({Change.QUEUES, Change.NODES})
"""The cures of a wait that no pod's leaving can end."""


def decide(state: State, gang: Gang, demand: Demand | Wait) -> Decision:
    if isinstance(demand, Wait):
        return demand
    if gang.setback and gang.setback.retry_at and state.now < gang.setback.retry_at:
        return gang.setback

    obstacles = in_the_way(state, gang)
    problem = Problem(state, with_promises(demand, obstacles))
    outcome = _start(state, gang, problem, obstacles)
    if isinstance(outcome, Start) or demand.partial:
        return outcome
    if outcome.reason is Reason.EXCEEDS_CLUSTER or outcome.cures <= _FOR_GOOD:
        return outcome

    held = state.ledger.reservations.get(gang.key)
    if held and held.purpose is Purpose.VICTIMS and (following := preemption.follow(state, gang, problem, held)):
        return following
    planned = preemption.plan(state, gang, problem, outcome)
    return _reserve(state, gang, problem, planned) if isinstance(planned, Wait) else planned


def _start(state: State, gang: Gang, problem: Problem, obstacles: list[Reservation]) -> Start | Wait:
    demand = problem.demand
    caps = quota.limits(state, gang, demand, obstacles, spare=True)
    if cap := quota.exceeded(caps, demand):
        for_good = quota.is_hopeless(cap, demand)
        cures = _FOR_GOOD if for_good else _FOR_GOOD | {Change.ROOM, Change.RESERVATIONS}
        if obstacles and state.queues.has_guarantees and not for_good:
            cures |= {Change.CLAIMS}  # The reserver may come to borrow, and then yields.
        return Wait(Reason.QUOTA_EXCEEDED, quota.describe_cap(cap, demand), cures)

    room = room_for(state, gang, demand.resources, obstacles)
    inside = backfill_nodes(state, gang, obstacles)
    # A gang that may backfill does, which leaves the unreserved room to those that may not.
    bias = None if inside is None else np.where(inside, -1.5, 0.0)
    found = problem.solve(room, bias=bias, allowance=quota.allowance(caps, demand) if caps else None)
    if not isinstance(found, Placement):
        wait = diagnose(state, gang, problem, found, room, obstacles)
        # With several shapes, it may be quota that rules out the choice of members that has room.
        if caps and len(demand.kinds) > 1 and wait.reason is not Reason.EXCEEDS_CLUSTER:
            return replace(wait, cures=wait.cures | {Change.ROOM})
        return wait
    nodes = {node for _, node in found.members}
    backfills = inside is not None and any(inside[state.ledger.nodes.index[node]] for node in nodes)
    if inside is not None and caps and not backfills:
        # On other nodes, it may still run on the reserver's quota.
        unlent = quota.limits(state, gang, demand, in_the_way(state, gang, backfill=False), spare=True)
        backfills = quota.exceeded(unlent, demand) is not None
    return Start(found, backfills, starvation.displaced(state, gang, None if caps else nodes))


def _reserve(state: State, gang: Gang, problem: Problem, wait: Wait) -> Reserve | Wait:
    planned = starvation.plan(state, gang, problem)
    if planned is Refusal.NOT_YET:
        entitled_at = starvation.entitled_at(state, gang, problem)
        return replace(wait, retry_at=min(entitled_at, wait.retry_at or entitled_at))
    if planned is Refusal.NOT_ITS_TURN:
        return replace(wait, cures=wait.cures | {Change.RESERVATIONS})
    cures = wait.cures | {Change.ROOM, Change.DEPARTURES, Change.RESERVATIONS}
    wait = replace(
        wait, cures=cures, local=not (problem.rules or problem.demand.rest or TO_COME in problem.demand.roles)
    )
    if isinstance(planned, Refusal):
        return replace(wait, contends=planned is Refusal.NODES_TAKEN)
    displaces = starvation.displaced(state, gang, planned.held, pool_of(state, gang))
    retry_at = min(filter(None, (candidates.next_overrun(state, gang), wait.retry_at)), default=None)
    return Reserve(planned, replace(wait, retry_at=retry_at), displaces)
