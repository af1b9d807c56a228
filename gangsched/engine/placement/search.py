"""Puts a demand's pods on the nodes of one area: greedily in a few ways and then, for small gangs, exhaustively.

A greedy try takes the pod sets in some order and puts each on its cheapest nodes. The tries differ in that order, and
in whether they pack or spread. The exhaustive search backtracks pod by pod.

For one pod set without constraints between pods, the first greedy try is exact. Everything after it draws on a budget,
which is counted in work and not in time, so that the same cluster always gives the same answer.
"""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.placement.scoring import PER_LEVEL
from gangsched.engine.placement.trial import Step, Trial
from gangsched.engine.state.arrays import Floats, Ints, Mask, per_domain
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.work import Work

PASSES_TO_FILL = 4
"""The passes over the nodes that a greedy try makes for each pod set, beside those of constraints."""

_MOST_PODS_BACKTRACKED = 48


def scan_cost(nodes: Nodes) -> int:
    """The work of one pass over all nodes."""
    return 5 + len(nodes.rows) // 250


class Search:
    """The tries for one `Trial`, which share a budget. `number` is always an index into the demand's pod sets."""

    def __init__(self, trial: Trial, spread: bool, work: Work, budget: int) -> None:
        self._trial, self._spread, self._work = trial, spread, work
        self._pod_sets = trial.demand.pod_sets
        self._serial = [
            any(constraint.serial(pod_set.pods[0]) for constraint in trial.constraints) for pod_set in self._pod_sets
        ]
        self._narrowing = [each for each in trial.constraints if each.only_narrows]
        self._opening = [each for each in trial.constraints if not each.only_narrows]
        self._scan_cost = scan_cost(trial.ledger.nodes)
        self._begun_at, self._budget = work.done, budget
        self.first_try = 0
        """The work of the first greedy try."""
        self.gave_up = False

    @property
    def is_spent(self) -> bool:
        return self._work.done - self._begun_at >= self._budget

    @property
    def is_exact(self) -> bool:
        """Whether a failed greedy try proves that there is no placement.

        This is so even if the first pod of the only pod set decides the domain for the others, because
        `Constraint.common_keys` then has the domains tried one at a time.
        """
        return self._trial.demand.partial or (len(self._pod_sets) == 1 and not self._serial[0])

    @property
    def can_prove(self) -> bool:
        return self.is_exact or self._trial.demand.total <= _MOST_PODS_BACKTRACKED

    def greedy(self, area: Mask, bias: Floats | None, settle: bool = True) -> Placement | None:
        """Try each greedy strategy on the nodes in `area`. With `settle`, a partial demand takes what it can get."""
        trial = self._trial
        for tries, (order, limits, spread) in enumerate(self._strategies()):
            if tries and (self.is_spent or self.is_exact):
                break
            for only_for_role in (True, False) if trial.demand.roles else (False,):
                before = -1
                # With constraints between pods, placing one pod set can open nodes for an earlier one.
                while trial.left and trial.left != before:
                    before = trial.left
                    for number in order:
                        count = min(trial.wanted(number, only_for_role), limits[number] - trial.used[number])
                        if count > 0:
                            self._fill(number, count, area, bias, spread)
                    if not trial.constraints:
                        break
            self.first_try = self.first_try or self._work.done - self._begun_at
            enough = not trial.left or (settle and trial.demand.partial and trial.steps)
            if enough and (placement := trial.placement(area)):
                return placement
            trial.clear()
        return None

    def retrace(self, steps: list[Step]) -> Placement | None:
        """The placement that these steps of an earlier search make, if there are any and they are all still allowed."""
        trial = self._trial
        self._work.add(len(steps) * (5 + len(trial.constraints) * self._scan_cost))
        if steps and trial.retrace(steps):
            return trial.placement(trial.ledger.nodes.present())
        trial.clear()
        return None

    def exhaustive(self, area: Mask) -> Placement | None:
        if self._trial.demand.total > _MOST_PODS_BACKTRACKED:
            self.gave_up = True
            return None
        return self._backtrack(area, self._hardest_first(), 0, set())

    def _strategies(self) -> Iterator[tuple[list[int], list[int], bool]]:
        """Yield an order of pod sets, the most pods to use of each, and whether to spread them."""
        demand = self._trial.demand
        everything = [len(pod_set.pods) for pod_set in self._pod_sets]
        if demand.partial or len(self._pod_sets) == 1:
            yield list(range(len(self._pod_sets))), everything, self._spread
            yield [0], everything, not self._spread
            return
        hardest = self._hardest_first()
        largest = sorted(hardest, key=self._sizes.__getitem__, reverse=True)
        for limits in [demand.first_choice] + [everything] * (demand.first_choice != everything):
            for order in dict.fromkeys(map(tuple, (hardest, largest, largest[::-1]))):
                yield list(order), limits, self._spread
                yield list(order), limits, not self._spread

    def _hardest_first(self) -> list[int]:
        """Order the pod sets by how few nodes they may use, and then from the largest to the smallest."""
        masks = self._trial.masks
        return sorted(range(len(masks)), key=lambda number: (np.count_nonzero(masks[number]), -self._sizes[number]))

    @cached_property
    def _sizes(self) -> list[float]:
        """The size of one pod of each pod set: the sum of its requests, each as a share of the largest node's."""
        ledger = self._trial.ledger
        largest = {name: int(ledger.allocatable(name).max(initial=1)) for name in self._trial.demand.resources}
        return [sum(amount / largest[name] for name, amount in pod_set.shape.requests) for pod_set in self._pod_sets]

    def _fill(self, number: int, count: int, area: Mask, bias: Floats | None, spread: bool) -> None:
        trial = self._trial
        self._work.add((PASSES_TO_FILL + 2 * len(trial.constraints)) * self._scan_cost + 3 * count)
        slots = trial.slots(number, area)
        cost = trial.cost(number, spread)
        if bias is not None:
            cost += bias
        if count > 1 and (keys := self._settled_by(number)):
            if self._put_one(number, slots, cost + self._overflow_cost(number, slots, keys, count)) is not None:
                self._fill(number, count - 1, area, bias, spread)
        elif count == 1:
            self._put_one(number, slots, cost)
        elif self._serial[number]:
            self._fill_one_by_one(number, count, slots, cost, spread)
        else:
            self._fill_at_once(number, count, slots, cost, spread)

    def _settled_by(self, number: int) -> tuple[str, ...]:
        pod = self._pod_sets[number].pods[0]
        return tuple(key for constraint in self._trial.constraints for key in constraint.settles(pod))

    def _overflow_cost(self, number: int, slots: Ints, keys: tuple[str, ...], count: int) -> Floats:
        """A cost for the share of these pods that would find no room in each node's domain."""
        codes, values = self._trial.ledger.nodes.domains(keys)
        capacity = per_domain(codes, self._with_constraints(number, slots, np.zeros(1))[0], len(values))
        return np.append(8 * PER_LEVEL * np.maximum(1 - capacity / count, 0), 0).take(codes)

    def _put_one(self, number: int, slots: Ints, cost: Floats) -> int | None:
        """Put one pod on the cheapest node that allows it. Returns that node's row, or None if there is none."""
        slots, cost = self._with_constraints(number, slots, cost)
        row = int(np.where(slots, cost, np.inf).argmin())
        if not slots[row]:
            return None
        self._trial.put(number, row)
        return row

    def _fill_one_by_one(self, number: int, count: int, slots: Ints, cost: Floats, spread: bool) -> None:
        step = self._trial.cost_step(number, spread)
        for _ in range(count):
            self._work.add(2 * self._scan_cost)
            if (row := self._put_one(number, slots, cost)) is None:
                return
            slots[row] -= 1
            cost[row] += step[row]

    def _fill_at_once(self, number: int, count: int, slots: Ints, cost: Floats, spread: bool) -> None:
        trial = self._trial
        slots, cost = self._with_constraints(number, slots, cost)
        rows = slots.nonzero()[0]
        if len(rows) > 4 * count + 200:
            rows = rows[np.argpartition(cost[rows], count)[:count]]
        rows = rows[cost[rows].argsort()[:count]]
        if spread:
            for row, taken in _spread_evenly(rows, slots, cost, trial.cost_step(number, spread), count):
                trial.put(number, row, taken)
            return
        # From the cheapest node on, each takes as many of the remaining pods as fit.
        fits = slots[rows]
        takes = np.minimum(fits, count - fits.cumsum() + fits)
        used = takes > 0
        trial.put_each(number, rows[used], takes[used])

    def _with_constraints(self, number: int, slots: Ints, cost: Floats) -> tuple[Ints, Floats]:
        trial = self._trial
        if not trial.constraints:
            return slots, cost
        pod = self._pod_sets[number].pods[trial.used[number]]
        for constraint in trial.constraints:
            if (extra := constraint.cost(pod)) is not None:
                cost = cost + extra
        return self._allowed(number, slots, trial.constraints), cost

    def _backtrack(self, area: Mask, order: list[int], first_row: int, seen: set[Hashable]) -> Placement | None:
        """Place one more pod in every possible way, and recurse.

        If constraints only narrow the choice, one order of the pods is tried. Otherwise every order is, and `seen`
        skips partial placements that were reached before. Without constraints, only one of equal nodes is tried.
        """
        trial = self._trial
        if not trial.left:
            return trial.placement(area)
        slots_of = {number: self._slots_left(number, area) for number in order if trial.wanted(number) > 0}
        self._work.add((1 + len(slots_of) * (1 + len(self._narrowing))) * self._scan_cost + 2 * len(order))
        if sum(min(trial.wanted(number), int(slots.sum())) for number, slots in slots_of.items()) < trial.left:
            return None
        any_order = bool(self._opening)
        for number, slots in slots_of.items():
            start = first_row if number == order[0] else 0
            alike: set[Hashable] = set()
            self._work.add((1 + len(self._opening)) * self._scan_cost)
            for row in (start + np.flatnonzero(self._allowed(number, slots, self._opening)[start:])).tolist():
                self._work.add(5)
                if self.is_spent:
                    self.gave_up = True
                    return None
                key: Hashable = row
                if any_order:
                    key = frozenset(Counter([*trial.steps, (number, row, 1)]).items())
                elif not trial.constraints:
                    key = (*(array[row] for array in trial.room.values()), *(mask[row] for mask in trial.masks))
                tried = seen if any_order else alike
                if key in tried:
                    continue
                tried.add(key)
                trial.put(number, row)
                later = (order, 0) if any_order else (order[order.index(number) :], row)
                if placement := self._backtrack(area, *later, seen):
                    return placement
                trial.undo()
        return None

    def _slots_left(self, number: int, area: Mask) -> Ints:
        """An upper bound on a pod set's slots, whichever other pods are placed first."""
        return self._allowed(number, self._trial.slots(number, area), self._narrowing)

    def _allowed(self, number: int, slots: Ints, constraints: list[Constraint]) -> Ints:
        pod = self._pod_sets[number].pods[self._trial.used[number]]
        allowed = all_of(constraint.allowed(pod) for constraint in constraints)
        return slots if allowed is None else slots * allowed


def _spread_evenly(rows: Ints, slots: Ints, cost: Floats, step: Floats, count: int) -> Iterator[tuple[int, int]]:
    """Hand out pods one by one to the node that is cheapest at the time."""
    heap = sorted(zip(cost[rows].tolist(), rows.tolist(), strict=True))
    taken: Counter[int] = Counter()
    for _ in range(count):
        if not heap:
            break
        price, row = heapq.heappop(heap)
        taken[row] += 1
        if taken[row] < slots[row]:
            heapq.heappush(heap, (price + float(step[row]), row))
    return iter(taken.items())
