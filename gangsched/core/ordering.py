"""The order in which the gangs of one queue are tried."""

from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.core.demand import Demand, Tier
from gangsched.core.eligibility import eligible
from gangsched.core.gang import Gang
from gangsched.core.state import State
from gangsched.model.groups import GangKey


class Rank(NamedTuple):
    """The lowest goes first."""

    tier: Tier
    lowness: int
    length: float
    """Its run time while it is behind a reservation, where the shortest go first."""
    queued_since: float
    gang: GangKey


def seniority(gang: Gang) -> Rank:
    tier = gang.demand.tier if isinstance(gang.demand, Demand) else Tier.SURPLUS
    return Rank(tier, -gang.spec.priority, 0, gang.queued_since or 0, gang.key)


def rank(state: State, gang: Gang) -> Rank:
    tier, lowness, length, queued_since, key = seniority(gang)
    if gang.was_preempting:
        # First, or others would take the room that it has freed. The largest pods first, as they have least choice.
        largest = max((sum(dict(pod.shape.requests).values()) for pod in gang.waiting.values()), default=0)
        return Rank(Tier.UNFINISHED, 0, -largest, queued_since, key)
    if gang.was_starving or gang.key in state.starving:
        length = -1
    elif state.starving and any(same_pool(state, gang, state.gangs[reserver]) for reserver in state.starving):
        length = gang.spec.runtime or inf
    return Rank(tier, lowness, length, queued_since, key)


def goes_before(gang: Gang, other: Gang) -> bool:
    """Priorities mean nothing across queues."""
    if gang.spec.queue == other.spec.queue:
        return seniority(gang) < seniority(other)
    return seniority(gang)._replace(lowness=0) < seniority(other)._replace(lowness=0)


def pool_of(state: State, gang: Gang) -> int:
    """The nodes that some waiting member is eligible for, one bit for each."""
    nodes = state.ledger.nodes
    filters = gang.demand.filters if isinstance(gang.demand, Demand) else frozenset()

    def build() -> int:
        masks = [np.zeros(len(nodes.rows), np.bool_), *(eligible(nodes, each) for each in filters)]
        return int.from_bytes(np.packbits(np.any(masks, axis=0), bitorder="little").tobytes(), "little")

    return nodes.derived(filters, build)


def same_pool(state: State, gang: Gang, other: Gang) -> bool:
    ours, theirs = gang.demand, other.demand
    if isinstance(ours, Demand) and isinstance(theirs, Demand) and ours.filters == theirs.filters:
        return True
    return pool_of(state, gang) == pool_of(state, other)
