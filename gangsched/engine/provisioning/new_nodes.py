"""Reserves new nodes for the gang that asked for them, so that smaller gangs do not take them as they join one by one.

Nothing says which node was bought for which request. A node is taken to be a request's if it joined after the request
was made and the gang's members may use it. Provisioned requests choose first, and keep their room until the booking
ends. A node may also join just before its request says so, so one that is still pending keeps it for a minute.

No room is reserved before a node has joined. A gang that no autoscaler can serve therefore blocks nobody, even if its
owner forges the request's status.
"""

from math import inf

import numpy as np

from gangsched.engine.capacity.free import free_later
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.placement.members_to_come import in_any_pieces, in_equal_pieces
from gangsched.engine.placement.topology import Topology
from gangsched.engine.provisioning import pod_sets, requests
from gangsched.engine.quota import limits
from gangsched.engine.reservation import reserve
from gangsched.engine.state.arrays import Floats, Mask, Room, slots
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import AmountsByNode, Footprint, Reservation
from gangsched.engine.state.state import State
from gangsched.model.quantities import add, freeze, is_device
from gangsched.model.reasons import Purpose
from gangsched.model.shapes import Shape

_WHILE_PENDING = 60.0
_MOST_PENDING = 32
"""Only so many pending requests, the oldest, look for nodes at each change. That bounds the work before a decision."""


def is_due_to_start(state: State, gang: Gang) -> bool:
    """Whether the gang's nodes are provisioned and have begun to join. It then need not reserve busy ones."""
    request = gang.provisioning.request
    is_provisioned = gang.provisioning.is_reported or (request is not None and request.provisioned_at is not None)
    return is_provisioned and state.reservations.get(gang.key, Purpose.PROVISIONING) is not None


def next_gang(state: State) -> Gang | None:
    """The next gang whose nodes must be looked for."""
    table, nodes = state.requests, state.ledger.nodes
    if table.open and not table.to_hold and table.held_among is not nodes.present():
        table.held_among, newest = nodes.present(), _joined(state).max(initial=-inf)
        turns = sorted(
            (inf if request.provisioned_at is None else request.provisioned_at, request.sent_at, key)
            for key in table.open.values()
            if (request := state.gangs[key].provisioning.request)
        )
        due = [each for each in turns if newest >= _new_since(state, state.gangs[each[2]])]
        keys = [key for at, _, key in due if at < inf] + [key for at, _, key in due if at == inf][:_MOST_PENDING]
        holders = (key for *_, key in turns if state.reservations.get(key, Purpose.PROVISIONING))
        table.to_hold = list(dict.fromkeys((*keys, *holders)))[::-1]
    while table.to_hold:
        if gang := state.gangs.get(table.to_hold.pop()):
            return gang
    return None


def hold(state: State, gang: Gang) -> None:
    """Make, move or release the gang's reservation of new nodes."""
    demand = gang.demand
    if not isinstance(demand, Demand) or demand.partial:
        return
    if (held := state.reservations.get(gang.key, Purpose.PROVISIONING)) and held.is_restored:
        return  # A dry run knows no request, and keeps what the running scheduler holds.
    if (wanted := _reservation(state, gang, demand)) is None:
        requests.release_nodes(state, gang)
    elif wanted != state.reservations.get(gang.key, Purpose.PROVISIONING):
        reserve.reserve(state, wanted, beside=set(Purpose) - set(reserve.PLANS))
        state.mark_dirty(gang)


def _joined(state: State) -> Floats:
    nodes = state.ledger.nodes
    return nodes.derived("joined", lambda: np.array([node.created if node else -inf for node in nodes.rows], float))


def _new_since(state: State, gang: Gang) -> float:
    """The nodes that have joined since this time may be the gang's."""
    request = gang.provisioning.request
    if request is None:
        return 0 if gang.provisioning.is_reported else inf
    made = request.seen.created if request.seen else request.sent_at // 1
    return made if request.provisioned_at is not None else max(made, state.now - _WHILE_PENDING + 0.001)


def _is_pending(gang: Gang) -> bool:
    return gang.provisioning.request is not None and gang.provisioning.request.provisioned_at is None


def _reservation(state: State, gang: Gang, demand: Demand) -> Reservation | None:
    request, is_pending, nodes = gang.provisioning.request, _is_pending(gang), state.ledger.nodes
    if state.reservations.get(gang.key, Purpose.VICTIMS) or (is_pending and gang.key in state.starving):
        return None
    reserved = [
        each
        for each in Obstacles(state, gang).in_the_way
        if is_pending or each.purpose is not Purpose.PROVISIONING or not _is_pending(state.gangs[each.owner])
    ]
    room, caps, _ = free_later(state, gang, demand.resources, reserved)
    if limits.exceeded(caps, demand):
        return None
    reach = Topology(nodes, demand).reach() if demand.required else nodes.present()
    new = reach & (_joined(state) >= _new_since(state, gang))
    if demand.required and new.any():
        reach = _roomiest_domain(state, demand, demand.required, room, new)
    # The autoscaler buys only what the free room lacks, so a provisioned request counts on that room as well.
    amounts = _take(state, demand, room, new & reach, None if is_pending else reach & ~new)
    if not amounts:
        return None
    if request is None:
        deadline = state.now + requests.BOOKING
    elif request.provisioned_at is None:
        deadline = min(float(_joined(state)[Footprint(nodes, amounts).rows].min()), state.now) + _WHILE_PENDING
    else:
        deadline = request.provisioned_at + requests.BOOKING
    return Reservation(gang.key, Purpose.PROVISIONING, amounts, deadline)


def _roomiest_domain(state: State, demand: Demand, key: str, room: Room, new: Mask) -> Mask:
    """The domain whose new nodes have room for most members."""
    nodes = state.ledger.nodes
    codes, fit = nodes.column(key).codes, np.zeros(len(nodes.rows))
    for each in demand.pod_sets:
        fit += slots(room, each.shape.requests, new & eligible(nodes, each.shape.nodes))
    return np.equal(codes, np.bincount(codes[new], fit[new]).argmax())


def _take(state: State, demand: Demand, room: Room, new: Mask, old: Mask | None) -> AmountsByNode:
    """Room for as many of the members as fit: on the new nodes and then, if any do there, on the old ones.

    The members are only counted. The ordinary placement judges their constraints when the gang starts.
    """
    nodes, amounts = state.ledger.nodes, AmountsByNode()
    counts = zip(demand.pod_sets, demand.first_choice, strict=True)
    left = sorted(((each.shape, n) for each, n in counts), key=lambda pair: _size(pair[0]), reverse=True)
    rest = dict(demand.rest)

    def keep(found: AmountsByNode) -> int:
        for node, more in found.items():
            add(amounts.setdefault(node, {}), more.items())
            for name, amount in more.items():
                room[name][nodes.index[node]] -= amount
        return sum(each.get("pods", 0) for each in found.values())

    for among in (new, old):
        if among is None or (among is old and not amounts):
            break
        for n, (shape, count) in enumerate(left):
            mask = among & eligible(nodes, shape.nodes)
            left[n] = shape, count - keep(in_equal_pieces(nodes, room, mask, shape.requests, count))
        for later in pod_sets.to_come(demand) if rest else ():
            found, rest = in_any_pieces(nodes, room, among & eligible(nodes, later.shape.nodes), freeze(rest))
            keep(found)
    return amounts


def _size(shape: Shape) -> tuple[int, int]:
    return sum(n for name, n in shape.requests if is_device(name)), dict(shape.requests).get("cpu", 0)
