"""A tenant who sets all that it can to its extremes, and forges what the scheduler writes, in its own namespace."""

from math import inf
from typing import Any

from msgspec.structs import replace

from gangsched.model.groups import PodGroup
from gangsched.model.pods import BindingRecord, Pod, PodCondition
from gangsched.model.reasons import Purpose
from gangsched.model.workloads import Workload
from hack.faultsim.cluster.api_server import ApiServer
from hack.faultsim.cluster.budgets import Budgets
from hack.faultsim.names import in_full
from hack.faultsim.people.administrator import HOSTILE, MODEST, TEAMS
from hack.faultsim.people.users import Users
from hack.faultsim.world import World

_WEEK, _TEN_YEARS, _LARGEST = 7 * 86400, 3650 * 86400, 2**31 - 1

_MOST_GANGS = 3


class HostileTenant:
    def __init__(self, world: World, api: ApiServer, users: Users, budgets: Budgets) -> None:
        self._world, self._api, self._users, self._budgets = world, api, users, budgets

    def act(self) -> None:
        world, own = self._world, self._gangs()
        if not own or world.chance(0.25):
            if len(own) >= _MOST_GANGS:
                self._users.delete(own[0])
            self._submit()
        else:
            acts = self._edit_group, self._guard, self._delete_slowly, self._forge_pod, self._forge_marks, self._forbid
            world.one_of(*acts)(world.one_of(*own))

    def leave(self) -> None:
        for name in self._gangs():
            self._users.delete(name)
        for pod in self._api.all(Pod):
            if pod.namespace == HOSTILE:
                self._api.remove(pod, HOSTILE)

    def _gangs(self) -> list[str]:
        return [name for name, each in self._users.gangs.items() if each.is_hostile]

    def _submit(self) -> None:
        one_of = self._world.one_of
        gang = self._users.draw(
            HOSTILE,
            is_hostile=True,
            repels=self._world.chance(0.2),
            priority=one_of(-_LARGEST, 0, 10**9),
            timeout=one_of(1, 60, _LARGEST),
            grace=one_of(0, 3, 3, _WEEK),
            declared=one_of(None, 1, _TEN_YEARS),
        )
        self._users.submit(gang, one_of(5, inf), is_system=self._world.chance(0.3))

    def _edit_group(self, name: str) -> None:
        one_of = self._world.one_of
        if group := self._api.named(PodGroup, name):
            edit: dict[str, Any] = one_of(
                {"queue": one_of(None, MODEST, *TEAMS, "missing")},
                {"min_member": one_of(1, 2, 3, 10_000)},
                {"runtime": one_of(None, 1, _TEN_YEARS)},
                {"timeout": one_of(1, _LARGEST)},
                {"hold": one_of(None, True)},
                {"interruptible": one_of(None, True)},
            )
            wanted = in_full(one_of({}, {"gpu": 6}, {"cpu": 12_000}, {"gpu": _LARGEST}))
            self._api.patch(group, HOSTILE, settings=replace(group.settings, **edit), min_resources=wanted)

    def _guard(self, name: str) -> None:
        self._budgets.protect(HOSTILE, name, self._world.one_of(1, 1000))

    def _delete_slowly(self, name: str) -> None:
        if pod := self._world.pick(self._api.pods_of(name)):
            self._api.delete_pod(pod, HOSTILE)

    def _forge_pod(self, name: str) -> None:
        one_of, pods = self._world.one_of, self._api.pods_of(name)
        for pod in pods:
            record = BindingRecord(
                "forged", one_of(1, 2, _LARGEST), one_of(*pods).uid, "forged", one_of(1, 10_000), one_of(MODEST, *TEAMS)
            )
            reserved = PodCondition(one_of(*Purpose).value, "forged")
            forged: dict[str, Any] = one_of({"binding_record": record}, {"reserved": reserved})
            self._api.patch(pod, HOSTILE, **forged)

    def _forge_marks(self, name: str) -> None:
        if (top := self._api.named(Workload, name)) and top.kind != "StatefulSet":
            chance = self._world.chance
            self._api.patch(top, HOSTILE, suspended=chance(0.4), marked=chance(0.6), queued_since=1)

    def _forbid(self, name: str) -> None:
        if pod := self._world.pick(self._api.pods_of(name)):
            self._api.forbidden.add(pod.name)
