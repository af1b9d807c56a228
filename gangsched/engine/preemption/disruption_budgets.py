"""Checks a whole plan against PodDisruptionBudgets.

The API server's dry run cannot do that, since any number of dry-run evictions would each pass a budget of one.
"""

from collections import Counter
from collections.abc import Container, Iterable

from gangsched.engine.state.state import State
from gangsched.model.context import Budget
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches


class Budgets:
    def __init__(self, state: State, overridden: Container[str] = ()) -> None:
        """No budget holds for the pods of the `overridden` queues."""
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
        assigned = (self._state.assigned[each.uid] for each in pods)
        for pod in (each.pod for each in assigned if not (each.level and each.level.queue in self._overridden)):
            if pod.namespace in self._state.budgets and pod.phase != "Pending":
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

    def _of(self, pod: Pod) -> list[Budget]:
        if pod.uid not in self._matching:
            budgets = self._state.budgets[pod.namespace].values()
            self._matching[pod.uid] = [budget for budget in budgets if matches(budget.selector, pod.labels)]
        return self._matching[pod.uid]
