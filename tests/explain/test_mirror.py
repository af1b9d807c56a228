"""In seeded histories, a reader and a successor both hold what the engine has published."""

import copy
import os
from collections import Counter

import pytest

from gangsched.engine.gangs import staged_gangs
from gangsched.explain.explainer import Explainer
from gangsched.model.events import RetryRequested
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.workloads import Workload
from tests.engine.histories import Everything
from tests.explain.worlds import observe_with_scheduler


class Churn(Everything):
    """These workloads have no templates to speak for their pods, so no gang is left without any."""

    def end_one(self):
        running = sorted({each.traits.group for each in self.all(Pod) if each.node and not each.traits.membership})
        if running:
            name = self.rng.choice(running)
            self.remove(*(each for each in self.all(Workload) if each.name == name), *self.pods(name))

    def lose_one(self):
        running = sorted((each for each in self.all(Pod) if each.node and not each.deleted), key=lambda pod: pod.name)
        sizes = Counter(each.traits.group for each in running)
        if running := [each for each in running if sizes[each.traits.group] > 1 and not each.traits.membership]:
            self.remove(self.rng.choice(running))

    def successor(self):
        other = copy.copy(self)
        for name in ("facts", "reports", "queues", "binds", "evicted", "events", "_terminating", "_suspended"):
            setattr(other, name, copy.copy(getattr(self, name)))
        other.restart(published=True)
        other.settle()
        return other


def has_given_up_room(world, gang):
    """A successor holds it again, since it may only have been unpublished."""
    return gang.placed and gang.run.is_staged and staged_gangs.rest(gang) and world.now < staged_gangs.deadline(gang)


def held(view):
    found = view.reservations.items()
    return {key.name: (each.purpose.value, each.amounts, round(each.deadline, 2)) for key, each in found}


@pytest.mark.parametrize("seed", sorted({42, *range(int(os.environ.get("MIRROR_SEEDS", "4")))}))
def test_a_reader_and_a_successor_hold_the_same_room(seed):
    world, compared = Churn(seed), 0
    acts = [world.arrive, world.end_one, world.lose_one, world.provision, world.refuse.clear]
    for step, act in enumerate(world.rng.choices(acts, weights=[8, 3, 2, 3, 1], k=25)):
        act()
        world.run(world.rng.choice([3.3, 6.1, 25.7]))
        # What is left of a running gang's time shrinks, so its surplus may backfill sooner than it is woken for that.
        for gang in [each for each in world.state.gangs.values() if each.placed and each.waiting and not each.degraded]:
            world.engine.handle(RetryRequested(gang.key))
        world.run()
        reader = Explainer(observe_with_scheduler(world), Policy())
        assert held(reader.view) == held(world.engine.view()), step
        reasons = {each.name: each.reason for each in reader.status(running=True).gangs}
        assert reasons == {name: world.reason(name) for name in reasons}, step

        # A successor decides every gang, and at once tries again those that backed off.
        for key in list(world.state.starving):
            world.engine.handle(RetryRequested(key))
        gangs = world.run().state.gangs.values()
        backs_off = any(each.history.bind_back_off or each.eviction_back_off.until for each in gangs)
        if not (backs_off or world.state.storage.overdue or any(has_given_up_room(world, each) for each in gangs)):
            assert held(world.successor().engine.view()) == held(world.engine.view()), step
        compared += len(reader.view.reservations)
    assert compared
