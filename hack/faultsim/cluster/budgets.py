"""The disruption controller, whose count lags behind the pods."""

from functools import partial

from gangsched.model.context import Budget
from gangsched.model.pods import Pod
from gangsched.model.selectors import Requirement
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.names import GANG
from hack.faultsim.world import World

_ITSELF = "disruption controller"


class Budgets:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        self._least_healthy: dict[str, int] = {}
        api.listen(Pod, self._note_pod)

    def protect(self, namespace: str, gang: str, least_healthy: int) -> None:
        self._least_healthy[gang] = least_healthy
        self._api.put(Budget(namespace, gang, (Requirement(GANG, "In", (gang,)),), 0), "user")
        self._count(gang)

    def _note_pod(self, change: Change) -> None:
        if (gang := change.fact.labels.get(GANG)) in self._least_healthy:
            self._world.clock.after(self._world.between(0.01, 0.5), partial(self._count, gang))

    def _count(self, gang: str) -> None:
        if budget := self._api.named(Budget, gang):
            healthy = sum(pod.phase == "Running" and not pod.deleted for pod in self._api.pods_of(gang))
            self._api.patch(budget, _ITSELF, allowed=max(0, healthy - self._least_healthy[gang]))
