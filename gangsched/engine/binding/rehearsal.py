"""A gang's binds get a dry run before it takes anybody's room. If a policy refuses them, that would be in vain."""

from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Rehearsal
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.commands import Binding, RehearseBinds
from gangsched.model.events import BindsRehearsed
from gangsched.model.pods import BindingRecord


def has_passed(state: State, gang: Gang, plan: Reservation) -> bool:
    """Whether the planned binds are known to be allowed. If nobody has asked yet, this does."""
    if gang.rehearsal is None and plan.members:
        command, spec = state.command_id(), gang.spec
        record = BindingRecord("rehearsal", len(plan.members), "", "", spec.minimum, spec.queue)
        bindings = tuple(Binding(command, pod, node, record) for pod, node in plan.members)
        state.commands.append(RehearseBinds(command, gang.key, bindings))
        gang.rehearsal = Rehearsal(command)
    return gang.rehearsal is None or gang.rehearsal.has_passed


def note_answer(state: State, answer: BindsRehearsed) -> None:
    gang = state.gangs.get(answer.gang)
    if gang and gang.rehearsal and gang.rehearsal.command == answer.command:
        gang.rehearsal = None if answer.refusal else Rehearsal(answer.command, has_passed=True)
        if answer.refusal:
            bind_back_off.note_failure(state, gang, f"it evicts nobody, since in a dry run {answer.refusal}")
        state.mark_dirty(gang)


def forget(gang: Gang) -> None:
    """An answer holds for one plan."""
    gang.rehearsal = None
