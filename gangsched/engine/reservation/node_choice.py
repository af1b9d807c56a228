"""Chooses the nodes that a starving gang reserves, and works out when it will start on them.

Say 4 nodes are wanted. Two are free, and three are busy until 10:00, 10:00 and 11:00. The start is 10:00, and the
reservation takes the two that end then and both free ones: gangs that end by 10:00 may backfill those. Had a third
busy node ended by 10:00, it would be reserved in place of a free one, which stays open to all.

Where the pods in the way have declared no run time, the start is unknown. Then the nodes on which the fewest pods
must end are reserved, and nobody backfills.
"""

from bisect import bisect_left
from itertools import accumulate

import numpy as np

from gangsched.engine.capacity.forecast import Forecast, first_true
from gangsched.engine.quota import limits
from gangsched.engine.reservation import lapse
from gangsched.engine.state.arrays import Floats, Ints, slots
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import AmountsByNode, Reservation
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally
from gangsched.model.reasons import Purpose


def choose_nodes(state: State, gang: Gang, forecast: Forecast, current: Reservation | None) -> Reservation | None:
    """The reservation that the gang should have, or None if it would not fit even once pods have ended.

    The `current` one moves only if the start is then no later or, where the start is unknown, if fewer pods must end.
    """
    if current and _cannot_improve(state, forecast, current):
        return _reservation(state, gang, forecast, Placement(current.members), current.start, current, current.amounts)
    times, ends = forecast.known_times(), forecast.ends
    guess = bisect_left(times, current.start) if current and current.start else None
    known = forecast.first(times, lambda time: ends <= time, _busy_first(state, forecast, current), guess)
    if known and (current is None or (current.start is not None and known[0] <= current.start)):
        return _reservation(state, gang, forecast, known[1], known[0], current)

    kept = None
    if current and _still_serves(state, forecast, current):
        footprint = current.on(state.ledger.nodes)
        at = first_true(times, lambda time: forecast.covers(footprint, ends <= time), guess)
        start = times[at] if at < len(times) else None
        kept = _reservation(state, gang, forecast, Placement(current.members), start, current, current.amounts)
    fresh = _reservation(state, gang, forecast, known[1], known[0], current) if known else None
    if kept and kept.start is not None:
        return fresh if fresh and fresh.start is not None and fresh.start <= kept.start else kept
    # If every expected end is known, the search above has already tried the cluster without them all.
    if fresh is None and (ends == SOME_TIME).any() and (placement := _fewest_must_end(state, forecast)):
        fresh = _reservation(state, gang, forecast, placement, None, current)
    if kept and fresh:
        return fresh if _must_end(state, forecast, fresh.amounts) < _must_end(state, forecast, kept.amounts) else kept
    return kept or fresh


def _cannot_improve(state: State, forecast: Forecast, current: Reservation) -> bool:
    """Whether counting shows that a search would find nothing better. Most changes leave a known start as it is."""
    placer, demand, start = forecast.placer, forecast.placer.demand, current.start
    if start is None or current.demand != demand.signature or len(demand.pod_sets) > 1:
        return False
    if demand.required or demand.preferred or demand.rest or placer.constraints:
        return False
    footprint, gone = current.on(state.ledger.nodes), forecast.ends <= start
    if len(footprint.rows) < len(current.amounts) or not placer.pool[footprint.rows].all():
        return False
    elsewhere = placer.pool.copy()
    elsewhere[footprint.rows] = False
    # Another node that is busy until the start would be a better choice than a reserved one that has room now.
    busy_elsewhere = elsewhere[state.assigned.rows[gone]].any()
    if (
        busy_elsewhere
        and slots(forecast.now.room, demand.pod_sets[0].shape.requests, placer.pool)[footprint.rows].any()
    ):
        return False
    return forecast.covers(footprint, gone) and not forecast.may_fit(forecast.ends < start)


def _still_serves(state: State, forecast: Forecast, current: Reservation) -> bool:
    """Whether the demand will still fit on the reserved nodes once the pods that are expected to end have ended."""
    placer, footprint, ending = forecast.placer, current.on(state.ledger.nodes), forecast.ends <= SOME_TIME
    if current.demand != placer.demand.signature or len(footprint.rows) < len(current.amounts):
        return False
    if not forecast.covers(footprint, ending):
        return False
    # The nodes may since have been tainted, or have taken a pod that the gang's constraints do not allow.
    elsewhere = np.full(len(placer.pool), 1e8)
    elsewhere[footprint.rows] = 0
    placement = forecast.solve(ending, elsewhere)
    eligible = placer.pool[[state.ledger.nodes.index[node] for _, node in current.members]].all()
    return bool(
        placement and eligible and (not placer.constraints or {n for _, n in placement.members} <= set(current.amounts))
    )


