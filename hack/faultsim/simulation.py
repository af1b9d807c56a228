"""One seeded history: a few storms, each followed by a calm, and at last a drain in which every gang may finish."""

import gc
import traceback
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Literal

from gangsched.engine.engine import Engine
from gangsched.model.policy import Policy
from hack.faultsim.checker.history import Broke, Phase
from hack.faultsim.cluster.api_server import ApiServer
from hack.faultsim.cluster.budgets import Budgets
from hack.faultsim.cluster.claims import ClaimController
from hack.faultsim.cluster.kubelets import Kubelets
from hack.faultsim.cluster.workloads import WorkloadControllers
from hack.faultsim.mishaps import Mishaps
from hack.faultsim.people.administrator import Administrator
from hack.faultsim.people.hostile_tenant import HostileTenant
from hack.faultsim.people.users import Users
from hack.faultsim.shell.scheduler import Scheduler
from hack.faultsim.shell.watches import Watches
from hack.faultsim.world import World

_CALM, _DRAIN = 3 * 3600, 4 * 3600
"""Longer than any back-off."""


def simulate(seed: int, engine: type[Engine] = Engine, longest_storm: float = inf) -> World:
    """The history ends early if the engine breaks."""
    world = World(seed)
    gc.disable()  # A history keeps nearly all that it allocates.
    try:
        _Simulation(world, engine).run(longest_storm)
    except Exception:
        world.history.append(Broke(world.clock.now, traceback.format_exc()))
    finally:
        gc.enable()
    return world


class _Simulation:
    def __init__(self, world: World, engine: type[Engine]) -> None:
        self._world, self._api = world, (api := ApiServer(world))
        self._watches, kubelets, budgets = Watches(world, api), Kubelets(world, api), Budgets(world, api)
        ClaimController(world, api)
        WorkloadControllers(world, api)
        self._administrator = Administrator(world, api)
        self._administrator.set_up()
        self._users = Users(world, api, budgets, bool(self._administrator.capacity.get("device")))
        self._hostile = HostileTenant(world, api, self._users, budgets)
        self._mishaps = Mishaps(world, api, kubelets, self._administrator)
        policy = Policy(placement=world.one_of("pack", "pack", "spread"), reserve_after=world.one_of(5, 15, 300))
        self._scheduler = Scheduler(world, api, self._watches, partial(engine, policy))

    def run(self, longest_storm: float) -> None:
        world = self._world
        world.clock.run(1)
        self._scheduler.start()
        for _ in range(world.one_of(1, 2, 3)):
            self._storm(min(world.one_of(15, 60, 150, 300), longest_storm))
            self._calm()
        self._note("drain")
        self._hostile.leave()
        self._users.go_back_to_work(seconds=5)
        for _ in range(8):
            self._users.release_all()
            world.clock.run(_DRAIN / 8)
        self._note("end")

    def _storm(self, seconds: float) -> None:
        world, users, administrator, mishaps = self._world, self._users, self._administrator, self._mishaps
        self._note("storm")
        world.begin_storm()
        users.go_back_to_work()
        administrator.enforce_maximums(True)
        usual: dict[Callable[[], object], float] = {
            users.submit_within_the_guarantee: 4,
            users.hold: 1,
            users.release_all: 0.5,
            users.suspend: 1,
            users.change_a_minimum: 0.5,
            users.recreate_a_group: 0.5,
            self._hostile.act: 6,
            administrator.book: 0.5,
            administrator.stop_a_queue: 0.5,
            administrator.change_a_limit: 0.3,
            administrator.cordon: 0.5,
            mishaps.lose_a_pod: 3,
            mishaps.lose_a_node: 0.4,
            mishaps.forbid_a_member: 2,
            mishaps.undo_a_suspension: 2,
            mishaps.bind_a_rival: 2,
            self._watches.expire: 3,
            self._scheduler.crash: 0.5,
        }
        weights = [each * world.one_of(0.01, 1, 1, 2) for each in usual.values()]
        crowd, end = world.one_of(4, 6, 8), world.clock.now + seconds
        while world.clock.now < end:
            if len(users.gangs) < crowd:
                users.submit_any()
            elif world.chance(0.1):
                users.delete_the_oldest()
            world.rng.choices(list(usual), weights)[0]()
            world.clock.run(world.between(0, 1.5))
        world.end_storm()

    def _calm(self) -> None:
        """The modest team asks for its guarantee once the faults' own back-offs are over, and the tenant fights it."""
        world = self._world
        self._note("calm")
        if world.chance(0.6):
            self._users.let_none_finish()
        world.clock.run(100)
        self._administrator.enforce_maximums(False)
        world.clock.run(800)
        self._users.submit_within_the_guarantee()
        for _ in range(8):
            self._hostile.act()
            world.clock.run(world.one_of(0.1, 1, 5, 60))
        world.clock.run(_CALM / 8)
        self._api.forbidden.clear()
        world.clock.run(_CALM * 7 / 8)
        self._note("rest")

    def _note(self, phase: Literal["storm", "calm", "rest", "drain", "end"]) -> None:
        self._world.history.append(Phase(self._world.clock.now, phase))
