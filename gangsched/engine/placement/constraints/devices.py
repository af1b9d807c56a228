"""Device claims. A shape's requests only count devices; this finds whether the right ones are free."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from functools import reduce

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.placement.devices.asks import Ask, Asks, Terms
from gangsched.engine.placement.devices.plan import DevicePlan, Limits
from gangsched.engine.placement.scoring import PER_WEIGHT
from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.assigned_pods import Gone
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.devices.table import Place
from gangsched.engine.state.pod_runs import runs_of
from gangsched.engine.state.state import State
from gangsched.model.devices import AllocatedDevice, DeviceClaimKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add
from gangsched.model.selectors import NODE_NAME

_NOTHING = Ask()


class DeviceClaims(Constraint):
    name = "the devices that its claims select"

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        self.asks = Asks(state, runs_of(demand.pods))
        self._most = max(1, min(demand.total, int(state.ledger.allocatable("pods").max(initial=0))))
        self._kinds = set(self.asks.by_pod.values())
        self.only_narrows = not any(each.shared or each.is_prepared for each in self._kinds)
        self.follows_from_shapes = not any(
            each.shape.devices and each.shape.devices.is_tied for each in demand.pod_sets
        )

    @cached_property
    def plan(self) -> DevicePlan:
        return DevicePlan(self.state, self.asks)

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return demand.has_devices

    def classify(self, pod: Pod) -> Hashable:
        return self._ask(pod)

    def reset(self, gone: Container[str]) -> None:
        self.plan.reset(gone, self._reserved(gone), falls_back=self.falls_back)
        self._seated: Counter[DeviceClaimKey] = Counter()
        self._allowance: Tally = {}
        self._charged: Tally = {}
        """What the shapes of the planned members request of the resources in `_allowance`."""
        self._beyond: list[Tally] = [{}]
        """After each planned member, by how much their devices exceed that."""

    def limit(self, allowance: Tally) -> None:
        self._allowance = {name: most for name, most in allowance.items() if name in self.demand.open_resources}

    def can_fall_back(self) -> bool:
        return bool(self._allowance or self.plan.shelves.has_contested) and any(map(self._has_choice, self._kinds))

    def repeat(self, placement: Placement, allowance: Tally) -> None:
        """Make the choices of the search that found this placement."""
        for falls_back in (False, True):
            self.falls_back = falls_back
            self.reset(())
            self.limit(allowance)
            for pod, node in placement.planned or placement.members:
                self.add(pod, self.nodes.index[node], 1)
            if not self.plan.has_failed:
                return

    def is_affected_by(self, placed: Pod) -> bool:
        return bool(self._allowance or self.state.devices.claims.of(placed))

    def survives(self, back: Iterable[Pod], placement: Placement, gone: Container[str]) -> bool:
        affecting = [pod for pod in back if self.is_affected_by(pod)]
        if not affecting:
            return True
        if self._allowance or self.plan.shelves.has_contested or not self.only_narrows or placement.to_come:
            return False
        nodes = {self.state.assigned[pod.uid].node for pod in affecting}
        if not (members := [(pod, node) for pod, node in placement.members if node in nodes and pod.shape.devices]):
            return True
        rows = [self.nodes.index[node] for _, node in members]
        self.plan.reset(gone, self._reserved(gone), is_for_few=True)
        return all(self.plan.add(pod, row) is not None for (pod, _), row in zip(members, rows, strict=True))

    def add(self, pod: Pod, row: int, sign: int) -> None:
        ask = self._ask(pod)
        if not (self._allowance or ask.shared or ask.crowded or self.plan.shelves.has_contested):
            if ask.own:
                self.plan.add_later(pod, row) if sign > 0 else self.plan.undo()
            return
        beyond = dict(self._beyond[-1])
        if ask.own or ask.shared:
            if sign < 0:
                self.plan.undo()
            elif taken := self.plan.add(pod, row, self._limits(pod)):
                add(beyond, taken.items())
                add(beyond, pod.shape.devices.charged if pod.shape.devices else (), -1)
        self._beyond.append(beyond) if sign > 0 else self._beyond.pop()
        add(self._charged, (pair for pair in pod.shape.requests if pair[0] in self._allowance), sign)
        self._seated.update(dict.fromkeys(ask.crowded, sign))

    def allowed(self, pod: Pod) -> Mask | None:
        prepared = self.asks.prepared.get(pod.uid, ())
        return all_of([self.possible(pod), *map(self._selected, prepared)])

    def possible(self, pod: Pod) -> Mask | None:
        ask = self._ask(pod)
        if any(self._seated[key] >= self.asks.seats[key] for key in ask.crowded):
            return self.nodes.present() & False
        reaches = (*ask.reaches, *(self.plan.shared[key].nodes for key, _ in ask.shared if key in self.plan.shared))
        masks = list(map(self._selected, reaches))
        if (ask.own or ask.shared) and (claims := self.plan.claims_of(pod)[0]):
            masks.append(self.plan.fit(claims, self._limits(pod), 1).pods > 0)
        return all_of(masks)

    def cap(self, pod: Pod) -> Ints | None:
        own = self._ask(pod).own
        return self.plan.fit(own, (), self._most).pods if own else None

    def serial(self, pod: Pod) -> bool:
        ask = self._ask(pod)
        if ask.shared or ask.crowded or ask.is_prepared:
            return True
        return bool(ask.own) and (bool(self._allowance) or self.plan.shelves.has_contested or self._has_choice(ask))

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        """Several nodes may count on the same remote device, so the devices are counted too."""
        ask, free = self._ask(pod), self.plan.shelves.free_count
        bounds = [self.asks.seats[key] for key in ask.crowded]
        for alternatives in (each for number in ask.own for each in self.asks.claims[number]):
            if self.plan.shelves.has_contested and not any(
                each.admin_access or each.is_extended for each in alternatives
            ):
                bounds.append(sum(free(each.number) // (each.size or 1) for each in alternatives))
        return min(bounds, default=None)

    def cost(self, pod: Pod) -> Floats | None:
        ask = self._ask(pod)
        if not (ask.own or ask.shared) or not (self._has_choice(ask) or self.plan.shelves.has_slow):
            return None
        penalty = self.plan.fit(self.plan.claims_of(pod)[0], self._limits(pod), 1).penalty
        return (PER_WEIGHT * penalty).astype(np.float64)

    def settles(self, pod: Pod) -> tuple[str, ...]:
        open_claims = (number for key, number in self._ask(pod).shared if key not in self.plan.shared)
        return tuple(dict.fromkeys(key for number in open_claims for key in self._domain_keys(number)[0]))

    def keys_to_try(self) -> tuple[str, ...]:
        numbers = sorted({number for ask in self._kinds for _, number in ask.shared})
        return tuple(dict.fromkeys(key for number in numbers for key in self._domain_keys(number)[0]))

    def common_keys(self) -> tuple[str, ...]:
        if not all(each.shape.devices for each in self.demand.pod_sets):
            return ()
        by_all = sorted(set.intersection(*(set(ask.shared) for ask in self._kinds)))
        return tuple(dict.fromkeys(key for _, number in by_all for key in self._domain_keys(number)[1]))

    def _domain_keys(self, number: int) -> tuple[list[str], list[str]]:
        """The node labels that limit the reach of some devices for this claim, and those that pin down all of them."""
        options = [each.number for alternatives in self.asks.claims[number] for each in alternatives]
        keys = [_pinned_keys(place) for place in self.plan.shelves.places(options)]
        return sorted(set().union(*keys)), sorted(set.intersection(*keys)) if keys else []

    def _reserved(self, gone: Container[str]) -> tuple[AllocatedDevice, ...]:
        """What is allocated to other gangs' waiting pods is taken now, but a forecast sees only their reservations."""
        if not gone:
            return self.demand.reserved_devices
        return self.demand.reserved_devices + self.demand.prepared_devices if isinstance(gone, Gone) else ()

    def _limits(self, pod: Pod) -> Limits:
        """What quota leaves for this pod's devices, if the other members take the least that they can."""
        if not self._allowance or not pod.shape.devices:
            return ()
        requests, charged, least = dict(pod.shape.requests), dict(pod.shape.devices.charged), self.demand.least

        def left(name: str, most: int) -> int:
            needed = max(least.get(name, 0), self._charged.get(name, 0) + requests.get(name, 0))
            return most - needed - self._beyond[-1].get(name, 0) + charged.get(name, 0)

        return tuple((name, left(name, most)) for name, most in self._allowance.items())

    def _has_choice(self, ask: Ask) -> bool:
        numbers = (*ask.own, *(number for _, number in ask.shared))
        return any(len(alternatives) > 1 for number in numbers for alternatives in self.asks.claims[number])

    def _selected(self, terms: Terms) -> Mask:
        if len(terms) == 1 and len(terms[0]) == 1 and NODE_NAME in _pinned_keys(terms[0]):
            return self.state.devices.table.nodes_at(terms[0][0].values[0])
        return reduce(np.logical_or, map(self.nodes.matching, terms), self.nodes.present() & False)

    def _ask(self, pod: Pod) -> Ask:
        return self.asks.by_pod.get(pod.uid, _NOTHING)


def _pinned_keys(place: Place) -> set[str]:
    if isinstance(place, str):
        return {NODE_NAME}
    return {each.key for each in place if each.operator == "In" and len(each.values) == 1}
