"""Finds victims that a gang may take: which guarantees it can claim, and whom budgets and ranks forbid."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gangsched.core.judging import quota
from gangsched.core.judging.forecast import Forecast
from gangsched.core.preempting import candidates, victims
from gangsched.core.preempting.budgets import Budgets
from gangsched.core.preempting.offer import Offer
from gangsched.core.preempting.ranks import Aftermath
from gangsched.core.preempting.reprieve import Plan
from gangsched.core.preempting.units import Unit
from gangsched.core.records.arrays import Mask
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Wait
from gangsched.core.records.gang import Gang
from gangsched.core.records.queues import Queue
from gangsched.core.records.state import State
from gangsched.model.commands import Ground
from gangsched.model.context import Budget
from gangsched.model.pods import Pod
from gangsched.model.quantities import total

_MOST_ROUNDS = 7
"""Of planning again without victims that a budget or a rank forbids."""


class VictimSearch:
    def __init__(self, state: State, gang: Gang, forecast: Forecast, leaving: Mask) -> None:
        self._state, self._gang, self._forecast, self._leaving = state, gang, forecast, leaving
        self._limits = forecast.caps
        asked = forecast.problem.demand.least
        self._sides = [q for q in state.queues.path(gang.spec.queue) if not q.guaranteed.keys().isdisjoint(asked)]
        self._budgets = Budgets(state)
        self._budget: Budget | None = None
        self._outranked = False
        self._cures = {Change.ROOM}

    def run(self) -> Plan | None:
        """Claim the guarantees that hold the gang now, then those that would once victims inside them are gone."""
        state, gang = self._state, self._gang
        within = [queue for queue in self._sides if quota.is_within(state, gang, queue)]
        reach = candidates.reach(state, gang, within)
        if not reach.any():
            return None
        found = self._claiming(within, reach)
        for more in _combinations([queue for queue in reversed(self._sides) if queue not in within]):
            if found:
                break
            # Claiming more adds no victim inside the deepest of them.
            caps = quota.after(state, quota.guarantee(state, more[0], gang), self._leaving | reach)
            if quota.exceeded(caps, self._forecast.problem.demand):
                continue
            self._forecast.caps = self._limits + [cap for each in more for cap in quota.guarantee(state, each, gang)]
            found = self._claiming(within + more, candidates.reach(state, gang, within + more))
        self._forecast.caps = self._limits
        return found

    def explain(self, wait: Wait) -> Wait:
        """After a search that found nothing: the wait, with what could change that."""
        message = wait.message
        if self._budget:
            message += f"; the disruption budget {self._budget.name} forbids evictions that might help"
            self._cures |= {Change.BUDGETS, Change.CLAIMS}
        if self._outranked:
            message += "; it may not displace a gang that a guarantee covers while another gang is owed its guarantee"
            self._cures.add(Change.CLAIMS)
        return replace(wait, message=message, cures=wait.cures | self._cures)

    def _claiming(self, sides: list[Queue], reach: Mask) -> Plan | None:
        state, problem = self._state, self._forecast.problem
        if not self._forecast.may_fit(self._leaving | reach):
            return None
        offer = candidates.find(state, self._gang, problem.pool, sides)
        if found := self._among(offer):
            return found
        untried = reach & ~self._leaving
        untried[offer.slots] = False
        if untried.any():
            self._cures.add(Change.CLAIMS)  # Those that are covered, or still being bound, may not stay so.
        if problem.rules:
            self._cures |= {Change.PEERS, Change.STORAGE}
        return None

    def _among(self, offer: Offer) -> Plan | None:
        for _ in range(_MOST_ROUNDS):
            found = victims.choose(self._state, self._forecast, self._leaving, offer) if len(offer) else None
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
        budgets, tenants = self._budgets, self._state.assigned.by_slot
        guarded = offer.with_any(np.array([budgets.guards(tenants[slot].pod) for slot in offer.slots.tolist()]))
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
        contests: Mask = offer.on_ground(Ground.PRIORITY) & offer.is_minimum & (depths > 0)
        whole: Mask = np.isin(offer.numbers, [each.number for each in found.victims if each.unit.is_minimum])
        if not (contests & whole).any():
            return contests & whole
        amounts = total(each.items() for each in found.placement.held().values())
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
