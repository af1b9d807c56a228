"""Puts victims back, the most valuable first, for as long as the gang still fits, so that none is evicted needlessly.

There may be thousands of victims. The room is kept up to date pod by pod, and most answers need no search: either the
current placement still fits, or no domain would have enough slots left.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.capacity.free import Free
from gangsched.engine.preemption.candidate_table import Candidate
from gangsched.engine.preemption.units import Unit, in_keeping_order, split
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats, Mask, per_domain, slots
from gangsched.engine.state.assigned_pods import Gone
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add

_WORK_PER_POD = 12


class Plan(NamedTuple):
    """Victims, and the placement that their eviction makes possible."""

    victims: list[Candidate]
    placement: Placement

    @property
    def pods(self) -> list[Pod]:
        return [pod for each in self.victims for pod in each.unit.pods]


class Reprieve:
    """Starts with all `taken` candidates and `leaving` pods gone. `price` is added to each node's cost."""

    def __init__(self, state: State, forecast: Forecast, leaving: Mask, taken: list[Candidate], price: Floats) -> None:
        self._state, self._placer, self._taken, self._price = state, forecast.placer, taken, price
        self._placement = Placement([])
        self._amounts_by_row: dict[int, Tally] = {}
        """What the current placement takes on each node. `_total` is the sum over all nodes."""
        self._total: Tally = {}
        self._gone = gone = leaving | state.assigned.mask_of(pod.uid for each in taken for pod in each.unit.pods)
        self._room, self._caps, _ = forecast.without(gone)

    def plan(self) -> Plan | None:
        """Return the victims that must go, or None if the gang does not fit even with all the candidates gone."""
        if not self._solve():
            return None
        self._count_slots()
        before, victims = self._taken, self._put_back(self._taken)
        # Under affinity and spread, one pod's staying can open nodes, and so let another stay.
        while victims != before and self._affect_constraints(pod for each in before for pod in each.unit.pods):
            before, victims = victims, self._put_back(victims)
        return Plan(victims, self._placement)

    def _put_back(self, taken: list[Candidate]) -> list[Candidate]:
        """Try to spare each candidate, the last first, and return those that must still go."""
        victims: list[Candidate] = []
        whole: set[Gang] = set()
        queue = list(taken)
        while queue:
            candidate = queue.pop()
            each = candidate.unit
            if each.gang not in whole:
                if self._spare(each.pods):
                    continue
                if each.is_minimum and (surplus := self._keep_other_minimum(each)):
                    queue = [other for other in queue if other.unit.gang is not each.gang]
                    queue += [candidate._replace(unit=Unit(each.gang, [pod], False)) for pod in surplus]
                    continue
            if each.is_minimum:
                whole.add(each.gang)
            victims.append(candidate)
        return victims[::-1]

    def _count_slots(self) -> None:
        required, nodes = self._placer.demand.required, self._state.ledger.nodes
        self._requests, self._need, self._node_caps = self._placer.main_need(Gone(self._state.assigned, self._gone))
        self._codes, domains = nodes.column(required) if required else nodes.domains(())
        domain_slots = np.minimum(slots(self._room, self._requests, self._node_caps > 0), self._node_caps)
        self._domain_slots = per_domain(self._codes, domain_slots, len(domains))
        """The slots in each domain for the pod set of which the most pods must be placed."""

    def _is_in_the_way(self, pod: Pod) -> bool:
        ledger = self._state.ledger
        return ledger.nodes.index.get(ledger.assigned[pod.uid].node) in self._amounts_by_row

    def _within_quota(self, caps: list[limits.Cap]) -> bool:
        return not any(cap.is_broken_by(self._total.get(cap.resource, 0)) for cap in caps)

    def _keep_other_minimum(self, minimum: Unit) -> list[Pod]:
        """If the victim can keep its minimum with another choice of members, spare those and return the rest."""
        gang, is_in_the_way = minimum.gang, self._is_in_the_way
        if len(minimum.pods) == len(gang.placed) or gang.spec.min_resources:
            return []

        def size(pod: Pod) -> float:
            return sum(amount / self._total[name] for name, amount in pod.shape.requests if name in self._total)

        pods = in_keeping_order(gang)
        for order in (sorted(pods, key=is_in_the_way), sorted(pods, key=lambda pod: (is_in_the_way(pod), size(pod)))):
            before = self._domain_slots, self._placement, self._amounts_by_row, self._total
            spared = [pod for pod in order if self._spare([pod])]
            self._shift(spared, 1)
            self._domain_slots, self._placement, self._amounts_by_row, self._total = before
            needed, _ = split(gang, spared)
            if len(needed) == len(minimum.pods) and _has_all_essential(gang, needed) and self._spare(needed):
                kept = {pod.uid for pod in needed}
                return [pod for pod in order if pod.uid not in kept]
        return []

    def _spare(self, pods: list[Pod]) -> bool:
        """Put these pods back if the gang still fits with them, and return whether it does."""
        ledger = self._state.ledger
        self._state.work.add(_WORK_PER_POD * len(pods))
        back: dict[int, Tally] = {}
        for pod in pods:
            if (row := ledger.nodes.index.get(ledger.assigned[pod.uid].node)) is not None:
                add(back.setdefault(row, {}), pod.shape.requests)
        domain_slots = self._domain_slots.copy()
        for row, amounts in back.items():
            if self._codes[row] >= 0:
                domain_slots[self._codes[row]] -= self._slots_on(row, {}) - self._slots_on(row, amounts)
        if domain_slots.max(initial=0) < self._need:
            return False
        self._shift(pods, -1)
        if self._still_fits(pods, back) or (not self._placer.is_over_budget and self._solve()):
            self._domain_slots = domain_slots
            return True
        self._shift(pods, 1)
        return False

    def _slots_on(self, row: int, less: Tally) -> int:
        fit = min((int(self._room[name][row]) - less.get(name, 0)) // amount for name, amount in self._requests)
        return min(max(fit, 0), int(self._node_caps[row]))

    def _still_fits(self, pods: list[Pod], rows: dict[int, Tally]) -> bool:
        gone = Gone(self._state.assigned, self._gone)
        return (
            self._within_quota(self._caps)
            and all(
                self._room[name][row] >= need
                for row in rows
                for name, need in self._amounts_by_row.get(row, {}).items()
            )
            and all(each.survives(pods, self._placement, gone) for each in self._placer.constraints)
        )

    def _affect_constraints(self, pods: Iterable[Pod]) -> bool:
        constraints = [each for each in self._placer.constraints if not each.follows_from_shapes]
        return bool(constraints) and any(constraint.is_affected_by(pod) for pod in pods for constraint in constraints)

    def _solve(self) -> bool:
        ledger, price = self._state.ledger, None if self._placer.is_over_budget else self._price
        found = Free(self._room, self._caps, Gone(ledger.assigned, self._gone)).place(self._placer, price)
        if not isinstance(found, Placement):
            return False
        self._placement = found
        self._amounts_by_row = {ledger.nodes.index[node]: amounts for node, amounts in found.amounts().items()}
        self._total = self._state.charges(found.amounts())
        return True

    def _shift(self, pods: list[Pod], sign: int) -> None:
        """Count these pods as gone if `sign` is 1, or as back if it is -1, in both room and quota."""
        state = self._state
        for pod in pods:
            assigned = state.assigned[pod.uid]
            if (row := state.ledger.nodes.index.get(assigned.node)) is None:
                continue
            self._gone[assigned.slot] = sign > 0
            asks = dict(state.queues.charges(pod.shape.requests, assigned.flavor))
            for name, array in self._room.items():
                array[row] += sign * asks.get(name, 0)
            self._caps = [
                cap.changed_by(sign * asks.get(cap.resource, 0)) if cap.counts_pod(state, assigned) else cap
                for cap in self._caps
            ]


def _has_all_essential(gang: Gang, pods: list[Pod]) -> bool:
    return sum(map(gang.is_essential, pods)) == sum(map(gang.is_essential, gang.placed.values()))
