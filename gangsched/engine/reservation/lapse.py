"""A reservation with an unknown start lapses if no pod in its way ends, so that its nodes do not idle for ever.

The gang may then not reserve for as long as the reservation had lasted, and its next one may last twice as long.
"""

from gangsched.engine.reservation import reserve
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import Rest, State
from gangsched.model.times import format_time

_FIRST_PATIENCE = 3600.0
_MOST_DOUBLINGS = 20


def patience(gang: Gang) -> float:
    """How many seconds the gang's reservation lasts if no pod in its way ends."""
    return float(_FIRST_PATIENCE * 2**gang.history.lapses)


def reconcile(state: State, gang: Gang) -> None:
    """Let the gang's reservation lapse if that is due, and release its plan if it no longer needs to start."""
    key, wants = gang.key, gang.wants_its_minimum
    if key in state.resting and (not wants or state.resting[key].until <= state.now):
        del state.resting[key]
        state.changes.add(Change.RESERVATIONS)
    if not wants:
        reserve.release_plan(state, gang)
    elif (current := state.starving.get(key)) and current.start is None and current.deadline <= state.now:
        reserve.release(state, key)
        gang.history.lapses = min(gang.history.lapses + 1, _MOST_DOUBLINGS)
        state.resting[key] = rest = Rest(state.now + (state.now - current.since), frozenset(current.amounts))
        message = f"no pod in its way has ended, so its nodes are open to all until {format_time(rest.until)}"
        gang.events.add("ReservationLapsed", f"{message}; it will then reserve for twice as long", warning=True)


def note_start(gang: Gang) -> None:
    gang.history.lapses = 0
