"""Keeps the queues in the order in which their first gangs are tried."""

from sortedcontainers import SortedList

from gangsched.engine.gangs.order import Turn
from gangsched.engine.pending.oldest_first import OldestFirst
from gangsched.engine.quota.fair_share import FairOrder
from gangsched.engine.state.demand import Tier
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose

_Round = tuple[bool, Tier, bool, bool]
"""The queues of one round share by fairness, and all go before those of the next."""


class QueueOrder:
    """Tiers above the minimum go by turn alone. In the others, fair share chooses the queue. Scavengers go last."""

    def __init__(self, state: State, oldest: OldestFirst) -> None:
        self._state, self._oldest = state, oldest
        self.heads: dict[str, Turn] = {}
        """The turn of each queue's first gang."""
        self._urgent: SortedList[tuple[Turn, str]] = SortedList()
        self._rounds: dict[_Round, FairOrder] = {}
        self._round_of: dict[str, _Round] = {}

    def put(self, queue: str, head: Turn | None) -> None:
        """Set the turn of the queue's first gang, or None if it has none."""
        old = self.heads.pop(queue, None)
        if queue in self._round_of:
            self._rounds[self._round_of.pop(queue)].put(queue, None)
        elif old:
            self._urgent.remove((old, queue))
        if head is None:
            return
        self.heads[queue] = head
        is_scavenger = queue in self._state.queues.scavengers
        if head.tier < (Tier.REPLACEMENT if is_scavenger else Tier.MINIMUM):
            self._urgent.add((head, queue))
            return
        # After a restart, a gang that had a reservation takes it again before fair share can put another queue first.
        is_new = Purpose.STARVING not in self._state.gangs[head.gang].reserved_before
        by_age = bool(self._oldest.pools) and not self._oldest.keeps_its_place(queue)
        key = self._round_of[queue] = is_scavenger, head.tier, is_new, by_age
        if key not in self._rounds:
            self._rounds[key] = FairOrder(self._state, by_age)
        self._rounds[key].put(queue, head.queued_since)

    def first(self) -> str:
        changed = self._state.queues.take_changed()
        for order in self._rounds.values():
            order.note_use(changed)
        if self._urgent:
            return self._urgent[0][1]
        return self._rounds[min(key for key, order in self._rounds.items() if order)].first()
