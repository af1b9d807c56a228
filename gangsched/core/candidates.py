"""Whom a gang may evict: lower priorities in its queue, borrowers of its guarantee, and backfill that has overrun."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from gangsched.core import quota
from gangsched.core.arrays import Mask
from gangsched.core.gang import Gang
from gangsched.core.queues import Queue
from gangsched.core.ranks import current_cover, depth, units_of
from gangsched.core.state import State
from gangsched.core.units import Unit, unit


class Ground(Enum):
    OVERRUN = "overrun"
    RECLAIM = "reclaim"
    PRIORITY = "priority"


class Candidate(NamedTuple):
    unit: Unit
    ground: Ground
    worth: tuple[bool, bool, int, int]
    """The lowest goes first: overruns, then surplus members, then whole gangs, each by rank."""
    side: Queue | None = None
    """For a reclaim, the queue whose guarantee is taken back."""


def may_have_victims(state: State, gang: Gang) -> bool:
    """A quick test. If false, only free room can help the gang."""
    if state.policy.preemption == "disabled" or not gang.spec.preempts:
        return False
    own = state.running.get(gang.spec.queue)
    if (own and min(own) < gang.spec.priority) or (state.backfilled and gang.key in state.starving):
        return True
    return state.queues.has_guarantees and any(queue.guaranteed for queue in state.queues.path(gang.spec.queue))


def overruns_at(gang: Gang) -> float:
    """The time by which it promised to be gone when it backfilled. Withdrawing the run time does not extend it."""
    return gang.started + (gang.backfilled or 0)


def next_overrun(state: State) -> float | None:
    return min((at for gang in state.backfilled.values() if (at := overruns_at(gang)) > state.now), default=None)


def find(state: State, gang: Gang, pool: Mask, sides: list[Queue]) -> list[Candidate]:
    """In the order in which to take them. `sides` are the queues whose guarantees the gang may claim."""
    gangs = list(_gangs(state, gang, sides))
    covered = current_cover(state) if gangs else {}
    found = []
    for victim, ground, ours, theirs in gangs:
        units = units_of(victim)
        exposed = [each for each in units if theirs not in covered.get(each, ()) and _is_evictable(state, each)]
        if len(exposed) < len(units):
            exposed = [each for each in exposed if not each.is_minimum]
        for each, in_effect in zip(exposed, _where_it_helps(state, victim, exposed, pool), strict=True):
            worth = (ground is not Ground.OVERRUN, each.is_minimum, depth(covered, each), victim.spec.priority)
            found.append(Candidate(in_effect, ground, worth, ours))
    # The gang that has run for the shortest time loses the least, and its last members go before its first.
    found.reverse()
    found.sort(key=lambda each: (each.worth, -each.unit.gang.started, each.unit.gang.key))
    return found


def _gangs(state: State, gang: Gang, sides: list[Queue]) -> Iterator[tuple[Gang, Ground, Queue | None, Queue | None]]:
    """Each with the ground, and for a reclaim the claimant's side and its own."""
    backfilled = state.backfilled.values() if gang.key in state.starving else ()
    overrun = {other for other in backfilled if overruns_at(other) <= state.now and not other.attempt}
    yield from ((other, Ground.OVERRUN, None, None) for other in overrun)
    for name, by_priority in state.running.items():
        queue = state.queues.by_name.get(name)
        ours, theirs = quota.sides(state, gang.spec.queue, name)
        # The gangs of a queue that is broken or gone stay, since its guarantee cannot be known.
        if name != gang.spec.queue and (ours not in sides or queue is None or queue.flaw):
            continue
        ground = Ground.PRIORITY if name == gang.spec.queue else Ground.RECLAIM
        for priority, gangs in by_priority.items():
            if ground is Ground.RECLAIM or priority < gang.spec.priority:
                for other in gangs.values():
                    if not other.attempt and other not in overrun:
                        yield other, ground, ours, theirs


def _is_evictable(state: State, each: Unit) -> bool:
    return all(state.is_ours(pod.traits.scheduler) and not pod.traits.system for pod in each.pods)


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
