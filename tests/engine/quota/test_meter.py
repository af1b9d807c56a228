"""Readings of usage, against sums taken from the pods."""

import random
from collections import Counter

import pytest

from gangsched.manifests.usage.objects import Current, current_body, read_current
from gangsched.model.events import UsageRestored
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.pods import Pod
from gangsched.model.usage import DAY
from tests.engine.builders import GPU, node, pod, queue
from tests.engine.world import World

HOUR = 3600


class Metered(World):
    def __init__(self, *facts, **policy):
        super().__init__(*facts, **policy)
        self.stored = Current()
        self.engine.handle(UsageRestored(is_metered=True))

    def store(self):
        reading = self.run(0).engine.read_usage()
        added = self.stored.with_use(reading.since, reading.through, reading.rows())
        body = current_body("s", Current(added.through, 0, added.rows, reading.averages))
        self.stored = read_current("s", {"s": body["spec"]})
        return self

    def restart(self):
        super().restart()
        self.engine.handle(UsageRestored(self.stored.through, self.stored.averages, True))
        return self

    def gpu_seconds(self):
        return {row: amounts[GPU] for row, amounts in self.store().stored.rows.items() if GPU in amounts}

    def average(self, user=""):
        return self.state.usage.of_user("default", "default", user).average(self.now)[GPU]


@pytest.mark.parametrize("seed", range(5))
def test_crashes_lose_nothing_while_pods_linger_and_count_nothing_twice(seed):
    dice = random.Random(seed)
    world = Metered(queue("q"), *(node(name, 64, 64, labels={FLAVOR_LABEL: name}) for name in ("A100", "H100")))
    for number in range(30):
        running = [each for each in world.all(Pod) if each.node and not each.finished]
        asked = {"user": dice.choice(["ann", "bob"]), "queue": dice.choice(["q", "default"])}
        world.submit(f"g{number}", dice.randint(1, 3), gpu=dice.randint(1, 8), group=asked).run(0)
        is_down = dice.random() < 0.3
        if is_down:
            world.now += dice.uniform(0, 9 * HOUR)
        for each in dice.sample(running, min(len(running), dice.randint(0, 3))):
            world.change(each, phase="Succeeded", finished_at=world.now // 1)
        if is_down:
            world.now += dice.uniform(0, HOUR)
            world.restart()
        world.run(dice.uniform(0, 9 * HOUR))
        if dice.random() < 0.3:
            world.store()
    expected = Counter()
    for each in (each for each in world.all(Pod) if each.node):
        start, end, asked = (
            int(each.bound_at),
            int(each.finished_at or world.now),
            world.group(each.traits.group).settings,
        )
        for day in range(start // DAY, end // DAY + 1):
            seconds = min(end, (day + 1) * DAY) - max(start, day * DAY)
            expected[day, asked.queue, "default", asked.user, each.node] += seconds * dict(each.shape.requests)[GPU]
    assert world.gpu_seconds() == +expected


def test_a_crash_loses_of_a_deleted_pod_only_what_it_used_since_the_last_write():
    world = Metered(node("n", gpu=8)).put(pod("a", gpu=1)).run(1000).store().run(100).remove("a").run(0).restart()
    assert sum(world.gpu_seconds().values()) == 1000


def test_refused_binds_and_other_schedulers_pods_use_nothing():
    world = Metered(node("n", gpu=8), pod("theirs", gpu=1, scheduler="other", node="n"))
    world.refuse = {"a"}
    assert world.put(pod("a", gpu=1)).run(100).remove("theirs").gpu_seconds() == {}


def test_a_pod_that_its_kubelet_rejects_uses_nothing():
    world = Metered(node("n", gpu=8)).put(pod("a", gpu=8)).run(5)
    assert world.change("a", phase="Failed", rejected=True).gpu_seconds() == {}


def test_an_end_that_is_seen_late_corrects_what_was_stored():
    world = Metered(node("n", gpu=8)).put(pod("a", gpu=2)).run(100)
    ended = world.now
    world.run(50).store().run(50).change("a", phase="Succeeded", finished_at=ended)
    assert sum(world.gpu_seconds().values()) == 200


def test_a_node_whose_flavor_changes_splits_the_use():
    world = Metered(node("n", gpu=8)).put(pod("a", gpu=1)).run(100)
    world.put(node("n", gpu=8, labels={FLAVOR_LABEL: "H100"})).run(50)
    assert {row.flavor: seconds for row, seconds in world.gpu_seconds().items()} == {"": 100, "H100": 50}


def test_only_an_end_asks_for_a_write():
    world = Metered(node("n", gpu=8)).put(pod("a", gpu=1)).run(30 * DAY)
    assert not world.engine.pull_status().has_ended_use
    assert world.finish("a").run().engine.pull_status().has_ended_use
    assert not world.store().run(DAY).restart().run().engine.pull_status().has_ended_use


def test_decayed_use_outlives_a_restart_and_its_pods():
    def history(restarts):
        world = Metered(node("n", gpu=8), usage_half_life=HOUR).put(*(pod(name, gpu=2) for name in "abc")).run(HOUR)
        world.remove("a").store().run(HOUR).finish("b").run(HOUR)
        return (world.restart() if restarts else world).run(HOUR).average()

    assert history(restarts=True) == pytest.approx(history(restarts=False), rel=1e-5)


def test_the_counters_begin_at_zero_in_each_process():
    world = Metered(node("n", gpu=8)).put(pod("a", cpu=0.5, gpu=2)).run(100).restart().run(10).finish("a").run(10)
    used = world.engine.summary().used_seconds
    assert (used["default", GPU, ""], used["default", "cpu", ""]) == (20, 5)
