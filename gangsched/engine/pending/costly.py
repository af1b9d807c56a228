"""Gangs whose decisions are costly take turns, and together get a tenth of the time.

A rest of nine times its length follows each costly decision. Meanwhile every gang is still tried in its place in line,
but its decision is abandoned once it proves costly, and the gang then waits here. The namespaces take turns, and so do
the gangs of each, so every gang is decided in the end, however many costly gangs a neighbour has.

While the clock stands still, as in a dry run, a decision delays nobody. So there is no rest until it moves.
"""

from math import inf

from gangsched.engine.state.causes import blocked
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.engine.state.work import PER_SECOND
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Reason

COSTLY = 10_000
"""A decision is costly if its searches do more work than this."""
_ON_SUSPICION = 1000
"""What a gang may spend out of turn if it was costly before, or if others of its namespace wait for their turn."""
_SHARE = 0.1
_LEEWAY = 0.2
"""A rest is cut short by these seconds, so that a few large gangs in a row keep their order."""

WAITS_FOR_ITS_TURN = blocked(
    Reason.NO_PLACEMENT_FOUND, "the search for its placement is costly, and waits for its turn among such searches"
)


class CostlyGangs:
    def __init__(self, state: State) -> None:
        self._state = state
        self._waiting: dict[str, dict[GangKey, Gang]] = {}
        """The gangs that wait for their turn, by namespace. Both are in the order of their turns."""
        self._called: GangKey | None = None
        self._charged_at = self._paid_at = 0.0
        """When the last costly decision was made, and when all of them will have taken just their share of the time."""
        self._abandoned = 0
        """Work that lengthens the next rest. If it lengthened the present one, new gangs could make that endless."""

    def allowance(self, gang: Gang) -> float:
        """The most work that the gang's decision may do now."""
        if gang.key == self._called or not (self._waiting or self._called or self._rests()):
            return inf
        neighbours = self._waiting.get(gang.key.namespace, {})
        if gang.key in neighbours:
            return 0
        return _ON_SUSPICION if gang.is_costly or neighbours else COSTLY

    def note_decision(self, gang: Gang, work: int) -> None:
        gang.is_costly = work > COSTLY
        if gang.is_costly:
            self._charge(work)

    def put_off(self, gang: Gang, work: int) -> None:
        """Have the gang wait for its turn. `work` is what its abandoned decision did."""
        self._waiting.setdefault(gang.key.namespace, {})[gang.key] = gang
        gang.is_costly = True
        self._abandoned += work

    def call_next(self) -> Gang | None:
        """The gang whose turn has just come, if any. It keeps the turn until it is removed."""
        if self._called or not self._waiting or self._rests():
            return None
        namespace = next(iter(self._waiting))
        gangs = self._waiting.pop(namespace)
        # Room that already belongs to a gang has a deadline, so that gang goes first in its namespace.
        firm = (key for key in gangs if (own := self._state.reservations.of(key)) and own.is_firm)
        gang = gangs.pop(next(firm, next(iter(gangs))))
        if gangs:
            self._waiting[namespace] = gangs
        self._called = gang.key
        return gang

    def remove(self, key: GangKey) -> None:
        """Forget a gang that has been decided, or no longer needs to be."""
        discard(self._waiting, key.namespace, key)
        if self._called == key:
            self._called = None

    def next_turn(self) -> float | None:
        return self._paid_at - _LEEWAY if self._waiting else None

    def _rests(self) -> bool:
        return self._charged_at < self._state.now < self._paid_at - _LEEWAY

    def _charge(self, work: int) -> None:
        self._charged_at = self._state.now
        self._paid_at = max(self._paid_at, self._state.now) + (work + self._abandoned) / PER_SECOND / _SHARE
        self._abandoned = 0
