"""The ResourceClaim controller: it makes each pod's claim from its template, and frees it once the pod has ended."""

from functools import partial

from gangsched.model.devices import ClaimEntry, ClaimTemplate, DeviceClaim
from gangsched.model.pods import Pod
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.world import World

_ITSELF = "claim controller"


class ClaimController:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        api.listen(Pod, self._note_pod)

    def _note_pod(self, change: Change) -> None:
        pod, world = change.fact, self._world
        if pod.claims and (pod.finished or not change.exists):
            world.clock.after(world.between(0.01, 1), partial(self._free, pod))
        elif pod.claims and not change.old:
            world.clock.after(world.between(0.01, 0.5), partial(self._make, pod))

    def _make(self, pod: Pod) -> None:
        api, name = self._api, f"{pod.uid}-claim"
        if api.get(pod) and (template := api.named(ClaimTemplate, pod.claims[0].template or "")):
            api.put(DeviceClaim(name, pod.namespace, name, template.spec, owner=pod.uid), _ITSELF)
            api.patch(pod, _ITSELF, claims=(ClaimEntry(name, template.name),))

    def _free(self, pod: Pod) -> None:
        if claim := self._api.named(DeviceClaim, f"{pod.uid}-claim"):
            self._api.patch(claim, _ITSELF, allocation=None, reserved_for=())
            self._api.remove(claim, _ITSELF)
