"""Whether a waiting gang is within a guarantee, or would borrow."""

from collections.abc import Iterable

from gangsched.engine.placement.flavor_options import in_each_flavor
from gangsched.engine.quota import flavor_rights, limits
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey


def as_caps(state: State, queue: Queue, gang: Gang, beside: GangKey | None = None) -> list[limits.Cap]:
    """The queue's guarantee as caps: a gang that fits under them is within it.

    Firm reservations count as used, except that of the gang `beside`.
    """
    reserved = [each for each in state.reservations.firm(but=gang.key) if each.owner != beside]
    return limits.caps_of(state, queue, flavor_rights.bounds(state, queue).items(), reserved)


def naming(state: State, gang: Gang, resources: Iterable[str]) -> list[Queue]:
    """The queues at or above the gang's own that guarantee one of these resources, from the top down."""
    path = () if gang.spec.scavenger else state.queues.path(gang.spec.queue)
    return [each for each in path if not each.guaranteed.keys().isdisjoint(resources)]


def reclaims_from(state: State, gang: Gang) -> float:
    """From when the gang may take its guarantee back."""
    after = state.queues.times(gang.spec.queue).reclaim_after
    return after and (state.now if gang.queued_since is None else gang.queued_since) + after


def reclaimable(state: State, gang: Gang, resources: Iterable[str]) -> list[Queue]:
    """Those of `naming` that the gang may take back now, if it is within them."""
    return naming(state, gang, resources) if state.now >= reclaims_from(state, gang) else []


def is_within(state: State, gang: Gang, queue: Queue, beside: GangKey | None = None) -> bool:
    """Whether the gang asks for something that this queue guarantees, and the queue would stay within its guarantee."""
    forms = [each for each in definite(state, gang) if not queue.guaranteed.keys().isdisjoint(each.charges)]
    if not forms or gang.spec.scavenger:
        return False

    def left() -> list[limits.Cap]:
        caps, table = as_caps(state, queue, gang, beside), state.assigned
        return limits.after(state, caps, table.leaving) if table.some_leave else caps

    caps = state.changes.until_the_next(("guarantee", queue, gang.key in state.reservations and gang.key, beside), left)
    return not all(limits.exceeded(caps, each) for each in forms)


def definite(state: State, gang: Gang) -> list[Demand]:
    """The gang's demand in the flavor that is being tried or has been planned, or else in each that it may take."""
    if not isinstance(demand := gang.demand, Demand):
        return []
    if not state.queues.flavored or demand.flavors is not None:
        return [demand]
    forms, plan = [*in_each_flavor(state, demand), demand], state.reservations.of(gang.key)
    return [each for each in forms if plan and each.signature == plan.demand] or forms[:-1] or forms


def overrides_cover(state: State, gang: Gang, side: Queue, other: Gang, reserved: Reservation) -> bool:
    """Whether the gang's guarantee of a flavor holds against the cover of what the other gang has reserved."""
    names = (flavor_rights.claimed(state, gang.spec.queue, side, each.charges) for each in definite(state, gang))
    return any(
        reserved.charged(state.ledger.nodes, name)
        and flavor_rights.lacks(state, other.spec.queue, len(side.path), name)
        for some in names
        for name in some
    )


def depth_within(state: State, gang: Gang) -> int:
    """The depth of the deepest queue, at or above the gang's own, whose guarantee it is within. 0 if it borrows."""
    return next((len(q.path) for q in reversed(state.queues.path(gang.spec.queue)) if is_within(state, gang, q)), 0)


def sides(state: State, one: str, other: str) -> tuple[Queue | None, Queue | None]:
    """The two branches in which these queues compete: the children of their lowest common ancestor that lead to them.

    A queue that is itself that ancestor gets None. If the other has no place in the tree, it may have been anywhere
    in it, so it competes with the highest guarantee of the first.
    """
    paths = state.queues.path(one), state.queues.path(other)
    if one != other and state.queues.has_no_place(other):
        return next((queue for queue in paths[0] if queue.guaranteed), None), next(iter(paths[1]), None)
    shared = sum(a is b for a, b in zip(*paths, strict=False))
    first, second = (path[shared] if shared < len(path) else None for path in paths)
    return first, second
