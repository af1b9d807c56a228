"""Reserves named nodes for a gang that has waited long enough, since reordering the line frees nothing.

Say 4 nodes are wanted. Two are free, and three are busy until 10:00, 10:00 and 11:00. The start is 10:00, and the
reservation takes the two that end then and both free ones: gangs that end by 10:00 may backfill those. Had a third
busy node ended by 10:00, it would be reserved in place of a free one, which stays open to all.

Where the pods in the way have declared no run time, the start is unknown. Then the nodes on which the fewest pods
must end are reserved, and nobody backfills.
"""

from bisect import bisect_left
from collections.abc import Iterable
from enum import Enum, auto
from itertools import accumulate

import numpy as np

from gangsched.core.acting.eviction import drop_plan
from gangsched.core.judging import quota
from gangsched.core.judging.forecast import Forecast, first_true
from gangsched.core.judging.ordering import goes_before, pool_of
from gangsched.core.judging.room import in_the_way, yields
from gangsched.core.placing.placement import Problem
from gangsched.core.records.arrays import Floats, Ints, Mask, slots
from gangsched.core.records.assigned import SOME_TIME
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Placement
from gangsched.core.records.demand import Demand, Tier
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Held, Reservation
from gangsched.core.records.state import Rest, State
from gangsched.model.groups import GangKey
from gangsched.model.quantities import Tally
from gangsched.model.reasons import Purpose
from gangsched.model.times import format_time

FIRST_PATIENCE = 3600.0


class Refusal(Enum):
    NOT_YET = auto()
    """It is too young, or resting after a lapse."""
    NOT_ITS_TURN = auto()
    NODES_TAKEN = auto()
    """It is its turn, but gangs with other eligible nodes have reserved some that it needs."""
    STUCK = auto()
    """It would not fit even once all that is expected to end has ended."""


def review(state: State, gang: Gang) -> None:
    """Drop what a gang has no more use for, and let a reservation lapse in which nothing has moved."""
    ledger, key = state.ledger, gang.key
    whole = isinstance(gang.demand, Demand) and not gang.demand.partial
    if key in state.resting and (not whole or state.resting[key].until <= state.now):
        del state.resting[key]
        ledger.changes.add(Change.RESERVATIONS)
    current = ledger.reservations.get(key)
    if not whole:
        contend(state, gang, False)
        gang.estimated_start = None
        drop_plan(state, gang)
    elif current and current.purpose is Purpose.STARVING and current.start is None and current.deadline <= state.now:
        ledger.reserve(key, None)
        gang.lapses = min(gang.lapses + 1, 20)
        state.resting[key] = rest = Rest(state.now + (state.now - current.since), frozenset(current.held))
        message = f"no pod in its way has ended, so its nodes are open to all until {format_time(rest.until)}"
        gang.tell("ReservationLapsed", f"{message}; it will then reserve for twice as long", warning=True)


def contend(state: State, gang: Gang, contends: bool) -> None:
    if contends and gang.key not in state.contenders:
        state.contenders.add(gang.key)
        state.ledger.changes.add(Change.TAKEN)
    elif not contends and gang.key in state.contenders:
        state.contenders.remove(gang.key)
        state.ledger.changes.add(Change.RESERVATIONS)


def displaced(state: State, gang: Gang, nodes: Iterable[str] | None, pool: int | None = None) -> tuple[GangKey, ...]:
    """The starving gangs that yield to this one, and hold some of these nodes or have this pool. None is any."""
    return tuple(
        key
        for key, reservation in state.starving.items()
        if yields(state, state.gangs[key], gang)
        and (nodes is None or not reservation.held.keys().isdisjoint(nodes) or pool_of(state, state.gangs[key]) == pool)
    )


def entitled_at(state: State, gang: Gang, problem: Problem) -> float:
    if gang.key in state.resting:
        return state.resting[gang.key].until
    if problem.demand.tier <= Tier.REPLACEMENT:
        return state.now
    return (state.now if gang.queued_since is None else gang.queued_since) + state.policy.reserve_after


def plan(state: State, gang: Gang, problem: Problem) -> Reservation | Refusal:
    current = state.starving.get(gang.key)
    if not current and state.now < entitled_at(state, gang, problem):
        return Refusal.NOT_YET
    obstacles = in_the_way(state, gang, backfill=False)
    if state.queues.has_guarantees:
        obstacles += _better_entitled(state, gang, problem.demand)
    rivals = [each for each in obstacles if each.purpose is Purpose.STARVING]
    if not current and not _has_its_turn(state, gang, rivals):
        return Refusal.NOT_ITS_TURN

    holds = [each for each in obstacles if each.purpose is not Purpose.STARVING]
    closed = _closed_nodes(state, rivals)
    if found := _plan(state, gang, Forecast(state, gang, problem, obstacles, closed), current):
        return found
    unhindered = Forecast(state, gang, problem, holds)
    if closed is not None and unhindered.solve(unhindered.ends <= SOME_TIME):
        return Refusal.NODES_TAKEN if rivals else Refusal.NOT_ITS_TURN
    return Refusal.STUCK


