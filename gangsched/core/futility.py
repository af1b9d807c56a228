"""Spares the decisions that can only repeat themselves.

On a full cluster most sleepers ask for more than is free on all nodes together. Unless such a gang may evict or
reserve, a pod's end or another gang's reservation changes nothing for it.
"""

from collections.abc import Hashable

import numpy as np

from gangsched.core.candidates import may_have_victims
from gangsched.core.changes import Change
from gangsched.core.decisions import Wait
from gangsched.core.demand import Demand, Tier
from gangsched.core.gang import Gang
from gangsched.core.ordering import same_pool
from gangsched.core.reservations import Reservation
from gangsched.core.room import in_the_way, room_for, yields
from gangsched.core.state import State
from gangsched.model.reasons import Reason

_ONLY_ROOM_OR_A_TURN = frozenset({Change.FIT, Change.RESERVATIONS, Change.CLAIMS, Change.NODES, Change.QUEUES})


class Futility:
    """Valid until the ledger changes. Ask only if the gang, the nodes and the queues are as at its last decision."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._free: dict[tuple[str, Hashable], float] = {}
        self._room_is_coming: bool | None = None

    def applies(self, gang: Gang) -> bool:
        wait, demand = gang.wait, gang.demand
        if not (wait and isinstance(demand, Demand) and wait.reason is Reason.INSUFFICIENT_CAPACITY):
            return False
        if not (wait.cures <= _ONLY_ROOM_OR_A_TURN and self._is_too_large(gang, demand, wait)):
            return False
        if self._room_is_coming is None:
            self._room_is_coming = bool(self._state.departures.leaving.any())
        if self._room_is_coming or may_have_victims(self._state, gang):
            return False
        # A gang that is too young to reserve has an alarm set.
        state = self._state
        is_young = wait.retry_at and state.now < wait.retry_at <= (gang.queued_since or 0) + state.policy.reserve_after
        return bool(is_young and demand.tier >= Tier.MINIMUM) or self._is_behind_a_reserver(gang)

    def _is_too_large(self, gang: Gang, demand: Demand, wait: Wait) -> bool:
        if self._exceeds(gang, demand, []):
            return True
        # Where messages are read, a gang that only a reservation holds back must be decided in order to say so.
        state = self._state
        if state.explains or Change.RESERVATIONS not in wait.cures or gang.key in state.ledger.reservations:
            return False
        return self._exceeds(gang, demand, in_the_way(state, gang))

    def _exceeds(self, gang: Gang, demand: Demand, obstacles: list[Reservation]) -> bool:
        state = self._state
        alike = (gang.spec.priority, *(each.gang for each in obstacles)) if obstacles else ()
        for name, least in demand.least.items():
            if (name, alike) not in self._free:
                free = room_for(state, gang, [name], obstacles)[name] if obstacles else state.ledger.free(name)
                # The sum is a float, so it must err on the side of room.
                self._free[name, alike] = float(np.add.reduce(np.maximum(free, 0), dtype=float)) * (1 + 1e-9)
            if least > self._free[name, alike]:
                return True
        return False

    def _is_behind_a_reserver(self, gang: Gang) -> bool:
        state = self._state
        for key in state.starving:
            reserver = state.gangs[key]
            if same_pool(state, reserver, gang) and not yields(state, reserver, gang):
                return True
        return False
