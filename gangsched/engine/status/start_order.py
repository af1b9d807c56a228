"""The order in which the waiting gangs will start, as far as that is known.

The line tries the shortest first behind a reservation, but only backfill follows that order: the oldest reserves next.
"""

from collections import defaultdict

from gangsched.engine.gangs.order import turn_of
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status.lenders import promised_start


def in_order_of_starts(state: State, tried: list[Gang]) -> list[Gang]:
    """`tried` is in the order of the line, which says how the queues take turns."""
    by_queue: defaultdict[str, list[Gang]] = defaultdict(list)
    for gang in sorted(tried, key=lambda gang: turn_of(state, gang, frozenset()), reverse=True):
        by_queue[gang.spec.queue].append(gang)
    order = [by_queue[gang.spec.queue].pop() for gang in tried]
    order.sort(key=lambda gang: (gang.key not in state.reservations, gang.key in state.starving))

    # The gangs that have a start time share out their places by it.
    starts = {gang: start for gang in order if (start := promised_start(state, gang))}
    by_start = iter(sorted(starts, key=starts.__getitem__))
    return [next(by_start) if gang in starts else gang for gang in order]
