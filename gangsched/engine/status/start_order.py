"""The order in which the waiting gangs will start, as far as that is known.

The line tries the shortest first behind a reservation, but only backfill follows that order: age decides who reserves.
"""

from collections import defaultdict

from gangsched.engine.gangs.order import turn_of
from gangsched.engine.quota.user_share import shares_of
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status.lenders import promised_start


def by_turn(state: State, gangs: list[Gang]) -> list[Gang]:
    """The gangs in the order in which each queue will let them reserve. Sorting is stable, so give the oldest first."""
    if len(payers := {gang.payer for gang in gangs}) == len({payer.queue for payer in payers}):
        return gangs
    shares = shares_of(state, payers)

    def key(gang: Gang) -> tuple[object, ...]:
        turn = turn_of(state, gang, frozenset())
        return turn[:2], shares[gang.payer] if turn.yields_to_shares else ()

    return sorted(gangs, key=key)


def in_order_of_starts(state: State, tried: list[Gang]) -> list[Gang]:
    """`tried` is in the order of the line, which says how the queues take turns."""
    by_queue: defaultdict[str, list[Gang]] = defaultdict(list)
    for gang in reversed(by_turn(state, sorted(tried, key=lambda gang: turn_of(state, gang, frozenset())))):
        by_queue[gang.spec.queue].append(gang)
    order = [by_queue[gang.spec.queue].pop() for gang in tried]
    order.sort(key=lambda gang: (gang.key not in state.reservations, gang.key in state.starving))

    # The gangs that have a start time share out their places by it.
    starts = {gang: start for gang in order if (start := promised_start(state, gang))}
    by_start = iter(sorted(starts, key=starts.__getitem__))
    return [next(by_start) if gang in starts else gang for gang in order]
