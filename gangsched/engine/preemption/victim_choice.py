"""Chooses victims among candidates: remove them in order until the gang fits, then put back all that can be.

Each try is the ordinary placement on the cluster without the victims, quota included. Two ways of removing are
compared. Stopping at the first candidate that suffices suits victims that span nodes. Removing all of that worth and
choosing the cheapest nodes suits many small ones, of which the first in order lie scattered.
"""

import numpy as np

from gangsched.engine.capacity.forecast import Forecast, first_true
from gangsched.engine.preemption.candidate_table import Offer, Worth
from gangsched.engine.preemption.reprieve import Plan, Reprieve
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats, Mask, per_domain
from gangsched.engine.state.state import State

_PRICE = 3000.0
"""Of one victim of the lowest worth: more than any preference for a node."""


def choose(state: State, forecast: Forecast, leaving: Mask, offer: Offer) -> Plan | None:
    """`leaving` are the tenants that go in any case. They do not suffice."""
    owners, rows, nodes = offer.owners, state.assigned.rows[offer.slots], len(forecast.placer.pool)
    turn = np.where(leaving, -1, np.nan)
    turn[offer.slots] = np.where(rows >= 0, owners, np.nan)
    found = forecast.first(range(len(offer)), lambda last: turn <= last)
    if found is None:
        return None

    prices = (_PRICE * np.bincount(owners) * (1 + offer.grades) ** 2).astype(np.float64)[owners]
    first, plans, numbers = int(found[0]), [], np.arange(len(offer))
    tried: Mask | None = None
    for last in dict.fromkeys((first, int(offer.grades.searchsorted(offer.grades[first], "right")) - 1)):
        taken = (owners <= last) & (rows >= 0)
        price: Floats = per_domain(rows[taken], prices[taken], nodes)
        placement = forecast.solve(turn <= last, price) or found[1]
        used = np.zeros(nodes, np.bool_)
        used[[state.ledger.nodes.index[node] for node in placement.amounts()]] = True
        near = offer.with_any(taken & used[rows])
        if tried is not None and (near == tried).all():
            continue
        tried = near
        # Victims on other nodes matter only to quota and to rules between pods.
        for cap in reversed(forecast.now.caps):
            near = _with_quota(state, forecast, leaving, offer, near, cap)
        for some in (near, numbers <= last)[: 2 if last == first else 1]:
            whole = offer.in_gangs_of(some & offer.is_minimum)
            if plan := Reprieve(state, forecast, leaving, offer.candidates(some | whole), price).plan():
                plans.append(plan)
                break
    return min(plans, key=_harm, default=None)


def _with_quota(state: State, forecast: Forecast, leaving: Mask, offer: Offer, some: Mask, cap: limits.Cap) -> Mask:
    """These, and the first that free what this cap still lacks."""
    assigned_pods = state.assigned

    def admits(taken: Mask) -> bool:
        gone = leaving.copy()
        gone[offer.slots] = taken[offer.owners]
        return not limits.exceeded(limits.after(state, [cap], gone & (assigned_pods.rows >= 0)), forecast.placer.demand)

    if admits(some):
        return some
    frees = limits.charged_to(state, [cap.queue]) & (assigned_pods.asks(cap.resource) > 0)
    helps = offer.with_any(frees[offer.slots])
    turn = np.where(helps, helps.cumsum(), np.inf)
    more: Mask = turn <= first_true(range(int(helps.sum())), lambda count: admits(some | (turn <= count)), 1)
    return some | more


def _harm(plan: Plan) -> list[Worth]:
    """The least takes the fewest pods of the highest worth, then of the next, and so on."""
    return sorted((each.worth for each in plan.victims for _ in each.unit.pods), reverse=True)
