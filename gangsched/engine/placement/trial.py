"""A placement in the making. It works on its own copy of the room, and every step can be taken back."""

from collections import defaultdict
from itertools import repeat

from gangsched.engine.placement.bounds import usable_slots
from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.placement.members_to_come import in_any_pieces, likely_nodes
from gangsched.engine.placement.scoring import FreeShare, node_costs, share_of_one
from gangsched.engine.state.arrays import Floats, Ints, Mask, Room
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.ledger import Ledger
from gangsched.engine.state.reservations import AmountsByNode
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add

_FEWEST_IN_BULK = 4

Step = tuple[int, int, int]
"""A pod set's index, a node's row and a count of pods."""


class Trial:
    """The pods placed so far in one search. `number` is always an index into the demand's pod sets."""

    def __init__(
        self,
        ledger: Ledger,
        demand: Demand,
        room: Room,
        masks: list[Mask],
        constraints: list[Constraint],
        allowance: Tally,
    ) -> None:
        self.ledger, self.demand, self.masks, self.constraints = ledger, demand, masks, constraints
        self.room = {name: array.copy() for name, array in room.items()}
        self._free_share = FreeShare(ledger, self.room)
        self._allowance = dict(allowance)
        """What quota leaves, for the resources that it limits."""
        for constraint in constraints:
            constraint.limit(allowance)
        self.steps: list[Step] = []
        """The undo log."""
        self.used = [0] * len(demand.pod_sets)
        self.left = demand.total
        self._roles_left = defaultdict(int, demand.roles)

    def wanted(self, number: int, only_for_role: bool = False) -> int:
        """How many more pods of a pod set would help, within quota and without taking places that other roles need."""
        pod_set = self.demand.pod_sets[number]
        count = max(0, self._roles_left[pod_set.role]) if pod_set.role else 0
        if not only_for_role and pod_set.role != TO_COME:
            count += self.left - sum(max(0, left) for left in self._roles_left.values())
        if self._allowance:
            for name, amount in self.demand.charges_of(pod_set.shape):
                if name in self._allowance:
                    count = min(count, self._allowance[name] // amount)
        return min(count, len(pod_set.pods) - self.used[number])

    def slots(self, number: int, area: Mask) -> Ints:
        """The pod set's slots on each node. This ignores `Constraint.allowed`, which may change with each pod."""
        return usable_slots(self.demand.pod_sets[number], self.room, self.masks[number] & area, self.constraints)

    def cost(self, number: int, spread: bool) -> Floats:
        """What each node costs the next pod of a pod set."""
        shape = self.demand.pod_sets[number].shape
        share = self._free_share.of(shape)
        return node_costs(self.ledger, shape) - share if spread else node_costs(self.ledger, shape) + share

    def cost_step(self, number: int, spread: bool) -> Floats:
        """How much a node's cost changes with each pod of the pod set that is placed on it."""
        share = share_of_one(self.ledger, self.demand.pod_sets[number].shape)
        return share if spread else -share

    def put(self, number: int, row: int, count: int = 1) -> None:
        self.steps.append((number, row, count))
        pods = self.demand.pod_sets[number].pods
        for constraint in self.constraints:
            for pod in pods[self.used[number] : self.used[number] + count]:
                constraint.add(pod, row, 1)
        self._count(number, row, count)

    def put_each(self, number: int, rows: Ints, counts: Ints) -> None:
        """Like `put`, for several rows at once. The rows must all differ."""
        if len(rows) < _FEWEST_IN_BULK:
            for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
                self.put(number, row, count)
            return
        self.steps += zip(repeat(number), rows.tolist(), counts.tolist())
        if self.constraints:
            pods = self.demand.pod_sets[number].pods[self.used[number] : self.used[number] + int(counts.sum())]
            for pod, row in zip(pods, rows.repeat(counts).tolist(), strict=True):
                for constraint in self.constraints:
                    constraint.add(pod, row, 1)
        for name, amount in self.demand.pod_sets[number].shape.requests:
            self.room[name][rows] -= counts * amount
        self._free_share.stale.update(rows.tolist())
        self._tally(number, int(counts.sum()))

    def retrace(self, steps: list[Step]) -> bool:
        """Take the steps of another trial of the same demand, and return whether they are all allowed in this one."""
        for number, row, count in steps:
            pod_set = self.demand.pod_sets[number]
            has_room = all(self.room[name].item(row) >= amount * count for name, amount in pod_set.shape.requests)
            if not (has_room and self.masks[number][row] and self.wanted(number) >= count):
                return False
            for at_once in [1] * count if self.constraints else [count]:
                if not all(_allows(each, pod_set.pods[self.used[number]], row) for each in self.constraints):
                    return False
                self.put(number, row, at_once)
        return True

    def undo(self) -> None:
        number, row, count = self.steps.pop()
        self._count(number, row, -count)
        pods = self.demand.pod_sets[number].pods
        for constraint in self.constraints:
            for pod in reversed(pods[self.used[number] : self.used[number] + count]):
                constraint.add(pod, row, -1)

    def clear(self) -> None:
        while self.steps:
            self.undo()

    def placement(self, area: Mask) -> Placement | None:
        """Turn the steps into a placement. Returns None if the amounts in `Demand.rest` do not fit beside the pods."""
        nodes, demand = self.ledger.nodes, self.demand
        to_come: AmountsByNode = {}
        if demand.rest:
            mask = area & likely_nodes(self.ledger, demand.pods[0].shape.nodes, demand.rest)
            if (flavor := demand.flavor_of(None)) is not None:
                mask = mask & nodes.of_flavor(flavor)
            to_come, unplaced = in_any_pieces(nodes, self.room, mask, demand.rest)
            if unplaced:
                return None
        names = nodes.names()
        if len(demand.pod_sets) == 1 and demand.pod_sets[0].role != TO_COME:
            chosen = [name for _, row, count in self.steps for name in (names[row],) * count]
            return Placement(list(zip(demand.pod_sets[0].pods, chosen, strict=False)), to_come)
        members, planned = [], []
        queues = [iter(pod_set.pods) for pod_set in demand.pod_sets]
        for number, row, count in self.steps:
            pod_set, node = demand.pod_sets[number], names[row]
            if pod_set.role == TO_COME:
                add(to_come.setdefault(node, {}), pod_set.shape.requests, count)
            else:
                members += [(next(queues[number]), node) for _ in range(count)]
            if pod_set.shape.devices:
                planned += [(pod_set.pods[0], node)] * count if pod_set.role == TO_COME else members[-count:]
        return Placement(members, to_come, planned)

    def _count(self, number: int, row: int, count: int) -> None:
        for name, amount in self.demand.pod_sets[number].shape.requests:
            self.room[name][row] -= amount * count
        self._free_share.stale.add(row)
        self._tally(number, count)

    def _tally(self, number: int, count: int) -> None:
        pod_set = self.demand.pod_sets[number]
        for name, amount in self.demand.charges_of(pod_set.shape) if self._allowance else ():
            if name in self._allowance:
                self._allowance[name] -= amount * count
        self.used[number] += count
        self.left -= count
        if pod_set.role:
            self._roles_left[pod_set.role] -= count


def _allows(constraint: Constraint, pod: Pod, row: int) -> bool:
    allowed, cap = constraint.allowed(pod), constraint.cap(pod)
    return bool((allowed is None or allowed[row]) and (cap is None or (cap if isinstance(cap, int) else cap[row]) > 0))
