"""Remembers the members that a running gang has lost, so that their room can be reserved for their replacements."""

from collections.abc import Iterable

from gangsched.engine.gangs import age, owners
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Loss
from gangsched.engine.state.state import State

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 600


def note(state: State, gang: Gang, uid: str) -> None:
    """Record the loss of a member, unless we evicted it ourselves."""
    assigned = state.assigned.get(uid)
    if assigned and not assigned.evicting:
        pod, membership = assigned.pod, assigned.pod.traits.membership
        minimum = (membership and membership.size) or gang.run.peak
        devices = state.devices.claims.left_by(pod) if pod.shape.devices else ()
        gang.lost[uid] = Loss(pod, assigned.node, max(state.now, pod.deleted or 0), minimum, devices)


def note_gone(state: State, gang: Gang, uid: str) -> None:
    """The time for a replacement counts from when the lost pod has left."""
    if loss := gang.lost.get(uid):
        gang.lost[uid] = loss._replace(left_at=state.now)


def replace_all(gang: Gang, losses: Iterable[Loss] = ()) -> None:
    gang.lost = {loss.pod.uid: loss for loss in losses}


def expected_back(state: State, gang: Gang) -> int:
    """How many of the lost members the gang needs, and can expect to be replaced."""
    needed = max(loss.minimum for loss in gang.lost.values())
    wanted = owners.members_wanted(state, gang)
    is_replica = any(each.replica is not None for each in gang.owners)
    if wanted is None and not gang.placed and not is_replica:
        return 0  # Nothing says that anybody will re-create a gang that has lost all its members.
    short = needed - len(gang.placed) - sum(gang.credited().values())
    # Without its PodGroup, which a controller may re-create too, only the past tells what the gang's minimum is.
    if gang.placed and not gang.spec.orphaned and not is_replica:
        short = gang.missing()[0] if gang.degraded else 0
    return short if wanted is None else min(short, wanted - len(gang.placed))


def deadline(state: State, gang: Gang) -> float:
    """Until when replacements are waited for."""
    return max(loss.left_at for loss in gang.lost.values()) + gang.spec.timeout + _back_off(state, gang)


def reconcile(state: State, gang: Gang) -> list[Gang]:
    """A gang that replaces another of its workload takes over that one's losses and age. Returns those replaced."""
    if gang.owners and not gang.pods.traits and all(owners.is_gone(state, each) for each in gang.owners):
        replace_all(gang)
        age.keep_until(gang, 0)
    if gang.lost and expected_back(state, gang) > 0 and gang.owners:
        age.keep_until(gang, deadline(state, gang))
    replaced = []
    for other in _namesakes(state, gang):
        if gang.lost and not gang.pods.traits and other.pods.traits:
            state.mark_dirty(other)
        elif other.lost and not other.pods.traits and gang.pods.traits:
            gang.lost, other.lost = gang.lost | other.lost, {}
            age.set_queued_since(gang, other.queued_since or gang.queued_since)
            age.keep_until(other, 0)
            state.mark_dirty(other)
            replaced.append(other)
    return replaced


def _namesakes(state: State, gang: Gang) -> Iterable[Gang]:
    """The gangs that this one replaces or is replaced by: those of its replica, or of its name in its workload."""
    for owner in gang.owners:
        if owner.replica is not None:
            yield from owners.siblings(state, gang, owner)
        elif owner.uid is not None:
            named = state.named[gang.key[:2]].values()
            yield from (each for each in named if each is not gang and any(o[0::3] == owner[0::3] for o in each.owners))


def _back_off(state: State, gang: Gang) -> float:
    """How long a controller such as a Job's waits before it replaces failed pods."""
    traits = (*gang.pods.traits, *(loss.pod.traits for loss in gang.lost.values()))
    controllers = {each.controller for each in traits if each.controller and each.controller.backs_off}
    if not controllers:
        return 0
    known = [found.failed for each in controllers if (found := state.workloads.find(gang.key.namespace, each))]
    return float(min(_FIRST_BACK_OFF * 2 ** min(max(1, len(gang.lost), *known) - 1, 10), _LONGEST_BACK_OFF))
