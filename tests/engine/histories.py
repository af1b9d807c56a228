"""Prints what the engine does in seeded histories. A change that keeps behaviour leaves the output as it is.

python -m tests.engine.histories 300 > after.txt
"""

import itertools
import random
import sys

from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.model.commands import Bind, EvictPods, SuspendWorkload
from gangsched.model.pods import Pod
from tests.engine import builders, storage
from tests.engine.builders import amounts, group, node, pod, queue
from tests.engine.contest import Contest
from tests.engine.pending.test_prefilter import Crowd
from tests.engine.storage import StorageWorld, claim, user
from tests.engine.world import START


class Everything(StorageWorld):
    """Queues, priorities, volumes, staged gangs, refused binds, lost members and restarts, all at once."""

    def __init__(self, seed):
        self.rng, self.serial = random.Random(seed), 0
        nodes = [node(f"n{n}", self.rng.choice([4, 8])) for n in range(self.rng.randint(2, 5))]
        tree = [queue("org", None, 10), queue("a", "org", 6, 14), queue("b", "org", 4), queue("c", None, 4)]
        super().__init__(*nodes, *tree, reserve_after=self.rng.choice([0, 20, 300]))
        self.recreates = "when gone"

    def play(self):
        acts = [self.arrive, self.end_one, self.lose_one, self.provision, self.restart, self.refuse.clear]
        for act in self.rng.choices(acts, weights=[8, 3, 1, 3, 1, 1], k=40):
            act()
            self.run(self.rng.choice([0.01, 3, 25, 70]))
        return self

    def arrive(self):
        rng, self.serial = self.rng, self.serial + 1
        name, size, kind = f"g{self.serial}", rng.randint(1, 4), rng.random()
        spec = {"queue": rng.choice("abc"), "runtime": rng.choice([None, 30, 200])}
        fields = {"cpu": rng.randint(1, 4), "priority": rng.choice([0, 0, 5]), "grace": rng.choice([0, 10])}
        names = [f"{name}-{n}" for n in range(size)]
        if kind < 0.3:
            self.put(group(name, rng.randint(1, size), **spec), *(claim(f"data-{each}") for each in names))
            self.put(*(user(each, f"data-{each}", gang=name, **fields) for each in names))
        elif kind < 0.4:
            self.put(group(name, 1, min_resources=amounts(size * fields["cpu"]), **spec), pod(names[0], name, **fields))
            self.run(rng.choice([1, 40])).put(*(pod(each, name, **fields) for each in names[1:]))
        elif kind < 0.5:
            stages = [builders.in_replica(size, n, name) for n in range(size)]
            pods = [pod(n, name, membership=s, dialect=VOLCANO, **fields) for n, s in zip(names, stages, strict=True)]
            self.put(group(name, 1, dialect=VOLCANO, **spec), pods[0]).run(rng.choice([1, 40])).put(*pods[1:])
        else:
            submit = self.submit_job if kind < 0.7 else self.submit
            submit(name, size, minimum=rng.choice([size, rng.randint(1, size)]), group=spec, **fields)
        if rng.random() < 0.1:
            self.refuse.add(rng.choice(names))

    def end_one(self):
        if running := sorted({each.traits.group for each in self.all(Pod) if each.node}):
            self.remove(*self.pods(self.rng.choice(running)))

    def lose_one(self):
        if running := sorted((each for each in self.all(Pod) if each.node), key=lambda each: each.name):
            lost = self.rng.choice(running)
            self.remove(lost).run(self.rng.choice([1, 30, 90])).recreate(lost)


def crowd(world):
    for turn in range(50):
        world.arrive() if turn < 20 or world.rng.random() < 0.5 else world.end_one()
        world.run(world.rng.choice([0.01, 5]))


def history(kind, play, seed):
    """One line for each bind and eviction."""
    builders._serial, storage._serial, lines = itertools.count(), itertools.count(), []

    class Recorded(kind):
        def carry_out(self, command):
            if isinstance(command, Bind):
                what = "bind " + " ".join(f"{each.pod.name}>{each.node}" for each in command.bindings)
                lines.append(f"{self.now - START:.3f} {what}")
            elif isinstance(command, EvictPods | SuspendWorkload):
                lines.append(f"{self.now - START:.3f} evict {' '.join(each.name for each in command.pods)}")
            super().carry_out(command)

    play(Recorded(seed))
    return lines


KINDS = {"contest": (Contest, Contest.play), "crowd": (Crowd, crowd), "everything": (Everything, Everything.play)}

if __name__ == "__main__":
    for name, (kind, play) in KINDS.items():
        for seed in range(int(sys.argv[1])):
            for line in history(kind, play, seed):
                print(name, seed, line)