def _busy_first(state: State, forecast: Forecast, current: Reservation | None) -> Floats:
    """Node costs that prefer busy nodes, since reserving those idles nothing, and then the nodes already reserved."""
    placer = forecast.placer
    bias = np.where(slots(forecast.now.room, placer.demand.pod_sets[0].shape.requests, placer.pool) > 0, 4.0, 0.0)
    if current:
        bias[current.on(state.ledger.nodes).rows] -= 1.5
    return bias


def _fewest_must_end(state: State, forecast: Forecast) -> Placement | None:
    """Suppose that the largest pod on every node ends, then the two largest, and so on until the demand fits."""
    assigned_pods, placer = state.assigned, forecast.placer
    ending = np.flatnonzero(forecast.ends <= SOME_TIME)
    rows = assigned_pods.rows[ending]
    order = np.lexsort((-_sizes(state, forecast, ending), rows))
    turn = np.full(len(forecast.ends), np.nan)
    turn[ending[order]] = np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) + 1
    most = int(np.nanmax(turn, initial=0))

    # Nodes with room for a member come first, then those on which few pods are left.
    free = slots(forecast.now.room, placer.demand.pod_sets[0].shape.requests, placer.pool) > 0
    bias = 3.0 * np.bincount(rows, minlength=len(free)) / (most + 1) + 5.0 * ~free
    found = forecast.first(range(1, most + 1), lambda count: turn <= count, bias)
    return found[1] if found else None


def _sizes(state: State, forecast: Forecast, chosen: Ints) -> Floats:
    """The size of each of these assigned pods, as a share of what the demand needs."""
    least = forecast.placer.demand.least
    shares = (state.assigned.asks(name)[chosen] / float(amount) for name, amount in least.items())
    return sum(shares, np.zeros(len(chosen)))


def _must_end(state: State, forecast: Forecast, reserved: AmountsByNode) -> int:
    """How many pods must end, if the largest end first."""

    def on(node: str, short: Tally) -> int:
        assigned_pods = state.assigned.on_node.get(node, {}).values()
        asks = [dict(each.pod.shape.requests) for each in assigned_pods if forecast.ends[each.slot] <= SOME_TIME]
        sums = (accumulate(sorted((ask.get(name, 0) for ask in asks), reverse=True)) for name in short)
        return 1 + max(bisect_left(list(freed), lack) for freed, lack in zip(sums, short.values(), strict=True))

    return sum(on(node, short) for node, short in _shortages(state, forecast, reserved).items())


def _shortages(state: State, forecast: Forecast, reserved: AmountsByNode) -> AmountsByNode:
    """How much of these amounts is not yet free, for each node that lacks some."""
    index = state.ledger.nodes.index
    short = {
        node: {
            name: lack
            for name, amount in amounts.items()
            if (lack := amount - int(forecast.now.room[name][index[node]])) > 0
        }
        for node, amounts in reserved.items()
    }
    return {node: amounts for node, amounts in short.items() if amounts}


def _reservation(
    state: State,
    gang: Gang,
    forecast: Forecast,
    placement: Placement,
    start: float | None,
    current: Reservation | None,
    reserved: AmountsByNode | None = None,
) -> Reservation:
    reserved = reserved or placement.amounts()
    made = Reservation(
        gang.key,
        Purpose.STARVING,
        reserved,
        deadline=(start or 0) + gang.spec.timeout,
        start=start,
        overdue=forecast.overdue,
        demand=forecast.placer.demand.signature,
        members=placement.members,
        stand_ins=placement.stand_ins,
    )
    nodes = _shortages(state, forecast, reserved) or reserved
    assigned_pods = [each for node in nodes for each in state.assigned.on_node.get(node, {}).values()]
    if cap := limits.exceeded(forecast.now.caps, forecast.placer.demand):
        assigned_pods += [each for each in state.assigned.values() if cap.queue in state.queues.charged(each.queues)]
    made.blockers = frozenset(
        each.pod.uid for each in assigned_pods if forecast.ends[each.slot] <= (start or SOME_TIME)
    )
    if start is None:
        made.since, made.deadline = state.now, state.now + lapse.patience(gang)
        if current and current.start is None:
            made.since = current.since
            if all(uid in state.assigned for uid in current.blockers):
                made.deadline = current.deadline
    return made
