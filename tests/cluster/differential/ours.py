"""Asks the engine for each probe's feasible nodes, from the objects as the API server holds them."""

import msgspec

from gangsched.engine.capacity.free import room_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.decide import decide
from gangsched.engine.engine import Engine
from gangsched.engine.placement.placer import Placer
from gangsched.engine.state.decisions import Placement, Prepare, Start
from gangsched.engine.state.demand import Demand
from gangsched.manifests.resources import DEVICE_CLASSES, DEVICE_RESOURCES, PODS, RESOURCES
from gangsched.model.events import Observed
from gangsched.model.policy import Policy


async def read_cluster(api):
    paths = [
        (resource, resource.path.replace(resource.api_version, version))
        for resource in (DEVICE_CLASSES, *DEVICE_RESOURCES, *RESOURCES)
        for version in (resource.api_version, *resource.older_versions)
    ]
    return [(resource, body) for resource, path in paths for body in await api.items(path)]


def without(field, value):
    if isinstance(value, dict):
        return {key: without(field, each) for key, each in value.items() if key != field}
    return [without(field, each) for each in value] if isinstance(value, list) else value


class Judge:
    def __init__(self, objects):
        self._engine = Engine(Policy(preemption="disabled"))
        self.pods = {body["metadata"]["name"]: body for resource, body in objects if resource is PODS}
        for resource, body in objects:
            self._put(resource, body)

    def feasible(self, pod):
        """Places the pod again and again, each time without a pod slot on the nodes that it has had."""
        fact, state = self._put(PODS, pod), self._engine._state
        while state.dirty:  # While gangs await a review, a step decides none.
            self._engine.step()
        gang, nodes = state.gang_of[fact.uid], set()
        if not isinstance(gang.demand, Demand) or not isinstance(decide(state, gang, gang.demand), Start | Prepare):
            return nodes
        placer, room = (
            Placer(state, gang.demand),
            room_now(state, gang, gang.demand.resources, obstacles_now(state, gang)),
        )
        while isinstance(found := placer.solve(room), Placement):
            [(_, node)] = found.members
            assert node not in nodes
            nodes.add(node)
            room["pods"][state.ledger.nodes.index[node]] = 0
        return nodes

    def is_selected_by_a_term(self, pod):
        """Whether a bound pod's anti-affinity keeps it from some domain."""
        state, fact = self._engine._state, self._put(PODS, pod)
        hosts = (
            (term.topology_key, state.ledger.nodes.get(assigned.node))
            for term in state.pod_index.selecting(state.pod_index.carrying, [fact])[fact.uid]
            for assigned in state.pod_index.carrying[term].values()
        )
        return any(key in node.labels for key, node in hosts)

    def _put(self, resource, body):
        fact = resource.read(msgspec.json.decode(msgspec.json.encode(body), type=resource.manifest))
        self._engine.handle(Observed(fact))
        return fact
