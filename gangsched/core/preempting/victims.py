"""Chooses victims among candidates: remove them in order until the gang fits, then put back all that can be.

Each try is the ordinary placement on the cluster without the victims, quota included. Two ways of removing are
compared. Stopping at the first candidate that suffices suits victims that span nodes. Removing all of that worth and
choosing the cheapest nodes suits many small ones, of which the first in order lie scattered.
"""

from collections.abc import Iterator

import numpy as np

from gangsched.core.judging import quota
from gangsched.core.judging.forecast import Forecast, first_true
from gangsched.core.preempting.offer import Offer, Worth
from gangsched.core.preempting.reprieve import Plan, Reprieve
from gangsched.core.records.arrays import Floats, Mask, per_domain
from gangsched.core.records.state import State

_PRICE = 3000.0
"""Of one victim of the lowest worth: more than any preference for a node."""


def choose(state: State, forecast: Forecast, leaving: Mask, offer: Offer) -> Plan | None:
    """`leaving` are the tenants that go in any case. They do not suffice."""
    owners, rows, nodes = offer.owners, state.departures.rows[offer.slots], len(forecast.problem.pool)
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
        used[[state.ledger.nodes.index[node] for node in placement.held()]] = True
        near = offer.with_any(taken & used[rows])
        if tried is not None and (near == tried).all():
            continue
        tried = near
        for some in _ever_more(state, forecast, leaving, offer, near, numbers <= first):
            whole = offer.in_gangs_of(some & offer.is_minimum)
            if plan := Reprieve(state, forecast, leaving, offer.candidates(some | whole), price).plan():
                plans.append(plan)
                break
    return min(plans, key=_harm, default=None)


def _ever_more(
    state: State, forecast: Forecast, leaving: Mask, offer: Offer, near: Mask, enough: Mask
) -> Iterator[Mask]:
    """Victims on other nodes matter only to quota and to rules between pods. `enough` are sure to suffice."""
    numbers, on_nodes = np.arange(len(offer)), state.departures.rows >= 0

    def is_within_quota(count: float) -> bool:
        gone = leaving.copy()
        gone[offer.slots] = (near | (numbers < count))[offer.owners]
        return not quota.exceeded(quota.after(state, forecast.caps, gone & on_nodes), forecast.problem.demand)

    some = near | (numbers < first_true(range(int(enough.sum())), is_within_quota, 0)) if forecast.caps else near
    yield some
    if not (near & ~enough).any() and (enough & ~some).any():
        yield enough


def _harm(plan: Plan) -> list[Worth]:
    """The least takes the fewest pods of the highest worth, then of the next, and so on."""
    return sorted((each.worth for each in plan.victims for _ in each.unit.pods), reverse=True)
