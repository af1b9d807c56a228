"""Finds room for members that have no pod yet, and so no shape that could be filtered exactly."""

import numpy as np

from gangsched.engine.placement.eligibility import eligible, open_nodes
from gangsched.engine.state.arrays import Mask, Room, slots
from gangsched.engine.state.ledger import Ledger
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.reservations import AmountsByNode
from gangsched.model.quantities import Amounts, Tally, add
from gangsched.model.shapes import NodeFilter


def likely_nodes(ledger: Ledger, like: NodeFilter, amounts: Amounts, one_piece: bool = False) -> Mask:
    """Where the first member may go, unless those nodes cannot be meant: a driver often has its own pool.

    They cannot if they lack a resource altogether or, where the amounts are one pod's, if none is large enough.
    """
    mask = eligible(ledger.nodes, like)
    whole = {name: ledger.allocatable(name) for name, _ in amounts}
    will_do = slots(whole, amounts, mask).any() if one_piece else all(each[mask].any() for each in whole.values())
    return mask if will_do else mask | open_nodes(ledger.nodes)


def in_any_pieces(nodes: Nodes, room: Room, mask: Mask, amounts: Amounts) -> tuple[AmountsByNode, Tally]:
    """Spread an amount over few nodes, in its own proportions as far as possible. Also returns what found no room."""
    have = {name: np.maximum(room[name], 0) * mask for name, _ in amounts}
    share = np.min([have[name] / float(amount) for name, amount in amounts], axis=0)
    useful = np.flatnonzero(np.any(list(have.values()), axis=0))
    # The tightest node that takes it all, which leaves whole nodes to others; failing that, the roomiest first.
    order = useful[np.lexsort((nodes.tie_break()[useful], share[useful], -np.minimum(share[useful], 1)))].tolist()
    held: AmountsByNode = {}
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
                    add(held.setdefault(nodes.name(row), {}), [(name, taken)])
    return held, left


def in_equal_pieces(nodes: Nodes, room: Room, mask: Mask, piece: Amounts, count: int) -> AmountsByNode:
    """As many of the pieces as have room, on the fullest nodes."""
    fit = slots(room, piece, mask)
    useful = np.flatnonzero(fit)
    held: AmountsByNode = {}
    for row in useful[np.argsort(fit[useful] + nodes.tie_break()[useful])][:count].tolist():
        if taken := min(count, int(fit[row])):
            add(held.setdefault(nodes.name(row), {}), piece, taken)
            count -= taken
    return held
