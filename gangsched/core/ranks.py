"""One rank for priority and guarantees alike, computed from what runs now. Both following it is why evictions end.

A queue's guarantee covers running gangs: all that its children cover, then the others by priority and age, skipping
any of those that does not fit or asks for nothing that it names. A gang's rank is the depth of the deepest queue that
covers it, and then its priority. Cover is inherited even where it does not fit, or a reclaim could take a victim of a
higher rank. docs/preemption.md has the argument.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gangsched.core import quota, staging
from gangsched.core.demand import Demand
from gangsched.core.diagnosis import exceeds_cluster
from gangsched.core.gang import Gang
from gangsched.core.placement import Problem
from gangsched.core.queues import Queue
from gangsched.core.reservations import Reservation
from gangsched.core.state import State
from gangsched.core.units import Unit, in_keeping_order, split, unit
from gangsched.model.quantities import Tally, add
from gangsched.model.reasons import Purpose

Cover = dict[Unit, list[Queue]]
"""The queues that cover each unit, the deepest first."""


class Waiter(NamedTuple):
    gang: Gang
    amounts: Tally


def units_of(gang: Gang) -> list[Unit]:
    """Its minimum first, if any placed member belongs to that."""
    if gang.units is None:
        if len(gang.placed) <= gang.spec.minimum and not gang.successes and not gang.spec.roles:
            gang.units = [unit(gang, list(gang.placed.values()), True)]
        else:
            needed, surplus = split(gang, in_keeping_order(gang))
            inside = {pod.uid for pod in staging.inside_min_resources(gang, surplus, beside=needed)}
            needed += [pod for pod in surplus if pod.uid in inside]
            gang.units = [unit(gang, needed, True)] * bool(needed)
            gang.units += [unit(gang, [pod], False) for pod in surplus if pod.uid not in inside]
    return gang.units


def running_units(state: State) -> Iterator[Unit]:
    """A preemptor counts from the moment that room is its own."""
    for by_priority in state.running.values():
        for gangs in by_priority.values():
            for gang in gangs.values():
                yield from units_of(gang)
    for reservation in _preemptors(state):
        yield Unit(state.gangs[reservation.gang], [], True, reservation.total)


def current_cover(state: State) -> Cover:
    if not state.queues.has_guarantees:
        return {}
    preemptors = _preemptors(state)
    if state.cover is None or state.cover[0] != preemptors:
        state.cover = preemptors, cover(state, running_units(state))
    return state.cover[1]


def cover(state: State, units: Iterable[Unit]) -> Cover:
    covered: Cover = {}
    direct: dict[str, list[Unit]] = {}
    for each in units:
        direct.setdefault(each.gang.spec.queue, []).append(each)

    def precedence(each: Unit) -> tuple[object, ...]:
        gang = each.gang
        return not each.is_minimum, -depth(covered, each), -gang.spec.priority, gang.queued_since or 0, gang.key

    def visit(queue: Queue) -> list[Unit]:
        below = [*direct.get(queue.name, ()), *(each for child in queue.children for each in visit(child))]
        left, others, passed_over = dict(queue.guaranteed), [], set()
        for each in below:
            if each.is_minimum and each in covered:
                covered[each].append(queue)
                for name in left:
                    left[name] -= each.amounts.get(name, 0)
            else:
                others.append(each)
        for each in sorted(others, key=precedence) if left else ():
            asked = [(name, each.amounts[name]) for name in left if name in each.amounts]
            if [name for name, amount in asked if amount > left[name]]:
                passed_over.add(each.gang if each.is_minimum else None)
            elif asked and each.gang not in passed_over:
                for name, amount in asked:
                    left[name] -= amount
                covered.setdefault(each, []).append(queue)
                if max(left.values()) <= 0:
                    break
        return below

    for queue in state.queues.top:
        visit(queue)
    return covered


def depth(covered: Cover, each: Unit) -> int:
    return len(covered[each][0].path) if each in covered else 0


def after(state: State, gang: Gang, amounts: Tally, victims: list[Unit]) -> tuple[Unit, list[Unit]]:
    """The gang's minimum once it has started with these amounts, and all that runs then."""
    whole = {each.gang for each in victims if each.is_minimum}
    # Any of a gang's members may be its surplus, so only their number counts.
    thinned = Counter(each.gang for each in victims)
    newcomer, running = Unit(gang, [], True, dict(amounts)), []
    for each in reversed(list(running_units(state))):
        if each.gang is gang:
            add(newcomer.amounts, each.amounts.items() if each.pods else ())
        elif not each.is_minimum and thinned[each.gang] > 0:
            thinned[each.gang] -= 1
        elif each.gang not in whole:
            running.append(each)
    return newcomer, [*reversed(running), newcomer]


def somebody_is_owed(state: State, running: list[Unit], evicted: list[Waiter], starting: Gang) -> bool:
    """Whether a guarantee would hold some waiting gang beside the gangs of no lower priority that run under it."""
    served = {starting.key, *(each.gang for each in _preemptors(state))}
    waiting = [
        Waiter(gang, gang.demand.least)
        for gang in state.gangs.values()
        if isinstance(gang.demand, Demand) and not gang.demand.partial and gang.key not in served
    ]
    occupied = {each.gang.spec.queue for each in running} | {each.gang.spec.queue for each in (*waiting, *evicted)}
    used: dict[tuple[Queue, int], Tally] = {}

    def is_owed_by(queue: Queue, waiter: Waiter) -> bool:
        if queue.guaranteed.keys().isdisjoint(waiter.amounts) or not _has_rivals(state, queue, occupied):
            return False
        priority = waiter.gang.spec.priority
        if (queue, priority) not in used:
            beside = used[queue, priority] = {}
            for each in running:
                spec = each.gang.spec
                if each.is_minimum and spec.priority >= priority and queue in state.queues.path(spec.queue):
                    add(beside, each.amounts.items())
        beside = used[queue, priority]
        return all(beside.get(name, 0) + waiter.amounts.get(name, 0) <= most for name, most in queue.guaranteed.items())

    def is_owed(waiter: Waiter) -> bool:
        return any(is_owed_by(queue, waiter) for queue in state.queues.path(waiter.gang.spec.queue))

    return any(map(is_owed, evicted)) or any(is_owed(each) and _could_run(state, each.gang) for each in waiting)


def _preemptors(state: State) -> list[Reservation]:
    return [each for each in state.ledger.reservations.values() if each.purpose is Purpose.VICTIMS]


def _has_rivals(state: State, queue: Queue, occupied: set[str]) -> bool:
    """Whether there are gangs elsewhere under its parent."""
    above = queue.path[:-1]
    return any((path := state.queues.path(name))[: len(above)] == above and queue not in path for name in occupied)


def _could_run(state: State, gang: Gang) -> bool:
    demand = gang.demand
    if not isinstance(demand, Demand) or exceeds_cluster(state, Problem(state, demand)):
        return False
    return not any(quota.is_hopeless(cap, demand) for cap in quota.limits(state, gang, demand, []))
