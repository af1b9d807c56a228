"""Which flavors a gang has or is about to get, and what keeps a waiting gang from each."""

from gangsched.engine import flavor_choice
from gangsched.engine.decide import start_or_wait
from gangsched.engine.placement.flavor_options import has_flavor
from gangsched.engine.state.causes import Wait
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.engine.status.messages import message_of
from gangsched.model.quantities import is_device
from gangsched.model.views import FlavorWait


def flavors_of(state: State, gang: Gang) -> tuple[str, ...]:
    """Those of its placed members or, if none of them has one, of its reserved room."""
    found = {state.assigned[uid].flavor for uid, pod in gang.placed.items() if has_flavor(state, pod.shape)}
    if not found and (reservation := state.reservations.of(gang.key)):
        found = {
            state.ledger.nodes.flavor_of(node) or ""
            for node, amounts in reservation.amounts.items()
            if any(is_device(name) or name in state.queues.flavored for name in amounts)
        }
    return tuple(sorted(found - {""}))


def flavor_waits(state: State, gang: Gang, demand: Demand) -> tuple[FlavorWait, ...]:
    """In the order in which it tries them. It is empty if flavors make no difference to the gang."""
    found = []
    for asking, form in flavor_choice.forms_of(state, gang, demand):
        if form.flavors and isinstance(wait := start_or_wait(state, *flavor_choice.set_up(state, asking, form)), Wait):
            names = tuple(sorted(set(form.flavors.by_shape.values())))
            found.append(FlavorWait(names, wait.reason, message_of(wait)))
    return tuple(found)
