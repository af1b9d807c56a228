"""The devices of the pods that a search has placed so far.

On each node the pods form a *sequence*, whose devices follow from the node's shelf and are not fixed. If one more pod
does not fit beside them, all are allocated anew, so an early pod never keeps the one device that a later pod needs.
A sequence is *settled*, and its devices leave the shelf, once other nodes depend on them: when they include a
device that other nodes reach too, or a shared claim that could get one, or when quota limits how many they are.
"""

from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from gangsched.engine.placement.devices.allocator import Allocator, Pick, Shelf, Wanted, share_of
from gangsched.engine.placement.devices.asks import Asks, Terms
from gangsched.engine.placement.devices.shelves import Hashes, Shelves
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.state import State
from gangsched.model.devices import AllocatedDevice, Allocation, DeviceClaimKey
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, Tally
from gangsched.model.selectors import NODE_NAME, Requirement

_STEPS_FOR_ONE_POD, _STEPS_FOR_ALL = 20_000, 2_000
_WORK_PER_STEP = 3
_PER_RANK = 2
"""A less preferred alternative counts for more than a device with binding conditions."""

Claims = tuple[int, ...]
"""One pod's claims, as indexes into `Asks.claims`."""
Limits = Amounts
"""The most devices that one pod may take of some resources. Unlike other amounts, these may be zero."""


class _Sequence(NamedTuple):
    before: int
    claims: Claims
    limits: Limits


class Fit(NamedTuple):
    """For each node, how many more pods with some claims fit, and how poor the first one's devices would be."""

    pods: Ints
    penalty: Ints


class _Step(NamedTuple):
    row: int
    before: int
    pods: list[tuple[Pod, list[DeviceClaimKey]]]
    """The node's sequence before this step, with the shared claims that each pod allocates."""
    settled: list[tuple[int, AllocatedDevice]]
    shared: list[DeviceClaimKey]


