"""Finds room to reserve for members that have no pod yet, and whose exact shape is therefore unknown."""

import numpy as np

from gangsched.engine.placement.eligibility import eligible, open_nodes
from gangsched.engine.state.arrays import Mask, Room, slots
from gangsched.engine.state.ledger import Ledger
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.reservations import AmountsByNode
from gangsched.model.quantities import Amounts, Tally, add
from gangsched.model.shapes import NodeFilter


def likely_nodes(ledger: Ledger, like: NodeFilter, amounts: Amounts, one_piece: bool = False) -> Mask:
    """Guess the nodes of the members to come from `like`, the node filter of the gang's first member.

    A driver often has a pool of its own, so all open nodes are added if the filter's nodes cannot be the right ones.
    That is so if they lack a resource altogether or, with `one_piece`, if none is large enough for one such pod.
    """
    mask = eligible(ledger.nodes, like)
    whole = {name: ledger.allocatable(name) for name, _ in amounts}
    will_do = slots(whole, amounts, mask).any() if one_piece else all(each[mask].any() for each in whole.values())
    return mask if will_do else mask | open_nodes(ledger.nodes)


def in_any_pieces(nodes: Nodes, room: Room, mask: Mask, amounts: Amounts) -> tuple[AmountsByNode, Tally]:
    """Divide the amounts among few nodes, keeping the ratio between resources as far as possible.

    Returns the amounts by node, and what found no room.
    """
    have = {name: np.maximum(room[name], 0) * mask for name, _ in amounts}
    share = np.min([have[name] / float(amount) for name, amount in amounts], axis=0)
    useful = np.flatnonzero(np.any(list(have.values()), axis=0))
    # Prefer the tightest node that fits everything, which leaves whole nodes to others. If there is none, take the
    # roomiest nodes first.
    order = useful[np.lexsort((nodes.tie_break()[useful], share[useful], -np.minimum(share[useful], 1)))].tolist()
    reserved: AmountsByNode = {}
    left = dict(amounts)
    for proportional in (True, False):
        for row in order:
            if not left:
                break
            for name, amount in amounts:
                most = int(have[name][row])
                if proportional:
                    most = min(most, round(amount * min(1.0, float(share[row]))))
                if taken := min(most, left.get(name, 0)):
                    have[name][row] -= taken
                    add(left, [(name, -taken)])
                    add(reserved.setdefault(nodes.name(row), {}), [(name, taken)])
    return reserved, left


def in_equal_pieces(nodes: Nodes, room: Room, mask: Mask, piece: Amounts, count: int) -> AmountsByNode:
    """Find room for up to `count` copies of `piece`, on the fullest nodes first."""
    fit = slots(room, piece, mask)
    useful = np.flatnonzero(fit)
    reserved: AmountsByNode = {}
    for row in useful[np.argsort(fit[useful] + nodes.tie_break()[useful])][:count].tolist():
        if taken := min(count, int(fit[row])):
            add(reserved.setdefault(nodes.name(row), {}), piece, taken)
            count -= taken
    return reserved
