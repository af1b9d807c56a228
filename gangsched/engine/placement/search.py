"""Puts a demand's pods on the nodes of one area: greedily in a few ways and then, for small gangs, exhaustively.

For one shape without rules between pods the first greedy try is exact. Everything after it draws on a budget, which
is counted in work and not in time, so that the same cluster always gives the same answer.
"""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import all_of
from gangsched.engine.placement.scoring import PER_LEVEL
from gangsched.engine.placement.trial import Trial
from gangsched.engine.state.arrays import Floats, Ints, Mask, per_domain
from gangsched.engine.state.decisions import Placement

BUDGET = 120_000
"""About as many microseconds."""

_MOST_PODS_EXHAUSTED = 48


class Search:
    def __init__(self, trial: Trial, spread: bool) -> None:
        self._trial, self._spread = trial, spread
        self._pod_sets = trial.demand.pod_sets
        self._serial = [
            any(constraint.serial(pod_set.pods[0]) for constraint in trial.constraints) for pod_set in self._pod_sets
        ]
        self._pass = 30 + len(trial.ledger.nodes.rows) // 100
        """The cost of one look at every node."""
        self.budget = BUDGET
        self.gave_up = False

    @property
    def is_exact(self) -> bool:
        """Whether a failed greedy try proves that there is no placement.

        A lone kind that settles a domain for itself is given one domain at a time, through `Constraint.together`.
        """
        return self._trial.demand.partial or (len(self._pod_sets) == 1 and not self._serial[0])

    @property
    def can_prove(self) -> bool:
        return self.is_exact or self._trial.demand.total <= _MOST_PODS_EXHAUSTED

    def greedy(self, area: Mask, bias: Floats | None, settle: bool = True) -> Placement | None:
        """With `settle`, a partial demand takes what it can get."""
        trial = self._trial
        for number, (order, limits, spread) in enumerate(self._ways()):
            if number and (self.budget <= 0 or self.is_exact):
                break
            for only_for_role in (True, False) if trial.demand.roles else (False,):
                before = -1
                # With rules between pods, one kind can open nodes for another that has had its turn.
                while trial.left and trial.left != before:
                    before = trial.left
                    for pod_set in order:
                        count = min(trial.wanted(pod_set, only_for_role), limits[pod_set] - trial.used[pod_set])
                        if count > 0:
                            self._fill(pod_set, count, area, bias, spread)
                    if not trial.constraints:
                        break
            enough = not trial.left or (settle and trial.demand.partial and trial.steps)
            if enough and (placement := trial.placement(area)):
                return placement
            trial.clear()
        return None

    def exhaustive(self, area: Mask) -> Placement | None:
        if self._trial.demand.total > _MOST_PODS_EXHAUSTED:
            self.gave_up = True
            return None
        return self._descend(area, self._hardest_first(), 0, set())

    def _ways(self) -> Iterator[tuple[list[int], list[int], bool]]:
        """An order of kinds, how many of each to use at most, and whether to spread them."""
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
        """Kinds with the fewest nodes to choose from, and among those the largest."""
        masks = self._trial.masks
        return sorted(range(len(masks)), key=lambda pod_set: (np.count_nonzero(masks[pod_set]), -self._sizes[pod_set]))

    @cached_property
    def _sizes(self) -> list[float]:
        """By kind, in shares of the largest node."""
        ledger = self._trial.ledger
        largest = {name: int(ledger.allocatable(name).max(initial=1)) for name in self._trial.demand.resources}
        return [sum(amount / largest[name] for name, amount in pod_set.shape.requests) for pod_set in self._pod_sets]

    def _fill(self, pod_set: int, count: int, area: Mask, bias: Floats | None, spread: bool) -> None:
        trial = self._trial
        self.budget -= 3 * self._pass + 3 * count
        room = trial.slots(pod_set, area)
        cost = trial.cost(pod_set, spread)
        if bias is not None:
            cost += bias
        if count > 1 and (keys := self._settled_by(pod_set)):
            if self._put_one(pod_set, room, cost + self._crowding(pod_set, room, keys, count)) is not None:
                self._fill(pod_set, count - 1, area, bias, spread)
        elif count == 1:
            self._put_one(pod_set, room, cost)
        elif self._serial[pod_set]:
            self._fill_one_by_one(pod_set, count, room, cost, spread)
        else:
            self._fill_at_once(pod_set, count, room, cost, spread)

    def _settled_by(self, pod_set: int) -> tuple[str, ...]:
        pod = self._pod_sets[pod_set].pods[0]
        return tuple(key for constraint in self._trial.constraints for key in constraint.settles(pod))

    def _crowding(self, pod_set: int, room: Ints, keys: tuple[str, ...], count: int) -> Floats:
        """A cost for the share of these pods that would find no room in each node's domain."""
        codes, values = self._trial.ledger.nodes.domains(keys)
        held = per_domain(codes, self._with_constraints(pod_set, room, np.zeros(1))[0], len(values))
        return np.append(8 * PER_LEVEL * np.maximum(1 - held / count, 0), 0).take(codes)

    def _put_one(self, pod_set: int, room: Ints, cost: Floats) -> int | None:
        """On the cheapest node that takes it, whose row is returned."""
        room, cost = self._with_constraints(pod_set, room, cost)
        row = int(np.where(room, cost, np.inf).argmin())
        if not room[row]:
            return None
        self._trial.put(pod_set, row)
        return row

    def _fill_one_by_one(self, pod_set: int, count: int, room: Ints, cost: Floats, spread: bool) -> None:
        step = self._trial.cost_step(pod_set, spread)
        for _ in range(count):
            self.budget -= self._pass
            if (row := self._put_one(pod_set, room, cost)) is None:
                return
            room[row] -= 1
            cost[row] += step[row]

    def _fill_at_once(self, pod_set: int, count: int, room: Ints, cost: Floats, spread: bool) -> None:
        trial = self._trial
        room, cost = self._with_constraints(pod_set, room, cost)
        rows = room.nonzero()[0]
        if len(rows) > 4 * count + 200:
            rows = rows[np.argpartition(cost[rows], count)[:count]]
        rows = rows[cost[rows].argsort()[:count]]
        if spread:
            for row, taken in _level(rows, room, cost, trial.cost_step(pod_set, spread), count):
                trial.put(pod_set, row, taken)
            return
        # Each node takes all that it holds of what the cheaper ones have left.
        holds = room[rows]
        takes = np.minimum(holds, count - holds.cumsum() + holds)
        used = takes > 0
        trial.put_each(pod_set, rows[used], takes[used])

    def _with_constraints(self, pod_set: int, room: Ints, cost: Floats) -> tuple[Ints, Floats]:
        trial = self._trial
        if not trial.constraints:
            return room, cost
        pod = self._pod_sets[pod_set].pods[trial.used[pod_set]]
        for constraint in trial.constraints:
            if (extra := constraint.cost(pod)) is not None:
                cost = cost + extra
        allowed = all_of(constraint.allowed(pod) for constraint in trial.constraints)
        return room if allowed is None else room * allowed, cost

    def _descend(self, area: Mask, pod_sets: list[int], first_row: int, seen: set[Hashable]) -> Placement | None:
        """Without rules the order of pods is immaterial, so only one order is tried, and one of any equal nodes."""
        trial = self._trial
        if not trial.left:
            return trial.placement(area)
        self.budget -= len(pod_sets) * self._pass
        rooms = {pod_set: trial.slots(pod_set, area) for pod_set in pod_sets if trial.wanted(pod_set) > 0}
        if sum(min(trial.wanted(pod_set), int(room.sum())) for pod_set, room in rooms.items()) < trial.left:
            return None
        for pod_set, room in rooms.items():
            start = first_row if pod_set == pod_sets[0] else 0
            alike: set[Hashable] = set()
            for row in (start + np.flatnonzero(self._with_constraints(pod_set, room, np.zeros(1))[0][start:])).tolist():
                self.budget -= 5
                if self.budget <= 0:
                    self.gave_up = True
                    return None
                if trial.constraints:
                    key: Hashable = frozenset(Counter([*trial.steps, (pod_set, row, 1)]).items())
                else:
                    key = (*(array[row] for array in trial.room.values()), *(mask[row] for mask in trial.masks))
                tried = seen if trial.constraints else alike
                if key in tried:
                    continue
                tried.add(key)
                trial.put(pod_set, row)
                later = (pod_sets, 0) if trial.constraints else (pod_sets[pod_sets.index(pod_set) :], row)
                if placement := self._descend(area, *later, seen):
                    return placement
                trial.undo()
        return None


def _level(rows: Ints, room: Ints, cost: Floats, step: Floats, count: int) -> Iterator[tuple[int, int]]:
    """Hand out pods one by one to the node that is cheapest at the time."""
    heap = sorted(zip(cost[rows].tolist(), rows.tolist(), strict=True))
    taken: Counter[int] = Counter()
    for _ in range(count):
        if not heap:
            break
        price, row = heapq.heappop(heap)
        taken[row] += 1
        if taken[row] < room[row]:
            heapq.heappush(heap, (price + float(step[row]), row))
    return iter(taken.items())
