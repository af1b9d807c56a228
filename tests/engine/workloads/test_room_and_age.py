"""Room and age belong to the workload, and outlive its pods."""

import pytest

from tests.engine.builders import group, pod
from tests.engine.workloads.operators import Operated, jobs


def restarting_job_set(with_group=False):
    """A JobSet fills the cluster, one pod waits, and then a worker fails and JobSet deletes the others."""
    world = Operated(3, *[group("g", 3)] * with_group)
    world.job_set("a", jobs("w", 3, grace=100, group="g" if with_group else None)).run(5).small()
    world.change(world.workload("a"), failed=1).change(world.pods("a")[0], phase="Failed")
    return world


@pytest.mark.parametrize("with_group", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
def test_case_51_a_restarting_job_set_keeps_its_room(with_group, restarts):
    world = restarting_job_set(with_group).run(1).drop("a").run(1)
    if restarts:
        world.restart()
    assert (world.run(101).bound("a"), world.bound("small")) == (3, 0)


def test_a_job_set_that_restarted_while_no_scheduler_ran_goes_first():
    world = restarting_job_set()
    world.remove(*world.pods("a")).advance(world.now + 5)
    world.restart()
    assert (world.run().bound("a"), world.bound("small")) == (3, 0)


def test_a_job_set_that_has_failed_for_good_frees_its_room_at_once():
    world = restarting_job_set().run(1)
    assert world.bound("small") == 0
    assert world.change(world.workload("a"), has_ended=True).run().bound("small") == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_case_53_a_new_group_gets_the_nodes_of_the_old_one(restarts):
    world = Operated(4).lws("a", 2, 2, grace=90).run(5).small()
    before = world.nodes_of("a-1")
    world.drop("a-1").remove(world.pods("a-1")[0]).run(1)
    if restarts:
        world.restart()
    assert (world.run(91).nodes_of("a-1"), world.bound("small")) == (before, 0)


def test_a_victim_does_not_reserve_its_room_after_a_restart():
    world = Operated(2).lws("a", 1, 2, grace=30).run(5).urgent("u", 2)
    world.settle(until=lambda: world.evicted)
    world.restart()
    assert (world.run(31).bound("u"), len(world.evicted)) == (2, 2)


@pytest.mark.parametrize("how", ["deleted", "scaled down"])
def test_case_54_the_room_is_free_once_the_pods_have_gone(how):
    world = Operated(4).lws("a", 2, 2, grace=3).run().submit("next", 2, gpu=8).run()
    world.delete("a") if how == "deleted" else world.lws("a", 1, 2, grace=3)
    assert (world.run(2).bound("next"), world.run(1.1).bound("next")) == (0, 2)


def test_a_users_suspension_frees_the_room_and_keeps_the_age():
    world = Operated(2).job_set("a", jobs("w", 2)).run(5).submit("b", 2, gpu=8).run()
    age = world.report("JobSet/a").queued_since
    world.change(world.workload("a"), suspended=True).drop("a").run()
    assert (world.bound("b"), world.run(3600).reason("JobSet/a")) == (2, "Suspended")
    world.submit("c", 2, gpu=8).run(5).change(world.workload("a"), suspended=False).run()
    assert world.report("JobSet/a").queued_since == age
    assert (world.finish("b").run(400).bound("a"), world.bound("c")) == (2, 0)


def test_nothing_is_remembered_of_a_deleted_workload():
    world = Operated(2, pod("other")).job_set("a", jobs("w", 2)).lws("b", 1, 2).run()
    state = world.delete("a").delete("b").remove("other").run(1).state
    assert not (state.gangs or state.workloads.gangs or state.workloads.by_key or list(state.reservations))
