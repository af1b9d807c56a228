"""Ranks gangs by guarantee and priority together. Evictions end because preemption and reclaim follow the same rank.

A gang's rank is the depth of the deepest queue that covers it, and then its priority. A waiting gang is *owed* if a
guarantee should let it run. A victim may outrank its preemptor only if nobody is owed afterwards.
docs/how-it-works/why-evictions-end.md has the argument.
"""

from collections import Counter
from functools import cache

import numpy as np

from gangsched.engine.capacity.diagnosis import exceeds_cluster
from gangsched.engine.placement.flavor_options import in_each_flavor
from gangsched.engine.placement.placer import Placer
from gangsched.engine.preemption.guarantee_cover import Cover, Preemptor, preemptors
from gangsched.engine.preemption.units import Unit, running_units, units_of
from gangsched.engine.quota import flavor_rights, limits
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.quantities import Tally, freeze, total

Rank = tuple[int, int]


class AfterPreemption:
    """The cover as it would be once a gang has started with these amounts, in place of these victims."""

    def __init__(self, state: State, gang: Gang, amounts: Tally, victims: list[Unit]) -> None:
        self._state, self._gang = state, (gang := state.gangs[gang.key])
        self._evicted = [(each.gang, Demand(each.pods, len(each.pods))) for each in victims if each.is_minimum]
        units, whole = running_units(state), {gang, *(each.gang for each in victims if each.is_minimum)}
        gone = np.zeros(len(units), np.bool_)
        for each, count in Counter([gang, *(each.gang for each in victims)]).items():
            own = units_of(state, units, each)
            # Any of a gang's members may be its surplus, so only their number counts.
            gone[own.start if each in whole else own.stop - count : own.stop] = True
        newcomer = freeze(total([amounts.items(), state.charges_of(gang.placed).items()]))
        incoming = [*(each for each in preemptors(state) if each.gang not in whole), Preemptor(gang, newcomer)]
        self._cover = Cover(state, units, incoming, gone)

    def rank(self) -> Rank:
        """The rank that the preemptor would have."""
        spec = self._gang.spec
        return int(self._cover.depths([spec.queue])[-1]), spec.priority

    def somebody_is_owed(self) -> bool:
        """Whether a waiting or evicted gang would fit in a guarantee, beside its running gangs of no lower priority."""
        state = self._state
        served = {self._gang, *(each.gang for each in preemptors(state))}
        waiting = [
            (gang, gang.demand)
            for gang in state.gangs.values()
            if isinstance(gang.demand, Demand) and not gang.demand.partial and gang not in served
        ]
        occupied = self._cover.occupied() | {gang.spec.queue for gang, _ in (*waiting, *self._evicted)}

        @cache
        def guarantees_left(name: str, priority: int) -> list[tuple[Queue, list[limits.Cap]]]:
            """What is left for this priority of each guarantee at or above the named queue, if it has rivals."""
            return [
                (
                    queue,
                    [
                        limits.Cap(queue, each, most, most - self._cover.taken(queue, priority, each))
                        for each, most in flavor_rights.bounds(state, queue).items()
                    ],
                )
                for queue in state.queues.path(name)
                if queue.guaranteed and _has_rivals(state, queue, occupied)
            ]

        def is_owed(gang: Gang, demand: Demand) -> bool:
            return not gang.spec.scavenger and any(
                not queue.guaranteed.keys().isdisjoint(each.charges) and not limits.exceeded(caps, each)
                for queue, caps in guarantees_left(gang.spec.queue, gang.spec.priority)
                for each in (state.queues.flavored and in_each_flavor(state, demand)) or [demand]
            )

        return any(is_owed(*each) for each in self._evicted) or any(
            is_owed(gang, demand) and _could_run(state, gang) for gang, demand in waiting
        )


def _has_rivals(state: State, queue: Queue, occupied: set[str]) -> bool:
    """Whether any gang is under the queue's parent but outside the queue."""
    above = queue.path[:-1]
    return any((path := state.queues.path(name))[: len(above)] == above and queue not in path for name in occupied)


def _could_run(state: State, gang: Gang) -> bool:
    demand = gang.demand
    if not isinstance(demand, Demand) or exceeds_cluster(state, Placer(state, demand)):
        return False
    return not any(limits.is_hopeless(cap, demand) for cap in limits.limits(state, gang, demand.resources, []))
