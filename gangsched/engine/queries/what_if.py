"""What would be decided for a gang now if it asked for something else. No other gang gets a turn first."""

import dataclasses

from msgspec.structs import replace

from gangsched.engine.decide import decide
from gangsched.engine.state.causes import LargerThanCluster, Wait
from gangsched.engine.state.decisions import Evict, Prepare, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.what_if import Alternative, Prospect


def what_if(state: State, key: GangKey, alternative: Alternative) -> Prospect:
    gang = state.gangs[key]
    if not isinstance(gang.demand, Demand):
        raise ValueError(f"gang {key} has no request")
    match decide(state, gang, _altered(gang.demand, alternative)):
        case Start() | Prepare():
            return Prospect.STARTS
        case Evict(is_due=True):
            return Prospect.PREEMPTS
        case Wait(LargerThanCluster()):
            return Prospect.EXCEEDS_CLUSTER
        case _:
            return Prospect.WAITS


def _altered(demand: Demand, alternative: Alternative) -> Demand:
    if shapes := alternative.shapes:
        pods = [replace(pod, shape=shapes.get(pod.shape, pod.shape)) for pod in demand.pods]
        demand = dataclasses.replace(demand, pods=pods)
    if alternative.count is not None:
        demand = dataclasses.replace(demand, total=alternative.count)
    if alternative.preferred_topology is not None:
        demand = dataclasses.replace(demand, required=None, preferred=alternative.preferred_topology)
    return demand
