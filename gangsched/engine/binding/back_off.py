"""A gang whose binds or volumes have failed backs off before it tries again, for longer after each failure."""

from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.state.causes import BackedOff, BindsRetried, Blocked, Wait
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Attempt, BindBackOff
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason

_LONGEST = 300
_LONGEST_WITHIN_AN_ATTEMPT = 8


def note_failure(state: State, gang: Gang, why: str, reason: Reason = Reason.BIND_FAILED) -> None:
    """Start a back-off after an attempt or a wait for volumes has failed for good."""
    if gang.eviction_back_off.has_evicted:
        eviction_back_off.note_failure(state, gang, why)
    failures = _failures(gang) + 1
    until = state.now + min(2 ** min(failures, 10), _LONGEST)
    gang.history.bind_back_off = BindBackOff(Wait(BackedOff(reason, why, until), retry_at=until), why, failures)


def note_refusal(state: State, gang: Gang, attempt: Attempt, why: str) -> None:
    """Pause after a refused bind. The pause is short, because the attempt goes on."""
    until = state.now + min(0.25 * 2 ** min(attempt.refusals, 10), _LONGEST_WITHIN_AN_ATTEMPT)
    wait = Wait(BindsRetried(why, attempt.deadline), retry_at=until)
    gang.history.bind_back_off = BindBackOff(wait, why, _failures(gang))


def note_success(gang: Gang) -> None:
    gang.history.bind_back_off = None
    eviction_back_off.note_start(gang)


def take_over(state: State, gang: Gang, reason: Reason, message: str) -> None:
    """Adopt a back-off that the running scheduler has reported. The message ends with the time of its next try."""
    wait = Wait(Blocked(reason, message), retry_at=state.now + gang.spec.timeout)
    gang.history.bind_back_off = BindBackOff(wait, message.rpartition("; ")[0])


def reconcile(state: State, gang: Gang) -> None:
    """End the back-off once the gang has no pods left to bind."""
    is_gone = not gang.pods.traits and not gang.history.age.is_kept(state.now)
    if is_gone or (gang.demand is None and not gang.attempt):
        gang.history.bind_back_off = None


def _failures(gang: Gang) -> int:
    return gang.history.bind_back_off.failures if gang.history.bind_back_off else 0
