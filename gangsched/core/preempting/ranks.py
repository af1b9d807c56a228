"""One rank for priority and guarantees alike, computed from what runs now. Both following it is why evictions end.

A queue's guarantee covers running gangs: all that its children cover, then the others by priority and age, skipping
any of those that does not fit or asks for nothing that it names. A gang's rank is the depth of the deepest queue that
covers it, and then its priority. Cover is inherited even where it does not fit, or a reclaim could take a victim of a
higher rank. docs/preemption.md has the argument.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from operator import is_
from typing import NamedTuple

from gangsched.core.gangs import staging
from gangsched.core.judging import quota
from gangsched.core.judging.diagnosis import exceeds_cluster
from gangsched.core.placing.placement import Problem
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.queues import Queue
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.core.records.units import Shelter, Unit, in_keeping_order, split, unit
from gangsched.model.quantities import Tally, add, total
from gangsched.model.reasons import Purpose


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


def units_in(state: State, queue: str) -> Iterator[Unit]:
    """A preemptor counts from the moment that room is its own."""
    for gangs in state.running.get(queue, {}).values():
        for gang in gangs.values():
            yield from units_of(gang)
    for reservation in _preemptors(state):
        if (gang := state.gangs[reservation.gang]).spec.queue == queue:
            yield Unit(gang, [], True, reservation.total)


class Cover:
    """Valid until a gang changes. Only the queues that are asked about, and have changed, are worked out anew."""

    def __init__(self, state: State, supposed: Mapping[str, list[Unit]] | None = None) -> None:
        """`supposed` is what runs in some queues, in place of what does."""
        self._state, self._supposed = state, supposed or {}
        self._known = dict(state.shelters) if supposed else state.shelters
        self._current: dict[Queue, Shelter] = {}
        self._above: dict[str, list[tuple[tuple[Queue, ...], set[Unit]]]] = {}

    def of(self, each: Unit) -> tuple[Queue, ...]:
        """The queues that cover it, from the top down."""
        name = each.gang.spec.queue
        if name not in self._above:
            path = self._state.queues.path(name)
            self._above[name] = [(q.path, self._shelter(q).covered) for q in reversed(path) if q.guaranteed]
        found: tuple[Queue, ...] = ()
        for path, covered in self._above[name]:
            if each in covered:
                if each.is_minimum:
                    return path
                found = (path[-1], *found)
        return found

    def depth(self, each: Unit) -> int:
        covering = self.of(each)
        return len(covering[-1].path) if covering else 0

    def gangs_beyond(self, queue: Queue) -> Iterator[Gang]:
        """All that run at or below it, but for those that are no more than a minimum that it covers."""
        return (each.gang for each in self._shelter(queue).others if each.pods)

    def _shelter(self, queue: Queue) -> Shelter:
        if queue not in self._current:
            state, name, known = self._state, queue.name, self._known.get(queue.name)
            children = [self._shelter(child) for child in queue.children]
            preemptors = [each for each in _preemptors(state) if state.gangs[each.gang].spec.queue == name]
            same = known and known.preemptors == preemptors and all(map(is_, known.children, children))
            if not (known and same) or name in self._supposed:
                units = self._supposed[name] if name in self._supposed else units_in(state, name)
                known = self._known[name] = _shelter(queue, dict.fromkeys(units, 0), children, preemptors)
            self._current[queue] = known
        return self._current[queue]


def _shelter(queue: Queue, others: dict[Unit, int], children: list[Shelter], preemptors: list[Reservation]) -> Shelter:
    taken = total(child.taken.items() for child in children)
    for child in children:
        others |= child.others

    def precedence(each: Unit) -> tuple[object, ...]:
        gang = each.gang
        return not each.is_minimum, -others[each], -gang.spec.priority, gang.queued_since or 0, gang.key

    left = {name: amount - taken.get(name, 0) for name, amount in queue.guaranteed.items()}
    above = {name for each in queue.path[:-1] for name in each.guaranteed}
    covered, passed_over = set(), set()
    for each in sorted(others, key=precedence) if left else ():
        amounts = each.amounts
        asked = left.keys() & amounts
        if [name for name in asked if amounts[name] > left[name]]:
            passed_over.add(each.gang if each.is_minimum else None)
        elif asked and each.gang not in passed_over:
            for name in asked:
                left[name] -= amounts[name]
            covered.add(each)
            if each.is_minimum:
                del others[each]
                for name in above:
                    taken[name] = taken.get(name, 0) + amounts.get(name, 0)
            else:
                others[each] = others[each] or len(queue.path)
            if max(left.values()) <= 0:
                break
    return Shelter(children, preemptors, covered, taken, others)


def after(state: State, gang: Gang, amounts: Tally, victims: list[Unit]) -> tuple[Unit, dict[str, list[Unit]]]:
    """The gang's minimum once it has started with these amounts, and what runs then in the queues that this changes."""
    whole = {each.gang for each in victims if each.is_minimum}
    # Any of a gang's members may be its surplus, so only their number counts.
    thinned = Counter(each.gang for each in victims)
    newcomer, changed = Unit(gang, [], True, dict(amounts)), {}
    for name in {each.spec.queue for each in (gang, *thinned)}:
        running = []
        for each in reversed(list(units_in(state, name))):
            if each.gang is gang:
                add(newcomer.amounts, each.amounts.items() if each.pods else ())
            elif not each.is_minimum and thinned[each.gang] > 0:
                thinned[each.gang] -= 1
            elif each.gang not in whole:
                running.append(each)
        changed[name] = running[::-1]
    changed[gang.spec.queue].append(newcomer)
    return newcomer, changed


def somebody_is_owed(state: State, changed: dict[str, list[Unit]], evicted: list[Waiter], starting: Gang) -> bool:
    """Whether a guarantee would hold some waiting gang beside the gangs of no lower priority that run under it."""
    names = {*state.running, *changed, *(state.gangs[each.gang].spec.queue for each in _preemptors(state))}
    running = [each for name in names for each in (changed[name] if name in changed else units_in(state, name))]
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
