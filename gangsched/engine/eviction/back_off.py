"""A gang whose evictions did not start it backs off before it evicts again, for longer after each failure."""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import EvictionBackOff
from gangsched.engine.state.state import State

_FIRST, _LONGEST = 10, 3600


def note_evictions(gang: Gang) -> None:
    gang.eviction_back_off = gang.eviction_back_off._replace(has_evicted=True)


def note_failure(state: State, gang: Gang, why: str) -> None:
    failures = gang.eviction_back_off.failures
    until = state.now + min(_FIRST * 2 ** min(failures, 12), _LONGEST)
    gang.eviction_back_off = gang.eviction_back_off._replace(
        has_evicted=False, failures=failures + 1, until=until, why=why
    )
    gang.events.add("PreemptionFailed", why, warning=True)


def note_room_taken(state: State, gang: Gang, why: str) -> None:
    """It may plan again at once, but only once, or two gangs could pass the same room back and forth."""
    if gang.eviction_back_off.has_lost_room:
        note_failure(state, gang, why)
    gang.eviction_back_off = gang.eviction_back_off._replace(has_lost_room=True)


def take_over(gang: Gang, until: float) -> None:
    """In a dry run, repeat the running scheduler's back-off."""
    gang.eviction_back_off = gang.eviction_back_off._replace(until=until, why="its last evictions did not start it")


def note_start(gang: Gang) -> None:
    gang.eviction_back_off = EvictionBackOff()
