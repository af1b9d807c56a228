"""What guarantees mean where siblings name different flavors and devices.

A guarantee gives no cover for a device or flavor that only a sibling is guaranteed. A guarantee of the plain resource
does cover it, but not against that sibling.
"""

from collections.abc import Iterable

from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.flavors import is_flavored, plain
from gangsched.model.quantities import Tally


def bounds(state: State, queue: Queue) -> Tally:
    """The queue's guarantee, with a zero for everything that it does not cover."""
    own, contested = queue.guaranteed, state.queues.contested_at(queue)
    if not own or contested <= own.keys():
        return own

    def build() -> Tally:
        by_flavor, found = {plain(name) for name in own}, dict(own)
        for name in sorted(each for each in contested if plain(each) not in own):
            is_by_flavor = name in by_flavor  # It has some flavors of what a sibling has in any flavor.
            for each in (
                [f"{name}:{flavor}" for flavor in state.ledger.nodes.flavors().values] if is_by_flavor else [name]
            ):
                found.setdefault(each, 0)
        return found

    return state.ledger.nodes.derived(("bounds", queue), build)


def lacks(state: State, queue: str, depth: int, name: str) -> bool:
    """Whether no queue from this depth down to the named one is guaranteed the flavor."""
    return not any(name in each.guaranteed for each in state.queues.path(queue)[depth - 1 :])


def is_exposed(state: State, queue: str, depth: int, charges: Iterable[str]) -> bool:
    """Whether a gang with these charges uses a flavor that only others are guaranteed, at this depth or below."""
    return any(
        is_flavored(name) and name in state.queues.contested_at(each) and lacks(state, queue, len(each.path), name)
        for each in state.queues.path(queue)[depth - 1 :]
        for name in charges
    )


def claimed(state: State, queue: str, side: Queue, charges: Iterable[str]) -> list[str]:
    """The flavors that a gang within this side's guarantee may take back even from gangs that are covered.

    It must not be exposed itself, or two such gangs could take each other's place for ever.
    """
    names = [name for name in charges if is_flavored(name) and name in side.guaranteed] if state.queues.flavored else []
    return [] if not names or is_exposed(state, queue, len(side.path), charges) else names
