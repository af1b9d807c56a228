"""Finds whom a gang may evict: lower priorities in its queue, borrowers of its guarantee, scavengers, and gangs
that have overrun, stalled or entered its room as interruptible.

Where the paths of two queues part in the tree, each continues into its own *side*. A gang may reclaim from another
queue if it is within the guarantee of its own side, and the victim is not covered by the guarantee of the other side.
"""

import numpy as np

from gangsched.engine.capacity import backfill
from gangsched.engine.preemption.candidate_table import CandidateTable, Justification, UnitData
from gangsched.engine.preemption.disruption_budgets import ForceTimes
from gangsched.engine.preemption.guarantee_cover import present_cover
from gangsched.engine.preemption.rival_queues import below_priority, rivals_of
from gangsched.engine.preemption.units import Units, describe_some_gangs, running_units, units_of
from gangsched.engine.quota import flavor_rights, guarantees
from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import nodes_of
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason

_OVERRUN, _INTERRUPTED, _STALLED, _SCAVENGER, _PRIORITY = range(5)
"""The indexes of the first justifications that `find` lists."""
_TIME_TO_BIND = 1
_SLOW = 60
"""A longer grace period than this counts against a plan, and not only as a tie-break."""


def may_preempt(state: State, gang: Gang) -> bool:
    return state.policy.preemption != "disabled" and gang.spec.preempts


def may_have_victims(state: State, gang: Gang) -> bool:
    """A quick test of whether the gang could have any victim. If not, only free room can help it."""
    if not may_preempt(state, gang):
        return False
    if has_lower_priorities(state, gang) or state.stalled or backfill.within_reach(state, gang):
        return True
    return state.queues.has_guarantees and any(queue.guaranteed for queue in state.queues.path(gang.spec.queue))


def prepare_victim_table(state: State, gang: Gang) -> bool:
    """Do a bounded share of the work on the table of running units, if the gang needs it and much is missing.

    Returns True if it did, in which case the caller should put off the gang's decision.
    """
    return may_have_victims(state, gang) and describe_some_gangs(state)


def has_lower_priorities(state: State, gang: Gang) -> bool:
    """Whether any gang of a lower priority runs in this gang's queue, or has room there. Scavengers are below all."""
    return runs_below(state, gang.spec.queue, gang.spec.priority)


def runs_below(state: State, queue: str, priority: int) -> bool:
    own, scavengers = state.assigned.levels.get(queue), state.queues.scavengers_below(queue)
    holders = (state.gangs[each.owner].spec for each in state.reservations if each.is_firm)
    return (
        (own is not None and min(own) < priority)
        or not state.assigned.levels.keys().isdisjoint(scavengers)
        or any((each.queue == queue and each.priority < priority) or each.queue in scavengers for each in holders)
    )


def could_leave(state: State, gang: Gang, sides: list[Queue]) -> Mask:
    """The pods that are leaving anyway, and all that the gang could evict by priority or by these guarantees."""
    has_victims = may_preempt(state, gang) and (sides or state.stalled or has_lower_priorities(state, gang))
    return state.assigned.leaving | evictable_pods(state, gang, sides) if has_victims else state.assigned.leaving


def evictable_pods(state: State, gang: Gang, sides: list[Queue]) -> Mask:
    """A mask of all assigned pods that `find` could return. It ignores cover, which makes it far cheaper."""
    found = below_priority(state, gang.spec.queue, gang.spec.priority)
    if state.queues.scavengers_below(gang.spec.queue):
        found |= state.scavenging()
    for side in sides:
        found |= rivals_of(state, side)
    found &= (state.assigned.rows >= 0) & ~state.assigned.leaving
    if exposed := [*backfill.overrunning(state, gang), *backfill.yielding(state, gang), *_stalled(state, gang)]:
        return found | state.assigned.mask_of(uid for other in exposed for uid in other.placed)
    return found


def force_times(state: State, gang: Gang, sides: list[Queue], since: float) -> ForceTimes:
    """When a plan that was first made at `since` overrides disruption budgets.

    Borrowers and scavengers get their queue's grace period. A gang that entered the room as interruptible has agreed.
    """
    rivals = (name for name in state.assigned.levels if guarantees.sides(state, gang.spec.queue, name)[0] in sides)
    queues = (*rivals, *state.queues.scavengers_below(gang.spec.queue))
    found = ForceTimes((name, since + state.queues.times(name).max_grace) for name in queues)
    found.update((each.key, since) for each in backfill.yielding(state, gang))
    return found


