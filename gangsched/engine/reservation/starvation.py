"""Prevents starvation: a gang that has waited long enough reserves nodes, so that smaller gangs stop taking them.

This module decides whose turn it is to reserve. `node_choice.py` chooses the nodes.
"""

from itertools import islice
from math import inf

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.capacity.horizon import HORIZON, Horizon
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.capacity.start_windows import Window, start_windows
from gangsched.engine.gangs.order import Turn, goes_before, pool_of, seniority
from gangsched.engine.placement.placer import Placer
from gangsched.engine.quota import guarantees, user_limit
from gangsched.engine.reservation.node_choice import choose_nodes
from gangsched.engine.state.assigned_pods import NEVER, SOME_TIME
from gangsched.engine.state.causes import (
    NeverReserves,
    NotItsTurnToReserve,
    PodsMustEnd,
    ReserverMayYield,
    StartTooFarOff,
    TooYoungToReserve,
    Wait,
)
from gangsched.engine.state.changes import Change
from gangsched.engine.state.decisions import Reserve
from gangsched.engine.state.demand import TO_COME, Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation, nodes_of
from gangsched.engine.state.state import State

_MOST_WINDOWS = 8
"""Each costs a search, so only the next few starts and ends of bookings are planned around."""


def reserve_or_wait(state: State, gang: Gang, placer: Placer, wait: Wait) -> Reserve | Wait:
    """Reserve nodes for a gang that can neither start nor evict, or add to its wait why it does not."""
    demand, current = placer.demand, state.starving.get(gang.key)
    if gang.spec.scavenger:
        return wait.also(NeverReserves())
    if not current and state.now < (old_enough := _old_enough_at(state, gang, demand)):
        return wait.also(TooYoungToReserve(old_enough), retry_at=old_enough)
    obstacles, pool = Obstacles(state, gang, near=demand), pool_of(state, gang)
    entitled = _better_entitled(state, gang, demand, obstacles)
    if entitled and not wait.find(ReserverMayYield):
        wait = wait.also(ReserverMayYield())
    reserved = obstacles.in_the_way + entitled
    if barred := user_limit.bars_reserving(state, gang, demand, reserved, wait):
        return barred
    rivals = [each for each in reserved if not each.is_firm]
    if not current and not is_its_turn(state, gang.spec.queue, seniority(gang), pool, rivals):
        return wait.also(NotItsTurnToReserve())

    is_local = not (placer.constraints or demand.rest or TO_COME in demand.roles)
    closed, horizon = nodes_of(state.ledger.nodes, rivals) if rivals else None, Horizon(state, gang)
    forecasts: list[Forecast] = []
    for window in (windows := list(islice(start_windows(state, gang, placer.pool), _MOST_WINDOWS + 1))):
        near_at = (window.not_before or 0) - HORIZON
        if near_at > state.now or len(forecasts) == _MOST_WINDOWS:
            wait = wait.also(retry_at=near_at if near_at > state.now else windows[0].until)
            break
        forecasts.append(forecast := horizon.limit(Forecast(state, gang, placer, reserved, closed, window)))
        if reservation := _choose_within(state, gang, forecast, window, current):
            wait = wait.also(PodsMustEnd(is_local), retry_at=backfill.next_overrun(state, gang))
            wait = wait.also(retry_at=horizon.next_change()).also(retry_at=window.until if window.until < inf else None)
            return Reserve(reservation, wait, obstacles.displaced(state, reservation.amounts, pool))
    if fits_at := horizon.fits_from(forecasts[0]):
        wait = wait.also(StartTooFarOff(fits_at), retry_at=fits_at)
    if closed is not None and _would_fit_without_rivals(state, gang, placer, horizon):
        return wait.also(PodsMustEnd(is_local, contends=True))
    # The gang would not fit even after every end that is near. It reserves nothing, so that it blocks nobody.
    return wait.also(PodsMustEnd(is_local))


def is_its_turn(state: State, queue: str, turn: Turn, pool: int, rivals: list[Reservation]) -> bool:
    """Whether a gang may reserve now. Among gangs with the same eligible nodes only one does, the first in line."""
    if any(pool_of(state, state.gangs[each.owner]) == pool for each in rivals):
        return False
    # A senior gang that waits to reserve some of these nodes goes first. Without that, two streams of gangs, each on
    # half of the nodes, could take turns for ever ahead of a gang that needs them all.
    contenders = (state.gangs[key] for key in state.contenders if key != turn.gang)
    return not any(goes_before(other, queue, turn) and pool_of(state, other) & pool for other in contenders)


def note_wait(state: State, gang: Gang, wait: Wait | None) -> None:
    """Keep the list of gangs that are next to reserve the nodes that they need."""
    contends = wait is not None and wait.contends
    if contends and gang.key not in state.contenders:
        state.contenders.add(gang.key)
        state.changes.add(Change.TAKEN)
    elif not contends and gang.key in state.contenders:
        state.contenders.remove(gang.key)
        state.changes.add(Change.RESERVATIONS)


def _choose_within(
    state: State, gang: Gang, forecast: Forecast, window: Window, current: Reservation | None
) -> Reservation | None:
    if window.until < inf:
        forecast.ends[(forecast.ends >= window.until) & (forecast.ends < SOME_TIME)] = NEVER
    start = (current and current.start) or 0
    found = choose_nodes(state, gang, forecast, current if (window.not_before or 0) <= start < window.until else None)
    # No known start is given up for an unknown one, nor does room idle until a booking's end for that.
    return None if found and found.start is None and (window.not_before or start >= window.until) else found


def _old_enough_at(state: State, gang: Gang, demand: Demand) -> float:
    if demand.tier <= Tier.REPLACEMENT:
        return state.now
    return (state.now if gang.queued_since is None else gang.queued_since) + state.policy.reserve_after


def _better_entitled(state: State, gang: Gang, demand: Demand, obstacles: Obstacles) -> list[Reservation]:
    """The reservations that yield to the gang's start, but whose owners are deeper within a guarantee.

    The gang may not take these over, because the guarantee would take them back. A reservation would then pass for ever
    between the high-priority borrowers and the ordinary gangs of two queues.
    """
    return [
        reservation
        for reservation in (obstacles.yielding if state.queues.has_guarantees else ())
        if isinstance(theirs := (other := state.gangs[reservation.owner]).demand, Demand)
        and theirs.tier == demand.tier
        and guarantees.depth_within(state, other) > guarantees.depth_within(state, gang)
    ]


def _would_fit_without_rivals(state: State, gang: Gang, placer: Placer, horizon: Horizon) -> bool:
    forecast = horizon.limit(Forecast(state, gang, placer, state.reservations.firm(but=gang.key)))
    return forecast.solve(forecast.ends <= SOME_TIME) is not None
