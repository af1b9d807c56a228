"""Random orders of events, failed binds and restarts. `World.run` checks the invariants after each."""

import random
from collections import Counter

import pytest

from gangsched.fake_cluster import identity
from gangsched.model.commands import Bind
from gangsched.model.events import BindRefused
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from tests.engine.builders import group, node, pod
from tests.engine.world import World


class Storm:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world = World(*(node(f"n{n}", self.rng.choice([2, 4, 8])) for n in range(3)), preemption="disabled")
        self.world.manual = True
        self.unsent, self.in_flight, self.minimum = [], [], {}
        self.disturbed = set()
        """Gangs that lost a pod, which may be left short through no fault of the scheduler's."""

    def submit(self):
        name, size = f"g{len(self.minimum)}", self.rng.randint(1, 5)
        self.minimum[name] = self.rng.randint(max(1, size - 1), size)
        self.unsent.append(group(name, self.minimum[name], timeout=self.rng.choice([5, 20])))
        self.unsent += [pod(f"{name}-{n}", name, cpu=self.rng.choice([1, 1, 2]), grace=3) for n in range(size)]
        if self.rng.random() < 0.25:
            self.world.refuse.add(f"{name}-{self.rng.randrange(size)}")

    def deliver(self):
        self.rng.shuffle(self.unsent)
        for _ in range(min(4, len(self.unsent))):
            self.world.put(self.unsent.pop())

    def answer(self):
        world = self.world
        while world.pending:
            command = world.pending.pop(0)
            if isinstance(command, Bind) and not command.dry_run_first and world.engine.is_wanted(command):
                self.in_flight += command.bindings
            else:
                world.carry_out(command)
        self.rng.shuffle(self.in_flight)
        for _ in range(min(2, len(self.in_flight))):
            binding = self.in_flight.pop()
            if binding.pod.name in world.refuse or self.rng.random() < 0.1:
                world.engine.handle(BindRefused(binding.command, binding.pod.uid, "no"))
            else:
                world.land(binding, echo=self.rng.random() < 0.7)

    def crash(self):
        self.in_flight.clear()
        self.world.restart()

    def disturb(self):
        if pods := [each for each in self.world.all(Pod) if not each.finished]:
            victim = self.rng.choice(pods)
            self.disturbed.add(victim.traits.group)
            if victim.node and self.rng.random() < 0.6:
                self.world.change(victim, phase=self.rng.choice(["Succeeded", "Failed"]))
            else:
                self.world.remove(victim)
            if self.rng.random() < 0.5:
                self.unsent.append(pod(victim.name, victim.traits.group))

    def flap_node(self):
        flapping = self.rng.choice(self.world.all(Node))
        self.world.remove(flapping).run().put(flapping)

    def calm_down(self):
        self.world.put(*self.unsent)
        while self.in_flight or self.world.pending:
            self.answer()
        self.world.manual = False
        self.world.put(*(each for each in self.world.all(Pod) if identity(each) in self.world.facts)).run(45)


@pytest.mark.parametrize("seed", range(150))
def test_no_node_is_overfilled_and_no_gang_is_left_half_started(seed):
    storm = Storm(seed)
    acts = [storm.submit, storm.deliver, storm.answer, storm.crash, storm.disturb, storm.flap_node]
    for act in storm.rng.choices(acts, weights=[3, 6, 10, 1, 1, 0.5], k=70):
        act()
        storm.world.run(storm.rng.choice([0.01, 0.01, 1, 4]))
    storm.calm_down()

    world = storm.world
    assert world.binds or world.refuse
    evicted = Counter(name.partition("-")[0] for name in world.evicted)
    for name, minimum in storm.minimum.items():
        gang = world.state.gangs[("default", name, "")]
        if name not in storm.disturbed and not gang.attempt:
            assert world.bound(name) == 0 or world.bound(name) >= minimum, name
            assert not (evicted[name] and world.bound(name) and evicted[name] >= minimum), name
