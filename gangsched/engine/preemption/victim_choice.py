"""Chooses victims among candidates: remove them in order until the gang fits, then put back all that can stay.

Each try is the ordinary placement on the cluster without the victims, quota included. Two ways of removing are
compared. The first stops at the first candidate that suffices, which suits victims that span nodes. The second also
removes all candidates of the same victim order and picks the cheapest nodes, which suits many small victims that are
scattered over the cluster.
"""

import numpy as np

from gangsched.engine.capacity.forecast import Forecast, first_true
from gangsched.engine.preemption.candidate_table import CandidateTable, VictimOrder
from gangsched.engine.preemption.reprieve import Plan, Reprieve
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats, Mask, per_domain
from gangsched.engine.state.state import State

_PRICE = 3000.0
"""The node cost of one victim pod of the lowest order. It is meant to outweigh preferences for nodes."""
_PODS_PER_UNIT = 8
"""So many candidate pods add a unit of work to the array operations of one choice."""


def choose(state: State, forecast: Forecast, leaving: Mask, table: CandidateTable) -> Plan | None:
    """Return the cheaper plan of the two ways, or None.

    `leaving` are the pods that go anyway but do not free enough.
    """
    owners, rows, nodes = table.owners, state.assigned.rows[table.slots], len(forecast.placer.pool)
    state.work.add(len(table.slots) // _PODS_PER_UNIT)
    removed_at = np.where(leaving, -1, np.nan)
    removed_at[table.slots] = np.where(rows >= 0, owners, np.nan)
    prices = (_PRICE * np.bincount(owners) * (1 + table.grades) ** 2).astype(np.float64)[owners]
    # These prices matter only if the budget leaves no search for a better placement than this one.
    found = forecast.first(range(len(table)), lambda last: removed_at <= last, per_domain(rows, prices, nodes))
    if found is None:
        return None

    first, plans, numbers = int(found[0]), [], np.arange(len(table))
    tried: Mask | None = None
    for last in dict.fromkeys((first, int(table.grades.searchsorted(table.grades[first], "right")) - 1)):
        taken = (owners <= last) & (rows >= 0)
        price: Floats = per_domain(rows[taken], prices[taken], nodes)
        placement = (not forecast.placer.is_over_budget and forecast.solve(removed_at <= last, price)) or found[1]
        used = np.zeros(nodes, np.bool_)
        used[[state.ledger.nodes.index[node] for node in placement.amounts()]] = True
        near = table.with_any(taken & used[rows])
        if tried is not None and (near == tried).all():
            continue
        tried = near
        # Victims on other nodes matter only to quota and to constraints between pods.
        for cap in reversed(forecast.now.caps):
            near = _with_quota(state, forecast, leaving, table, near, cap)
        for some in (near, numbers <= last)[: 2 if last == first else 1]:
            whole = table.in_gangs_of(some & table.is_minimum)
            if plan := Reprieve(state, forecast, leaving, table.candidates(some | whole), price).plan():
                plans.append(plan)
                break
    return min(plans, key=_plan_cost, default=None)


def _with_quota(
    state: State, forecast: Forecast, leaving: Mask, table: CandidateTable, some: Mask, cap: limits.Cap
) -> Mask:
    """Add to `some` the first candidates that free the quota that this cap still lacks."""
    assigned_pods = state.assigned

    def admits(taken: Mask) -> bool:
        gone = leaving.copy()
        gone[table.slots] = taken[table.owners]
        return not limits.exceeded(limits.after(state, [cap], gone & (assigned_pods.rows >= 0)), forecast.placer.demand)

    if admits(some):
        return some
    frees = limits.charged_to(state, cap) & (assigned_pods.asks(cap.resource) > 0)
    helps = table.with_any(frees[table.slots])
    removed_at = np.where(helps, helps.cumsum(), np.inf)
    more: Mask = removed_at <= first_true(
        range(int(helps.sum())), lambda count: admits(some | (removed_at <= count)), 1
    )
    return some | more


def _plan_cost(plan: Plan) -> list[VictimOrder]:
    """A sort key: the best plan takes the fewest pods of the highest victim order, then of the next, and so on."""
    return sorted((each.victim_order for each in plan.victims for _ in each.unit.pods), reverse=True)
