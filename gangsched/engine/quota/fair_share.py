"""Whose turn it is among queues: weighted dominant-resource shares, from the top of the tree down."""

from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally, add


def next_queue(state: State, heads: dict[str, float]) -> str:
    """`heads` says since when the first gang of each competing queue has waited. Equal shares go to the older."""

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
    """Queues below their guarantee go first, the furthest below in front."""
    filled = max((queue.used.get(name, 0) / amount for name, amount in queue.guaranteed.items()), default=1)
    if filled < 1:
        return False, filled
    above = {name: amount - queue.guaranteed.get(name, 0) for name, amount in queue.used.items()}
    return True, _dominant_share(state, above) / queue.spec.weight


def _own(state: State, name: str) -> tuple[bool, float]:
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
