"""Names the devices of a placement. A search does not keep its choices, but adding the same members repeats them."""

from itertools import chain

import numpy as np

from gangsched.engine.placement.devices.asks import Asks
from gangsched.engine.placement.devices.plan import DevicePlan
from gangsched.engine.state.assigned_pods import SOME_TIME, Gone
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.devices import AllocatedDevice


def devices_to_reserve(state: State, plan: Reservation) -> tuple[AllocatedDevice, ...]:
    """The devices that a reservation's members and stand-ins will get once the pods in their way have left.

    Free ones are taken first. If the start is known, those that will be free by then are, so that fewer stay idle.
    """
    nodes, assigned = state.ledger.nodes, state.assigned
    planned = plan.stand_ins if plan.allocated else (*plan.members, *plan.stand_ins)
    members = [(pod, nodes.index[node]) for pod, node in planned if pod.shape.devices and node in nodes.index]
    if not members:
        return ()
    gone = assigned.leaving | assigned.mask_of(uid for uid in plan.blockers if uid in assigned)
    if not plan.is_firm:
        gone |= assigned.ends <= (plan.start or SOME_TIME)
    busy = state.devices.claims.taken(Gone(assigned, np.zeros(len(gone), np.bool_)))
    devices = DevicePlan(state, Asks(state, ((pod, 1) for pod, _ in members)))
    others = (each.devices + each.allocated for each in state.reservations if each.owner != plan.owner)
    reserved = list(chain(plan.allocated, *others))
    for falls_back in (False, True):
        devices.reset(Gone(assigned, gone), reserved, last=~busy if plan.start else busy, falls_back=falls_back)
        for pod, row in members:
            devices.add(pod, row)
        if not devices.has_failed:
            break
    return tuple(devices.devices())
