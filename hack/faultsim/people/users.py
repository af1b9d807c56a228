"""Users who mean no harm. They submit gangs, edit, hold and suspend them, and delete them once they are done."""

from functools import partial
from math import inf
from typing import Any, Literal

from msgspec.structs import replace

from gangsched.model.context import Budget
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.workloads import Workload
from hack.faultsim.checker.history import Gang, Submitted
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.cluster.budgets import Budgets
from hack.faultsim.cluster.kubelets import KUBELET
from hack.faultsim.names import FLAVORS, GANG, in_short
from hack.faultsim.people import manifests
from hack.faultsim.people.administrator import HOSTILE, MODEST, PRIORITIES, TEAMS
from hack.faultsim.world import World

USER = "user"

_KINDS: tuple[Literal["pods", "Job", "JobSet", "StatefulSet"], ...] = ("pods", "Job", "Job", "JobSet", "StatefulSet")


class Users:
    def __init__(self, world: World, api: ApiServer, budgets: Budgets, has_devices: bool) -> None:
        self._world, self._api, self._budgets, self._has_devices = world, api, budgets, has_devices
        self.gangs: dict[str, Gang] = {}
        self._work: dict[str, float] = {}
        """For how long each gang must run whole in order to finish."""
        self._whole_since: dict[str, float] = {}
        self._teams = [world.one_of(*TEAMS, *TEAMS[:2]) for _ in range(4)]
        self._may_finish = True
        api.listen(Pod, self._note_pod)

    def draw(self, team: str, **fixed: Any) -> Gang:
        world, kind = self._world, self._world.one_of(*_KINDS)
        size = world.one_of(2, 2, 2, 3, 3, 4, 5, *([] if kind == "JobSet" else [1])) * world.scale
        resource = world.one_of("gpu", "gpu", "gpu", "device" if self._has_devices else "gpu", "cpu")
        gang = Gang(
            name=f"g{world.serial()}",
            queue=team,
            kind=kind,
            size=size,
            minimum=size if kind == "JobSet" or world.chance(0.7) else world.rng.randint(1, size),
            has_group=kind == "pods" or (kind != "JobSet" and world.chance(0.6)),
            requests={"cpu": 3000} if resource == "cpu" else {"cpu": 1000, resource: world.one_of(1, 1, 1, 2)},
            flavor=world.one_of(None, None, None, *FLAVORS) if resource == "gpu" else None,
            priority=world.one_of(0, *PRIORITIES),
            timeout=world.one_of(2, 5, 10, 60),
            grace=world.one_of(0, 1, 3, 3, 30),
            deadline=100_000 if kind == "Job" and world.chance(0.25) else None,
            is_staged=kind == "JobSet" and world.chance(0.5),
            is_interruptible=world.chance(0.15),
        )
        return replace(gang, **fixed)

    def submit(self, gang: Gang, work: float, is_system: bool = False) -> None:
        """Its objects are created in any order, and not all at once."""
        world, pod = self._world, manifests.pod_of(gang, is_system)
        self.gangs[gang.name], self._work[gang.name] = gang, work
        world.history.append(Submitted(world.clock.now, gang))
        objects: list[Pod | PodGroup | Workload] = [manifests.group_of(gang, f"{gang.name}#0")] * gang.has_group
        if gang.kind == "pods":
            names = (f"{gang.name}-{number}" for number in range(gang.size))
            objects += (replace(pod, uid=name, name=name, created=world.clock.now // 1) for name in names)
        else:
            objects.append(manifests.workload_of(gang, pod, world.clock.now, can_suspend=world.chance(0.8)))
        for each in objects:
            world.clock.after(world.between(0, 0.5), partial(self._create, gang, each))

    def submit_any(self) -> None:
        world = self._world
        work = world.one_of(3, 3, 6, 12, 25, inf, inf)
        declared = world.one_of(None, None, work + 3, work + 3, 4) if work < inf else world.one_of(None, None, 40)
        gang = self.draw(world.one_of(*self._teams), declared=declared)
        self.submit(replace(gang, priority=0) if work > 20 and world.chance(0.6) else gang, work)
        if world.chance(0.12):
            self._budgets.protect(gang.queue, gang.name, world.rng.randint(0, gang.size))

    def submit_within_the_guarantee(self) -> None:
        queue, world = self._api.named(GangQueue, MODEST), self._world
        if queue and queue.guaranteed and all(each.queue != MODEST for each in self.gangs.values()):
            name, most = world.one_of(*in_short(queue.guaranteed).items())
            resource, _, flavor = name.partition(":")
            fixed = {"requests": {"cpu": 1000, resource: 1}, "flavor": flavor or None, "size": most, "minimum": most}
            gang = self.draw(MODEST, **fixed)
            self.submit(gang if most > 1 or gang.kind != "JobSet" else replace(gang, kind="Job", is_staged=False), 8)

    def delete(self, name: str) -> None:
        api = self._api
        if gang := self.gangs.pop(name, None):
            for each in filter(None, (api.named(Workload, name), api.named(PodGroup, name), api.named(Budget, name))):
                api.remove(each, USER)
            for pod in api.pods_of(name) if gang.kind == "pods" else ():
                api.delete_pod(pod, USER)

    def delete_the_oldest(self) -> None:
        self.delete(next(iter(self.gangs), ""))

    def hold(self) -> None:
        if gang := self._pick():
            self._set(gang, hold=True)
            self._world.clock.after(self._world.between(0.1, 15), partial(self._set, gang, hold=None))

    def release_all(self) -> None:
        for gang in self.gangs.values():
            self._set(gang, hold=None, held_for_overrun=None)

    def suspend(self) -> None:
        api, gang = self._api, self._pick()
        if gang and gang.kind != "StatefulSet" and (top := api.named(Workload, gang.name)) and not top.suspended:
            api.patch(top, USER, suspended=True)
            self._world.clock.after(self._world.between(0.1, 15), partial(api.patch, top, USER, suspended=False))

    def change_a_minimum(self) -> None:
        if (gang := self._pick()) and gang.has_group:
            self._set(gang, min_member=self._world.rng.randint(1, gang.size))

    def recreate_a_group(self) -> None:
        world, api = self._world, self._api
        if (gang := self._pick()) and (group := api.named(PodGroup, gang.name)):
            api.remove(group, USER)
            again = manifests.group_of(gang, f"{gang.name}#{world.serial()}")
            world.clock.after(world.between(0, 2), partial(self._create, gang, again))

    def let_none_finish(self) -> None:
        """Then no end of a gang frees the room that would hide a fault."""
        self._may_finish = False

    def go_back_to_work(self, seconds: float = inf) -> None:
        """No gang needs longer than that."""
        self._may_finish, self._work = True, {name: min(seconds, self._work[name]) for name in self.gangs}
        self._whole_since.clear()
        for name in self.gangs:
            self._follow(name)

    def _create(self, gang: Gang, made: Pod | PodGroup | Workload) -> None:
        if gang.name in self.gangs:
            self._api.put(made, USER)

    def _pick(self) -> Gang | None:
        return self._world.pick([each for each in self.gangs.values() if each.queue != HOSTILE])

    def _set(self, gang: Gang, **settings: Any) -> None:
        holder = self._api.named(PodGroup, gang.name) if gang.has_group else self._api.named(Workload, gang.name)
        if holder:
            self._api.patch(holder, USER, settings=replace(holder.settings, **settings))

    def _note_pod(self, change: Change) -> None:
        if (name := change.fact.labels.get(GANG)) in self.gangs:
            self._follow(name)

    def _follow(self, name: str) -> None:
        """A gang does its work only while its minimum runs, and starts over otherwise."""
        now, group, pods = self._world.clock.now, self._api.named(PodGroup, name), self._api.pods_of(name)
        minimum = (group and group.settings.min_member) or self.gangs[name].minimum
        running = sum(pod.phase == "Running" and not pod.deleted for pod in pods)
        if not running or running + sum(pod.phase == "Succeeded" for pod in pods) < minimum:
            self._whole_since.pop(name, None)
        elif name not in self._whole_since:
            self._whole_since[name] = now
            self._world.clock.after(self._work[name], partial(self._finish, name, now))

    def _finish(self, name: str, since: float) -> None:
        world = self._world
        if self._may_finish and self._whole_since.get(name) == since and (gang := self.gangs.get(name)):
            for pod in self._api.pods_of(name) if gang.kind != "StatefulSet" else ():
                if pod.phase == "Running" and not pod.deleted:
                    self._api.patch(pod, KUBELET, phase="Succeeded", ready_at=None, finished_at=world.clock.now // 1)
            world.clock.after(0 if gang.kind == "StatefulSet" else world.between(0, 2), partial(self.delete, name))
