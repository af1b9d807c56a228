"""Keeps a pod to the nodes where each of its claims has a volume, or can get one that no other claim is given.

A claim is open while neither a volume nor a node has been chosen for it. As the search places a member, each of its
open claims takes the smallest suitable volume that the node reaches, or else capacity from a provisioner. These choices
are undone when the member is taken back.
"""

from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from gangsched.engine.placement.constraints.constraint import Constraint, all_of
from gangsched.engine.placement.constraints.volume_supply import AvailableVolumes, Provisioner, Wants
from gangsched.engine.placement.scoring import PER_WEIGHT
from gangsched.engine.placement.volume_reach import ZONE, mask_of, rows_of
from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.selectors import NODE_NAME
from gangsched.model.storage import ANYWHERE, Choice, Claim, ClaimKey, Reach, Want


class _Needs(NamedTuple):
    """What a pod's claims ask of a node. It names only shared claims, so that pods of one template compare equal."""

    reaches: frozenset[Reach] = frozenset()
    pins: frozenset[tuple[str, Want]] = frozenset()
    """The nodes for which its volumes are already being provisioned."""
    own: Wants = ()
    shared: tuple[ClaimKey, ...] = ()
    """Open claims that other members have too. The first to be placed chooses for them all."""


_NONE = _Needs()


