"""Checks a whole plan against PodDisruptionBudgets.

The API server's dry run cannot do that, since any number of dry-run evictions would each pass a budget of one.
"""

from collections import Counter
from collections.abc import Container, Iterable
from math import inf

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.context import Budget
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches


class ForceTimes(dict[str | GangKey, float]):
    """When disruption budgets stop holding, for the gangs of some queues and for some single gangs."""

    def of(self, gang: Gang) -> float:
        return min(self.get(gang.key, inf), self.get(gang.queue or "", inf))


class Budgets:
    def __init__(self, state: State, overridden: Container[str | GangKey] = ()) -> None:
        """No budget holds for the pods of the `overridden` queues and gangs."""
        self._state, self._overridden = state, overridden
        self._matching: dict[str, list[Budget]] = {}
        evicting = (
            (each.pod for each in state.assigned.where(state.assigned.leaving) if each.evicting)
            if state.budgets
            else ()
        )
        self._spent = self.cost(pod for pod in evicting if not pod.deleted)
        """The cost of the evictions that we have ordered and that the budgets' status does not show yet."""

    def cost(self, pods: Iterable[Pod]) -> Counter[Budget]:
        """How many disruptions the eviction of these pods would take from each budget."""
        cost: Counter[Budget] = Counter()
        for pod in (self._state.assigned[each.uid].pod for each in pods):
            if pod.namespace in self._state.budgets and pod.phase != "Pending" and not self._is_overridden(pod):
                budgets = self._of(pod)
                for budget in budgets:
                    if len(budgets) > 1:
                        cost[budget] += budget.allowed + 1  # The API server evicts no pod that two budgets cover.
                    elif pod.ready_at or not budget.spares_unready:
                        cost[budget] += 1
        return cost

    def guards(self, pod: Pod) -> bool:
        """Whether any budget selects the pod."""
        return pod.namespace in self._state.budgets and bool(self._of(pod))

    def broken_by(self, cost: Counter[Budget]) -> Budget | None:
        """The first budget that this cost would exceed, if any."""
        return next((budget for budget, count in cost.items() if count + self._spent[budget] > budget.allowed), None)

    def _is_overridden(self, pod: Pod) -> bool:
        level, overridden = self._state.assigned[pod.uid].level, self._overridden
        return level is not None and (level.queue in overridden or self._state.gang_of[pod.uid].key in overridden)

    def _of(self, pod: Pod) -> list[Budget]:
        if pod.uid not in self._matching:
            budgets = self._state.budgets[pod.namespace].values()
            self._matching[pod.uid] = [budget for budget in budgets if matches(budget.selector, pod.labels)]
        return self._matching[pod.uid]
