"""Which reservations can matter to a demand. Leaving out the others keeps the gangs of separate node pools apart."""

from collections.abc import Iterable

from gangsched.engine.gangs.order import pool_of, pool_with
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State

EVERYWHERE = -1
"""The set of nodes that has every bit."""


def nearby_reservations(state: State, gang: Gang, demand: Demand) -> Iterable[Reservation]:
    """All reservations, but for those of starving gangs that share neither nodes nor quota with this one."""
    if len(state.starving) < 2 or (pool := confines(state, gang, demand)) == EVERYWHERE:
        return state.reservations
    present, own = state.ledger.nodes.present(), state.reservations.of(gang.key)
    return [
        each
        for each in state.reservations
        if each is own or pool & (each.reach[1] if each.reach and each.reach[0] is present else _reach(state, each))
    ]


def confines(state: State, gang: Gang, demand: Demand) -> int:
    """The nodes outside of which no reservation affects the demand, as one bit for each row."""
    shares_quota = any(each.has_limits or each.guaranteed for each in state.queues.path(gang.spec.queue))
    if shares_quota or not demand.is_plain or demand.rest or TO_COME in demand.roles:
        return EVERYWHERE
    return pool_with(state.ledger.nodes, demand.filters) or EVERYWHERE


def _reach(state: State, reservation: Reservation) -> int:
    """Its owner's whole pool counts, since only one gang at a time reserves there."""
    nodes, reach = state.ledger.nodes, EVERYWHERE
    if not reservation.is_firm:
        reserved = sum(1 << row for row in reservation.on(nodes).rows.tolist())
        reach = reserved | pool_of(state, state.gangs[reservation.owner])
    reservation.reach = nodes.present(), reach
    return reach
