"""Steers short gangs onto nodes that are booked later, which leaves the others to long gangs that may not go there."""

from math import inf

import numpy as np

from gangsched.engine.gangs.guesses import runtime_of
from gangsched.engine.gangs.time_to_leave import time_to_leave
from gangsched.engine.state.arrays import Floats
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

_COST = 1.25
"""It outweighs any difference in how full nodes are, but not the pull of a reservation that the gang may backfill."""
_ALLOWANCE_FOR_A_GUESS = 4
"""A wrong guess costs an eviction, so a gang is drawn to booked nodes only if it could run this many times as long."""


def with_bookings(state: State, gang: Gang, bias: Floats | None) -> Floats | None:
    """Add node costs that prefer the booked nodes on which the gang is safe, and avoid those where it is not."""
    if not state.bookings:
        return bias
    runtime = runtime_of(state, gang) * (1 if gang.spec.declared else _ALLOWANCE_FOR_A_GUESS)
    gone_by = state.now + min(runtime, gang.spec.runtime or inf) + time_to_leave(state, gang)
    costs = np.zeros(len(state.ledger.nodes.rows))
    for booking in state.bookings.values():
        rows = booking.on(state.ledger.nodes).rows
        is_safe = booking.admits(gang.spec.queue) or gone_by < booking.since
        costs[rows] = np.where(is_safe & (costs[rows] <= 0), -_COST, _COST)
    return costs if bias is None else bias + costs
