"""Chooses victims among candidates: remove them in order until the gang fits, then put back all that can be.

Each try is the ordinary placement on the cluster without the victims, quota included. Two ways of removing are
compared. Stopping at the first candidate that suffices suits victims that span nodes. Removing all of that worth and
choosing the cheapest nodes suits many small ones, of which the first in order lie scattered.
"""

from bisect import bisect_right

import numpy as np

from gangsched.core.judging.forecast import Forecast
from gangsched.core.preempting.candidates import Candidate, Worth
from gangsched.core.preempting.reprieve import Plan, Reprieve
from gangsched.core.records.arrays import Floats, Mask, per_domain
from gangsched.core.records.state import State

_PRICE = 3000.0
"""Of one victim of the lowest worth: more than any preference for a node."""


def choose(state: State, forecast: Forecast, leaving: Mask, candidates: list[Candidate]) -> Plan | None:
    """`leaving` are the tenants that go in any case. They do not suffice."""
    tenants, rows, nodes = state.ledger.tenants, state.departures.rows, len(forecast.problem.pool)
    members = [each.unit.pods for each in candidates]
    sizes = np.fromiter(map(len, members), np.int64)
    slots = np.array([tenants[pod.uid].slot for pods in members for pod in pods], np.int64)
    owners = np.repeat(np.arange(len(candidates)), sizes)
    on_nodes = rows[slots] >= 0
    slots, owners = slots[on_nodes], owners[on_nodes]
    turn = np.where(leaving, -1, np.nan)
    turn[slots] = owners
    found = forecast.first(range(len(candidates)), lambda last: turn <= last)
    if found is None:
        return None

    worths = [each.worth for each in candidates]
    grades = np.searchsorted(_ends_of_runs(worths), owners, side="right")
    prices = _PRICE * sizes[owners] * (1.0 + grades) ** 2
    first, plans = int(found[0]), []
    tried: set[int] | None = None
    for last in dict.fromkeys((first, bisect_right(worths, worths[first]) - 1)):
        taken = owners <= last
        price: Floats = per_domain(rows[slots[taken]], prices[taken], nodes)
        placement = forecast.solve(turn <= last, price) or found[1]
        used = np.zeros(nodes, np.bool_)
        used[[state.ledger.nodes.index[node] for node in placement.held()]] = True
        near = set(owners[used[rows[slots]] & taken].tolist())
        if near == tried:
            continue
        tried = near
        whole = {candidates[n].unit.gang for n in near if worths[n].is_minimum}
        surplus = {n for n in range(last + 1) if not worths[n].is_minimum and candidates[n].unit.gang in whole}
        nearby = [candidates[n] for n in sorted(near | surplus)]
        # Victims on other nodes matter only to quota and to rules between pods.
        for some in (nearby, candidates[: last + 1])[: 2 if last == first else 1]:
            if plan := Reprieve(state, forecast, leaving, some, price).plan():
                plans.append(plan)
                break
    return min(plans, key=_harm, default=None)


def _ends_of_runs(worths: list[Worth]) -> list[int]:
    ends = [0]
    while ends[-1] < len(worths):
        ends.append(bisect_right(worths, worths[ends[-1]]))
    return ends[1:]


def _harm(plan: Plan) -> list[Worth]:
    """The least takes the fewest pods of the highest worth, then of the next, and so on."""
    return sorted((each.worth for each in plan.victims for _ in each.unit.pods), reverse=True)
