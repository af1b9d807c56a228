"""Undoes a bind attempt that has timed out, by evicting the members that it bound.

Eviction can harm a workload, so nothing else is ever rolled back. In particular, a gang that another scheduler started,
or whose minimum was raised, is left running.
"""

from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.eviction import evict
from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.pods import Pod
from gangsched.model.reasons import Reason
from gangsched.model.times import format_duration


def roll_back(state: State, gang: Gang, members: list[Pod], refusal: str | None) -> None:
    cause = f"not all members could be bound within {format_duration(gang.spec.timeout)}"
    cause += f" ({refusal})" if refusal else ""
    # A member whose eviction is refused for good would keep its room and never be replaced.
    force_at = state.now + state.queues.times(gang.spec.queue).max_grace
    [how] = evict.evict(state, [Victim(gang.key, members, cause, EvictionReason.ROLLBACK, force_at)])
    gang.events.add(Reason.BIND_FAILED, f"{cause}; {how}", warning=True)
    bind_back_off.note_failure(state, gang, f"{cause}, so the {len(members)} that were bound had to go")