class DevicePlan:
    def __init__(self, state: State, asks: Asks) -> None:
        self._state, self._asks, self._table = state, asks, state.devices.table
        self.shelves = Shelves(state, list(asks.requests), list(asks.attributes), list(asks.extended))
        self._sequences = [_Sequence(0, (), ())]
        self._numbers: dict[_Sequence, int] = {}

    def reset(
        self,
        gone: Container[str],
        reserved: Iterable[AllocatedDevice],
        last: Mask | None = None,
        is_for_few: bool = False,
        falls_back: bool = False,
    ) -> None:
        """With `falls_back`, each request's alternatives are tried from the last, which usually asks for least."""
        claims = self._asks.claims
        self._wanted = [tuple(some[::-1] for some in claim) for claim in claims] if falls_back else claims
        self.has_failed = False
        """Whether a pod that was added did not fit."""
        self.shelves.reset(gone, reserved, last, is_for_few)
        self._sequence_on = np.zeros(len(self.shelves.fingerprints), np.uint64)
        self._pods_on: dict[int, list[tuple[Pod, list[DeviceClaimKey]]]] = {}
        self._steps: list[_Step] = []
        self._deferred: list[tuple[Pod, int]] = []
        self._settled: dict[str, list[Allocation]] = {}
        self.shared: dict[DeviceClaimKey, Allocation] = {}
        # A fingerprint names a remote device but not its state, so nothing is kept from the last search.
        self._shelf_by_print: dict[int, Shelf] = {}
        self._picks: dict[tuple[int, int], list[Pick] | None] = {}
        self._fits: dict[tuple[Claims, Limits, int], tuple[Hashes, Fit]] = {}

    def claims_of(self, pod: Pod) -> tuple[Claims, list[DeviceClaimKey]]:
        """What the pod would allocate now: the shared claims that nobody has yet, whose keys follow, and its own."""
        ask = self._asks.by_pod[pod.uid]
        if not ask.shared:
            return ask.own, []
        shared = [(key, number) for key, number in ask.shared if key not in self.shared]
        return (*(number for _, number in shared), *ask.own), [key for key, _ in shared]

    def fit(self, claims: Claims, limits: Limits, most: int) -> Fit:
        """Counts stop at `most`. Callers must not alter the result."""
        self._catch_up()
        keys = self.shelves.fingerprints + self._sequence_on * np.uint64(0x9E3779B97F4A7C15)
        if (known := self._fits.get((claims, limits, most))) is None:
            known = ~keys, Fit(*np.zeros((2, len(keys)), np.int64))
        rows = np.flatnonzero((keys != known[0]) & self._state.ledger.nodes.present())
        _, firsts, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
        results = [self._fit_on(row, claims, limits, most) for row in rows[firsts].tolist()]
        fit = known[1]
        fit.pods[rows], fit.penalty[rows] = np.array(results, np.int64).reshape(-1, 2)[inverse].T
        self._fits[claims, limits, most] = keys, fit
        return fit

    def add_later(self, pod: Pod, row: int) -> None:
        """Like `add`, for a pod that is known to fit and shares no claim. Most searches never ask what it took."""
        self._deferred.append((pod, row))

    def add(self, pod: Pod, row: int, limits: Limits = ()) -> Tally | None:
        """Place a pod, and return how many devices it takes of each limited resource. None if it does not fit."""
        if self._deferred:
            self._catch_up()
        (claims, shared), before = self.claims_of(pod), self._sequence_on.item(row)
        pods = self._pods_on.get(row, [])
        self._steps.append(_Step(row, before, pods, [], shared))
        sequence = self._extended(before, claims, limits)
        if (picks := self._picks_for(row, sequence)) is None:
            self.has_failed = True
            return None
        self._sequence_on[row], self._pods_on[row] = sequence, [*pods, (pod, shared)]
        is_open = limits and not all(_is_fixed(self._asks.claims[each]) for each in claims)
        if is_open or self._concerns_other_nodes(row, picks, claims[: len(shared)]):
            self._settle(row)
        elif shared:
            # Whichever devices these claims end up with, they tie their pods to this node.
            self.shared |= {key: Allocation((), self._only(row)) for key in shared}
        if not limits:
            return {}
        first = len(self._claims_in(before))
        return _charged(each for each in picks if each.claim >= first)

    def undo(self) -> None:
        if self._deferred:
            self._deferred.pop()
            return
        row, before, pods, settled, shared = self._steps.pop()
        for slot, device in reversed(settled):
            self.shelves.plan(slot, device.share, -1)
        for key in shared:
            self.shared.pop(key, None)
        self._sequence_on[row], self._pods_on[row] = before, pods

    def allocations(self) -> dict[str, list[Allocation]]:
        """By the pod's UID, an allocation for each claim in its `Ask.own`. Those for shared claims are in `shared`."""
        self._catch_up()
        found = dict(self._settled)
        for row in self._pods_on:
            found |= self._allocations_on(row)[0]
        return found

    def devices(self) -> list[AllocatedDevice]:
        """All that the pods take. Stand-ins of one template share a UID, so `allocations` tells only the last one's."""
        self._catch_up()
        loose = (pair for row in self._pods_on for pair in self._allocations_on(row)[1])
        return [device for _, device in (*(pair for step in self._steps for pair in step.settled), *loose)]

    def _catch_up(self) -> None:
        deferred, self._deferred = self._deferred, []
        for pod, row in deferred:
            self.add(pod, row)

    def _concerns_other_nodes(self, row: int, picks: list[Pick], shared: Claims) -> bool:
        if not self.shelves.has_contested:
            return not all(self._asks.claims[each] for each in shared)  # A claim without requests reaches every node.
        return bool(shared or self._table.columns["is_contested"][self._slots_of(row, picks)].any())

    def _settle(self, row: int) -> None:
        own, devices = self._allocations_on(row)
        self._settled |= own
        for slot, device in devices:
            if not device.admin_access:
                self._steps[-1].settled.append((slot, device))
                self.shelves.plan(slot, device.share, 1)
        self._sequence_on[row], self._pods_on[row] = 0, []

    def _allocations_on(self, row: int) -> tuple[dict[str, list[Allocation]], list[tuple[int, AllocatedDevice]]]:
        """Name the devices of a node's sequence, and note the allocations of its shared claims."""
        if not self._pods_on[row]:
            return {}, []
        table, sequence = self._table, self._sequence_on.item(row)
        picks, offers = self._picks_for(row, sequence) or [], self._shelf(row).offers
        by_claim: list[list[tuple[int, AllocatedDevice]]] = [[] for _ in self._claims_in(sequence)]
        for pick, slot in zip(picks, self._slots_of(row, picks), strict=True):
            device, option = table.devices[slot], pick.option
            share = share_of(offers[pick.position], option) if device.is_shareable else None
            conditions = device.binding_conditions, device.binding_failure_conditions
            allocated = AllocatedDevice(option.name, table.ids[slot], option.admin_access, share, *conditions)
            by_claim[pick.claim].append((slot, allocated))
        allocations = (
            Allocation(tuple(each for _, each in some), self._reach(row, [slot for slot, _ in some]), self._state.now)
            for some in by_claim
        )
        own = {}
        for pod, shared in self._pods_on[row]:
            self.shared |= {key: next(allocations) for key in shared}
            own[pod.uid] = [next(allocations) for _ in self._asks.by_pod[pod.uid].own]
        return own, [pair for some in by_claim for pair in some]

    def _reach(self, row: int, slots: list[int]) -> Terms:
        devices = [self._table.devices[slot] for slot in slots]
        if any(each.node is not None or each.binds_to_node for each in devices):
            return self._only(row)
        return (tuple(dict.fromkeys(requirement for each in devices for requirement in each.reach)),)

    def _only(self, row: int) -> Terms:
        return ((Requirement(NODE_NAME, "In", (self._state.ledger.nodes.name(row),)),),)

    def _slots_of(self, row: int, picks: list[Pick]) -> list[int]:
        slots = self.shelves.slots(row)
        return [slots[each.position] for each in picks]

    def _fit_on(self, row: int, claims: Claims, limits: Limits, most: int) -> tuple[int, int]:
        sequence, penalty = self._sequence_on.item(row), 0
        first = len(self._claims_in(sequence))
        for count in range(most):
            sequence = self._extended(sequence, claims, limits)
            if (picks := self._picks_for(row, sequence)) is None:
                return count, penalty
            if not count:
                own, offers = [each for each in picks if each.claim >= first], self._shelf(row).offers
                ranks = {(each.claim, each.option.number): each.rank for each in own}
                penalty = _PER_RANK * sum(ranks.values()) + any(offers[each.position].is_slow for each in own)
                if all(each.option.admin_access for each in own):
                    break  # It takes nothing, so any number fit.
        return most, penalty

    def _extended(self, before: int, claims: Claims, limits: Limits) -> int:
        if (sequence := _Sequence(before, claims, limits)) not in self._numbers:
            self._numbers[sequence] = len(self._sequences)
            self._sequences.append(sequence)
        return self._numbers[sequence]

    def _chain(self, number: int) -> list[int]:
        """The sequence and all that it extends, the shortest first."""
        chain = []
        while number:
            chain.append(number)
            number = self._sequences[number].before
        return chain[::-1]

    def _claims_in(self, number: int) -> list[int]:
        return [claim for each in self._chain(number) for claim in self._sequences[each].claims]

    def _shelf(self, row: int) -> Shelf:
        if (key := self.shelves.fingerprints.item(row)) not in self._shelf_by_print:
            self._shelf_by_print[key] = self.shelves.shelf(row)
        return self._shelf_by_print[key]

    def _picks_for(self, row: int, number: int) -> list[Pick] | None:
        fingerprint = self.shelves.fingerprints.item(row)
        if (fingerprint, number) in self._picks:
            return self._picks[fingerprint, number]
        picks: list[Pick] | None = []
        for each in self._chain(number):
            if (fingerprint, each) not in self._picks:
                found = None if picks is None else self._search(self._shelf(row), self._sequences[each], picks)
                self._picks[fingerprint, each] = found
            picks = self._picks[fingerprint, each]
        return picks

    def _search(self, shelf: Shelf, last: _Sequence, picks: list[Pick]) -> list[Pick] | None:
        """Add the last pod's devices to those of the pods before it or, failing that, choose all anew."""
        before, wanted = self._claims_in(last.before), [self._wanted[each] for each in last.claims]
        found = self._run(Allocator(shelf, wanted, _STEPS_FOR_ONE_POD, picks, dict(last.limits)), len(picks))
        if found is not None:
            return picks + [Pick(each.claim + len(before), *each[1:]) for each in found]
        if not picks:
            return None
        # Under a limit the earlier pods take the same number in any case, or they would have been settled.
        earlier = _charged(picks)
        limits = {name: max(most, 0) + earlier[name] for name, most in last.limits}
        everything = [*(self._wanted[each] for each in before), *wanted]
        return self._run(Allocator(shelf, everything, _STEPS_FOR_ALL, limits=limits), 0)

    def _run(self, allocator: Allocator, beside: int) -> list[Pick] | None:
        found = allocator.solve()
        self._state.work.add(20 + beside + _WORK_PER_STEP * allocator.steps)
        return found


def _is_fixed(claim: Wanted) -> bool:
    return all(len(alternatives) == 1 and alternatives[0].size is not None for alternatives in claim)


def _charged(picks: Iterable[Pick]) -> Counter[str]:
    return Counter(each.option.resource for each in picks if not (each.option.admin_access or each.option.is_extended))
