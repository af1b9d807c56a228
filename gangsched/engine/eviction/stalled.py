"""A gang that stays below its minimum uses room and does no work. In the end it is anybody's first victim.

That is after its reservation for the missing members has lapsed, and it has then had as long as a waiting gang has
before it reserves. It must be able to come back whole, so this spares gangs that an eviction would harm.
"""

from gangsched.engine.eviction import harm
from gangsched.engine.gangs import lost_members, owners
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.reasons import Purpose


def reconcile(state: State, gang: Gang) -> None:
    if not _is_short(state, gang):
        gang.stalls_at = None
    elif gang.lost or gang.stalls_at is None:
        # After a restart it may be unknown when a degraded gang lost its member, so its timeout starts anew.
        unknown = state.now + gang.spec.timeout * gang.degraded
        lapses = lost_members.deadline(state, gang) if gang.lost else unknown
        gang.stalls_at = lapses + state.policy.reserve_after
    is_on_its_way = gang.attempt or gang.preparation or state.reservations.get(gang.key, Purpose.VICTIMS)
    if gang.stalls_at is None or state.now < gang.stalls_at or is_on_its_way:
        state.stalled.pop(gang.key, None)
    elif gang.key not in state.stalled:
        state.stalled[gang.key] = gang
        state.changes.add(Change.QUEUES)


def _is_short(state: State, gang: Gang) -> bool:
    awaits_a_stage = gang.spec.is_staged and not gang.run.is_staged and not gang.degraded
    if not gang.placed or not gang.missing()[0] or awaits_a_stage:
        return False
    will_be_whole = (owners.members_wanted(state, gang) or 0) >= len(gang.placed) + gang.missing()[0]
    return will_be_whole and not any(harm.harms(state, pod, is_surplus=False) for pod in gang.placed.values())
