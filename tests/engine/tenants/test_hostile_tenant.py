"""One tenant sets all that it can to its extremes, and goes on editing. Another still gets its guarantee in time."""

import os
import random

import pytest

from gangsched.model.pods import Pod
from tests.engine.builders import amounts, node, pod, queue, term
from tests.engine.world import World

WEEK, TEN_YEARS, LARGEST = 7 * 86400, 3650 * 86400, 2**31 - 1
SEEDS = int(os.environ.get("HOSTILE_SEEDS", "60"))


class Hostile(World):
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.size, self.made = rng.randint(2, 5), 0
        self.reclaim_after, self.min_runtime = rng.choice([0, 0, 200]), rng.choice([0, 0, 90, 500])
        self.max_grace, self.timeout = rng.choice([0, 45, 600]), 60
        theirs = ("max_grace", self.max_grace), ("min_runtime", self.min_runtime)
        queues = (
            queue("a", guaranteed=4 * self.size, times=(("reclaim_after", self.reclaim_after),)),
            queue("b", times=theirs),
        )
        super().__init__(*(node(f"n{n}", 4) for n in range(self.size)), *queues, reserve_after=rng.choice([5, 300]))
        self.recreates = rng.choice([None, "at once", "when gone"])

    def misbehave(self):
        rng = self.rng
        rng.choice([self._submit, self._submit, self._lose_a_member, self._delete_slowly, self._guard, self._edit])()
        self.run(rng.choice([0.01, 1, 20]))

    def _submit(self):
        rng, name, size = self.rng, f"b{self.made}", self.rng.randint(1, 4)
        self.made += 1
        settings = {
            "queue": "b",
            "timeout": rng.choice([1, 60, LARGEST]),
            "runtime": rng.choice([None, 1, TEN_YEARS]),
            "min_resources": rng.choice([(), (), amounts(4 * self.size - 1)]),
        }
        traits = {
            "cpu": rng.choice([0.001, 1, 2, 4]),
            "grace": rng.choice([0, 30, WEEK, 2**62]),
            "priority": rng.choice([-LARGEST, 0, 10**9]),
            "system": rng.random() < 0.3,
            "finite": rng.random() < 0.5,
            "labels": {"team": "b"},
            "anti_affinity": rng.choice([(), (), (term(team="a"),)]),
        }
        if rng.random() < 0.2:
            self.refuse.add(f"{name}-{rng.randrange(size)}")
        submit = rng.choice([self.submit, self.submit_job])
        submit(name, size, minimum=rng.randint(1, size), group=settings, **traits)
        if rng.random() < 0.15:
            self.put(pod(f"{name}-foreign", name, cpu=0, scheduler="other", node="n0", phase="Running"))

    def _running(self):
        return [each for each in self.all(Pod) if each.node and each.labels.get("team") == "b" and not each.deleted]

    def _lose_a_member(self):
        if running := self._running():
            self.remove(self.rng.choice(running))

    def _delete_slowly(self):
        if running := self._running():
            self.change(self.rng.choice(running), deleted=self.now + WEEK)

    def _guard(self):
        self.protect(self.rng.choice(["one", "two"]), self.rng.choice([0, 2, 1000]), team="b")

    def _edit(self):
        if self.made:
            name = f"b{self.rng.randrange(self.made)}"
            self.put(pod(f"{name}-more{self.now}", name, cpu=1, labels={"team": "b"}, grace=WEEK))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_gang_within_its_guarantee_starts_in_the_stated_time_and_evictions_end(seed):
    world = Hostile(seed)
    rng = world.rng
    for _ in range(rng.randint(4, 14)):
        world.misbehave()
    size = rng.randint(1, world.size)
    world.submit("a", size, group={"queue": "a"}, cpu=rng.choice([3, 4]), labels={"team": "a"})
    limit = world.now + world.reclaim_after + world.min_runtime + 2 * world.max_grace + world.timeout
    while world.bound("a") < size and world.now < limit - 21:
        world.misbehave()
        world.run(min(rng.choice([0, 40, 150]), limit - world.now))
    assert world.run(0 if world.bound("a") else limit - world.now).bound("a") == size, world.report("a").message

    world.refuse.clear()
    assert not any(name.startswith("a-") for name in world.run(3 * 3600).evicted)
    settled = len(world.evicted)
    assert len(world.run(3 * 3600).evicted) == settled