class Volumes(Constraint):
    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        storage = state.storage
        claims = {pod.uid: storage.claims_of(pod) for pod in demand.mounting}
        self._users = Counter(claim.key for some in claims.values() for claim in some)
        self._open = {uid: sorted(filter(storage.is_open, some), key=_choosing_order) for uid, some in claims.items()}
        self._needs = {uid: self._read(some, self._open[uid]) for uid, some in claims.items()}
        wants = dict.fromkeys(claim.want for some in claims.values() for claim in some if not claim.volume)
        self._available = AvailableVolumes(
            storage, self.nodes, (claim.want for some in self._open.values() for claim in some)
        )
        classes = {want.storage_class for want in wants}
        self._provisioners = {name: Provisioner(storage, self.nodes, name) for name in classes}
        self._fixed: dict[_Needs, Mask | None] = {}
        self._chosen: dict[ClaimKey, tuple[Claim, int, int | None]] = {}
        """For each claim: itself, the node's row, and the volume's number, or None if it is to be provisioned."""
        self._steps: list[list[ClaimKey]] = []
        self.name = self._name_limiting_claim(claims)

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        storage = state.storage
        claims = (claim for pod in demand.mounting for claim in storage.claims_of(pod))
        return any((volume := storage.volume_for(claim)) is None or volume.reach != ANYWHERE for claim in claims)

    def choices(self) -> list[Choice]:
        """The volume or node that was chosen for each open claim of the members planned so far."""
        volumes, chosen = self._available.volumes, self._chosen.values()
        return [Choice(claim, self.nodes.name(row), None if n is None else volumes[n]) for claim, row, n in chosen]

    def classify(self, pod: Pod) -> _Needs:
        return self._needs.get(pod.uid, _NONE)

    def reset(self, gone: Container[str]) -> None:
        """Undo all choices. `gone` does not matter, since a pod that leaves does not free its volumes."""
        while self._steps:
            self._undo()

    def is_affected_by(self, placed: Pod) -> bool:
        return False

    def add(self, pod: Pod, row: int, sign: int) -> None:
        if sign < 0:
            self._undo()
            return
        fresh = [claim for claim in self._open.get(pod.uid, ()) if claim.key not in self._chosen]
        for claim in fresh:
            self._chosen[claim.key] = claim, row, self._available.smallest(claim.want, row)
            self._take(*self._chosen[claim.key], 1)
        self._steps.append([claim.key for claim in fresh])

    def allowed(self, pod: Pod) -> Mask | None:
        needs = self.classify(pod)
        masks = [self._fixed_mask(needs), *(self._nodes_sharing(key) for key in needs.shared if key in self._chosen)]
        if fresh := tuple(claim.want for claim in self._open.get(pod.uid, ()) if claim.key not in self._chosen):
            masks.append(self._served(fresh) > 0)
        return all_of(masks)

    def possible(self, pod: Pod) -> Mask | None:
        """A member that follows another's choice needs no capacity of its own."""
        needs, claims = self.classify(pod), self.state.storage.claims
        if not needs.shared:
            return self.allowed(pod)
        wants = [claims[key].want for key in needs.shared]
        masks = ((self._available.served((want,))[:, 0] > 0) | self._provisioner(want).allowed for want in wants)
        return all_of([self._fixed_mask(needs), *masks])

    def cap(self, pod: Pod) -> Ints | None:
        own = self.classify(pod).own
        return self._served(own) if own else None

    def serial(self, pod: Pod) -> bool:
        needs = self.classify(pod)
        spans = any(self._available.spans_nodes or self._provisioner(want).spans_nodes for want in needs.own)
        # If a node offers both existing and provisioned volumes, how much a pod must provision depends on which
        # existing volumes earlier pods have left.
        mixed = len(needs.own) > 1 and bool(self._available.reaches)
        return spans or mixed or bool(needs.shared)

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        needs, claims = self.classify(pod), self.state.storage.claims
        ceilings = []
        for want, count in Counter(needs.own).items():
            left = self._available.left(want)
            made = self._provisioner(want).most(want.size, _per_pod(needs.own, want), slots > 0)
            ceilings.append(-(-left // count) + made if made else left // count)
        for want in (claims[key].want for key in needs.shared):
            reaches = (rows_of(self.nodes, each.reach) for each in self._available.volumes if each.suits(want))
            made = int(slots.sum() if want.many_nodes else slots.max(initial=0))
            ceilings.append(max([made, *(int(slots[rows].sum()) for rows in reaches)]))
        return min(ceilings, default=None)

    def cost(self, pod: Pod) -> Floats | None:
        """Prefer the zone in which a shared volume will be provisioned, which is the best guess at its reach."""
        chosen = (self._chosen[key] for key in self.classify(pod).shared if key in self._chosen)
        rows = [row for _, row, number in chosen if number is None]
        zones = self.nodes.column(ZONE).codes
        return PER_WEIGHT * np.not_equal(zones, zones[rows[0]]) if rows else None

    def keys_to_try(self) -> tuple[str, ...]:
        if not any(needs.shared for needs in self._needs.values()):
            return ()
        keys = {each.key for reach in self._available.reaches for term in reach.terms for each in term}
        keys |= {key for reach in self._available.reaches for key, _ in reach.zones}
        return (*sorted(keys), NODE_NAME)

    def _read(self, claims: list[Claim], unchosen: list[Claim]) -> _Needs:
        storage, reaches, pins = self.state.storage, set(), set()
        for claim in claims:
            if volume := storage.volume_for(claim):
                reaches.add(volume.reach)
            elif (node := storage.node_for(claim)) is not None:
                if self._users[claim.key] > 1 and claim.want.many_nodes:
                    reaches.add(storage.classes[claim.want.storage_class].reach)
                else:
                    pins.add((node, claim.want))
        own = tuple(claim.want for claim in unchosen if self._users[claim.key] == 1)
        shared = tuple(claim.key for claim in unchosen if self._users[claim.key] > 1)
        return _Needs(frozenset(reaches - {ANYWHERE}), frozenset(pins), own, shared)

    def _name_limiting_claim(self, claims: dict[str, list[Claim]]) -> str:
        """Describe, for a message, the claim that leaves the fewest nodes."""
        counted: dict[_Needs, tuple[int, str]] = {}
        for claim in {claim.key: claim for some in claims.values() for claim in some}.values():
            is_open = self.state.storage.is_open(claim)
            needs = self._read([claim], [])._replace(own=(claim.want,) if is_open else ())
            if needs != _NONE and needs not in counted:
                mask = self._served(needs.own) if is_open else self._fixed_mask(needs)
                counted[needs] = int(np.count_nonzero(self.nodes.present() if mask is None else mask)), claim.name
        if not counted:
            return ""
        needs = min(counted, key=lambda each: counted[each][0])
        return f"the volumes available to claim {counted[needs][1]}" if needs.own else _pinned(needs, counted[needs][1])

    def _fixed_mask(self, needs: _Needs) -> Mask | None:
        if needs not in self._fixed:
            masks = [mask_of(self.nodes, reach) for reach in needs.reaches]
            for node, want in needs.pins:
                masks.append(self._only(self.nodes.index.get(node)) & self._provisioner(want).possible(want.size))
            self._fixed[needs] = all_of(masks)
        return self._fixed[needs]

    def _nodes_sharing(self, key: ClaimKey) -> Mask:
        """Where the volume that another member has chosen can be used."""
        claim, row, number = self._chosen[key]
        if number is not None:
            return mask_of(self.nodes, self._available.volumes[number].reach)
        return self._provisioner(claim.want).allowed if claim.want.many_nodes else self._only(row)

    def _only(self, row: int | None) -> Mask:
        return np.equal(np.arange(len(self.nodes.rows)), -1 if row is None else row)

    def _served(self, wants: Wants) -> Ints:
        """How many pods with these open claims each node serves."""
        made = [self._provisioner(want).served(want.size, _per_pod(wants, want)) for want in wants]
        return np.asarray(np.min(self._available.served(wants).T + made, axis=0), np.int64)

    def _provisioner(self, want: Want) -> Provisioner:
        return self._provisioners[want.storage_class]

    def _undo(self) -> None:
        for key in self._steps.pop():
            self._take(*self._chosen.pop(key), -1)

    def _take(self, claim: Claim, row: int, number: int | None, sign: int) -> None:
        if number is None:
            self._provisioner(claim.want).take(claim.want.size, row, sign)
        else:
            self._available.take(number, sign)


def _choosing_order(claim: Claim) -> int:
    return claim.want.size


def _per_pod(wants: Iterable[Want], like: Want) -> int:
    return sum(want.size for want in wants if want.storage_class == like.storage_class)


def _pinned(needs: _Needs, claim: str) -> str:
    nodes = [node for node, _ in needs.pins]
    return f"the node {nodes[0]} selected for claim {claim}" if nodes else f"where the volume of claim {claim} is"
