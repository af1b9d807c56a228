"""A world in which gangs end by themselves, after their true run time."""

import random

from tests.engine.builders import node
from tests.engine.world import World


class Stream(World):
    def __init__(self, seed, **policy):
        self.rng = rng = random.Random(seed)
        self.sizes = [rng.choice([2, 4, 8]) for _ in range(rng.randint(1, 4))]
        self.runtimes, self.starts = {}, {}
        super().__init__(*(node(f"n{n}", cpu) for n, cpu in enumerate(self.sizes)), **policy)

    def offer(self, name, size, cpu, runs, declares, **pod):
        self.runtimes[name] = runs
        return self.submit(name, size, cpu=cpu, runtime=runs if declares else None, **pod)

    def offer_small(self, declares):
        name, rng = f"s{len(self.runtimes)}", self.rng
        return self.offer(name, rng.randint(1, 2), rng.choice([1, 1, 2]), rng.randint(2, 40), declares)

    def largest_gang(self):
        """A size and a request that fit the empty cluster, and take most of it."""
        cpu = self.rng.choice([cpu for cpu in (1, 2, 3, 4, 8) if cpu <= max(self.sizes)])
        return max(1, sum(size // cpu for size in self.sizes) - self.rng.randint(0, 1)), cpu

    def land(self, binding, echo=True):
        self.starts.setdefault(binding.pod.traits.group, self.now)
        super().land(binding, echo)

    def pass_time(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.run(0)
            running = {name: self.starts[name] + runs for name, runs in self.runtimes.items() if name in self.starts}
            self.run(max(0, min([end, *running.values()]) - self.now))
            for name, ends in running.items():
                if ends <= self.now:
                    self.remove(*self.pods(name), self.group(name))
                    self.runtimes[name] = float("inf")
        return self.run(0)

    def waiting(self):
        return [name for name in self.runtimes if name not in self.starts]
