"""A small random cluster that the gangs of a random tree of queues fight over. Victims always come back."""

import random
import re

from gangsched.model.commands import Bind, EvictPods, SuspendWorkload
from gangsched.model.pods import Pod
from tests.engine.builders import node, pod, queue
from tests.engine.judge import Judge, gang_of
from tests.engine.world import World

_MOST_PLANS = 60
"""Far more than so few gangs need, unless they loop."""
_FEATURES = ("reservations", "budgets", "grace", "elastic", "restarts", "limits", "gpus", "mixed", "endings")


class Contest(World):
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.features = {name for name in _FEATURES if rng.random() < 0.4}
        self.sound = rng.random() < 0.35
        """Whether the guarantees fit its one node, and each names every resource."""
        self.minimums, self.arrivals, self.plans = {}, {}, 0
        self.preemptors = set()
        """Gangs that have evicted, and have yet to start."""
        sizes = [self._amounts(4, 12)] if self.sound else [self._amounts(1, 6) for _ in range(rng.randint(1, 3))]
        self.capacity = {name: sum(size[name] for size in sizes) for name in sizes[0]}
        self.largest = max(size["cpu"] for size in sizes)
        self.tree = self._grow(None, self.capacity, levels=rng.choice([1, 2, 2, 3]))
        parents = {each.parent for each in self.tree}
        homes = [each for each in self.tree if each.name not in parents or rng.random() < 0.2]
        self.homes = rng.sample(homes, min(len(homes), rng.randint(2, 5)))
        nodes = (node(f"n{n}", **size) for n, size in enumerate(sizes))
        super().__init__(*nodes, *self.tree, reserve_after=5 if "reservations" in self.features else 1e9)
        self.recreates = rng.choice(["at once", "at once", "when gone"])
        if "budgets" in self.features:
            self.protect("budget", rng.randint(0, 3), guarded="yes")

    def play(self):
        rng = self.rng
        for _ in range(rng.randint(5, 9)):
            self._arrive()
            if rng.random() < 0.85:
                self.run(rng.choice([0.01, 0.01, 2, 12, 50]))
                if "restarts" in self.features and rng.random() < 0.4:
                    # Which nodes were whose is not stored, so several preemptors may share them out otherwise.
                    self.preemptors = self.preemptors if len(self.reservers()) == 1 else set()
                    self.restart()
                if "endings" in self.features and rng.random() < 0.3:
                    self._end_one()
        return self.come_to_rest()

    def come_to_rest(self):
        """Run until nothing is bound or evicted any more.

        No pod ends on time here, so a reservation with a known start will be planned again, and the run waits for that
        too, as for a plan that is put off.
        """
        before, reservations = None, self.state.reservations
        while before != (len(self.binds), len(self.evicted)) or any(r.start or r.evicts_at for r in reservations):
            before = len(self.binds), len(self.evicted)
            self.run(150)
        return self

    def judge(self):
        return Judge(self, self.minimums, self.preemptors)

    def reservers(self):
        return {key.name.removeprefix("Pod/") for key in (each.owner for each in self.state.reservations)}

    def step(self):
        """A preemptor whose room is taken by a gang that could have evicted it is as good as evicted."""
        before = self.reservers()
        has_worked = super().step()
        for gang in self.state.gangs.values() if before - self.reservers() else ():
            if gang.key not in self.state.reservations and "ReservationTaken" in (e.reason for e in gang.events.unsent):
                self.preemptors.discard(gang.key.name.removeprefix("Pod/"))
        return has_worked

    def on_step(self, commands):
        evictions = [
            each for each in commands if isinstance(each, EvictPods | SuspendWorkload) and "preempted by" in each.cause
        ]
        if evictions and not self.engine._recovery:
            self._check(evictions)
        super().on_step(commands)
        for bind in (each for each in commands if isinstance(each, Bind)):
            self.preemptors.discard(gang_of(bind.bindings[0].pod))
            if "limits" in self.features:
                self.judge().check_limits()

    def _check(self, evictions):
        gang = re.search(r"preempted by gang default/(?:Pod/)?(\w+)", evictions[0].cause)[1]
        self.plans += 1
        assert self.plans <= _MOST_PLANS, "evictions do not end"
        assert gang not in self.preemptors, f"{gang} evicts a second time for one start"
        victims = [each for eviction in evictions for each in eviction.pods]
        overrunners = {gang_of(each.pods[0]) for each in evictions if "overrun" in each.cause}
        reservers = self.reservers() - {gang}
        # The judge does not know that a lost member's room counts toward its queue's guarantee.
        if all(each.purpose != "LostMember" for each in self.state.reservations):
            Judge(self, self.minimums, reservers).check_plan(gang, victims, overrunners, alone=not reservers)
        if "budgets" in self.features:
            allowed = next(each.allowed for each in self.facts.values() if hasattr(each, "allowed"))
            victims = [pod for each in evictions if not self._has_waited_out_budgets(gang, each) for pod in each.pods]
            assert sum("guarded" in each.labels for each in victims) <= allowed, "the plan breaks a budget"
        self.preemptors.add(gang)

    def _has_waited_out_budgets(self, gang, eviction):
        queue = self.pods(gang)[0].traits.settings.queue
        return eviction.pods[0].traits.settings.queue != queue and self.now >= self.arrivals[gang] + 600

    def _amounts(self, least, most):
        return {
            "cpu": self.rng.randint(least, most),
            **({"gpu": self.rng.randint(2, 4)} if "gpus" in self.features else {}),
        }

    def _grow(self, parent, available, levels):
        """Children take no more than `available`, but may name a resource that their parent does not."""
        rng, left, tree = self.rng, dict(available), []
        for letter in "abc"[: rng.choice([2, 2, 3] if parent is None else [1, 2, 2])]:
            name = (parent or "") + letter
            guaranteed = {resource: rng.randint(most // 3, (2 * most + 2) // 3) for resource, most in left.items()}
            if self.sound and not all(guaranteed.values()):
                guaranteed = dict.fromkeys(left, int(all(left.values()) and rng.random() < 0.7))
            elif not self.sound:
                guaranteed = {resource: amount * (rng.random() < 0.8) for resource, amount in guaranteed.items()}
            if self.sound or parent or rng.random() < 0.7:
                left = {resource: most - guaranteed[resource] for resource, most in left.items()}
            limited = "limits" in self.features and rng.random() < 0.5
            limit = max(1, guaranteed["cpu"] + rng.randint(0, 4)) if limited else None
            tree.append(queue(name, parent, guaranteed, limit, weight=rng.choice([1, 1, 3])))
            if levels > 1 and rng.random() < 0.6:
                below = (
                    guaranteed if self.sound else {r: amount or self.capacity[r] for r, amount in guaranteed.items()}
                )
                tree += self._grow(name, below, levels - 1)
        return tree

    def _arrive(self):
        rng, name, has = self.rng, f"g{len(self.minimums)}", self.features
        home, self.arrivals[name] = rng.choice(self.homes), self.now
        its_share = dict(home.guaranteed).get("cpu", 0) // 1000
        size = rng.choice([1, 1, 1, 2, 2, 3])
        self.minimums[name] = minimum = rng.randint(1, size) if "elastic" in has else size
        fields = {
            "queue": home.name,
            "priority": rng.randint(0, 1 + len(self.minimums) // 2),
            "cpu": max(1, rng.randint(1, rng.choice([self.largest, min(self.largest, its_share or 2)])) // size),
            "gpu": rng.choice([0, 1, 1, 2 // size]) if "gpus" in has else 0,
            "grace": rng.choice([0, 3, 30, 100]) if "grace" in has else 0,
            "labels": {"guarded": "yes"} if rng.random() < 0.5 else {},
            "finite": rng.random() < 0.7,
            "runtime": rng.choice([None, 10, 40, 200]) if "reservations" in has else None,
        }
        if size == 1 and rng.random() < 0.4:
            self.put(pod(name, **fields))
        elif "mixed" in has and size > 1:
            self.submit(name, size - 1, minimum, **fields)
            self.put(pod(f"{name}-{size - 1}", name, **fields | {"cpu": rng.randint(1, 3)}))
        else:
            (self.submit_job if rng.random() < 0.3 else self.submit)(name, size, minimum=minimum, **fields)

    def _end_one(self):
        pods = self.all(Pod)
        settled = {gang_of(each) for each in pods} - {gang_of(each) for each in pods if each.deleted or not each.node}
        if settled:
            self.remove(*self.pods(self.rng.choice(sorted(settled))))
