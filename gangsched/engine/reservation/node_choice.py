"""Chooses the nodes that a starving gang reserves, and works out when it will start on them.

Say 4 nodes are wanted. Two are free, and three are busy until 10:00, 10:00 and 11:00. The start is 10:00, and the
reservation takes the two that end then and both free ones: gangs that end by 10:00 may backfill those. Had a third
busy node ended by 10:00, it would be reserved in place of a free one, which stays open to all.

Where the pods in the way have declared no run time, the start is unknown. Then the nodes are reserved whose
blockers' guesses add up to least.
"""

from bisect import bisect_left
from dataclasses import replace
from math import inf

import numpy as np

from gangsched.engine.capacity.forecast import Forecast, first_true
from gangsched.engine.quota import limits
from gangsched.engine.reservation.blockers import Blockers, shortages
from gangsched.engine.state.arrays import Floats, Mask, slots
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import AmountsByNode, Reservation
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose

_ROUNDING = 2.0


def choose_nodes(state: State, gang: Gang, forecast: Forecast, current: Reservation | None) -> Reservation | None:
    """The reservation that the gang should have, or None if it would not fit even once pods have ended.

    The `current` one moves only if the start is then no later or, where the start is unknown, is guessed to be sooner.
    """
    if current and current.is_restored and (restored := _as_restored(state, gang, forecast, current)):
        return restored
    if current and _cannot_improve(state, forecast, current):
        return _reservation(state, gang, forecast, Placement(current.members), current.start, current.amounts)
    times, ends = forecast.known_times(), forecast.ends
    guess = bisect_left(times, current.start) if current and current.start else None
    known = forecast.first(times, lambda time: ends <= time, _busy_first(state, forecast, current), guess)
    if known and (current is None or (current.start is not None and known[0] <= current.start)):
        return _reservation(state, gang, forecast, known[1], known[0])

    kept = None
    if current and _still_serves(state, forecast, current):
        start = _start_where_it_is(state, forecast, current, guess)
        kept = _reservation(state, gang, forecast, Placement(current.members), start, current.amounts)
    fresh = _reservation(state, gang, forecast, known[1], known[0]) if known else None
    if kept and kept.start is not None:
        return fresh if fresh and fresh.start is not None and fresh.start <= kept.start else kept
    # If every expected end is known, the search above has already tried the cluster without them all.
    if not (kept or fresh or (ends == SOME_TIME).any()):
        return None
    blockers = Blockers(state, forecast, current)
    if fresh is None and (ends == SOME_TIME).any() and (placement := _guessed_soonest(state, forecast, blockers)):
        fresh = _reservation(state, gang, forecast, placement, None)
    if kept and fresh:
        (new_sum, new_most), (old_sum, old_most) = blockers.price_of(fresh.amounts), blockers.price_of(kept.amounts)
        kept = None if new_sum < old_sum and new_most <= old_most else kept
    if (chosen := kept or fresh) and chosen.start is None:
        chosen.gap = blockers.gap(chosen.amounts)
    return chosen


def _as_restored(state: State, gang: Gang, forecast: Forecast, current: Reservation) -> Reservation | None:
    """The nodes and the deadline that another process has published, until something has changed about them.

    A search would find nodes that are as good, and pods' own times would shift the deadline by their rounding.
    """
    if current.is_mirrored and current.demand == forecast.placer.demand.signature:
        by = current.start and current.start + _ROUNDING
        found = _reservation(state, gang, forecast, Placement(current.members), by, current.amounts)
        return replace(current, blockers=found.blockers)
    if state.now >= current.deadline or not _still_serves(state, forecast, current):
        return None
    start = _start_where_it_is(state, forecast, current)
    kept = _reservation(state, gang, forecast, Placement(current.members), start, current.amounts)
    if kept.deadline != current.deadline and abs(kept.deadline - current.deadline) > _ROUNDING:
        return None
    if current.blockers not in (frozenset(), kept.blockers):
        return None
    if start is None:
        kept.gap = Blockers(state, forecast, current).gap(kept.amounts)
    elif forecast.may_fit(sooner := forecast.ends < start - _ROUNDING) and forecast.solve(sooner):
        return None
    kept.start = start and max(start, current.start or 0)
    kept.deadline, kept.overdue, kept.is_restored = current.deadline, current.overdue, True
    return kept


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
    eligible = placer.pool[[state.ledger.nodes.index[node] for _, node in current.members]].all()
    return bool(eligible) and _fits_there(state, forecast, current, ending)


