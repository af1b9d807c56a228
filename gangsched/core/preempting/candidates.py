"""Whom a gang may evict: lower priorities in its queue, borrowers of its guarantee, and backfill that has overrun."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from gangsched.core.judging import quota
from gangsched.core.preempting.ranks import Cover, units_of
from gangsched.core.records.arrays import Mask
from gangsched.core.records.departures import Account
from gangsched.core.records.gang import Gang
from gangsched.core.records.queues import Queue
from gangsched.core.records.state import State
from gangsched.core.records.units import Unit, unit
from gangsched.model.commands import Ground
from gangsched.model.pods import Traits

_AT_ONCE = 0.001


class Worth(NamedTuple):
    """The lowest goes first: overruns, then surplus members, then whole gangs, each by rank."""

    on_time: bool
    is_minimum: bool
    depth: int
    priority: int

    @property
    def rank(self) -> tuple[int, int]:
        return self.depth, self.priority


class Candidate(NamedTuple):
    unit: Unit
    ground: Ground
    worth: Worth
    side: Queue | None = None
    """For a reclaim, the queue whose guarantee is taken back."""


class _Target(NamedTuple):
    gangs: Iterable[Gang]
    ground: Ground
    ours: Queue | None = None
    theirs: Queue | None = None
    """For a reclaim, the claimant's side and the victims'."""


def may_have_victims(state: State, gang: Gang) -> bool:
    """A quick test. If false, only free room can help the gang."""
    if state.policy.preemption == "disabled" or not gang.spec.preempts:
        return False
    if has_lower_priorities(state, gang) or (state.backfilled and gang.key in state.starving):
        return True
    return state.queues.has_guarantees and any(queue.guaranteed for queue in state.queues.path(gang.spec.queue))


def has_lower_priorities(state: State, gang: Gang) -> bool:
    """Whether any run in its queue."""
    return runs_below(state, gang.spec.queue, gang.spec.priority)


def runs_below(state: State, queue: str, priority: int) -> bool:
    own = state.running.get(queue)
    return own is not None and min(own) < priority


def overruns_at(gang: Gang) -> float:
    """The time by which it promised to be gone when it backfilled. Withdrawing the run time does not extend it."""
    return gang.started + (gang.backfilled or 0)


def next_overrun(state: State, gang: Gang) -> float | None:
    """For a gang that reserves. One that has only now done so has yet to look at those that have overrun already."""
    times = [overruns_at(other) for other in state.backfilled.values()]
    if gang.key not in state.starving and times and min(times) <= state.now:
        return state.now + _AT_ONCE
    return min((at for at in times if at > state.now), default=None)


def reach(state: State, gang: Gang, sides: list[Queue]) -> Mask:
    """The tenants of all that `find` could offer, whoever is covered. Far cheaper than finding them."""
    departures, spec, claimed = state.departures, gang.spec, frozenset(_claimed(state, gang, sides))

    def is_target(account: Account) -> bool:
        listed = account[1]
        return bool(listed and (listed[0] in claimed or (listed[0] == spec.queue and listed[1] < spec.priority)))

    key = ("reach", spec.queue, spec.priority, claimed)
    found = departures.derived(key, lambda: departures.accounts_where(is_target) & ~departures.leaving)
    if overrunning := _overrunning(state, gang):
        return found | tenants_of(state, (uid for other in overrunning for uid in other.placed))
    return found


def tenants_of(state: State, uids: Iterable[str]) -> Mask:
    tenants, rows = state.ledger.tenants, state.departures.rows
    found = np.zeros(len(rows), np.bool_)
    found[[tenants[uid].slot for uid in uids]] = True
    return found & (rows >= 0)


def find(state: State, gang: Gang, pool: Mask, sides: list[Queue]) -> list[Candidate]:
    """In the order in which to take them. `sides` are the queues whose guarantees the gang may claim."""
    cover, seen = Cover(state), {gang}
    by_worth: dict[tuple[bool, bool, int, int], list[tuple[Unit, _Target]]] = defaultdict(list)
    for target in _targets(state, gang, sides, cover):
        on_time = target.ground is not Ground.OVERRUN
        for victim in target.gangs:
            if victim.attempt or victim in seen:
                continue
            seen.add(victim)
            units = exposed = units_of(victim)
            covering = cover.of(units[0])
            if (target.theirs and covering) or not _is_evictable(state, victim.traits):
                exposed = [each for each in units if _is_exposed(state, each, cover.of(each), target.theirs)]
                if len(exposed) < len(units):
                    exposed = [each for each in exposed if not each.is_minimum]
            in_effect = _where_it_helps(state, victim, exposed, pool) if len(units) > 1 else exposed
            # A gang's last members go before its first.
            for n in range(len(exposed) - 1, -1, -1):
                depth = cover.depth(exposed[n]) if covering or len(units) > 1 else 0
                key = (on_time, exposed[n].is_minimum, depth, victim.spec.priority)
                by_worth[key].append((in_effect[n], target))
    found = []
    for key, peers in sorted(by_worth.items()):
        # The gang that has run for the shortest time loses the least. Two sorts, since pairs compare slowly.
        peers.sort(key=lambda pair: pair[0].gang.key)
        peers.sort(key=lambda pair: -pair[0].gang.started)
        worth = Worth(*key)
        found += [Candidate(each, target.ground, worth, target.ours) for each, target in peers]
    return found


def _targets(state: State, gang: Gang, sides: list[Queue], cover: Cover) -> Iterator[_Target]:
    yield _Target(_overrunning(state, gang), Ground.OVERRUN)
    for priority, gangs in state.running.get(gang.spec.queue, {}).items():
        if priority < gang.spec.priority:
            yield _Target(gangs.values(), Ground.PRIORITY)
    claimed = {name: quota.sides(state, gang.spec.queue, name) for name in _claimed(state, gang, sides)}
    for ours, theirs in dict.fromkeys(claimed.values()):
        names = {name for name, pair in claimed.items() if pair == (ours, theirs)}
        running = cover.gangs_beyond(theirs) if theirs else chain.from_iterable(_running(state, name) for name in names)
        yield _Target([each for each in running if each.spec.queue in names], Ground.RECLAIM, ours, theirs)


def _overrunning(state: State, gang: Gang) -> list[Gang]:
    backfilled = state.backfilled.values() if gang.key in state.starving else ()
    return [each for each in backfilled if overruns_at(each) <= state.now]


def _claimed(state: State, gang: Gang, sides: list[Queue]) -> Iterator[str]:
    """The gangs of a queue that is broken or gone stay, since its guarantee cannot be known."""
    for name in state.running if sides else ():
        queue = state.queues.by_name.get(name)
        if queue and not queue.flaw and quota.sides(state, gang.spec.queue, name)[0] in sides:
            yield name


def _running(state: State, queue: str) -> Iterator[Gang]:
    return chain.from_iterable(gangs.values() for gangs in state.running[queue].values())


def _is_exposed(state: State, each: Unit, covering: Container[Queue], theirs: Queue | None) -> bool:
    return theirs not in covering and _is_evictable(state, (pod.traits for pod in each.pods))


def _is_evictable(state: State, traits: Iterable[Traits]) -> bool:
    return not [each for each in traits if each.system or not state.is_ours(each.scheduler)]


def _where_it_helps(state: State, gang: Gang, units: list[Unit], pool: Mask) -> list[Unit]:
    """Among equal members any may be the surplus, so let it be those on nodes that the preemptor can use."""
    if not units or units[-1].is_minimum or gang.spec.roles or gang.spec.minimum == 1:
        return units
    pods = [pod for each in units_of(gang) for pod in each.pods]
    if len({(pod.shape.requests, pod.traits.scheduler, pod.traits.system) for pod in pods}) > 1:
        return units
    index, tenants = state.ledger.nodes.index, state.ledger.tenants
    pods.sort(key=lambda pod: tenants[pod.uid].node in index and bool(pool[index[tenants[pod.uid].node]]))
    kept = len(pods) - sum(not each.is_minimum for each in units)
    minimum = [unit(gang, pods[:kept], True)] * units[0].is_minimum
    return minimum + [unit(gang, [pod], False) for pod in pods[kept:]]
