"""The pods that a reservation with an unknown start waits for, and how long they are guessed to go on.

A pod with no declared end is guessed to go on for as long as it has run.
"""

from math import inf

import numpy as np

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats
from gangsched.engine.state.assigned_pods import SOME_TIME, AssignedPod
from gangsched.engine.state.reservations import AmountsByNode, Gap, Reservation
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally

_MOMENT = 1e-6


class Blockers:
    def __init__(self, state: State, forecast: Forecast, current: Reservation | None) -> None:
        self._state, self._forecast, self._current = state, forecast, current
        table, ends = state.assigned, forecast.ends
        self.late_after = current.gap.late_after if current and current.gap else state.now + state.history.longest()
        self.guesses: Floats = np.maximum(np.where(ends < SOME_TIME, ends - state.now, state.now - table.starts), 0)
        """By slot."""
        self.prices: Floats = self.guesses + _MOMENT
        """What it costs to wait for each pod. Moving to pods that started late costs ever more, so that moves end."""
        if current:
            elsewhere = ~np.isin(table.rows, current.on(state.ledger.nodes).rows)
            self.prices += np.maximum(table.starts - self.late_after, 0) * elsewhere
        least = forecast.placer.demand.least
        sizes = sum((table.asks(name) / float(amount) for name, amount in least.items()), np.full(len(ends), _MOMENT))
        self.order: Floats = self.prices / sizes
        """On one node, the pods to wait for first have the lowest value."""

    def needed(self, reserved: AmountsByNode) -> list[AssignedPod]:
        """The pods that must end before these amounts, and the quota for them, are free."""
        state, forecast = self._state, self._forecast
        short, found = shortages(state, forecast, reserved), []
        for node, lack in short.items():
            found += self._until_freed(list(state.assigned.on_node.get(node, {}).values()), lack)
        if cap := limits.exceeded(
            limits.after(state, forecast.now.caps, state.assigned.mask_of(each.pod.uid for each in found)),
            forecast.placer.demand,
        ):
            charged = set(state.assigned.where(limits.charged_to(state, cap))).difference(found)
            lack = {cap.resource: forecast.placer.demand.charges.get(cap.resource, 0) - cap.left}
            found += self._until_freed(list(charged), lack)
        # If no amount is short, a constraint is in the way, and any pod there may be the cause.
        there = (each for node in reserved for each in state.assigned.on_node.get(node, {}).values())
        return found or [each for each in there if forecast.ends[each.slot] <= SOME_TIME]

    def price_of(self, reserved: AmountsByNode) -> tuple[float, float]:
        """The sum and the highest of the needed pods' prices."""
        prices = self.prices[[each.slot for each in self.needed(reserved)]]
        return float(prices.sum()), float(prices.max(initial=0))

    def gap(self, reserved: AmountsByNode) -> Gap:
        state, ends, current = self._state, self._forecast.ends, self._current
        counted = [each for each in self.needed(reserved) if each.since <= self.late_after]
        is_calm = current and current.gap and state.assigned.has_all(current.blockers)
        return Gap(
            first_start=min((each.since for each in counted if ends[each.slot] == SOME_TIME), default=inf),
            last_end=max(
                (float(ends[each.slot]) for each in counted if state.now < ends[each.slot] < SOME_TIME), default=-inf
            ),
            late_after=self.late_after,
            calm_since=current.gap.calm_since if is_calm and current and current.gap else state.now,
        )

    def _until_freed(self, pods: list[AssignedPod], lack: Tally) -> list[AssignedPod]:
        state, lack, found = self._state, dict(lack), []
        ending = (each for each in pods if self._forecast.ends[each.slot] <= SOME_TIME)
        for each in sorted(ending, key=lambda each: (self.order[each.slot], each.pod.uid)):
            frees = [
                (name, amount)
                for name, amount in state.queues.charges(each.pod.shape.requests, each.flavor)
                if lack.get(name, 0) > 0
            ]
            if frees:
                found.append(each)
                lack |= {name: lack[name] - amount for name, amount in frees}
        return found


def shortages(state: State, forecast: Forecast, reserved: AmountsByNode) -> AmountsByNode:
    """How much of these amounts is not yet free, for each node that lacks some."""
    index = state.ledger.nodes.index
    short = {
        node: {
            name: lack
            for name, amount in amounts.items()
            if (lack := amount - int(forecast.now.room[name][index[node]])) > 0
        }
        for node, amounts in reserved.items()
    }
    return {node: amounts for node, amounts in short.items() if amounts}