def find(state: State, gang: Gang, pool: Mask, sides: list[Queue], at: float) -> tuple[CandidateTable, Floats]:
    """List the units that the gang may evict at this time, in victim order, and the times at which more will join.

    `pool` has the nodes that the gang can use, and `sides` are the queues whose guarantees it may reclaim.
    """
    units, cover, spec = running_units(state), present_cover(state, gang), gang.spec
    table, codes = units.table, units.queue_codes
    overrunning, depth = backfill.overrunning(state, gang), cover.all_depths()[: len(units)]

    justifications, justification_of = (
        [
            Justification(EvictionReason.OVERRUN),
            Justification(EvictionReason.INTERRUPTED),
            Justification(EvictionReason.DEGRADED),
            Justification(EvictionReason.SCAVENGER),
            Justification(EvictionReason.PRIORITY),
        ],
        np.full(len(units), -1),
    )
    justification_of[(units.queue == codes.get(spec.queue, -1)) & (units.priority < spec.priority)] = _PRIORITY
    stays = np.zeros(len(units), np.bool_)
    # A gang that nothing covers can go whole, whatever covers its surplus members.
    has_cover = depth.take(units.firsts).take(units.gang) > 0
    for side in sides:
        inside = units.with_any(rivals_of(state, side).take(units.slots))
        justification_of[inside] = len(justifications)
        justifications.append(Justification(EvictionReason.RECLAIM, side))
        stays |= inside & has_cover & cover.at_depth(len(side.path)) & ~_on_claimed_flavors(state, gang, side, units)
    if sides and state.bookings:
        stays |= (justification_of > _PRIORITY) & _on_their_booked_nodes(state, units)
    if state.queues.scavengers_below(spec.queue):
        scavenging = units.with_any(state.scavenging().take(units.slots))
        justification_of[scavenging], stays[scavenging] = _SCAVENGER, False
    for justification, others in (
        (_OVERRUN, overrunning),
        (_INTERRUPTED, backfill.yielding(state, gang)),
        (_STALLED, _stalled(state, gang)),
    ):
        for numbers in (units_of(state, units, other) for other in others):
            justification_of[numbers], stays[numbers] = justification, False
    justification_of[units_of(state, units, gang)] = -1
    stays |= units.with_any(units.pods["stays"])
    stays |= table["is_minimum"] & units.with_gang(stays)
    may_go, in_good_standing = (justification_of >= 0) & ~stays & ~table["is_foreign"], justification_of >= _PRIORITY
    least = state.assigned.derived_from_gangs(
        "least run times", lambda: np.array([0, *(state.queues.times(name).min_runtime for name in codes)])
    ).take(units.queue)
    spared_until = np.where((justification_of >= _SCAVENGER) & (least > 0), table["started"] + least, 0)
    spared_until = np.maximum(spared_until, table["is_binding"] * (state.now + _TIME_TO_BIND))

    grace, harms = units.largest("grace"), units.with_any(units.pods["harms"])
    victim_orders = np.array([in_good_standing, table["is_minimum"], depth, units.priority, harms, grace > _SLOW])
    exposed = np.flatnonzero(may_go & (spared_until <= at))[::-1]  # A gang's last members go before its first.
    # Of equals that leave equally soon, the gang that has run for the shortest time loses the least.
    ties = units.gang[exposed], -table["started"][exposed], grace[exposed]
    order = np.lexsort((*ties, *victim_orders[::-1, exposed]))
    unit_data = UnitData(
        units, _slots_with_surplus_in_pool(state, units, pool), victim_orders, justification_of, justifications
    )
    return CandidateTable(state, unit_data, exposed[order]), np.unique(spared_until[may_go & (spared_until > at)])


def _on_claimed_flavors(state: State, gang: Gang, side: Queue, units: Units) -> Mask:
    """The units of the gangs that use a flavor which this side is guaranteed, and theirs is not."""
    found, charges = np.zeros(len(units), np.bool_), gang.demand.charges if isinstance(gang.demand, Demand) else {}
    for name in flavor_rights.claimed(state, gang.spec.queue, side, charges):
        lacking = np.array(
            [False, *(flavor_rights.lacks(state, each, len(side.path), name) for each in units.queue_codes)]
        )
        found |= units.with_gang(lacking.take(units.queue) & (units.amounts(name) > 0))
    return found


def _on_their_booked_nodes(state: State, units: Units) -> Mask:
    """The units with a pod on the nodes of an active booking. Only its queues' gangs are left there."""
    booked = nodes_of(state.ledger.nodes, (each for each in state.bookings.values() if each.is_active))
    return units.with_any(np.append(booked, False).take(state.assigned.rows.take(units.slots)))


def _stalled(state: State, gang: Gang) -> list[Gang]:
    return [each for each in state.stalled.values() if each.key != gang.key]


def _slots_with_surplus_in_pool(state: State, units: Units, pool: Mask) -> Ints:
    """The slots of all units' pods. Where a gang's members are alike, those in the pool are made its surplus."""
    slots, alike = units.slots.copy(), np.flatnonzero(units.pods["is_alike"])
    rows = state.assigned.rows[slots[alike]]
    slots[alike] = slots[alike[np.lexsort(((rows >= 0) & pool[rows], units.gang[units.of_pod[alike]]))]]
    return slots
