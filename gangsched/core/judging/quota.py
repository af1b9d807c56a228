"""What the limits of a gang's queue, and of those above it, leave for that gang."""

from collections.abc import Iterable
from typing import NamedTuple

from gangsched.core.records.arrays import Mask
from gangsched.core.records.assigned import Freed
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.queues import Queue
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.model.quantities import Tally, format_quantity
from gangsched.model.reasons import Purpose


class Cap(NamedTuple):
    queue: Queue
    resource: str
    most: int
    left: int
    """After what is used, and what other gangs hold."""

    def changed_by(self, amount: int) -> "Cap":
        return Cap(self.queue, self.resource, self.most, self.left + amount)


def limits(state: State, gang: Gang, demand: Demand, obstacles: list[Reservation], spare: bool = False) -> list[Cap]:
    """With `spare`, for a start now: others hold only what they will need beyond that which is freed for them."""
    if not state.queues.has_limits:
        return []
    own = state.ledger.reservations.get(gang.key)
    if own and own.purpose is not Purpose.STARVING:
        obstacles = [
            each for each in obstacles if each.purpose is not Purpose.STARVING and not (spare and each.comes_after(own))
        ]
    return [
        cap
        for queue in state.queues.path(gang.spec.queue)
        for cap in _caps(
            state, queue, (pair for pair in queue.spec.limit if pair[0] in demand.resources), obstacles, spare
        )
    ]


def guarantee(state: State, queue: Queue, gang: Gang) -> list[Cap]:
    """As caps: a gang is within the guarantee if they admit it. Room that others hold for certain counts as used."""
    held = [r for key, r in state.ledger.reservations.items() if key != gang.key and r.purpose is not Purpose.STARVING]
    return _caps(state, queue, queue.guaranteed.items(), held, spare=False)


def after(state: State, caps: list[Cap], gone: Mask) -> list[Cap]:
    freed = {name: state.assigned.by_queues(gone, name) for name in {cap.resource for cap in caps}}
    return [cap.changed_by(_in(state, cap.queue, freed[cap.resource])) for cap in caps]


def exceeded(caps: list[Cap], demand: Demand) -> Cap | None:
    """The cap that the demand breaks; if one can never admit it, that one."""
    broken = [cap for cap in caps if demand.least.get(cap.resource, 0) > cap.left]
    return max(broken, key=lambda cap: is_hopeless(cap, demand), default=None)


def is_hopeless(cap: Cap, demand: Demand) -> bool:
    return demand.least.get(cap.resource, 0) > cap.most


def allowance(caps: list[Cap], demand: Demand) -> Tally:
    """What the demand's pods may take in all."""
    rest = dict(demand.rest)
    least: Tally = {}
    for cap in caps:
        left = cap.left - rest.get(cap.resource, 0)
        least[cap.resource] = min(left, least.get(cap.resource, left))
    return least


def _in(state: State, queue: Queue, freed: Freed) -> int:
    return sum(amount for names, amount in freed if queue in state.queues.charged(names))


def charged_to(state: State, queues: list[Queue]) -> Mask:
    return state.assigned.accounts_where(lambda account: not set(queues).isdisjoint(state.queues.charged(account[0])))


def is_within(state: State, gang: Gang, queue: Queue) -> bool:
    """Whether the gang asks for something that this queue guarantees, and the queue would stay within its guarantee."""
    demand = gang.demand
    if not isinstance(demand, Demand) or queue.guaranteed.keys().isdisjoint(demand.least):
        return False
    caps = guarantee(state, queue, gang)
    return not exceeded(after(state, caps, state.assigned.leaving) if state.assigned.some_leave else caps, demand)


def depth_within(state: State, gang: Gang) -> int:
    """Of the deepest queue, at or above its own, within whose guarantee it is. 0 for a borrower."""
    return next((len(q.path) for q in reversed(state.queues.path(gang.spec.queue)) if is_within(state, gang, q)), 0)


def sides(state: State, one: str, other: str) -> tuple[Queue | None, Queue | None]:
    """The children of two queues' lowest common ancestor that lead to them. None for a queue that is that ancestor."""
    paths = state.queues.path(one), state.queues.path(other)
    shared = sum(a is b for a, b in zip(*paths, strict=False))
    first, second = (path[shared] if shared < len(path) else None for path in paths)
    return first, second


def describe_cap(cap: Cap, demand: Demand) -> str:
    name = cap.resource
    needs = f"needs {format_quantity(name, demand.least.get(name, 0))} {name}"
    limit = f"queue {cap.queue.name} is limited to {format_quantity(name, cap.most)}"
    if is_hopeless(cap, demand):
        return f"{needs}, but {limit}; raise the limit or shrink the gang"
    return f"{needs}, but {limit}, of which {format_quantity(name, max(cap.left, 0))} is neither used nor reserved"


def _coming(state: State, queue: Queue, resource: str, after: float, until: float) -> int:
    departures = state.assigned

    def freed() -> Freed:
        return departures.by_queues(departures.between(after, until), resource)

    key = ("coming", resource, after, until)
    return departures.derived((*key, queue), lambda: _in(state, queue, departures.derived(key, freed)))


def _caps(
    state: State, queue: Queue, amounts: Iterable[tuple[str, int]], obstacles: list[Reservation], spare: bool
) -> list[Cap]:
    inside = [each for each in obstacles if queue in state.queues.path(state.gangs[each.gang].spec.queue)]
    inside.sort(key=lambda each: each.start or 0)
    caps = []
    for name, most in amounts:
        held = needed = 0
        for reservation in inside:
            held += reservation.total.get(name, 0)
            coming = 0
            if spare and held and reservation.start is not None:
                coming = _coming(state, queue, name, reservation.overdue, reservation.start)
            needed = max(needed, held - coming)
        caps.append(Cap(queue, name, most, most - queue.used.get(name, 0) - needed))
    return caps
