"""The faults of the cluster itself. Each is counted only if it found something to strike."""

from functools import partial

from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.shapes import Shape
from gangsched.model.workloads import Workload
from hack.faultsim.cluster.api_server import ApiServer
from hack.faultsim.cluster.kubelets import KUBELET, Kubelets
from hack.faultsim.names import GANG, in_full
from hack.faultsim.people.administrator import Administrator
from hack.faultsim.world import World

_RIVAL = "default-scheduler"


class Mishaps:
    def __init__(self, world: World, api: ApiServer, kubelets: Kubelets, administrator: Administrator) -> None:
        self._world, self._api, self._kubelets, self._administrator = world, api, kubelets, administrator

    def lose_a_pod(self) -> None:
        world, api = self._world, self._api
        if pod := world.pick([each for each in self._live() if each.node or world.chance(0.3)]):
            world.note_fault("pod-lost", pod.uid)
            if pod.node and world.chance(0.5):
                phase = world.one_of("Failed", "Failed", "Succeeded")
                api.patch(pod, KUBELET, phase=phase, ready_at=None, finished_at=world.clock.now // 1)
            else:
                api.delete_pod(pod, "somebody")

    def lose_a_node(self) -> None:
        if (name := self._administrator.lose_a_node()) and any(each.node == name for each in self._live()):
            self._world.note_fault("node-lost", name)

    def forbid_a_member(self) -> None:
        """The API server counts each bind that it then refuses."""
        world, api = self._world, self._api
        if pod := world.pick([each for each in self._live() if not each.node]):
            api.forbidden.add(pod.name)
            world.clock.after(world.between(3, 30), partial(api.forbidden.discard, pod.name))

    def undo_a_suspension(self) -> None:
        """As a tool does that keeps a manifest applied."""
        if top := self._world.pick([each for each in self._api.all(Workload) if each.marked and each.suspended]):
            self._world.note_fault("suspension-undone", top.name)
            self._api.patch(top, "somebody", suspended=False)

    def bind_a_rival(self) -> None:
        world, api = self._world, self._api
        requests = in_full(world.one_of({"cpu": 1000, "gpu": 1}, {"cpu": 1000, "gpu": 2}, {"cpu": 4000}), pods=1)
        if node := world.pick(
            [each for each in api.all(Node) if self._kubelets.has_room(each, requests, api.all(Pod))]
        ):
            name, now = f"rival-{world.serial()}", world.clock.now // 1
            pod = Pod(name, "others", name, Shape(requests), Traits(_RIVAL, finite=world.chance(0.5), grace=2))
            world.note_fault("rival-bind", f"{name} on {node.name}")
            api.put(pod, _RIVAL, created=now, node=node.name, bound_at=now)
            world.clock.after(world.between(2, 25), partial(api.delete_pod, pod, _RIVAL))

    def _live(self) -> list[Pod]:
        return [each for each in self._api.all(Pod) if GANG in each.labels and not (each.finished or each.deleted)]
