"""Chooses victims among candidates: remove them in order until the gang fits, then put back all that can be.

Each try is the ordinary placement on the cluster without the victims, quota included. Two ways of removing are
compared. Stopping at the first candidate that suffices suits victims that span nodes. Removing all of that worth and
choosing the cheapest nodes suits many small ones, of which the first in order lie scattered.
"""

from typing import NamedTuple

import numpy as np

from gangsched.core import quota
from gangsched.core.arrays import Floats, Mask, per_domain
from gangsched.core.candidates import Candidate
from gangsched.core.decisions import Placement
from gangsched.core.departures import Gone
from gangsched.core.forecast import Forecast
from gangsched.core.gang import Gang
from gangsched.core.state import State
from gangsched.core.units import Unit, in_keeping_order, split, unit
from gangsched.model.pods import Pod


class Plan(NamedTuple):
    victims: list[Candidate]
    placement: Placement

    @property
    def pods(self) -> list[Pod]:
        return [pod for each in self.victims for pod in each.unit.pods]


def choose(state: State, forecast: Forecast, leaving: Mask, candidates: list[Candidate]) -> Plan | None:
    """`leaving` are the tenants that go in any case. They do not suffice."""
    tenants, rows = state.ledger.tenants, state.departures.rows
    sizes = np.array([len(each.unit.pods) for each in candidates], np.int64)
    slots = np.array([tenants[pod.uid].slot for each in candidates for pod in each.unit.pods], np.int64)
    owners = np.repeat(np.arange(len(candidates)), sizes)
    on_nodes = rows[slots] >= 0
    slots, owners = slots[on_nodes], owners[on_nodes]
    turn = np.where(leaving, -1, np.nan)
    turn[slots] = owners

    def price(last: int) -> Floats:
        """More than any preference, for each pod that would go with those on a node."""
        taken = owners <= last
        return per_domain(rows[slots[taken]], 3000 * sizes[owners[taken]], len(forecast.problem.pool))

    found = forecast.first(range(len(candidates)), lambda last: turn <= last)
    if found is None:
        return None
    first = int(found[0])
    peers = next((n - 1 for n in range(first, len(candidates)) if candidates[n].worth != candidates[first].worth), None)
    plans = []
    for last in dict.fromkeys((first, len(candidates) - 1 if peers is None else peers)):
        placement = forecast.solve(turn <= last, price(last)) or found[1]
        used = np.zeros(len(forecast.problem.pool), np.bool_)
        used[[state.ledger.nodes.index[node] for node in placement.held()]] = True
        near = [candidates[n] for n in np.unique(owners[used[rows[slots]] & (owners <= last)]).tolist()]
        whole = {each.unit.gang for each in near if each.unit.is_minimum}
        near_ids = set(map(id, near))
        near = [each for each in candidates[: last + 1] if id(each) in near_ids or each.unit.gang in whole]
        # Victims on other nodes matter only to quota and to rules between pods.
        for taken in (near, candidates[: last + 1])[: 2 if last == first else 1]:
            if plan := _Reprieve(state, forecast, leaving, taken).plan(price(last)):
                plans.append(plan)
                break
    return min(plans, key=lambda plan: len(plan.pods), default=None)


class _Reprieve:
    """Keeps the room up to date pod by pod, since there may be thousands to put back."""

    def __init__(self, state: State, forecast: Forecast, leaving: Mask, taken: list[Candidate]) -> None:
        self._state, self._forecast, self._taken = state, forecast, taken
        self._gone = leaving.copy()
        tenants = [state.ledger.tenants[pod.uid] for each in taken for pod in each.unit.pods]
        self._gone[[tenant.slot for tenant in tenants if tenant.node in state.ledger.nodes.index]] = True
        self._room = forecast.room(self._gone)
        self._caps = quota.after(state, forecast.caps, self._gone)

    def plan(self, price: Floats) -> Plan | None:
        placement = self._solve(price)
        if placement is None:
            return None
        victims: list[Candidate] = []
        whole: set[Gang] = set()
        queue = list(self._taken)
        while queue:
            candidate = queue.pop()
            each = candidate.unit
            if each.gang not in whole:
                if spared := self._without(each.pods, price):
                    placement = spared
                    continue
                if each.is_minimum and (instead := self._thinned(each, placement, price)):
                    placement = instead[0]
                    queue = [other for other in queue if other.unit.gang is not each.gang]
                    queue += [candidate._replace(unit=unit(each.gang, [pod], False)) for pod in instead[1]]
                    continue
            if each.is_minimum:
                whole.add(each.gang)
            victims.append(candidate)
        return Plan(victims[::-1], placement)

    def _thinned(self, minimum: Unit, placement: Placement, price: Floats) -> tuple[Placement, list[Pod]] | None:
        """If the gang can keep its minimum with members elsewhere, the placement and those that must then go."""
        gang, tenants = minimum.gang, self._state.ledger.tenants
        if len(minimum.pods) == len(gang.placed) or gang.spec.min_resources:
            return None
        nodes = placement.held()
        needed, surplus = split(gang, sorted(in_keeping_order(gang), key=lambda pod: tenants[pod.uid].node in nodes))
        spared = self._without(needed, price)
        return (spared, surplus) if spared else None

    def _without(self, pods: list[Pod], price: Floats) -> Placement | None:
        """Put these back for good if the gang still fits."""
        self._shift(pods, -1)
        if placement := self._solve(price):
            return placement
        self._shift(pods, 1)
        return None

    def _solve(self, price: Floats) -> Placement | None:
        problem = self._forecast.problem
        if quota.exceeded(self._caps, problem.demand):
            return None
        allowance = quota.allowance(self._caps, problem.demand)
        found = problem.solve(self._room, Gone(self._state.ledger, self._gone), price, allowance)
        return found if isinstance(found, Placement) else None

    def _shift(self, pods: list[Pod], sign: int) -> None:
        state = self._state
        for pod in pods:
            tenant = state.ledger.tenants[pod.uid]
            if (row := state.ledger.nodes.index.get(tenant.node)) is None:
                continue
            self._gone[tenant.slot] = sign > 0
            asks = dict(pod.shape.requests)
            for name, array in self._room.items():
                array[row] += sign * asks.get(name, 0)
            charged = state.queues.charged(tenant.queues)
            self._caps = [
                cap._replace(left=cap.left + sign * asks.get(cap.resource, 0)) if cap.queue in charged else cap
                for cap in self._caps
            ]
