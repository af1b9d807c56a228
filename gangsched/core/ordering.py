"""The order in which gangs are tried."""

from typing import NamedTuple

from gangsched.core.demand import Demand, Tier
from gangsched.core.gang import Gang
from gangsched.model.groups import GangKey


class Rank(NamedTuple):
    """The lowest goes first."""

    tier: Tier
    lowness: int
    queued_since: float
    gang: GangKey


def rank(gang: Gang) -> Rank:
    tier = gang.demand.tier if isinstance(gang.demand, Demand) else Tier.SURPLUS
    return Rank(tier, -gang.spec.priority, gang.queued_since or 0, gang.key)
