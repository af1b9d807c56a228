"""Whom a gang may evict: lower priorities in its queue, borrowers of its guarantee, and backfill that has overrun."""

from collections.abc import Iterator

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.preemption.candidate_table import Offer, Survey, Target
from gangsched.engine.preemption.cover import present_cover
from gangsched.engine.preemption.units import Units, describe_a_slice, running_units, units_of
from gangsched.engine.quota import guarantees
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.assigned_pods import Account
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason

_OVERRUN, _PRIORITY = 0, 1
"""The first two targets."""


def may_preempt(state: State, gang: Gang) -> bool:
    return state.policy.preemption != "disabled" and gang.spec.preempts


def may_have_victims(state: State, gang: Gang) -> bool:
    """A quick test. If false, only free room can help the gang."""
    if not may_preempt(state, gang):
        return False
    if has_lower_priorities(state, gang) or (state.backfilled and gang.key in state.starving):
        return True
    return state.queues.has_guarantees and any(queue.guaranteed for queue in state.queues.path(gang.spec.queue))


def prepare_a_slice(state: State, gang: Gang) -> bool:
    """Returns whether the gang's decision must be put off, since the running gangs are still being described."""
    return may_have_victims(state, gang) and describe_a_slice(state)


def has_lower_priorities(state: State, gang: Gang) -> bool:
    """Whether any run in its queue."""
    return runs_below(state, gang.spec.queue, gang.spec.priority)


def runs_below(state: State, queue: str, priority: int) -> bool:
    own = state.assigned.levels.get(queue)
    return own is not None and min(own) < priority


def could_leave(state: State, gang: Gang, sides: list[Queue]) -> Mask:
    """The pods that leave anyway, and all that the gang could evict if it claims the guarantees of these queues."""
    has_victims = may_preempt(state, gang) and (sides or has_lower_priorities(state, gang))
    return state.assigned.leaving | reach(state, gang, sides) if has_victims else state.assigned.leaving


def reach(state: State, gang: Gang, sides: list[Queue]) -> Mask:
    """The tenants of all that `find` could offer, whoever is covered. Far cheaper than finding them."""
    assigned_pods, spec, claimed = state.assigned, gang.spec, frozenset(_claimed(state, gang, sides))

    def is_target(account: Account) -> bool:
        listed = account[1]
        return bool(listed and (listed[0] in claimed or (listed[0] == spec.queue and listed[1] < spec.priority)))

    key = ("reach", spec.queue, spec.priority, claimed)
    found = assigned_pods.derived(key, lambda: assigned_pods.accounts_where(is_target) & ~assigned_pods.leaving)
    if overrunning := backfill.overrunning(state, gang):
        return found | state.assigned.mask_of(uid for other in overrunning for uid in other.placed)
    return found


def find(state: State, gang: Gang, pool: Mask, sides: list[Queue]) -> Offer:
    """`sides` are the queues whose guarantees the gang may claim."""
    units, cover, spec = running_units(state), present_cover(state), gang.spec
    table, codes = units.table, units.queue_codes
    claimed, overrunning = list(_claimed(state, gang, sides)), backfill.overrunning(state, gang)
    depth = cover.depths([spec.queue, *claimed, *(each.spec.queue for each in overrunning)])[: len(units)]

    targets, target_of = [Target(EvictionReason.OVERRUN), Target(EvictionReason.PRIORITY)], np.full(len(units), -1)
    target_of[(units.queue == codes.get(spec.queue, -1)) & (units.priority < spec.priority)] = _PRIORITY
    stays = np.zeros(len(units), np.bool_)
    # A gang that nothing covers can go whole, whatever covers its surplus members.
    has_cover = depth.take(units.firsts).take(units.gang) > 0
    for (ours, theirs), names in _by_sides(state, gang, claimed).items():
        inside = np.isin(units.queue, [codes[name] for name in names])
        target_of[inside] = len(targets)
        targets.append(Target(EvictionReason.RECLAIM, ours))
        if theirs:
            stays |= inside & has_cover & cover.by(theirs)
    for other in overrunning:
        numbers = units_of(state, units, other)
        target_of[numbers], stays[numbers] = _OVERRUN, False
    target_of[units_of(state, units, gang)] = -1
    stays |= units.with_any(units.pods["stays"])
    stays |= table["is_minimum"] & units.with_gang(stays)

    worths = np.array([target_of != _OVERRUN, table["is_minimum"], depth, units.priority])
    exposed = np.flatnonzero((target_of >= 0) & ~stays)[::-1]  # A gang's last members go before its first.
    # Among equals, the gang that has run for the shortest time loses the least.
    order = np.lexsort((units.gang[exposed], -table["started"][exposed], *worths[::-1, exposed]))
    survey = Survey(units, _where_it_helps(state, units, pool), worths, target_of, targets)
    return Offer(state, survey, exposed[order])


def _by_sides(state: State, gang: Gang, queues: list[str]) -> dict[tuple[Queue | None, Queue | None], list[str]]:
    found: dict[tuple[Queue | None, Queue | None], list[str]] = {}
    for name in queues:
        found.setdefault(guarantees.sides(state, gang.spec.queue, name), []).append(name)
    return found


def _claimed(state: State, gang: Gang, sides: list[Queue]) -> Iterator[str]:
    """The gangs of a queue that is broken or gone stay, since its guarantee cannot be known."""
    for name in state.assigned.levels if sides else ():
        queue = state.queues.by_name.get(name)
        if queue and not queue.error and guarantees.sides(state, gang.spec.queue, name)[0] in sides:
            yield name


def _where_it_helps(state: State, units: Units, pool: Mask) -> Ints:
    """The slots of all units' pods. Where any member may be the surplus, it is those on nodes in the pool."""
    slots, alike = units.slots.copy(), np.flatnonzero(units.pods["is_alike"])
    rows = state.assigned.rows[slots[alike]]
    slots[alike] = slots[alike[np.lexsort(((rows >= 0) & pool[rows], units.gang[units.of_pod[alike]]))]]
    return slots
