"""Chooses the queue whose gang is tried next, by weighted dominant resource share from the top of the tree down.

A share counts what a queue uses above its guarantee now, plus what it has used above it on average.
"""

from collections.abc import Iterable, Mapping

from sortedcontainers import SortedList

from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.flavors import with_plain
from gangsched.model.quantities import add

DIGITS = 12
"""Shares are rounded, so that equal histories tie and age decides."""

_Standing = tuple[bool, float]
_EQUAL: _Standing = True, 0
_Age = tuple[float, str]
"""Since when a queue's first gang has waited, and the queue's name."""


class FairOrder:
    """Orders the competing queues. Of two with equal shares, the one whose first gang is older wins.

    It is a tournament along the tree, so a change to one queue costs only the way from there to the top.
    """

    def __init__(self, state: State, by_age: bool = False) -> None:
        self._state, self._by_age = state, by_age
        self._since: dict[str, float] = {}
        self._contests: dict[Queue | None, _Contest] = {}
        """The contest among each inner queue's children. That among the queues at the top has the key None."""
        self._stale: set[str] = set()
        self._basis: tuple[object, object] = (None, None)
        """The tree and the cluster's size for which the contests were held."""

    def __len__(self) -> int:
        return len(self._since)

    def put(self, name: str, since: float | None) -> None:
        """Say since when the queue's first gang has waited, or None if the queue does not compete."""
        if since is None:
            del self._since[name]
        else:
            self._since[name] = since
        self.note_use([name])

    def note_use(self, names: Iterable[str]) -> None:
        """Note that the use of these queues has changed."""
        if self._contests:
            self._stale.update(names)

    def first(self) -> str:
        """The queue to serve next."""
        state = self._state
        if len(self._since) == 1:
            self._contests, self._stale = {}, set()
            return next(iter(self._since))
        tree, whole = state.queues.by_name, whole_cluster(state)
        if not self._contests or tree is not self._basis[0] or whole != self._basis[1]:
            self._basis, self._contests, self._stale = (tree, whole), {None: _Contest()}, set(self._since)
        while self._stale:
            self._enter(self._stale.pop())
        name, entrant = self._contests[None].winner()
        while entrant and entrant.children:
            name, entrant = self._contests[entrant].winner()
        return name

    def _enter(self, name: str) -> None:
        state, path = self._state, self._state.queues.path(name)
        age = (self._since[name], name) if name in self._since else None
        if path and path[-1].children:
            # Gangs that sit in an inner queue compete with its children, as one more child with the key None.
            age = self._contest(path[-1]).put(None, age and (_EQUAL if self._by_age else _own(state, path[-1]), age))
        for parent, queue in reversed(list(zip((None, *path), path, strict=False))):
            age = self._contest(parent).put(queue, age and (_EQUAL if self._by_age else _standing(state, queue), age))

    def _contest(self, parent: Queue | None) -> "_Contest":
        if parent not in self._contests:
            self._contests[parent] = _Contest()
        return self._contests[parent]


class _Contest:
    """The children of one queue, each with its standing and the age of the oldest first gang at or below it."""

    def __init__(self) -> None:
        self._entries: dict[Queue | None, tuple[_Standing, _Age]] = {}
        self._ranked: SortedList[tuple[_Standing, _Age]] = SortedList()
        self._ages: SortedList[_Age] = SortedList()
        self._entrants: dict[_Age, Queue | None] = {}

    def put(self, child: Queue | None, entry: tuple[_Standing, _Age] | None) -> _Age | None:
        """Enter or withdraw a child, and return the oldest age in the contest."""
        if old := self._entries.pop(child, None):
            self._ranked.remove(old)
            self._ages.remove(old[1])
            del self._entrants[old[1]]
        if entry:
            self._entries[child], self._entrants[entry[1]] = entry, child
            self._ranked.add(entry)
            self._ages.add(entry[1])
        return self._ages[0] if self._ages else None

    def winner(self) -> tuple[str, Queue | None]:
        """The queue of the winning child's oldest gang, and that child."""
        _, age = self._ranked[0]
        return age[1], self._entrants[age]


def is_below_guarantee(state: State, name: str) -> bool:
    return any(_filled(queue) < 1 for queue in state.queues.path(name))


def _filled(queue: Queue) -> float:
    return max((queue.used.get(name, 0) / amount for name, amount in queue.guaranteed.items()), default=1)


def _standing(state: State, queue: Queue) -> _Standing:
    """A queue's sort key. Queues below their guarantee go first, starting with the one that is furthest below."""
    if (filled := _filled(queue)) < 1:
        return False, filled

    def share() -> float:
        guaranteed = with_plain(queue.guaranteed.items()) if state.queues.flavored else queue.guaranteed
        return _dominant_share(state, (queue.used, state.usage.under(queue).average(state.now)), guaranteed)

    return True, state.changes.until_the_next(("share", queue, state.now), share) / queue.spec.weight


def _own(state: State, queue: Queue) -> _Standing:
    """The sort key of the gangs that sit directly in an inner queue."""
    used = dict(queue.used)
    for child in queue.children:
        add(used, child.used.items(), -1)
    return True, _dominant_share(state, (used, state.usage.of_queue(queue.name).average(state.now)), {})


def _dominant_share(state: State, uses: tuple[Mapping[str, float], ...], guaranteed: Mapping[str, int]) -> float:
    def above(name: str) -> float:
        return sum(max(0, use.get(name, 0) - guaranteed.get(name, 0)) for use in uses)

    return round(max((above(name) / size for name, size in whole_cluster(state).items()), default=0), DIGITS)


def whole_cluster(state: State) -> dict[str, float]:
    """How much all nodes have of each resource that they offer."""
    ledger = state.ledger
    return ledger.nodes.derived(
        "whole", lambda: {r: size for r in ledger.resources() if (size := ledger.allocatable(r).sum(dtype=float))}
    )
