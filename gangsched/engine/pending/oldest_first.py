"""Keeps fair shares from passing a gang over for ever: every second reservation goes to the oldest.

When a reservation ends that was made ahead of an older gang, the line goes by age until some gang on those nodes has
started or reserved. Only so many gangs are older than a given one, so its turn comes.

A queue below its guarantee stays in front meanwhile, or it would reclaim what has only just started. It loses that
place only if it has used it to reserve for a borrower. A restart forgets all this, and so may skip one such turn.

Taking turns still doubles the wait of a user who has several large gangs in line, and each turn may last for days. So a
gang that is overdue also gets the turns of long, smaller ones. A sweep of equal gangs still lets a colleague through.
"""

from collections.abc import Iterable

from gangsched.engine.gangs import guesses
from gangsched.engine.gangs.order import pool_of, seniority
from gangsched.engine.pending.payer_table import PayerTable
from gangsched.engine.pending.priority_level import EquivalenceClass
from gangsched.engine.pending.signature import WHATEVER_RUNS
from gangsched.engine.quota import guarantees
from gangsched.engine.quota.fair_share import is_below_guarantee
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey

_OVERDUE = 12 * 3600
_LONG = 4 * 3600


class OldestFirst:
    def __init__(self, state: State) -> None:
        self._state = state
        self.pools = 0
        """The nodes on which it is the oldest gang's turn, as one bit for each row."""
        self._ahead: dict[GangKey, int] = {}
        """The gangs that have reserved ahead of an older one, each with its pool."""
        self._passed_in: dict[str, bool] = {}
        """Their queues, each with whether it keeps its place while it is below its guarantee."""

    def keeps_its_place(self, queue: str) -> bool:
        return self._passed_in.get(queue, True) and is_below_guarantee(self._state, queue)

    def holds_in(self, queue: str) -> bool:
        """Whether the queue's gangs go by age now."""
        return bool(self.pools) and (queue in self._passed_in or not self.keeps_its_place(queue))

    def overdue_peer(self, gang: Gang, sleepers: PayerTable, classes: Iterable[EquivalenceClass]) -> Gang | None:
        """Of another namespace or user, the gang with the same queue and priority that may reserve in its place."""
        state, before = self._state, self._state.now - _OVERDUE
        if sleepers.oldest_but(gang.payer) > before or guesses.runtime_of(state, gang) <= _LONG:
            return None
        own = seniority(gang)._replace(queued_since=min(before, gang.queued_since or 0))
        in_queue = (each for each in classes if each.payer.queue == gang.spec.queue)
        firsts = (each.turns[0] for each in in_queue if each.wait.reason not in WHATEVER_RUNS)
        peers = (turn for turn in firsts if turn[:2] == own[:2] and turn < own and turn.gang not in state.reservations)
        if not (first := min(peers, default=None)) or (oldest := state.gangs[first.gang]).payer == gang.payer:
            return None
        competes = not oldest.is_costly and pool_of(state, gang) & pool_of(state, oldest)
        return oldest if competes and _size(state, oldest) > _size(state, gang) else None

    def note_served(self, gang: Gang, reserves_ahead: bool) -> None:
        """The gang is about to start, or to reserve anew."""
        state, queue = self._state, gang.spec.queue
        pool = pool_of(state, gang)
        by_age = bool(pool & self.pools) and self.holds_in(queue)
        if by_age and not self.keeps_its_place(queue):
            self.pools &= ~pool
            self._passed_in = {name: keeps for name, keeps in self._passed_in.items() if self._is_ahead(name)}
            return
        if by_age:
            del self._passed_in[queue]
        if reserves_ahead:
            self._ahead[gang.key] = pool
            is_guaranteed = guarantees.depth_within(state, gang) == len(state.queues.path(queue))
            if not (by_age and is_guaranteed):
                self._passed_in[queue] = is_guaranteed

    def note_ends(self) -> None:
        for key in [key for key in self._ahead if key not in self._state.starving]:
            self.pools |= self._ahead.pop(key)

    def note_idle(self) -> None:
        """No gang could use the turn."""
        self.pools = 0

    def _is_ahead(self, queue: str) -> bool:
        gangs = self._state.gangs
        return any(key in gangs and gangs[key].spec.queue == queue for key in self._ahead)


def _size(state: State, gang: Gang) -> float:
    """Its largest share of any of the cluster's resources."""
    least = gang.demand.least if isinstance(gang.demand, Demand) else {}
    totals = ((amount, state.ledger.allocatable(name).sum(dtype=float)) for name, amount in least.items())
    return max((float(amount / total) for amount, total in totals if total), default=0)
