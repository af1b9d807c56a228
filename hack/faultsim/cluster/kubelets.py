"""The kubelets, which admit, start and remove pods, and the controller that removes the pods of a lost node."""

from collections.abc import Iterable
from functools import partial

from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, total
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.world import World

KUBELET = "kubelet"

_STUBBORN = 600
"""A pod that asks for a longer grace period than this uses every second that it gets."""


class Kubelets:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        api.listen(Pod, self._note_pod)
        api.listen(Node, self._note_node)

    def has_room(self, node: Node, requests: Amounts, beside: Iterable[Pod]) -> bool:
        there = (each.shape.requests for each in beside if each.node == node.name and not each.finished)
        allocatable = dict(node.allocatable)
        return all(amount <= allocatable.get(name, 0) for name, amount in total([requests, *there]).items())

    def _note_pod(self, change: Change) -> None:
        pod, old, world = change.fact, change.old, self._world
        if not change.exists or not pod.node:
            return
        if not (old and old.node):
            world.clock.after(world.between(0.05, 1.5), partial(self._start, pod))
        if pod.deleted and pod.deleted != (old and old.deleted):
            left = max(0.05, pod.deleted - world.clock.now)
            world.clock.after(left if pod.traits.grace > _STUBBORN else world.between(0, left), partial(self._end, pod))

    def _note_node(self, change: Change) -> None:
        if not change.exists:
            for pod in self._api.all(Pod):
                if pod.node == change.fact.name:
                    self._world.clock.after(self._world.between(0.5, 4), partial(self._end, pod))

    def _start(self, bound: Pod) -> None:
        api, now = self._api, self._world.clock.now // 1
        if not (pod := api.get(bound)) or pod.deleted or pod.finished:
            return
        if not (node := api.named(Node, pod.node or "")):
            self._end(pod)
        elif self.has_room(node, pod.shape.requests, (each for each in api.all(Pod) if each.phase == "Running")):
            api.put(pod, KUBELET, phase="Running", ready_at=now)
        else:
            api.put(pod, KUBELET, phase="Failed", rejected=True)

    def _end(self, leaving: Pod) -> None:
        if pod := self._api.get(leaving):
            if not pod.finished:
                self._api.put(pod, KUBELET, phase="Failed", ready_at=None, finished_at=self._world.clock.now // 1)
            self._api.remove(pod, KUBELET)
