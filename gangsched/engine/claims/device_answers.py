"""Handles the outcome of a write to a device claim."""

from math import inf

from gangsched.engine.claims import device_release
from gangsched.engine.claims.device_intake import settle
from gangsched.engine.state.state import State
from gangsched.model.events import ClaimRefused, ClaimWritten


def note_answer(state: State, answer: ClaimWritten | ClaimRefused) -> None:
    claims = state.devices.claims
    write = claims.in_flight.get(answer.claim)
    if write is None or write.command != answer.command:
        return
    gang, seen, refusal = state.gangs.get(write.gang), write.observed, None
    if isinstance(answer, ClaimRefused):
        verb = "released" if write.is_release else "allocated"
        refusal = f"the ResourceClaim {answer.claim[1]} could not be {verb}: {answer.why}"
    else:
        # A claim that is deleted shows no further version.
        write.version = inf if write.is_release and seen and seen.is_for_extended_resources else answer.version
        if not write.is_release and claims.by_key[answer.claim].is_for_extended_resources:
            claims.linked.add(answer.claim)
    if gang and write.is_release:
        device_release.note_answer(state, gang, refusal)
    elif gang and gang.preparation and refusal:
        gang.preparation.device_refusals.append(refusal)
        state.mark_dirty(gang)
    if write.version is None or (seen and seen.version >= write.version):
        settle(state, answer.claim)
