"""Finds the queue whose guarantee may push a borrower's start back. Such a borrower is promised no start time."""

from collections.abc import Iterable, Iterator

from gangsched.engine.capacity import backfill
from gangsched.engine.quota import guarantees
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State


class Lenders:
    """Answers for one round of the line's scan."""

    def __init__(self, state: State, waiting: Iterable[Gang]) -> None:
        self._state = state
        self._oldest: dict[str, float] = {}
        """Since when the oldest gang of each queue has waited."""
        for gang in waiting:
            queue = gang.spec.queue
            self._oldest[queue] = min(self._oldest.get(queue, state.now), gang.queued_since or state.now)
        self._first: dict[Queue | None, list[tuple[float, str, Queue]]] = {}

    def of(self, gang: Gang, start: float) -> str | None:
        """The queue whose gangs could first take the gang's room within a guarantee, if that is before `start`.

        These are the branches beside the gang's own, at each level below the deepest guarantee that it is within.
        """
        state = self._state
        if not state.queues.has_guarantees:
            return None
        path = state.queues.path(gang.spec.queue)
        parents: list[Queue | None] = [None, *path]
        claims = (
            (at, name)
            for parent in parents[guarantees.depth_within(state, gang) :]
            for at, name, branch in self._first_below(parent)
            if branch not in path and at < start
        )
        return min(claims, default=(0, None))[1]

    def _first_below(self, parent: Queue | None) -> list[tuple[float, str, Queue]]:
        """The two branches that could claim first, since one of them may be the gang's own."""
        if parent not in self._first:
            branches = parent.children if parent else self._state.queues.top
            claims = ((*claim, each) for each in branches if (claim := min(self._claims(each), default=None)))
            self._first[parent] = sorted(claims, key=lambda claim: claim[:2])[:2]
        return self._first[parent]

    def _claims(self, queue: Queue, guarantor: str | None = None) -> Iterator[tuple[float, str]]:
        """For each guaranteed queue in this branch, from when a gang of it may reclaim, and the guarantee's queue."""
        if queue.error:
            return
        guarantor = queue.name if queue.guaranteed else guarantor
        if guarantor and not queue.is_scavenger:
            yield self._oldest.get(queue.name, self._state.now) + queue.times.reclaim_after, guarantor
        for child in queue.children:
            yield from self._claims(child, guarantor)


def promised_start(state: State, gang: Gang) -> float | None:
    """The start time to show. Where guarantees exist, a reservation's too waits for a scan to look for lenders."""
    estimate, reservation = gang.outlook.estimated_start, state.reservations.of(gang.key)
    if reservation and reservation.start and (estimate or not state.queues.has_guarantees):
        return reservation.start + _time_to_evict(state, gang, reservation)
    return estimate


def _time_to_evict(state: State, gang: Gang, reservation: Reservation) -> float:
    """Scavengers and interruptible gangs are evicted only once all else has ended, and then get their grace period."""
    yielding, scavengers = backfill.yielding(state, gang), state.queues.scavengers
    in_the_way = {state.gang_of.get(uid) for uid in reservation.blockers} if yielding or scavengers else ()
    return max(
        (each.spec.grace for each in in_the_way if each and (each.spec.scavenger or each in yielding)), default=0
    )
