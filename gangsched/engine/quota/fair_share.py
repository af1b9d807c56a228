"""Chooses the queue whose gang is tried next, by weighted dominant resource share from the top of the tree down."""

from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally, add


def next_queue(state: State, heads: dict[str, float]) -> str:
    """The queue to serve next. Of two with equal shares, the one whose first gang is older wins.

    `heads` says since when the first gang of each competing queue has waited.
    """

    def age(name: str) -> tuple[float, str]:
        return heads[name], name

    names, depth = sorted(heads, key=age), 0
    while len(names) > 1:
        # Gangs that sit in an inner queue compete with its children, as one more child with the key None.
        branches: dict[Queue | None, list[str]] = {}
        for name in names:
            path = state.queues.path(name)
            branches.setdefault(path[depth] if depth < len(path) else None, []).append(name)
        best = min(branches, key=lambda queue: _standing(state, queue) if queue else _own(state, branches[None][0]))
        names, depth = branches[best] if best else branches[best][:1], depth + 1
    return names[0]


def _standing(state: State, queue: Queue) -> tuple[bool, float]:
    """A queue's sort key. Queues below their guarantee go first, starting with the one that is furthest below."""
    filled = max((queue.used.get(name, 0) / amount for name, amount in queue.guaranteed.items()), default=1)
    if filled < 1:
        return False, filled
    above = {name: amount - queue.guaranteed.get(name, 0) for name, amount in queue.used.items()}
    return True, _dominant_share(state, above) / queue.spec.weight


def _own(state: State, name: str) -> tuple[bool, float]:
    """The sort key of the gangs that sit directly in an inner queue."""
    queue = state.queues.by_name.get(name)
    used = dict(queue.used) if queue else {}
    for child in queue.children if queue else ():
        add(used, child.used.items(), -1)
    return True, _dominant_share(state, used)


def _dominant_share(state: State, amounts: Tally) -> float:
    ledger = state.ledger
    whole = ledger.nodes.derived(
        "whole", lambda: {r: ledger.allocatable(r).sum(dtype=float) for r in ledger.resources()}
    )
    return max([0.0, *(amount / whole[name] for name, amount in amounts.items() if whole.get(name))])
