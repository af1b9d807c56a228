"""Whether what has changed in the ledger can end a wait."""

from gangsched.core.judging.ordering import pool_of
from gangsched.core.placing.eligibility import eligible
from gangsched.core.preempting.candidates import may_have_victims
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Wait
from gangsched.core.records.demand import TO_COME, Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.state import State

_MOST_ROWS_CHECKED, _MOST_DEPARTURES_CHECKED = 8, 64


def is_cured(state: State, gang: Gang, wait: Wait) -> bool:
    changes = state.ledger.changes
    if wait.paused_until and wait.paused_until > state.now:
        return False
    if wait.local and not departures_concern(state, gang.spec.queue, pool_of(state, gang)):
        return not wait.cures.isdisjoint(changes - {Change.ROOM, Change.DEPARTURES})
    return not wait.cures.isdisjoint(changes) or (Change.FIT in wait.cures and _freed_room_fits(state, gang))


def departures_concern(state: State, queue: str, pool: int) -> bool:
    """Whether any was from these nodes, or from this queue's quota."""
    if len(state.ledger.departed) > _MOST_DEPARTURES_CHECKED:
        return True
    queues, index = state.queues, state.ledger.nodes.index
    bounded = {each for each in queues.path(queue) if each.spec.limit or each.guaranteed}
    return any(
        names is None or (node in index and pool >> index[node] & 1) or bounded.intersection(queues.charged(names))
        for node, names in state.ledger.departed
    )


def _freed_room_fits(state: State, gang: Gang) -> bool:
    demand, ledger = gang.demand, state.ledger
    if not ledger.freed:
        return False
    if len(ledger.freed) > _MOST_ROWS_CHECKED or not isinstance(demand, Demand) or may_have_victims(state, gang):
        return True
    return any(
        all(ledger.spare[row].get(name, 0) >= amount for name, amount in kind.shape.requests)
        and (kind.role == TO_COME or eligible(ledger.nodes, kind.shape.nodes)[row])
        for kind in demand.kinds
        for row in ledger.freed
    )