def _start_where_it_is(
    state: State, forecast: Forecast, current: Reservation, guess: int | None = None
) -> float | None:
    """When the reserved nodes will have the room, and no pod that the gang's constraints do not allow."""
    times, footprint = forecast.known_times(), current.on(state.ledger.nodes)

    def is_ready(time: float) -> bool:
        if not forecast.covers(footprint, gone := forecast.ends <= time):
            return False
        return not forecast.placer.constraints or _fits_there(state, forecast, current, gone)

    at = first_true(times, is_ready, guess)
    return times[at] if at < len(times) else None


def _fits_there(state: State, forecast: Forecast, current: Reservation, gone: Mask) -> bool:
    elsewhere = np.full(len(forecast.placer.pool), 1e8)
    elsewhere[current.on(state.ledger.nodes).rows] = 0
    if not (placement := forecast.solve(gone, elsewhere)):
        return False
    return not forecast.placer.constraints or {node for _, node in placement.members} <= set(current.amounts)


def _busy_first(state: State, forecast: Forecast, current: Reservation | None) -> Floats:
    """Node costs that prefer busy nodes, since reserving those idles nothing, and then the nodes already reserved."""
    placer = forecast.placer
    bias = np.where(slots(forecast.now.room, placer.demand.pod_sets[0].shape.requests, placer.pool) > 0, 4.0, 0.0)
    if current:
        bias[current.on(state.ledger.nodes).rows] -= 1.5
    return bias


def _guessed_soonest(state: State, forecast: Forecast, blockers: Blockers) -> Placement | None:
    """Suppose that on every node pods end until their prices add up to some sum, and find the least that suffices."""
    placer, ending = forecast.placer, np.flatnonzero(forecast.ends <= SOME_TIME)
    ending = ending[np.lexsort((blockers.order[ending], state.assigned.rows[ending]))]
    rows, prices = state.assigned.rows[ending], blockers.prices[ending]
    sums = prices.cumsum()
    sums -= (sums - prices)[np.searchsorted(rows, rows)]
    by_slot = np.full(len(forecast.ends), np.nan)
    by_slot[ending] = sums

    # Of the nodes that then have room, those are taken that get it for the least.
    requests = placer.demand.pod_sets[placer.demand.musts.index(max(placer.demand.musts))].shape.requests
    is_enough = np.ones(len(ending), np.bool_)
    for name, amount in requests:
        asks = state.assigned.asks(name)[ending].astype(float)
        freed = asks.cumsum()
        is_enough &= forecast.now.room[name][rows] + freed - (freed - asks)[np.searchsorted(rows, rows)] >= amount
    least = np.full(len(placer.pool), highest := sums.max())
    np.minimum.at(least, rows[is_enough], sums[is_enough])
    least[slots(forecast.now.room, requests, placer.pool) > 0] = 0
    bias = 2.0 + 6.0 * np.log1p(least) / np.log1p(highest) - 2.0 * (least == 0)
    found = forecast.first(np.unique(sums).tolist(), lambda most: by_slot <= most, bias)
    return found[1] if found else None


def _reservation(
    state: State,
    gang: Gang,
    forecast: Forecast,
    placement: Placement,
    start: float | None,
    reserved: AmountsByNode | None = None,
) -> Reservation:
    reserved = reserved or placement.amounts()
    made = Reservation(
        gang.key,
        Purpose.STARVING,
        reserved,
        deadline=(start or inf) + gang.spec.timeout,
        start=start,
        spans=forecast.placer.demand.spans,
        overdue=forecast.overdue,
        demand=forecast.placer.demand.signature,
        members=placement.members,
        stand_ins=placement.stand_ins,
    )
    nodes = shortages(state, forecast, reserved) or reserved
    assigned_pods = [each for node in nodes for each in state.assigned.on_node.get(node, {}).values()]
    if cap := limits.exceeded(forecast.now.caps, forecast.placer.demand):
        assigned_pods += [each for each in state.assigned.values() if cap.counts_pod(state, each)]
    made.blockers = frozenset(
        each.pod.uid for each in assigned_pods if forecast.ends[each.slot] <= (start or SOME_TIME)
    )
    return made
