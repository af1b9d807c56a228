"""Tries a demand on the cluster as it will be once some assigned pods have left."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from copy import copy

import numpy as np
from propcache.api import cached_property

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.free import Free, free_later
from gangsched.engine.capacity.start_windows import Window, pods_cleared
from gangsched.engine.placement.placer import Placer
from gangsched.engine.quota import limits
from gangsched.engine.state.arrays import Floats, Mask, holds_one
from gangsched.engine.state.assigned_pods import NEVER, SOME_TIME
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Footprint, Reservation
from gangsched.engine.state.state import State

_PER_SAMPLE = 8.0
"""The cost of a node for being full in one sample. It outweighs how full or busy the node is now."""


def first_true(steps: Sequence[float], test: Callable[[float], bool], guess: int | None = None) -> int:
    """The index of the first step that passes a test which all later steps pass too. A right guess costs two tests."""
    low, high = 0, len(steps)
    for at in () if guess is None else (guess, guess - 1):
        if low <= at < high:
            low, high = (low, at) if test(steps[at]) else (at + 1, high)
    return bisect_left(steps, True, low, high, key=test)


def _scavengers_spared_until(state: State) -> Floats:
    """For each slot, from when its pod can be evicted as a scavenger."""
    table = state.assigned
    least = table.by_level(lambda level: int(state.queues.times(level.queue).min_runtime), np.arange(len(table.rows)))
    return np.where(state.scavenging(), table.starts + least, NEVER)


class Forecast:
    """The room and quota that one gang would have if various pods left. Each `gone` is a mask over their slots."""

    def __init__(
        self,
        state: State,
        gang: Gang,
        placer: Placer,
        obstacles: list[Reservation],
        closed: Mask | None = None,
        window: Window | None = None,
    ) -> None:
        """All that the `obstacles` reserve counts as taken for good, and `closed` nodes have no room at all.

        `window` says when the gang would start, as far as bookings go. By default that is now.
        """
        self._state, self.placer, self._closed = state, placer, closed
        self.now = free_later(state, gang, placer.demand.resources, obstacles, window.closed if window else None)
        """What is free if nobody leaves."""
        self.window = window
        self.overdue = state.now - gang.spec.timeout
        evicts = backfill.may_evict(state, gang) and not placer.demand.spans
        self._evicts_scavengers = evicts and state.queues.scavengers_below(gang.spec.queue)
        self._evicts_from = max(state.now, gang.eviction_back_off.until)
        self._own = [state.assigned[uid].slot for uid in gang.placed]
        self._yielding = [
            state.assigned[uid].slot
            for each in (backfill.yielding(state, gang) if evicts else ())
            for uid in each.placed
            if state.assigned[uid].node in state.ledger.nodes.index
        ]

    @cached_property
    def ends(self) -> Floats:
        """When the pod in each slot is expected to end. That is unknown once it is overdue by the gang's timeout."""
        ends = self._state.assigned.ends.copy()
        ends[ends <= self.overdue] = SOME_TIME
        if self._evicts_scavengers:
            ends = np.fmin(ends, np.maximum(_scavengers_spared_until(self._state), self._evicts_from))
        ends[self._yielding] = np.fmin(ends[self._yielding], self._evicts_from)
        if self.window and (not_before := self.window.not_before):
            ends[pods_cleared(self._state, self.window.cleared)] = not_before
            ends[ends < not_before] = not_before
        ends[self._own] = NEVER
        return ends

    def known_times(self) -> list[float]:
        """The distinct times at which pods are expected to end, in ascending order."""
        times: list[float] = np.unique(self.ends[self.ends < SOME_TIME]).tolist()
        if self.window and self.window.not_before:
            return sorted({*times, self.window.not_before})
        if self.placer.demand.has_devices and self._state.devices.claims.lingering().any():
            return sorted({*times, self._state.now})  # The claims of pods that have just gone are released any moment.
        return times

    def without(self, gone: Mask) -> Free:
        free = self.now.without(self._state, gone)
        for array in free.room.values() if self._closed is not None else ():
            array[self._closed] = 0
        return free

    def within(self, caps: list[limits.Cap]) -> "Forecast":
        """A copy that is also subject to these caps."""
        other = copy(self)
        other.now = self.now._replace(caps=self.now.caps + caps)
        return other

    def solve(self, gone: Mask, bias: Floats | None = None) -> Placement | None:
        found = self.without(gone).place(self.placer, bias)
        return found if isinstance(found, Placement) else None

    def may_fit(self, gone: Mask) -> bool:
        """A far cheaper test than `solve`. It returns False only if the demand certainly does not fit."""
        room, caps, _ = self.without(gone)
        return not limits.exceeded(caps, self.placer.demand) and not self.placer.too_small(room)

    def covers(self, footprint: Footprint, gone: Mask) -> bool:
        """Whether these amounts will be free on these very nodes, and the demand will be within quota."""
        room, caps, _ = self.without(gone)
        return not limits.exceeded(caps, self.placer.demand) and all(
            (np.maximum(room[name][footprint.rows], 0) >= footprint[name]).all() for name in room
        )

    def first(
        self,
        steps: Sequence[float],
        gone_by: Callable[[float], Mask],
        bias: Floats | None = None,
        guess: int | None = None,
    ) -> tuple[float, Placement] | None:
        """The first step at which the demand fits, with its placement. More pods must be gone at each later step."""
        at = first_true(steps, lambda step: self.may_fit(gone_by(step)), guess)
        if at == len(steps):
            return None
        if placement := self.solve(gone_by(steps[at]), bias):
            return steps[at], placement
        # The count passed but the search failed, so constraints or mixed shapes are in the way. Bisect the later steps,
        # unless even the last one fails.
        low, high = at + 1, len(steps) - 1
        if low > high:
            return None
        lateness = self._lateness(gone_by(steps[at + 2**power - 1]) for power in range((high - at).bit_length()))
        if not (best := self.solve(gone_by(steps[high]), lateness if bias is None else lateness + bias)):
            return None
        while low < high and not self.placer.is_over_budget:
            middle = (low + high) // 2
            if placement := self.solve(gone_by(steps[middle]), bias):
                best, high = placement, middle
            else:
                low = middle + 1
        if low < high:
            # The budget is spent. The placement at hand may still have its room before the step that it was made for.
            footprint = Footprint(self._state.ledger.nodes, best.amounts())
            early = low + first_true(steps[low:high], lambda step: self.covers(footprint, gone_by(step)))
            if early < high and (placement := self.solve(gone_by(steps[early]))):
                return steps[early], placement
        return steps[high], best

    def _lateness(self, samples: Iterable[Mask]) -> Floats:
        """Node costs that prefer the nodes which have room for a member in most of these samples of the future."""
        demand, pool = self.placer.demand, self.placer.pool
        requests = demand.pod_sets[demand.musts.index(max(demand.musts))].shape.requests
        full = (holds_one(self.without(gone).room, requests, pool) == 0 for gone in samples)
        return _PER_SAMPLE * sum(full, np.zeros(len(pool)))
