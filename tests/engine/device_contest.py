"""A small random cluster of mixed devices, and random gangs that claim them."""

import random
import re

from msgspec.structs import replace

from gangsched.model.commands import AllocateClaims, Bind, EvictPods
from gangsched.model.devices import DeviceClaim, DeviceConstraint, ResourceSlice
from gangsched.model.nodes import Taint
from gangsched.model.tolerations import Toleration
from tests.engine.builders import GPU, group, node, queue, selector
from tests.engine.device_judge import DeviceJudge
from tests.engine.devices import CLASSES, NIC, DeviceWorld, ask, device, pool, spec

_FEATURES = (
    *("selectors", "all", "choices", "admin", "constraints", "counters", "shares", "taints", "racks", "shared"),
    *("extended", "mixed", "limits", "guarantees", "starving", "restarts", "grace", "losses"),
)
_MOST_COMMANDS = 200
"""Far more than so few gangs need, unless they loop."""


class DeviceContest(DeviceWorld):
    """Without `is_contested` there is no priority, queue or reservation."""

    def __init__(self, seed, is_contested):
        self.rng = rng = random.Random(seed)
        self.has = has = {name for name in _FEATURES if rng.random() < 0.35}
        if not is_contested:
            has -= {"limits", "guarantees", "starving"}
        self.is_contested, self.homes, self.commands, self.preemptors = is_contested, {}, 0, set()
        super().__init__(reserve_after=5 if "starving" in has else 1e9)
        self.recreates = "when gone"
        self.put(replace(CLASSES[0], extended_resource=GPU))
        self.limits = {name: rng.randint(2, 5) if "limits" in has else 99 for name in "ab"}
        for name, most in self.limits.items():
            guaranteed = rng.randint(0, min(most, 4)) * ("guarantees" in has)
            self.put(queue(name, None, {"gpu": guaranteed}, {"gpu": most * ("limits" in has)}))
        for number in range(rng.randint(2, 3)):
            self._add_node(f"n{number}", is_plugin="extended" in has and number == 1 and rng.random() < 0.5)
        for rack in "ab" if "racks" in has else ():
            links = (self._device(f"link-{n}", reach=selector(rack=rack)) for n in range(rng.randint(1, 2)))
            self.put(ResourceSlice(f"rack-{rack}", NIC, f"rack-{rack}", tuple(links)))

    def arrive(self):
        rng, has, name = self.rng, self.has, f"g{len(self.homes)}"
        self.preemptors.clear()  # The newcomer may take their room.
        self.homes[name], size = rng.choice("ab"), rng.choice([1, 1, 2, 2, 3])
        runtime = rng.choice([None, 40, 200]) if "starving" in has else None
        self.put(group(name, size, queue=self.homes[name], runtime=runtime))
        fields = {"priority": rng.randint(0, len(self.homes)) * self.is_contested, "grace": 7 * ("grace" in has)}
        shared = [f"{name}-shared"] * ("shared" in has and rng.random() < 0.5)
        for each in shared:
            self.put(DeviceClaim(each, "default", each, spec(self._request("one", may_be_all=False))))
        for number in range(size):
            if not number or "mixed" in has:
                plain = "extended" in has and rng.random() < 0.4
                wanted = [] if plain or (shared and rng.random() < 0.4) else [self._spec()]
            self.put(self.member(f"{name}-{number}", name, *shared, *wanted, gpu=int(plain), **fields))
        return name

    def end_one(self):
        if running := [each for each in self.homes if self.bound(each) and self.bound(each) == len(self.pods(each))]:
            self.remove(*self.pods(name := self.rng.choice(running))).remove(self.group(name))
        return bool(running)

    def lose_member(self, seconds):
        """Its replacement comes after so long, and another gang meanwhile."""
        if running := [each for each in DeviceJudge(self).running if not each.deleted]:
            self.remove(lost := self.rng.choice(running)).arrive()
            self.run(seconds).recreate(lost)

    def restart(self):
        self.preemptors.clear()  # Which devices were whose is not stored.
        super().restart()

    def passed_over(self):
        """The waiting gangs that could start."""
        judge = DeviceJudge(self)
        waiting = sorted({each.traits.group for each in self.waiting()})
        return [each for each in waiting if self._fits(judge, each)]

    def run(self, seconds=0.01):
        judge = DeviceJudge(super().run(seconds))
        judge.check()
        for name, most in self.limits.items():
            assert judge.gpus_of(self._running_in(judge, name)) <= most, f"queue {name} is over its limit"
        return self

    def on_step(self, commands):
        self.commands += sum(isinstance(each, AllocateClaims | EvictPods) for each in commands)
        assert self.commands < _MOST_COMMANDS, "the writes do not end"
        evictions = [each for each in commands if isinstance(each, EvictPods) and "preempted by" in each.cause]
        if evictions and not self.engine._recovery:
            self._check_plan(re.search(r"preempted by gang default/(\w+)", evictions[0].cause)[1], evictions)
        self.preemptors -= {each.gang.name for each in commands if isinstance(each, Bind)}
        super().on_step(commands)

    def _check_plan(self, gang, evictions):
        judge = DeviceJudge(self)
        victims = {pod.traits.group for each in evictions for pod in each.pods}

        def fits_without(gangs):
            return self._fits(judge, gang, [pod for pod in judge.running if pod.deleted or pod.traits.group in gangs])

        assert gang not in self.preemptors, f"{gang} evicts a second time for one start"
        assert fits_without(victims), f"{gang} evicts {victims} in vain"
        if {each.owner.name for each in self.state.reservations} == {gang} and "guarantees" not in self.has:
            assert not any(fits_without(victims - {each}) for each in victims), f"{gang} needs fewer than {victims}"
        self.preemptors.add(gang)

    def _fits(self, judge, gang, gone=()):
        home = self.homes[gang]
        used = judge.gpus_of([each for each in self._running_in(judge, home) if each not in gone])
        return judge.fits([each for each in self.pods(gang) if not each.node], gone, self.limits[home] - used)

    def _running_in(self, judge, home):
        return [each for each in judge.running if self.homes[each.traits.group] == home]

    def _add_node(self, name, is_plugin):
        rng, has = self.rng, self.has
        self.put(node(name, cpu=rng.randint(2, 5), gpu=2 * is_plugin, labels={"rack": rng.choice("ab")}))
        gpus = []
        for number in range(0 if is_plugin else rng.randint(2, 4)):
            draws = (("gpu", "cores", rng.randint(1, 2)),) if "counters" in has and rng.random() < 0.7 else ()
            is_shareable = "shares" in has and rng.random() < 0.4
            gpus.append(
                self._device(f"gpu-{number}", memory=rng.choice([2, 4]), counters=draws, is_shareable=is_shareable)
            )
        self.put(pool(name, *gpus, counters=(("gpu", "cores", rng.randint(2, 4)),)))

    def _device(self, name, **fields):
        rng = self.rng
        fields |= {"root": rng.choice("01")} if rng.random() < 0.9 else {}
        taints = (Taint("broken", "NoSchedule"),) * ("taints" in self.has and rng.random() < 0.25)
        return device(name, model=rng.choice(["big", "small"]), taints=taints, **fields)

    def _spec(self):
        rng, requests = self.rng, []
        for name in ("one", "two")[: rng.choice([1, 1, 1, 2])]:
            has_choice = "choices" in self.has and rng.random() < 0.5
            requests.append(tuple(self._request(f"{name}/{n}") for n in "ab") if has_choice else self._request(name))
        rule = DeviceConstraint("x/root", rng.choice([(), (), ("one",)]), is_distinct=rng.random() < 0.4)
        return spec(*requests, constraints=[rule] * ("constraints" in self.has and rng.random() < 0.6))

    def _request(self, name, may_be_all=True):
        def chance(feature, share):
            return feature in self.has and self.rng.random() < share

        is_link = chance("racks", 0.35)
        return ask(
            None if may_be_all and chance("all", 0.25) else self.rng.choice([1, 1, 1, 2]),
            "nic" if is_link else "gpu",
            name,
            self.rng.choice(["big", "small"]) if chance("selectors", 0.6) else None,
            admin_access="/" not in name and chance("admin", 0.2),
            tolerations=(Toleration("broken", "Exists"),) * chance("taints", 0.4),
            capacity=(("memory", self.rng.randint(1, 3)),) * (not is_link and chance("shares", 0.7)),
        )
