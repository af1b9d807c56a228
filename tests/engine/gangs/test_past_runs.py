"""What status and the log tell of runs that have ended."""

import pytest

from gangsched.model.events import UsageRestored
from tests.engine.builders import GPU, node, pod
from tests.engine.world import START, World


class Logged(World):
    def __init__(self, *facts):
        super().__init__(node("n", gpu=8), *facts)
        self.log = []
        self.engine.handle(UsageRestored(is_metered=True))

    def restart(self, through=0):
        super().restart()
        self.engine.handle(UsageRestored(through, is_metered=True))
        return self

    def write_status(self):
        self.log += self.state.ended_runs
        return super().write_status()

    def runs(self, gang):
        return [(run.start - START, run.end - START, run.outcome, run.evicted_for) for run in self.report(gang).runs]


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_run_ends_with_its_last_pod(phase):
    world = Logged().submit("a", 2, gpu=4, group={"user": "ann"}).run(100).change("a-0", phase="Succeeded").run(50)
    assert (world.runs("a"), world.log) == ([], [])
    assert world.finish("a", phase).run().runs("a") == [(0, 150, phase, None)]
    (run,) = world.log
    assert (run.gang, run.queue, run.user, run.pods, run.nodes) == ("a", "default", "ann", 2, ("n",))
    assert (run.seconds[""][GPU], run.queued_since) == (1000, START)
    assert world.is_quiet()


def test_a_member_that_was_replaced_does_not_fail_the_run():
    world = Logged().submit("a", 2).run(10).change("a-0", phase="Failed").run(1).put(pod("a-2", "a")).run(10)
    assert world.finish("a").run().runs("a") == [(0, 21, "Succeeded", None)]


def test_a_victim_is_charged_for_its_grace_period_and_is_told_for_whom_it_went():
    world = Logged().submit("low", 2, gpu=4, grace=30).run(100).submit("high", 1, gpu=8, priority=9).run(60)
    assert world.runs("low") == [(0, 130, "Evicted", "default/high")]
    assert (world.log[0].seconds[""][GPU], world.log[0].eviction_reason) == (8 * 130, "priority")


def test_a_restart_in_the_middle_of_an_eviction_still_tells_why():
    world = Logged().submit("low", 2, gpu=4, grace=30).run(100).submit("high", 1, gpu=8, priority=9).run(10)
    assert world.restart().run(60).runs("low") == [(0, 130, "Evicted", "default/high")]


def test_losing_a_surplus_member_is_not_the_runs_outcome():
    world = Logged().submit("low", 2, minimum=1, gpu=4).run(10).submit("high", 1, gpu=4, priority=9).run(10)
    assert world.finish("low").run().runs("low") == [(0, 20, "Succeeded", None)]


def test_a_gang_that_was_never_bound_had_no_run():
    world = Logged()
    world.refuse = {"a-0"}
    assert (world.submit("a", 1).run(100).remove("a-0").run().runs("a"), world.log) == ([], [])


def test_the_last_five_outlive_their_pods_and_the_scheduler():
    world = Logged().submit("a", 1)
    for _ in range(7):
        world.run(10).remove("a-0").run(0).restart()
        world.put(pod("a-0", "a"))
    assert world.run().runs("a") == [(start, start + 10, "Deleted", None) for start in range(20, 70, 10)]
    assert len({run.id for run in world.log}) == len(world.log) == 7


def test_a_run_that_ended_while_no_scheduler_ran_is_told_once():
    world = Logged().submit("a", 2, gpu=1).run(10)
    world.now += 90
    world.finish("a").now += 50
    assert world.restart().run().restart().run().runs("a") == [(0, 100, "Succeeded", None)]
    assert [run.seconds[""][GPU] for run in world.log] == [200]


def test_a_lingering_pod_is_not_logged_again_once_its_use_is_stored():
    world = Logged(pod("a")).run(10).finish("a").run(10)
    assert len(world.restart(through=int(world.now)).run().log) == 1
