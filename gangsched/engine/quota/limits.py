"""What the limits of a gang's queue, of those above it and of its user leave for that gang."""

from collections.abc import Iterable
from typing import NamedTuple

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import AssignedPod, Freed
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.engine.state.user_heads import UserHead
from gangsched.model.flavors import is_flavored, plain
from gangsched.model.quantities import Tally
from gangsched.model.usage import Payer


class Cap(NamedTuple):
    """One queue's limit or guarantee for one resource, and how much of it is left."""

    queue: Queue
    resource: str
    most: int
    left: int
    """`most`, minus what is used and what other gangs have reserved."""
    payer: Payer | None = None
    """It is set if only this user's part of the queue counts."""

    @property
    def user(self) -> str | None:
        return self.payer.user if self.payer else None

    def counts_pod(self, state: State, pod: AssignedPod) -> bool:
        return pod.payer == self.payer if self.payer else self.queue in state.queues.charged(pod.queues)

    def counts_gang(self, state: State, gang: Gang) -> bool:
        return gang.payer == self.payer if self.payer else self.queue in state.queues.path(gang.spec.queue)

    def changed_by(self, amount: int) -> "Cap":
        return Cap(self.queue, self.resource, self.most, self.left + amount, self.payer)

    def is_broken_by(self, need: int) -> bool:
        """Being over on one flavor, or on what only a sibling is guaranteed, is nothing to a gang that needs none."""
        return need > self.left and (need > 0 or (self.most > 0 and not is_flavored(self.resource)))


def limits(
    state: State, gang: Gang, resources: list[str], reserved: list[Reservation], spare: bool = False
) -> list[Cap]:
    """The caps on these resources from the gang's queue, those above it, and its user.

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
    ] + of_user(state, gang, resources, reserved, spare)


def of_user(
    state: State, gang: Gang, resources: list[str], reserved: list[Reservation], spare: bool = False
) -> list[Cap]:
    """The caps from `limitPerUser`."""
    if not (amounts := [pair for pair in state.queues.limit_per_user(gang.spec.queue) if plain(pair[0]) in resources]):
        return []
    queue, payer, table = state.queues.by_name[gang.spec.queue], gang.payer, state.assigned
    kept = dict(head.needs) if (head := kept_for(state, gang)) else {}
    present = state.usage.of_user(*payer).present
    caps = []
    for name, most in amounts:
        used = table.requested(table.paid_by(payer), name) if is_flavored(name) else present.get(name, 0)
        caps.append(Cap(queue, name, most, most - used - kept.get(name, 0), payer))
    return _less_reserved(state, caps, reserved, spare)


def kept_for(state: State, gang: Gang) -> UserHead | None:
    """The earlier gang of the same user that is next under the limit. See `user_limit.py`."""
    head = state.user_heads.of_payer.get(gang.payer)
    if head is None or head.gang == gang.key or gang.placed or gang.key in state.reservations:
        return None
    other = state.gangs[head.gang]
    first, second = ((-each.spec.priority, each.queued_since or 0, each.key) for each in (other, gang))
    return head if first < second else None


def after(state: State, caps: list[Cap], gone: Mask) -> list[Cap]:
    """The caps as they will be once the pods in `gone` have left."""
    freed = {name: state.assigned.by_queues(gone, name) for name in {cap.resource for cap in caps if not cap.payer}}
    return [
        cap.changed_by(_of_user_in(state, cap, gone) if cap.payer else _in(state, cap.queue, freed[cap.resource]))
        for cap in caps
    ]


def exceeded(caps: list[Cap], demand: Demand) -> Cap | None:
    """A cap that the demand exceeds, or None. One that it would exceed even if nothing ran is preferred."""
    broken = [cap for cap in caps if cap.is_broken_by(demand.charges.get(cap.resource, 0))]
    return next((cap for cap in broken if is_hopeless(cap, demand)), broken[0]) if broken else None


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


def _of_user_in(state: State, cap: Cap, gone: Mask) -> int:
    return state.assigned.requested(gone & charged_to(state, cap), cap.resource)


def charged_to(state: State, cap: Cap) -> Mask:
    """A mask of the assigned pods that count toward the cap."""
    if cap.payer:
        return state.assigned.paid_by(cap.payer)
    return state.assigned.accounts_where(lambda account: cap.queue in state.queues.charged(account[0]))


def _coming(state: State, cap: Cap, after: float, until: float) -> int:
    """How much of the cap comes back from the pods that end between these two times."""
    assigned_pods = state.assigned
    if cap.payer:
        return _of_user_in(state, cap, assigned_pods.between(after, until))

    def freed() -> Freed:
        return assigned_pods.by_queues(assigned_pods.between(after, until), cap.resource)

    key = ("coming", cap.resource, after, until)
    return assigned_pods.derived((*key, cap.queue), lambda: _in(state, cap.queue, assigned_pods.derived(key, freed)))


def caps_of(
    state: State, queue: Queue, amounts: Iterable[tuple[str, int]], reserved: list[Reservation], spare: bool = False
) -> list[Cap]:
    """A cap for each of these amounts, counting reservations in the queue and below it. `limits` explains `spare`."""
    caps = [Cap(queue, name, most, most - queue.used.get(name, 0)) for name, most in amounts]
    return _less_reserved(state, caps, reserved, spare)


def _less_reserved(state: State, caps: list[Cap], reserved: list[Reservation], spare: bool) -> list[Cap]:
    """The caps must differ only in their resource."""
    inside = [each for each in reserved if caps and caps[0].counts_gang(state, state.gangs[each.owner])]
    inside.sort(key=lambda each: each.start or 0)
    found = []
    for cap in caps:
        set_aside = needed = 0
        for reservation in inside:
            set_aside += reservation.charged(state.ledger.nodes, cap.resource)
            coming = 0
            if spare and set_aside and reservation.start is not None:
                coming = _coming(state, cap, reservation.overdue, reservation.start)
            needed = max(needed, set_aside - coming)
        found.append(cap.changed_by(-needed) if needed else cap)
    return found
