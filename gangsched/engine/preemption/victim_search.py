"""Searches for victims that a gang is allowed to take, given guarantees, disruption budgets and ranks.

1. Pick the guarantees that the gang may reclaim, and list the candidates (`candidates.py`).
2. Choose victims among them (`victim_choice.py`).
3. If the plan breaks a disruption budget or the rule on ranks (`ranks.py`), drop the offending candidates and choose
   again, for a bounded number of rounds.
4. If budgets leave no plan, choose again without those that have delayed a reclaim for long enough.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.preemption import candidates, victim_choice
from gangsched.engine.preemption.candidate_table import CandidateTable
from gangsched.engine.preemption.disruption_budgets import Budgets, ForceTimes
from gangsched.engine.preemption.ranks import AfterPreemption
from gangsched.engine.preemption.reprieve import Plan
from gangsched.engine.preemption.units import Unit
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.causes import (
    BudgetForbids,
    Cause,
    TooFewVictims,
    VictimsOutrank,
    VictimsProtected,
)
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.context import Budget
from gangsched.model.pods import Pod

_MOST_ROUNDS = 7
"""The most plans to make, each without the victims that a budget or a rank forbade in the one before."""


class VictimSearch:
    def __init__(self, state: State, gang: Gang, forecast: Forecast, leaving: Mask, since: float, at: float) -> None:
        """It searches for what may be evicted at the time `at`, by a gang that has had a plan from `since` on."""
        self._state, self._gang, self._forecast, self._leaving = state, gang, forecast, leaving
        self._since, self._at = since, at
        self.later: set[float] = set()
        """The times at which more could be evicted."""
        self.force_times = ForceTimes()
        self.overridden: Budget | None = None
        self._sides = guarantees.reclaimable(state, gang, forecast.placer.demand.charges)
        self._budgets = Budgets(state)
        self._budget: Budget | None = None
        self._outranked = False
        self._causes: dict[Cause, None] = {TooFewVictims(): None}

    def run(self) -> Plan | None:
        """Reclaim the guarantees that the gang is within now, then those that it would be within after evictions."""
        state, gang, forecast = self._state, self._gang, self._forecast
        within = [queue for queue in self._sides if guarantees.is_within(state, gang, queue)]
        evictable = candidates.evictable_pods(state, gang, within)
        if not evictable.any():
            return None
        if open_resources := forecast.placer.demand.open_resources:
            # It is within these guarantees by the fewest devices that it could get, and must stay so with its own.
            own = (cap for each in within for cap in guarantees.as_caps(state, each, gang))
            forecast = forecast.within([cap for cap in own if cap.resource in open_resources])
        found = self._search_reclaiming(forecast, within, evictable)
        for more in _combinations([queue for queue in reversed(self._sides) if queue not in within]):
            if found:
                break
            # Reclaiming more guarantees adds no victim inside the deepest of them, so the gang must fit in that one
            # with the victims that it has already.
            caps = limits.after(state, guarantees.as_caps(state, more[0], gang), self._leaving | evictable)
            if limits.exceeded(caps, forecast.placer.demand):
                continue
            bounded = forecast.within([cap for each in more for cap in guarantees.as_caps(state, each, gang)])
            found = self._search_reclaiming(
                bounded, within + more, candidates.evictable_pods(state, gang, within + more)
            )
        return found

    def causes(self) -> list[Cause]:
        """Why the search found nothing."""
        budget: list[Cause] = [BudgetForbids(self._budget.name)] if self._budget else []
        return [*self._causes, *budget, *([VictimsOutrank()] if self._outranked else [])]

    def _search_reclaiming(self, forecast: Forecast, sides: list[Queue], evictable: Mask) -> Plan | None:
        if not forecast.may_fit(self._leaving | evictable):
            return None
        state, self._budgets = self._state, Budgets(self._state)
        table, later = candidates.find(state, self._gang, forecast.placer.pool, sides, self._at)
        found = self._search_among(forecast, table)
        if found or self._budget or (len(later) and state.budgets):
            self.force_times = candidates.force_times(state, self._gang, sides, self._since)
        if not found and self._budget and (due := {name for name, at in self.force_times.items() if at <= self._at}):
            self._budgets, self.overridden = Budgets(state, due), self._budget
            found = self._search_among(forecast, table)
        if found:
            return found
        self.later.update(later.tolist())
        if self._budget or (len(later) and state.budgets):
            self.later.update(self.force_times.values())
        untried = evictable & ~self._leaving
        untried[table.slots] = False
        if untried.any() and not len(later):
            self._causes[VictimsProtected()] = None
        if forecast.placer.constraints:
            self._causes[forecast.placer.forbidding()] = None
        return None

    def _search_among(self, forecast: Forecast, table: CandidateTable) -> Plan | None:
        for _ in range(_MOST_ROUNDS):
            found = victim_choice.choose(self._state, forecast, self._leaving, table) if len(table) else None
            if found is None:
                return None
            if budget := self._budgets.broken_by(self._budgets.cost(found.pods)):
                self._budget = budget
                table = table.without(self._over_budget(found, table, budget))
            elif (outranking := self._outranking(found, table)).any():
                table = table.without(outranking)
            else:
                return found
        return None

    def _over_budget(self, found: Plan, table: CandidateTable, broken: Budget) -> Mask:
        """The candidates to drop because of disruption budgets.

        These are the ones that break a budget by themselves. If there is none, spend each budget on the plan's first
        victims, and drop all others that would then exceed it.
        """
        budgets, assigned_pods = self._budgets, self._state.assigned.by_slot
        guarded = table.with_any(np.array([budgets.guards(assigned_pods[slot].pod) for slot in table.slots.tolist()]))
        drawing = table.candidates(table.in_gangs_of(guarded))
        forbidden = [each for each in drawing if budgets.broken_by(budgets.cost(_with_surplus(each.unit)))]
        if not forbidden:
            spent: Counter[Budget] = Counter()
            planned = {each.number for each in found.victims}
            for each in sorted(drawing, key=lambda each: each.number not in planned):
                if budgets.broken_by(spent + (cost := budgets.cost(each.unit.pods))):
                    forbidden.append(each)
                else:
                    spent += cost
        forbidden = forbidden or [each for each in drawing if broken in budgets.cost(each.unit.pods)]
        return np.isin(table.numbers, [each.number for each in forbidden])

    def _outranking(self, found: Plan, table: CandidateTable) -> Mask:
        """The candidates to drop because they outrank the gang, which is allowed only if nobody is owed afterwards."""
        depths, priorities = table.victim_orders[2:4]
        outranking: Mask = table.with_reason(EvictionReason.PRIORITY) & table.is_minimum & (depths > 0)
        whole: Mask = np.isin(table.numbers, [each.number for each in found.victims if each.unit.is_minimum])
        if not (outranking & whole).any():
            return outranking & whole
        amounts = self._state.charges(found.placement.amounts())
        after = AfterPreemption(self._state, self._gang, amounts, [each.unit for each in found.victims])
        depth, priority = after.rank()
        outranking &= (depths > depth) | ((depths == depth) & (priorities >= priority))
        if not (outranking & whole).any() or not after.somebody_is_owed():
            return outranking & False
        self._outranked = True
        return outranking


def _combinations(queues: list[Queue]) -> Iterator[list[Queue]]:
    """Yield each queue by itself, then the first two, the first three and so on."""
    yield from ([queue] for queue in queues)
    yield from (queues[:count] for count in range(2, len(queues) + 1))


def _with_surplus(unit: Unit) -> Iterable[Pod]:
    return unit.gang.placed.values() if unit.is_minimum else unit.pods
