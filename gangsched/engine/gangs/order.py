"""The order in which the gangs of one queue are tried, as far as it follows from the gangs alone.

The shares of namespaces and users come between priority and length. See `quota/user_share.py`.
"""

from typing import NamedTuple

import numpy as np

from gangsched.engine.gangs import guesses
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose
from gangsched.model.shapes import NodeFilter


class Turn(NamedTuple):
    """A gang's sort key in the line. The lowest goes first."""

    tier: Tier
    negated_priority: int
    length: float
    """The gang's declared or guessed run time if a gang with the same eligible nodes has reserved, so that the shortest
    backfill first. It is negative for a gang that goes ahead of its peers, and otherwise 0.
    """
    queued_since: float
    gang: GangKey

    @property
    def yields_to_shares(self) -> bool:
        """False for a gang that goes ahead of its peers, or that runs already and needs repair."""
        return self.length >= 0 and self.tier >= Tier.MINIMUM


def seniority(gang: Gang) -> Turn:
    """The gang's turn by tier, priority and age alone, regardless of reservations."""
    tier = gang.demand.tier if isinstance(gang.demand, Demand) else Tier.SURPLUS
    return Turn(tier, -gang.spec.priority, 0, gang.queued_since or 0, gang.key)


def reserved_pools(state: State) -> frozenset[int]:
    """The pools of the starving gangs that have reserved. See `pool_of`."""
    return frozenset(pool_of(state, state.gangs[key]) for key in state.starving)


def turn_of(state: State, gang: Gang, reserved: frozenset[int]) -> Turn:
    """The gang's turn in the line. `reserved` is the result of `reserved_pools`."""
    tier, negated_priority, length, queued_since, key = seniority(gang)
    if Purpose.VICTIMS in gang.reserved_before:
        # The gang evicted before a restart, and goes first so that others do not take the room that it freed. Among
        # such gangs those with the largest pods go first, since they fit on the fewest nodes.
        largest = max((sum(dict(pod.shape.requests).values()) for pod in gang.waiting.values()), default=0)
        return Turn(Tier.UNFINISHED, 0, -largest, queued_since, key)
    if Purpose.STARVING in gang.reserved_before or gang.key in state.starving:
        length = -1
    elif pool_of(state, gang) in reserved:
        length = guesses.runtime_of(state, gang)
    return Turn(tier, negated_priority, length, queued_since, key)


def goes_before(gang: Gang, queue: str, turn: Turn) -> bool:
    """Whether the gang is senior to one with this queue and turn. Priorities are compared only within a queue."""
    if gang.spec.queue == queue:
        return seniority(gang) < turn
    return seniority(gang)._replace(negated_priority=0) < turn._replace(negated_priority=0)


def pool_of(state: State, gang: Gang) -> int:
    """The gang's pool: the nodes that some waiting member is eligible for, as one bit for each row."""
    return pool_with(state.ledger.nodes, gang.demand.filters if isinstance(gang.demand, Demand) else frozenset())


def pool_with(nodes: Nodes, filters: frozenset[NodeFilter]) -> int:
    def build() -> int:
        mask = np.zeros(len(nodes.rows), np.bool_)
        for each in filters:
            mask |= eligible(nodes, each)
        return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")

    return nodes.derived(filters, build)


def rows_of(nodes: Nodes, pool: int) -> Mask:
    rows = len(nodes.rows)
    packed = np.frombuffer(pool.to_bytes((max(rows, pool.bit_length()) + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=rows, bitorder="little").astype(np.bool_)
