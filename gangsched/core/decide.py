"""Decides what should happen to one gang now. It leaves no trace: only the engine commits a decision."""

from gangsched.core.decisions import Decision, Placement, Start, Wait
from gangsched.core.demand import Demand
from gangsched.core.diagnosis import diagnose
from gangsched.core.gang import Gang
from gangsched.core.placement import Problem
from gangsched.core.room import room_for
from gangsched.core.state import State


def decide(state: State, gang: Gang, demand: Demand | Wait) -> Decision:
    if isinstance(demand, Wait):
        return demand
    if gang.setback and gang.setback.retry_at and state.now < gang.setback.retry_at:
        return gang.setback

    problem = Problem(state, demand)
    room = room_for(state, gang, demand.resources)
    found = problem.solve(room)
    if isinstance(found, Placement):
        return Start(found)
    return diagnose(state, gang, problem, found, room)
