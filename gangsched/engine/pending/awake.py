"""The gangs that are due for a decision, in the order of each queue."""

from collections.abc import Sequence

from sortedcontainers import SortedList

from gangsched.engine.gangs.order import Turn, reserved_pools, turn_of
from gangsched.engine.pending.payer_table import PayerTable
from gangsched.engine.quota.user_share import Shares
from gangsched.engine.state.demand import Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.usage import Payer


class Awake:
    def __init__(self, state: State, shares: Shares) -> None:
        self._state, self._shares = state, shares
        self._as: dict[GangKey, tuple[Payer, Turn]] = {}
        self._turns: dict[str, SortedList[Turn]] = {}
        self.payers: dict[str, PayerTable] = {}
        """The same turns for each queue, grouped by tier and priority."""
        self.reserved, self._reservers = reserved_pools(state), set(state.starving)
        """The node pools and the gangs that had a reservation when the gangs were last ordered."""

    def __bool__(self) -> bool:
        return bool(self._as)

    def __contains__(self, key: GangKey) -> bool:
        return key in self._as

    def turns(self, queue: str) -> Sequence[Turn]:
        """The queue's turns in the order that they have without shares."""
        return self._turns.get(queue, ())

    def first(self, queue: str, by_age: bool) -> Turn:
        head, payers = self._turns[queue][0], self.payers[queue]
        if by_age or not payers.is_shared or not head.yields_to_shares:
            return head
        return payers.first(payers.groups == _group(head))

    def add(self, gang: Gang) -> None:
        self._put(gang.payer, turn_of(self._state, gang, self.reserved))

    def remove(self, key: GangKey) -> str:
        """Returns the queue that the gang was awake in."""
        payer, turn = self._as.pop(key)
        self._turns[payer.queue].remove(turn)
        self.payers[payer.queue].remove(_group(turn), payer, turn)
        if not self._turns[payer.queue]:
            del self._turns[payer.queue], self.payers[payer.queue]
        return payer.queue

    def reorder(self, reserved: frozenset[int], turns: list[Turn]) -> set[str]:
        """Store the new turns of the gangs from `outdated`, and return the queues whose order has changed."""
        self.reserved, self._reservers = reserved, set(self._state.starving)
        moves = [(self._as[turn.gang][0], turn) for turn in turns if turn != self._as[turn.gang][1]]
        for payer, turn in moves:
            self.remove(turn.gang)
            self._put(payer, turn)
        return {payer.queue for payer, _ in moves}

    def outdated(self, reserved: frozenset[int]) -> list[Gang]:
        """The gangs whose turn may be another now that these pools have a reservation."""
        keys = self._as if reserved != self.reserved else self._reservers ^ self._state.starving.keys()
        return [self._state.gangs[key] for key in keys if key in self._as]

    def _put(self, payer: Payer, turn: Turn) -> None:
        if payer.queue not in self._turns:
            self._turns[payer.queue], self.payers[payer.queue] = SortedList(), PayerTable(self._shares)
        self._as[turn.gang] = payer, turn
        self._turns[payer.queue].add(turn)
        self.payers[payer.queue].add(_group(turn), payer, turn)


def _group(turn: Turn) -> int:
    return turn.negated_priority * len(Tier) + turn.tier
