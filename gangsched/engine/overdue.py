"""Keeps a long gang from reserving ahead of a larger one that has waited for very long.

Taking turns with lighter users doubles the wait of a user who has several large gangs in line, and each turn may last
for days. Short gangs and those no smaller keep their turns, so a sweep of equal gangs still lets a colleague through.
"""

from collections.abc import Callable

from gangsched.engine.decide import decide
from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import pool_of
from gangsched.engine.state.decisions import Decision, Reserve
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

_OVERDUE = 12 * 3600
_LONG = 4 * 3600


def goes_first(
    state: State, gang: Gang, demand: Demand, decision: Decision, oldest: Callable[[Gang, float], Gang | None]
) -> Gang | None:
    """The gang that reserves in place of this one. `oldest` finds its oldest peer that has waited since some time."""
    if not isinstance(decision, Reserve) or demand.tier is not Tier.MINIMUM or gang.key in state.reservations:
        return None
    if guesses.runtime_of(state, gang) <= _LONG or not (other := oldest(gang, state.now - _OVERDUE)):
        return None
    if (
        not isinstance(theirs := other.demand, Demand)
        or other.is_costly
        or _size(state, theirs) <= _size(state, demand)
    ):
        return None
    competes = pool_of(state, gang) & pool_of(state, other)
    return other if competes and isinstance(decide(state, other, theirs), Reserve) else None


def _size(state: State, demand: Demand) -> float:
    """Its largest share of any of the cluster's resources."""
    totals = ((amount, state.ledger.allocatable(name).sum(dtype=float)) for name, amount in demand.least.items())
    return max((float(amount / total) for amount, total in totals if total), default=0)
