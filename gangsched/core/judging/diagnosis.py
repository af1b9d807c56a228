"""Turns a failed placement into a reason and one sentence with the numbers that matter."""

from dataclasses import replace

import numpy as np

from gangsched.core.judging.reservation_text import describe_obstacle
from gangsched.core.judging.room import unreserved_room
from gangsched.core.placing.bounds import Shortfall
from gangsched.core.placing.eligibility import exclusion
from gangsched.core.placing.placement import Everyone, Problem
from gangsched.core.records.arrays import Room, slots
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Placement, Wait
from gangsched.core.records.demand import TO_COME
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.model.quantities import describe
from gangsched.model.reasons import Reason
from gangsched.model.text import counted

_SEARCH_PAUSE = 5.0
"""After a search that used its whole budget, how long no change brings another."""


def diagnose(
    state: State, gang: Gang, problem: Problem, shortfall: Shortfall, room: Room, obstacles: list[Reservation]
) -> Wait:
    demand = problem.demand
    if hopeless := exceeds_cluster(state, problem):
        return hopeless
    cures = {Change.NODES, Change.QUEUES, Change.ROOM if demand.rest else Change.FIT}
    if shortfall.rule:
        cures |= {Change.PEERS, Change.STORAGE}
    if obstacles and gang.spec.runtime:
        cures.add(Change.RESERVATIONS)  # A later start may let it backfill.
    if obstacles and state.queues.has_guarantees:
        cures.add(Change.CLAIMS)  # The reserver may come to borrow, and then yields.
    if shortfall.gave_up:
        message = f"{_needs(problem, shortfall)}; the search ended without a placement, though one may exist"
        until = _pause(state, gang)
        cures |= {Change.ROOM, Change.STORAGE, Change.RESERVATIONS}
        return Wait(Reason.NO_PLACEMENT_FOUND, message, frozenset(cures), retry_at=until, paused_until=until)
    if obstacles:
        unhindered = Problem(state, replace(demand, promised=())) if demand.promised else problem
        otherwise = unhindered.solve(unreserved_room(state, gang, demand.resources))
        if isinstance(otherwise, Placement):
            wanted = {node for _, node in otherwise.members} | otherwise.to_come.keys()
            culprit = max(obstacles, key=lambda each: (len(wanted & each.held.keys()), each.gang))
            message = describe_obstacle(state, gang, culprit)
            return Wait(Reason.BEHIND_RESERVATION, message, frozenset(cures | {Change.RESERVATIONS}))
    message = f"{_needs(problem, shortfall)}; {_fits(problem, shortfall, room, 'now')}"
    return Wait(Reason.INSUFFICIENT_CAPACITY, message, frozenset(cures))


def _pause(state: State, gang: Gang) -> float | None:
    """Cures go unheard in a pause, so a search ends it. If that one began another, the gang would be polled."""
    if gang.wait is None or gang.wait.paused_until is None:
        return state.now + _SEARCH_PAUSE
    return gang.wait.paused_until if gang.wait.paused_until > state.now else None


def exceeds_cluster(state: State, problem: Problem) -> Wait | None:
    """Why the demand would not fit even if no pod ran, if that is certain."""
    ledger, demand = state.ledger, problem.demand

    def judge() -> Wait | None:
        room = {name: ledger.allocatable(name) for name in demand.resources}
        if len(demand.kinds) == 1 and not (demand.rest or problem.rules or problem.too_small(room)):
            return None  # For such a demand, counting is exact.
        shortfall = problem.solve(room, Everyone(), for_proof=True)
        if isinstance(shortfall, Placement) or shortfall.gave_up:
            return None
        if not ledger.nodes.index:
            why = "the cluster has no nodes"
        elif demand.required and not ledger.nodes.column(demand.required).values:
            why = f"no node has the label {demand.required}"
        else:
            why = _fits(problem, shortfall, room, "even on an empty cluster") + _other_nodes(state, problem, shortfall)
        cures = {Change.NODES, Change.STORAGE} if shortfall.rule else {Change.NODES}
        return Wait(Reason.EXCEEDS_CLUSTER, f"{_needs(problem, shortfall)}; {why}", frozenset(cures))

    # Rules depend on labels and claims, which the signature leaves out.
    return judge() if problem.rules else ledger.nodes.derived(("exceeds", demand.signature), judge)


def _needs(problem: Problem, shortfall: Shortfall) -> str:
    demand = problem.demand
    kind = shortfall.kind or (demand.kinds[0] if len(demand.kinds) == 1 else None)
    if kind is None:
        members = counted(demand.total, "member")
        what = f"{members} of {len(demand.kinds)} shapes, at least {describe(demand.least.items())} in all"
    else:
        requests = describe(kind.shape.requests)
        what = f"{shortfall.need} x {f'({requests})' if ',' in requests else requests}"
        if kind.role:
            what += f" for {TO_COME}" if kind.role == TO_COME else f" for the role {kind.role}"
    if demand.partial:
        what += " for each further member"
    if demand.rest:
        what += f" and {describe(demand.rest)} more for minResources"
    if demand.required:
        what += f" in {'its' if demand.anchors else 'one'} {demand.required.rpartition('/')[2]}"
    return f"needs {what}"


def _fits(problem: Problem, shortfall: Shortfall, room: Room, when: str) -> str:
    if shortfall.kind is None:
        text = f"that does not fit together {when}"
    elif shortfall.domain:
        text = f"{shortfall.domain} fits {shortfall.fit} {when}"
    else:
        text = f"{shortfall.fit or 'none'} fit{'s' * (shortfall.fit < 2)} {when}"
    if shortfall.rule:
        return f"{text}, limited by {shortfall.rule}"
    if shortfall.kind and (mask := problem.eligible(shortfall.kind)).any():
        requests = shortfall.kind.shape.requests
        scarce = min(requests, key=lambda request: int(slots(room, (request,), mask).sum()))[0]
        if len(requests) > 2 or scarce == "pods":
            return f"{text}, limited by {'pod slots' if scarce == 'pods' else scarce}"
    return text


def _other_nodes(state: State, problem: Problem, shortfall: Shortfall) -> str:
    """Why the nodes that are large enough cannot be used."""
    ledger, kind = state.ledger, shortfall.kind
    if kind is None:
        return ""
    whole = {name: ledger.allocatable(name) for name, _ in kind.shape.requests}
    barred = np.greater(slots(whole, kind.shape.requests, ledger.nodes.present() & ~problem.eligible(kind)), 0)
    why = exclusion(ledger.nodes, kind.shape.nodes, barred)
    return f"; {'other nodes' if shortfall.fit else 'the nodes that are large enough'} {why}" if why else ""
