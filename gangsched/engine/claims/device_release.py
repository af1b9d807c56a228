"""Frees the claims that are reserved for a waiting pod which is not about to be bound.

Nothing else would: the claim controller acts only once a pod has ended. This one rule undoes a failed preparation, a
rollback and a crash alike, and needs no record but the claims themselves.
"""

from gangsched.engine.state.causes import BindsRetried, Wait, blocked
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import ReleaseBackOff
from gangsched.engine.state.state import State
from gangsched.model.commands import ReleaseClaims
from gangsched.model.devices import ClaimRelease, DeviceClaim, DeviceClaimKey
from gangsched.model.pods import Pod
from gangsched.model.reasons import Reason

_LONGEST_PAUSE = 300

GIVES_BACK = blocked(Reason.WAITING_FOR_DEVICES, "it no longer fits where its devices are, and gives them back")


def holds_devices(state: State, demand: Demand) -> bool:
    return demand.has_devices and any(_held(state, pod) for pod in demand.distinct_pods)


def release_unneeded(state: State, gang: Gang) -> None:
    """Call this once the gang has been decided, or cannot be. Until then it may yet start with what it holds."""
    claims = state.devices.claims
    if not claims.by_key or state.now < gang.release_back_off.until:
        return
    needed = {pod.uid for pod, _ in gang.preparation.start.placement.members} if gang.preparation else set()
    if gang.attempt and (gang.attempt.in_flight or gang.wait is None or _retries(gang.wait)):
        needed.update(gang.attempt.owed)
    found: dict[DeviceClaimKey, list[Pod]] = {}
    for pod in gang.waiting.values():
        for claim in () if pod.uid in needed else _held(state, pod):
            if claim.key not in claims.in_flight:
                found.setdefault(claim.key, []).append(pod)
    if found:
        releases = (
            ClaimRelease(claims.by_key[key], tuple((pod.name, pod.uid) for pod in pods)) for key, pods in found.items()
        )
        state.commands.append(command := ReleaseClaims(state.command_id(), gang.key, tuple(releases)))
        for key in found:
            claims.begin_write(key, command.id, gang.key, is_release=True)
        state.mark_dirty(gang)


def is_wanted(state: State, command: ReleaseClaims) -> bool:
    return not any(uid in state.assigned for each in command.releases for _, uid in each.consumers)


def note_answer(state: State, gang: Gang, refusal: str | None) -> None:
    before = gang.release_back_off
    if refusal is None:
        gang.release_back_off = ReleaseBackOff(before.until)
    elif state.now >= before.until:
        gang.release_back_off = ReleaseBackOff(
            state.now + min(2**before.failures, _LONGEST_PAUSE), min(before.failures + 1, 10)
        )
        gang.events.add(Reason.WAITING_FOR_DEVICES, refusal, warning=True)


def _retries(wait: Wait) -> bool:
    return isinstance(wait.main, BindsRetried)


def _held(state: State, pod: Pod) -> list[DeviceClaim]:
    claims = state.devices.claims.of(pod)
    return [each for each in claims if each.is_for_extended_resources or pod.uid in each.reserved_for]
