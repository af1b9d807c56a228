"""Finds victims that a gang may take: which guarantees it can claim, and whom budgets and ranks forbid."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gangsched.core.judging import quota
from gangsched.core.judging.forecast import Forecast
from gangsched.core.preempting import candidates, ranks, victims
from gangsched.core.preempting.budgets import Budgets
from gangsched.core.preempting.candidates import Candidate
from gangsched.core.preempting.reprieve import Plan
from gangsched.core.records.arrays import Mask
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Wait
from gangsched.core.records.gang import Gang
from gangsched.core.records.queues import Queue
from gangsched.core.records.state import State
from gangsched.core.records.units import Unit
from gangsched.model.commands import Ground
from gangsched.model.context import Budget
from gangsched.model.quantities import total

_MOST_ROUNDS = 6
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
        self._cures = {Change.ROOM, Change.DEPARTURES}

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
        offered = candidates.find(state, self._gang, problem.pool, sides)
        if found := self._among(offered):
            return found
        tried = candidates.tenants_of(state, (pod.uid for each in offered for pod in each.unit.pods))
        if (reach & ~tried & ~self._leaving).any():
            self._cures.add(Change.CLAIMS)  # Those that are covered, or still being bound, may not stay so.
        if problem.rules:
            self._cures |= {Change.PEERS, Change.STORAGE}
        return None

    def _among(self, offered: list[Candidate]) -> Plan | None:
        forbidden = self._over_budget_alone(offered)
        for _ in range(_MOST_ROUNDS):
            offered = _without(offered, forbidden) if forbidden else offered
            found = victims.choose(self._state, self._forecast, self._leaving, offered) if offered else None
            if found is None:
                return None
            forbidden = self._over_budget(found, offered) or self._outranking(found, offered)
            if not forbidden:
                return found
        return None

    def _over_budget_alone(self, offered: list[Candidate]) -> set[Unit]:
        found = set()
        for each in offered if self._state.budgets else ():
            pods = each.unit.gang.placed.values() if each.unit.is_minimum else each.unit.pods
            if budget := self._budgets.broken_by(self._budgets.cost(pods)):
                self._budget = budget
                found.add(each.unit)
        return found

    def _over_budget(self, found: Plan, offered: list[Candidate]) -> set[Unit]:
        """Give each budget to the plan's first victims, and forbid all others that would draw on what is then spent."""
        budgets = self._budgets
        if not (budget := budgets.broken_by(budgets.cost(found.pods))):
            return set()
        self._budget = budget
        spent: Counter[Budget] = Counter()
        planned, forbidden = {each.unit for each in found.victims}, set()
        for each in sorted(offered, key=lambda each: each.unit not in planned):
            if budgets.broken_by(spent + (cost := budgets.cost(each.unit.pods))):
                forbidden.add(each.unit)
            else:
                spent += cost
        return forbidden or {each.unit for each in offered if budget in budgets.cost(each.unit.pods)}

    def _outranking(self, found: Plan, offered: list[Candidate]) -> set[Unit]:
        """A victim may outrank its preemptor only if nobody is owed afterwards."""
        state, gang = self._state, self._gang

        def contests(each: Candidate) -> bool:
            return each.ground is Ground.PRIORITY and each.unit.is_minimum and each.worth.depth > 0

        highest = max((each.worth.rank for each in found.victims if contests(each)), default=None)
        if highest is None:
            return set()
        amounts = total(each.items() for each in found.placement.held().values())
        newcomer, changed = ranks.after(state, gang, amounts, [each.unit for each in found.victims])
        own = ranks.Cover(state, changed).depth(newcomer), gang.spec.priority
        evicted = [ranks.Waiter(each.unit.gang, each.unit.amounts) for each in found.victims if each.unit.is_minimum]
        if highest < own or not ranks.somebody_is_owed(state, changed, evicted, gang):
            return set()
        self._outranked = True
        return {each.unit for each in offered if contests(each) and each.worth.rank >= own}


def _combinations(queues: list[Queue]) -> Iterator[list[Queue]]:
    """Each by itself, then the first two, the first three and so on."""
    yield from ([queue] for queue in queues)
    yield from (queues[:count] for count in range(2, len(queues) + 1))


def _without(offered: list[Candidate], forbidden: set[Unit]) -> list[Candidate]:
    """A gang goes whole or keeps its minimum, so that is spared with any of its members."""
    spared = {each.gang for each in forbidden}
    return [c for c in offered if c.unit not in forbidden and not (c.unit.is_minimum and c.unit.gang in spared)]
