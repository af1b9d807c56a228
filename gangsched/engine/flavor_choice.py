"""Has a gang decided for one flavor at a time, and combines the answers."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from gangsched.engine.capacity.reservation_access import Obstacles, obstacles_now
from gangsched.engine.placement.flavor_options import in_each_flavor
from gangsched.engine.placement.placer import Placer
from gangsched.engine.placement.scoring import PER_WEIGHT, node_costs
from gangsched.engine.quota import flavor_rights, guarantees
from gangsched.engine.state.arrays import slots
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.decisions import Reserve
from gangsched.engine.state.demand import SPANS, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State


class Form(NamedTuple):
    """One form of a gang's demand, with a copy of the gang that asks for just that."""

    gang: Gang
    placer: Placer
    obstacles: Obstacles

    @property
    def spans(self) -> bool:
        return self.placer.demand.spans


def forms_of(state: State, gang: Gang, demand: Demand) -> list[tuple[Gang, Demand]]:
    """The forms in the order in which to try them. If it has a choice of flavors, the last one spans them."""
    if not (single := in_each_flavor(state, demand)):
        return [(gang, demand)]
    forms = [(_asking(gang, each), each) for each in single]
    if len(forms) == 1 and single[0].flavors and single[0].flavors.is_forced:
        return forms
    placed = {state.assigned[uid].flavor for uid in gang.placed}
    forms.sort(key=lambda form: _precedence(state, form[0], form[1], placed))
    return [*forms, (_asking(gang, spanning := demand.in_flavors(SPANS)), spanning)]


def set_up(state: State, gang: Gang, demand: Demand) -> Form:
    obstacles = obstacles_now(state, gang, near=demand)
    return Form(gang, Placer(state, demand.with_reserved_members(obstacles.in_the_way)), obstacles)


def merged(waits: Sequence[Wait]) -> Wait:
    """One wait, which ends whenever any of these could. The last that is not hopeless gives the reason."""
    if len(waits) == 1:
        return waits[0]
    main = next((each for each in reversed(waits) if not each.is_hopeless), waits[-1])
    causes = dict.fromkeys(cause for each in (main, *waits) for cause in (each.main, *each.others))
    kinds = {type(each): each for each in reversed(causes) if each is not main.main}
    others = tuple(each for each in causes if kinds.get(type(each)) is each)
    return Wait(main.main, others, min(filter(None, (each.retry_at for each in waits)), default=None))


def soonest(state: State, gang: Gang, plans: list[Reserve]) -> Reserve:
    """The reservation with the earliest start. It changes its flavor only for a start that is earlier."""
    current = state.starving.get(gang.key)
    planned = current and current.demand
    return min(plans, key=lambda each: (each.reservation.start or inf, each.reservation.demand != planned))


def _asking(gang: Gang, demand: Demand) -> Gang:
    return replace(gang, demand=demand)


def _precedence(state: State, gang: Gang, demand: Demand, placed: set[str]) -> tuple[object, ...]:
    """Beside the members that run, then as the pods prefer, then within a guarantee, then the tightest."""
    ledger, main = state.ledger, demand.pod_sets[demand.first_choice.index(max(demand.first_choice))]
    mask = Placer(state, demand).eligible(main)
    preference = np.rint(node_costs(ledger, main.shape)[mask].min(initial=inf) / PER_WEIGHT)
    free = slots({name: ledger.free(name) for name, _ in main.shape.requests}, main.shape.requests, mask)
    is_apart = bool(placed) and placed.isdisjoint(demand.flavors.by_shape.values() if demand.flavors else ())
    depth = guarantees.depth_within(state, gang) if state.queues.has_guarantees else 0
    is_exposed = bool(depth) and flavor_rights.is_exposed(state, gang.spec.queue, 1, demand.charges)
    return is_apart, preference, -depth, is_exposed, int(free.sum())
