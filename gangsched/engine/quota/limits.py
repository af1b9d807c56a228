"""What the limits of a gang's queue, and of those above it, leave for that gang."""

from collections.abc import Iterable
from typing import NamedTuple

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import Freed
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.flavors import is_flavored, plain
from gangsched.model.quantities import Tally


class Cap(NamedTuple):
    """One queue's limit or guarantee for one resource, and how much of it is left."""

    queue: Queue
    resource: str
    most: int
    left: int
    """`most`, minus what is used and what other gangs have reserved."""

    def changed_by(self, amount: int) -> "Cap":
        return Cap(self.queue, self.resource, self.most, self.left + amount)

    def is_broken_by(self, need: int) -> bool:
        """Being over on one flavor, or on what only a sibling is guaranteed, is nothing to a gang that needs none."""
        return need > self.left and (need > 0 or (self.most > 0 and not is_flavored(self.resource)))


def limits(
    state: State, gang: Gang, resources: list[str], reserved: list[Reservation], spare: bool = False
) -> list[Cap]:
    """The caps on these resources from the gang's queue and those above it.

    Pass `spare` for a start right now. A reservation then counts only for the part that will not be freed by the pods
    which end before its start.
    """
    if not state.queues.has_limits:
        return []
    return [
        cap
        for queue in state.queues.path(gang.spec.queue)
        for cap in caps_of(
            state, queue, (pair for pair in queue.spec.limit if plain(pair[0]) in resources), reserved, spare
        )
    ]


def after(state: State, caps: list[Cap], gone: Mask) -> list[Cap]:
    """The caps as they will be once the pods in `gone` have left."""
    freed = {name: state.assigned.by_queues(gone, name) for name in {cap.resource for cap in caps}}
    return [cap.changed_by(_in(state, cap.queue, freed[cap.resource])) for cap in caps]


def exceeded(caps: list[Cap], demand: Demand) -> Cap | None:
    """A cap that the demand exceeds, or None. One that it would exceed even if nothing ran is preferred."""
    broken = [cap for cap in caps if cap.is_broken_by(demand.charges.get(cap.resource, 0))]
    return max(broken, key=lambda cap: is_hopeless(cap, demand), default=None)


def is_hopeless(cap: Cap, demand: Demand) -> bool:
    return demand.charges.get(cap.resource, 0) > cap.most


def allowance(caps: list[Cap], demand: Demand) -> Tally:
    """The most that the demand's pods may request in total, for each resource that has a cap."""
    rest = dict(demand.charges_of(None))
    least: Tally = {}
    for cap in caps:
        left = cap.left - rest.get(cap.resource, 0)
        least[cap.resource] = min(left, least.get(cap.resource, left))
    return least


def _in(state: State, queue: Queue, freed: Freed) -> int:
    return sum(amount for names, amount in freed if queue in state.queues.charged(names))


def charged_to(state: State, queues: list[Queue]) -> Mask:
    """A mask of the assigned pods that count toward any of these queues."""
    return state.assigned.accounts_where(lambda account: not set(queues).isdisjoint(state.queues.charged(account[0])))


def _coming(state: State, queue: Queue, resource: str, after: float, until: float) -> int:
    """How much quota the queue gets back from the pods that end between these two times."""
    assigned_pods = state.assigned

    def freed() -> Freed:
        return assigned_pods.by_queues(assigned_pods.between(after, until), resource)

    key = ("coming", resource, after, until)
    return assigned_pods.derived((*key, queue), lambda: _in(state, queue, assigned_pods.derived(key, freed)))


def caps_of(
    state: State, queue: Queue, amounts: Iterable[tuple[str, int]], reserved: list[Reservation], spare: bool = False
) -> list[Cap]:
    """A cap for each of these amounts, counting reservations in the queue and below it. `limits` explains `spare`."""
    inside = [each for each in reserved if queue in state.queues.path(state.gangs[each.owner].spec.queue)]
    inside.sort(key=lambda each: each.start or 0)
    caps = []
    for name, most in amounts:
        set_aside = needed = 0
        for reservation in inside:
            set_aside += reservation.charged(state.ledger.nodes, name)
            coming = 0
            if spare and set_aside and reservation.start is not None:
                coming = _coming(state, queue, name, reservation.overdue, reservation.start)
            needed = max(needed, set_aside - coming)
        caps.append(Cap(queue, name, most, most - queue.used.get(name, 0) - needed))
    return caps
