"""Remembers the members that a running gang has lost, so that their room can be reserved for their replacements."""

from collections.abc import Iterable

from gangsched.engine.gangs import age
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Loss
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State


def note(state: State, gang: Gang, uid: str) -> None:
    """Record the loss of a member, unless we evicted it ourselves."""
    assigned = state.assigned.get(uid)
    if assigned and not assigned.evicting:
        gang.lost[uid] = Loss(assigned.pod, assigned.node, state.now)


def replace_all(gang: Gang, losses: Iterable[Loss] = ()) -> None:
    gang.lost = {loss.pod.uid: loss for loss in losses}


def inherit(state: State, gang: Gang) -> list[Gang]:
    """A group that replaces a LeaderWorkerSet's group, even under another name, takes over its losses and its age.

    Returns the gangs that it has taken them from.
    """
    lost = next((loss.pod.traits.stage for loss in gang.lost.values()), None)
    stage = lost or next((traits.stage for traits in gang.pods.traits if traits.stage), None)
    lineage = stage.lineage if stage else None
    if gang.lineage != lineage:
        leave_lineage(state, gang)
    gang.lineage, replaced = lineage, []
    if lineage is None:
        return []
    state.lineages.setdefault(lineage, {})[gang.key] = gang
    if lost:
        age.keep_until(gang, max(loss.at for loss in gang.lost.values()) + gang.spec.timeout)
    for other in state.lineages[lineage].values():
        if gang.lost and not gang.pods.traits and other.pods.traits:
            state.mark_dirty(other)
        elif other.lost and not other.pods.traits and gang.pods.traits:
            gang.lost, other.lost = gang.lost | other.lost, {}
            age.set_queued_since(gang, other.queued_since or gang.queued_since)
            age.keep_until(other, 0)
            state.mark_dirty(other)
            replaced.append(other)
    return replaced


def leave_lineage(state: State, gang: Gang) -> None:
    if gang.lineage:
        discard(state.lineages, gang.lineage, gang.key)
