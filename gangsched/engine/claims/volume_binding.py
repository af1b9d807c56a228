"""Gives each unbound volume claim of a placement a volume or a node.

The volume controller and the provisioners do the rest. What we wrote on claims and volumes is all the state there is,
so a restart repeats no write.
"""

from gangsched.engine.claims.storage_intake import mark_members_dirty
from gangsched.engine.placement.constraints.volumes import Volumes
from gangsched.engine.state.causes import VolumesPending
from gangsched.engine.state.changes import Change
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Preparation
from gangsched.engine.state.state import State
from gangsched.engine.state.storage import AssumedChoice
from gangsched.model.commands import BindVolumes
from gangsched.model.storage import Choice, Claim, ClaimKey


def are_ready(state: State, placement: Placement) -> bool:
    storage = state.storage
    return all(
        storage.is_ready(claim) for pod, _ in placement.members if pod.mounts for claim in storage.claims_of(pod)
    )


def choose(state: State, demand: Demand, placement: Placement) -> tuple[Choice, ...]:
    """The search does not keep its choices, but adding the same members in the same order repeats them."""
    if not demand.mounting:
        return ()
    volumes = Volumes(state, demand)
    for pod, node in placement.members:
        volumes.add(pod, state.ledger.nodes.index[node], 1)
    return tuple(volumes.choices())


def write(state: State, gang: Gang, choices: tuple[Choice, ...]) -> None:
    if choices:
        command = BindVolumes(state.command_id(), gang.key, choices)
        for choice in choices:
            state.storage.assumed[choice.claim.key] = AssumedChoice(choice, gang.key, command.id)
            state.storage.overdue.discard(choice.claim.key)
        state.commands.append(command)
        mark_members_dirty(state, (choice.claim.key for choice in choices))


def pending(state: State, preparation: Preparation) -> list[Claim]:
    claims = (state.storage.claims[key] for key in preparation.claims)
    return [claim for claim in claims if not state.storage.is_ready(claim)]


def cause_of_wait(state: State, preparation: Preparation) -> VolumesPending | None:
    if not (claims := pending(state, preparation)):
        return None
    volume, node = state.storage.volume_for(claims[0]), state.storage.node_for(claims[0])
    return VolumesPending(claims[0].name, volume.name if volume else None, node, len(claims) - 1, preparation.deadline)


def failure(state: State, preparation: Preparation) -> str | None:
    if failed := next(filter(state.storage.is_open, pending(state, preparation)), None):
        cause = preparation.refusals.get(failed.key, "its selected node or volume was taken back; see its events")
        return f"claim {failed.name} got no volume ({cause})"
    return None


def have_changed(state: State, preparation: Preparation) -> bool:
    claims = ((state.storage.claims.get(key), uid) for key, uid in preparation.claims.items())
    return any(claim is None or claim.uid != uid or claim.lost or claim.deleting for claim, uid in claims)


def is_wanted(state: State, command: BindVolumes) -> bool:
    gang, keys = state.gangs.get(command.gang), [choice.claim.key for choice in command.choices]
    claims = gang.preparation.claims if gang and gang.preparation else {}
    return all(key in claims and _assumed(state, command.id, key) for key in keys)


def note_answer(state: State, command: int, key: ClaimKey, refusal: str | None) -> None:
    """Handle the outcome of writing one choice. `refusal` is None if the write succeeded."""
    if not (assumed := _assumed(state, command, key)):
        return
    if refusal:
        del state.storage.assumed[key]
        if (gang := state.gangs.get(assumed.gang)) and gang.preparation:
            gang.preparation.refusals[key] = refusal
    else:
        assumed.written = True
        if not state.storage.forget_confirmed([key]):
            return
    state.changes.add(Change.STORAGE)
    mark_members_dirty(state, [key])


def _assumed(state: State, command: int, key: ClaimKey) -> AssumedChoice | None:
    assumed = state.storage.assumed.get(key)
    return assumed if assumed and assumed.command == command else None
