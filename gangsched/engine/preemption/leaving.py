"""The pods that are leaving anyway, and whose room a plan can count on."""

from math import inf

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.quota import guarantees
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.queues import EvictionTimes
from gangsched.model.reasons import Purpose

LONGEST_FOREIGN_GRACE = EvictionTimes().max_grace


def counted_on(state: State, gang: Gang, forecast: Forecast, reserved: list[Reservation]) -> Mask:
    """Not those that are stuck terminating, nor lost members whose room one of these reservations is about to keep."""
    leaving = state.assigned.leaving
    if not leaving.any():
        return leaving
    kept = (uid for each in reserved if each.purpose is Purpose.LOST_MEMBER for uid in each.blockers)
    kept_room = state.assigned.mask_of(uid for uid in kept if uid in state.assigned)
    ordered = (each for each in state.assigned.leavers() if not each.pod.deleted)
    due = (each.pod.uid for each in ordered if forecast.overdue < each.force_at < inf)
    forced = state.assigned.mask_of([*due, *forcible(state, gang)])
    return (leaving & (forecast.ends < SOME_TIME) & ~late(state) & ~kept_room) | forced


def forcible(state: State, gang: Gang) -> list[str]:
    """The pods whose eviction a budget may be refusing for good, in the queues from which the gang may reclaim."""
    stuck = [each for each in state.assigned.leavers() if each.queues and not each.pod.deleted and each.force_at == inf]
    if not stuck or not isinstance(gang.demand, Demand):
        return []
    names = {name for each in guarantees.definite(state, gang) for name in each.charges}
    sides = [q for q in guarantees.reclaimable(state, gang, names) if guarantees.is_within(state, gang, q)]
    return [each.pod.uid for each in stuck if guarantees.sides(state, gang.spec.queue, each.queues[0])[0] in sides]


def late(state: State) -> Mask:
    """Other schedulers' pods that have long to go. Their grace period is not ours to cut."""
    found: Mask = state.assigned.leaving & (state.assigned.ends > state.now + LONGEST_FOREIGN_GRACE)
    return found & state.assigned.accounts_where(lambda account: not account[0]) if found.any() else found