def _better_entitled(state: State, gang: Gang, demand: Demand) -> list[Reservation]:
    """Reservations that it may start in, by its priority, but not take over, since a guarantee would take them back.

    Otherwise one would go round for ever between the urgent borrowers and the plain gangs of two queues.
    """
    return [
        reservation
        for key, reservation in state.starving.items()
        if isinstance(theirs := (other := state.gangs[key]).demand, Demand)
        and theirs.tier == demand.tier
        and yields(state, other, gang)
        and quota.depth_within(state, other) > quota.depth_within(state, gang)
    ]


def _has_its_turn(state: State, gang: Gang, rivals: list[Reservation]) -> bool:
    pool = pool_of(state, gang)
    if any(pool_of(state, state.gangs[each.gang]) == pool for each in rivals):
        return False
    # Otherwise two streams of gangs, each on half of the nodes, could take turns for ever before one that needs all.
    contenders = (state.gangs[key] for key in state.contenders if key != gang.key)
    return not any(goes_before(other, gang) and pool_of(state, other) & pool for other in contenders)


def _closed_nodes(state: State, rivals: list[Reservation]) -> Mask | None:
    if not rivals and not state.resting:
        return None
    nodes = state.ledger.nodes
    closed = np.zeros(len(nodes.rows), np.bool_)
    for rival in rivals:
        closed[rival.on(nodes).rows] = True
    for rest in state.resting.values():
        closed[[nodes.index[name] for name in rest.nodes if name in nodes.index]] = True
    return closed


def _plan(state: State, gang: Gang, forecast: Forecast, current: Reservation | None) -> Reservation | None:
    """A reservation moves only if the start is no later or, where that is unknown, if fewer pods must still end."""
    if current and _cannot_improve(state, forecast, current):
        return _reservation(state, gang, forecast, Placement(current.members), current.start, current, current.held)
    times, ends = forecast.known_times(), forecast.ends
    guess = bisect_left(times, current.start) if current and current.start else None
    known = forecast.first(times, lambda time: ends <= time, _busy_first(state, forecast, current), guess)
    if known and (current is None or (current.start is not None and known[0] <= current.start)):
        return _reservation(state, gang, forecast, known[1], known[0], current)

    kept = None
    if current and _still_serves(state, forecast, current):
        footprint = current.on(state.ledger.nodes)
        at = first_true(times, lambda time: forecast.holds(footprint, ends <= time), guess)
        start = times[at] if at < len(times) else None
        kept = _reservation(state, gang, forecast, Placement(current.members), start, current, current.held)
    fresh = _reservation(state, gang, forecast, known[1], known[0], current) if known else None
    if kept and kept.start is not None:
        return fresh if fresh and fresh.start is not None and fresh.start <= kept.start else kept
    if fresh is None and (placement := _fewest_must_end(state, forecast)):
        fresh = _reservation(state, gang, forecast, placement, None, current)
    if kept and fresh:
        return fresh if _must_end(state, forecast, fresh.held) < _must_end(state, forecast, kept.held) else kept
    return kept or fresh


def _cannot_improve(state: State, forecast: Forecast, current: Reservation) -> bool:
    """Most ends and starts leave a known start as it is, and counting shows that without a search."""
    problem, demand, start = forecast.problem, forecast.problem.demand, current.start
    if start is None or current.demand != demand.signature or len(demand.kinds) > 1:
        return False
    if demand.required or demand.preferred or demand.rest or problem.rules:
        return False
    footprint, gone = current.on(state.ledger.nodes), forecast.ends <= start
    if len(footprint.rows) < len(current.held) or not problem.pool[footprint.rows].all():
        return False
    elsewhere = problem.pool.copy()
    elsewhere[footprint.rows] = False
    # Another node that is busy until the start would be a better choice than a reserved one that has room now.
    busy_elsewhere = elsewhere[state.assigned.rows[gone]].any()
    if busy_elsewhere and slots(forecast.now, demand.kinds[0].shape.requests, problem.pool)[footprint.rows].any():
        return False
    return forecast.holds(footprint, gone) and not forecast.may_fit(forecast.ends < start)


