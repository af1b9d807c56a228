"""How much of a pool's room, or of a limit, is guessed to be left at each time. No decision uses this.

Time is cut into steps that grow by a tenth each, so a line of any length costs the same for each gang.
"""

from typing import NamedTuple

import numpy as np

from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats, Mask
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.reservations import Booking, nodes_of
from gangsched.engine.state.state import State

STEPS: Floats = np.append(0, 10 * 1.1 ** np.arange(160))
"""The seconds from now at which each step begins. The last is over a year off."""
_WIDTHS = np.append(np.diff(STEPS), STEPS[-1])
_NEXT = np.arange(1, len(STEPS) + 1)
_ROUNDING = 1 - 1e-9


class Claim(NamedTuple):
    """What one gang takes of one resource."""

    left: Floats
    """By step, if nothing more starts. Gangs differ in it, since not all may evict scavengers or use booked nodes."""
    taken: Floats
    """By step, what the gangs before it take of that."""
    amount: float


def seconds_left(state: State, scavengers_stay: bool) -> Floats:
    """For each slot, how long its pod is guessed to go on. It is NaN if the pod is not expected to end."""
    table = state.assigned
    left = table.ends - state.now
    unknown = (table.ends == SOME_TIME) | (left < 0)
    ran = np.maximum(state.now - table.starts, 0)
    left[unknown] = np.maximum(ran, table.usual - ran)[unknown]
    if not scavengers_stay:
        left[state.scavenging()] = 0
    return left


def room_left(state: State, left: Floats, pool: Mask, resource: str, closed: list[Booking]) -> Floats:
    """What the pool's nodes have free of the resource in all, if nothing more starts."""

    def on(nodes: Mask) -> Floats:
        free = np.maximum(state.ledger.free(resource)[nodes], 0).sum(dtype=float)
        return float(free) + _freed(state, left, np.append(nodes, False)[state.assigned.rows], resource)

    found = on(pool)
    for booking in closed:
        during = (booking.since - state.now <= STEPS) & (booking.deadline - state.now > STEPS)
        found -= during * on(pool & nodes_of(state.ledger.nodes, [booking]))
    return found


def quota_left(state: State, left: Floats, cap: limits.Cap) -> Floats:
    return float(cap.left) + _freed(state, left, limits.charged_to(state, cap), cap.resource)


def first_fit(claims: list[Claim], earliest: float, length: float) -> int | None:
    """The first step from which all claims can be met for so long. One that is shorter than a step shares it."""
    share = np.minimum(length / _WIDTHS, 1) * _ROUNDING
    is_short = np.zeros(len(STEPS), np.bool_)
    for left, taken, amount in claims:
        is_short |= left - taken < amount * share
    shortages = np.append(0, is_short.cumsum())
    fits = shortages[np.maximum(np.searchsorted(STEPS, STEPS + length), _NEXT)] == shortages[:-1]
    fits[: np.searchsorted(STEPS, earliest)] = False
    return int(fits.argmax()) if fits.any() else None


def take(claims: list[Claim], start: float, length: float) -> None:
    share = np.clip((np.minimum(STEPS + _WIDTHS, start + length) - np.maximum(STEPS, start)) / _WIDTHS, 0, 1)
    for _, taken, amount in claims:
        taken += amount * share


def _freed(state: State, left: Floats, among: Mask, resource: str) -> Floats:
    among = among & (left <= STEPS[-1])
    amounts = state.assigned.asks(resource)[among].astype(float)
    return np.bincount(np.searchsorted(STEPS, left[among]), amounts, len(STEPS)).cumsum().astype(float)
