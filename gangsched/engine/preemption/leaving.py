"""The pods that are leaving anyway, and whose room a plan can count on."""

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.queues import EvictionTimes
from gangsched.model.reasons import Purpose

LONGEST_FOREIGN_GRACE = EvictionTimes().max_grace


def counted_on(state: State, forecast: Forecast, reserved: list[Reservation]) -> Mask:
    """Not those that are stuck terminating, nor lost members whose room one of these reservations is about to keep."""
    leaving = state.assigned.leaving
    if not leaving.any():
        return leaving
    kept = (uid for each in reserved if each.purpose is Purpose.LOST_MEMBER for uid in each.blockers)
    kept_room = state.assigned.mask_of(uid for uid in kept if uid in state.assigned)
    return leaving & (forecast.ends < SOME_TIME) & ~late(state) & ~kept_room


def late(state: State) -> Mask:
    """Other schedulers' pods that have long to go. Their grace period is not ours to cut."""
    found: Mask = state.assigned.leaving & (state.assigned.ends > state.now + LONGEST_FOREIGN_GRACE)
    return found & state.assigned.accounts_where(lambda account: not account[0]) if found.any() else found
