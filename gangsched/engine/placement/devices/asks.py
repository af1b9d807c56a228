"""Turns the claims of some pods into what the allocator takes, and finds which of them the pods share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gangsched.engine.placement.devices.allocator import Option, Wanted
from gangsched.engine.state.state import State
from gangsched.model.devices import MOST_CONSUMERS, ClaimSpec, DeviceClaim, DeviceClaimKey, DeviceRequest
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts
from gangsched.model.selectors import Selector

Terms = tuple[Selector, ...]


class Ask(NamedTuple):
    """What one pod needs. Claims are given by their index in `Asks.claims`."""

    own: tuple[int, ...] = ()
    """Its unallocated claims that no other of the pods uses. One for extended resources comes last."""
    shared: tuple[tuple[DeviceClaimKey, int], ...] = ()
    """The unallocated claims that it shares. The first of their pods to be placed allocates them."""
    reaches: tuple[Terms, ...] = ()
    """The node selectors of its allocated claims."""
    crowded: tuple[DeviceClaimKey, ...] = ()
    """The claims that cannot be reserved for all the pods that want them."""
    is_prepared: bool = False
    """Whether an earlier decision has had claims allocated for it. Their node selectors are in `Asks.prepared`."""


class Asks:
    def __init__(self, state: State, pods: Iterable[tuple[Pod, int]]) -> None:
        """Each pod comes with how many like it there are, which is more than one only for stand-ins."""
        self._state = state
        self.claims: list[Wanted] = []
        self.requests: dict[DeviceRequest, int] = {}
        self.attributes: dict[str, int] = {}
        self.extended: dict[str, None] = {}
        self._numbers: dict[tuple[ClaimSpec, bool], int] = {}
        self.prepared: dict[str, tuple[Terms, ...]] = {}
        self.seats: dict[DeviceClaimKey, int] = {}
        """How many more pods each crowded claim can be reserved for."""
        found = [(pod, count, state.devices.claims.of(pod)) for pod, count in pods if pod.shape.devices]
        self._users: Counter[DeviceClaimKey] = Counter()
        self._joining: Counter[DeviceClaimKey] = Counter()
        for pod, count, claims in found:
            for claim in claims:
                self._users[claim.key] += count
                self._joining[claim.key] += count * (pod.uid not in claim.reserved_for)
        self.by_pod = {pod.uid: self._ask(pod, claims) for pod, _, claims in found}

    def own_claims(self, pod: Pod) -> list[DeviceClaim]:
        """The claims that `Ask.own` begins with."""
        claims = self._state.devices.claims.of(pod)
        return [
            each
            for each in claims
            if not (each.allocation or each.is_for_extended_resources or self._users[each.key] > 1)
        ]

    def _ask(self, pod: Pod, claims: list[DeviceClaim]) -> Ask:
        own, shared, crowded = [], [], []
        reaches: list[Terms] = []
        prepared: list[Terms] = []
        for claim in claims:
            seats = MOST_CONSUMERS - len(claim.reserved_for) - claim.other_consumers
            if self._joining[claim.key] > seats and pod.uid not in claim.reserved_for:
                self.seats[claim.key] = seats
                crowded.append(claim.key)
            if claim.allocation:
                (prepared if claim.reserved_for == (pod.uid,) else reaches).append(claim.allocation.nodes)
            elif self._users[claim.key] > 1:
                shared.append((claim.key, self._number(claim.spec)))
            elif not claim.is_for_extended_resources:
                own.append(self._number(claim.spec))
        templates = self._state.devices.claims.templates
        for entry in pod.claims:
            if entry.claim is None and (template := templates.get((pod.namespace, entry.template or ""))):
                own.append(self._number(template.spec))
        if pod.shape.devices and (extended := pod.shape.devices.extended):
            self.extended |= dict.fromkeys(name for name, _ in extended)
            own.append(self._number(extended_spec(self._state, extended), is_extended=True))
        if prepared:
            self.prepared[pod.uid] = tuple(prepared)
        return Ask(tuple(own), tuple(shared), tuple(reaches), tuple(crowded), bool(prepared))

    def _number(self, spec: ClaimSpec, is_extended: bool = False) -> int:
        if (key := (spec, is_extended)) not in self._numbers:
            self._numbers[key] = len(self.claims)
            options = (tuple(self._option(spec, each, is_extended) for each in some) for some in spec.requests)
            self.claims.append(tuple(options))
        return self._numbers[key]

    def _option(self, spec: ClaimSpec, request: DeviceRequest, is_extended: bool) -> Option:
        names = {request.name, request.name.partition("/")[0]}
        rules = tuple(
            (rule, self.attributes.setdefault(each.attribute, len(self.attributes)), each.is_distinct)
            for rule, each in enumerate(spec.constraints)
            if not each.requests or not names.isdisjoint(each.requests)
        )
        number = self.requests.setdefault(request, len(self.requests))
        resource = request.name if is_extended else self._state.devices.matching.resource_of(request)
        return Option(number, request.name, request.count, resource, request.admin_access, rules, is_extended)


def extended_spec(state: State, amounts: Amounts) -> ClaimSpec:
    """The claim that meets these plain requests."""
    classes = state.devices.extended
    return ClaimSpec(
        tuple((DeviceRequest(name, classes[name].name, count),) for name, count in amounts if name in classes)
    )