def _still_serves(state: State, forecast: Forecast, current: Reservation) -> bool:
    problem, footprint, ending = forecast.problem, current.on(state.ledger.nodes), forecast.ends <= SOME_TIME
    if current.demand != problem.demand.signature or len(footprint.rows) < len(current.held):
        return False
    if not forecast.holds(footprint, ending):
        return False
    # Its nodes may have been tainted since, or taken a pod that its rules do not allow.
    elsewhere = np.full(len(problem.pool), 1e8)
    elsewhere[footprint.rows] = 0
    placement = forecast.solve(ending, elsewhere)
    eligible = problem.pool[[state.ledger.nodes.index[node] for _, node in current.members]].all()
    return bool(
        placement and eligible and (not problem.rules or {n for _, n in placement.members} <= set(current.held))
    )


def _busy_first(state: State, forecast: Forecast, current: Reservation | None) -> Floats:
    """Nodes that are busy until the start cost nobody anything. Among equals, stay."""
    problem = forecast.problem
    bias = np.where(slots(forecast.now, problem.demand.kinds[0].shape.requests, problem.pool) > 0, 4.0, 0.0)
    if current:
        bias[current.on(state.ledger.nodes).rows] -= 1.5
    return bias


def _fewest_must_end(state: State, forecast: Forecast) -> Placement | None:
    """Suppose that the largest pod on every node ends, then the two largest, and so on until the demand fits."""
    departures, problem = state.assigned, forecast.problem
    ending = np.flatnonzero(forecast.ends <= SOME_TIME)
    rows = departures.rows[ending]
    order = np.lexsort((-_sizes(state, forecast, ending), rows))
    turn = np.full(len(forecast.ends), np.nan)
    turn[ending[order]] = np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) + 1
    most = int(np.nanmax(turn, initial=0))

    # Nodes that hold a member already come first, then those on which few pods are left.
    free = slots(forecast.now, problem.demand.kinds[0].shape.requests, problem.pool) > 0
    bias = 3.0 * np.bincount(rows, minlength=len(free)) / (most + 1) + 5.0 * ~free
    found = forecast.first(range(1, most + 1), lambda count: turn <= count, bias)
    return found[1] if found else None


def _sizes(state: State, forecast: Forecast, chosen: Ints) -> Floats:
    """How much of the demand each of these tenants stands in the way of."""
    least = forecast.problem.demand.least
    shares = (state.assigned.asks(name)[chosen] / float(amount) for name, amount in least.items())
    return sum(shares, np.zeros(len(chosen)))


def _must_end(state: State, forecast: Forecast, held: Held) -> int:
    """How many pods must end, if the largest end first."""

    def on(node: str, short: Tally) -> int:
        tenants = state.assigned.on_node.get(node, {}).values()
        asks = [dict(each.pod.shape.requests) for each in tenants if forecast.ends[each.slot] <= SOME_TIME]
        sums = (accumulate(sorted((ask.get(name, 0) for ask in asks), reverse=True)) for name in short)
        return 1 + max(bisect_left(list(freed), lack) for freed, lack in zip(sums, short.values(), strict=True))

    return sum(on(node, short) for node, short in _shortages(state, forecast, held).items())


def _shortages(state: State, forecast: Forecast, held: Held) -> Held:
    index = state.ledger.nodes.index
    short = {
        node: {
            name: lack
            for name, amount in amounts.items()
            if (lack := amount - int(forecast.now[name][index[node]])) > 0
        }
        for node, amounts in held.items()
    }
    return {node: amounts for node, amounts in short.items() if amounts}


def _reservation(
    state: State,
    gang: Gang,
    forecast: Forecast,
    placement: Placement,
    start: float | None,
    current: Reservation | None,
    held: Held | None = None,
) -> Reservation:
    held = held or placement.held()
    made = Reservation(
        gang.key,
        Purpose.STARVING,
        held,
        deadline=(start or 0) + gang.spec.timeout,
        start=start,
        overdue=forecast.overdue,
        demand=forecast.problem.demand.signature,
        members=placement.members,
    )
    nodes = _shortages(state, forecast, held) or held
    tenants = [each for node in nodes for each in state.assigned.on_node.get(node, {}).values()]
    if cap := quota.exceeded(forecast.caps, forecast.problem.demand):
        tenants += [each for each in state.assigned.values() if cap.queue in state.queues.charged(each.queues)]
    made.blockers = frozenset(each.pod.uid for each in tenants if forecast.ends[each.slot] <= (start or SOME_TIME))
    if start is None:
        made.since, made.deadline = state.now, state.now + FIRST_PATIENCE * 2**gang.lapses
        if current and current.start is None:
            made.since = current.since
            if all(uid in state.assigned for uid in current.blockers):
                made.deadline = current.deadline
    return made
