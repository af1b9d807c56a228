"""Finds victims that a gang may take: which guarantees it can claim, and whom budgets and ranks forbid."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.preemption import candidates, victim_choice
from gangsched.engine.preemption.candidate_table import Offer
from gangsched.engine.preemption.disruption_budgets import Budgets
from gangsched.engine.preemption.ranks import Aftermath
from gangsched.engine.preemption.reprieve import Plan
from gangsched.engine.preemption.units import Unit
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.causes import (
    BudgetForbids,
    Cause,
    OtherPodsForbid,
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
from gangsched.model.quantities import total

_MOST_ROUNDS = 7
"""Of planning again without victims that a budget or a rank forbids."""


class VictimSearch:
    def __init__(self, state: State, gang: Gang, forecast: Forecast, leaving: Mask) -> None:
        self._state, self._gang, self._forecast, self._leaving = state, gang, forecast, leaving
        self._sides = guarantees.naming(state, gang, forecast.placer.demand.least)
        self._budgets = Budgets(state)
        self._budget: Budget | None = None
        self._outranked = False
        self._causes: dict[Cause, None] = {TooFewVictims(): None}

    def run(self) -> Plan | None:
        """Claim the guarantees that hold the gang now, then those that would once victims inside them are gone."""
        state, gang, forecast = self._state, self._gang, self._forecast
        within = [queue for queue in self._sides if guarantees.is_within(state, gang, queue)]
        reach = candidates.reach(state, gang, within)
        if not reach.any():
            return None
        found = self._claiming(forecast, within, reach)
        for more in _combinations([queue for queue in reversed(self._sides) if queue not in within]):
            if found:
                break
            # Claiming more adds no victim inside the deepest of them.
            caps = limits.after(state, guarantees.as_caps(state, more[0], gang), self._leaving | reach)
            if limits.exceeded(caps, forecast.placer.demand):
                continue
            bounded = forecast.within([cap for each in more for cap in guarantees.as_caps(state, each, gang)])
            found = self._claiming(bounded, within + more, candidates.reach(state, gang, within + more))
        return found

    def causes(self) -> list[Cause]:
        """Why the search found nothing."""
        budget: list[Cause] = [BudgetForbids(self._budget.name)] if self._budget else []
        return [*self._causes, *budget, *([VictimsOutrank()] if self._outranked else [])]

    def _claiming(self, forecast: Forecast, sides: list[Queue], reach: Mask) -> Plan | None:
        if not forecast.may_fit(self._leaving | reach):
            return None
        offer = candidates.find(self._state, self._gang, forecast.placer.pool, sides)
        if found := self._among(forecast, offer):
            return found
        untried = reach & ~self._leaving
        untried[offer.slots] = False
        if untried.any():
            self._causes[VictimsProtected()] = None
        if forecast.placer.constraints:
            self._causes[OtherPodsForbid()] = None
        return None

    def _among(self, forecast: Forecast, offer: Offer) -> Plan | None:
        for _ in range(_MOST_ROUNDS):
            found = victim_choice.choose(self._state, forecast, self._leaving, offer) if len(offer) else None
            if found is None:
                return None
            if budget := self._budgets.broken_by(self._budgets.cost(found.pods)):
                self._budget = budget
                offer = offer.without(self._over_budget(found, offer, budget))
            elif (outranking := self._outranking(found, offer)).any():
                offer = offer.without(outranking)
            else:
                return found
        return None

    def _over_budget(self, found: Plan, offer: Offer, broken: Budget) -> Mask:
        """Those that break a budget by themselves.

        If there is none, give each budget to the plan's first victims, and forbid all others that would draw on what
        is then spent.
        """
        budgets, assigned_pods = self._budgets, self._state.assigned.by_slot
        guarded = offer.with_any(np.array([budgets.guards(assigned_pods[slot].pod) for slot in offer.slots.tolist()]))
        drawing = offer.candidates(offer.in_gangs_of(guarded))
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
        return np.isin(offer.numbers, [each.number for each in forbidden])

    def _outranking(self, found: Plan, offer: Offer) -> Mask:
        """A victim may outrank its preemptor only if nobody is owed afterwards."""
        _, _, depths, priorities = offer.worths
        contests: Mask = offer.with_reason(EvictionReason.PRIORITY) & offer.is_minimum & (depths > 0)
        whole: Mask = np.isin(offer.numbers, [each.number for each in found.victims if each.unit.is_minimum])
        if not (contests & whole).any():
            return contests & whole
        amounts = total(each.items() for each in found.placement.amounts().values())
        aftermath = Aftermath(self._state, self._gang, amounts, [each.unit for each in found.victims])
        depth, priority = aftermath.rank()
        contests &= (depths > depth) | ((depths == depth) & (priorities >= priority))
        if not (contests & whole).any() or not aftermath.somebody_is_owed():
            return contests & False
        self._outranked = True
        return contests


def _combinations(queues: list[Queue]) -> Iterator[list[Queue]]:
    """Each by itself, then the first two, the first three and so on."""
    yield from ([queue] for queue in queues)
    yield from (queues[:count] for count in range(2, len(queues) + 1))


def _with_surplus(unit: Unit) -> Iterable[Pod]:
    return unit.gang.placed.values() if unit.is_minimum else unit.pods
